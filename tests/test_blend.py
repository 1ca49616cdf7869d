"""The served model is a blend that follows whichever learner suits the table, and gives no patient away."""

import numpy as np
import onnx
import pandas as pd
import pytest
import torch

from patients import altered, cohort_of, make_followed, make_patients, quick
from prognograph_core.columns.frames import frame_values
from prognograph_core.scoring.runner import Runner
from prognograph_trainer.cohort import Study, build_cohort
from prognograph_trainer.cohort.splits import assign_folds
from prognograph_trainer.execution.tasks import Job, Workload
from prognograph_trainer.learners.baselines import BASELINES
from prognograph_trainer.learners.boosting import Booster
from prognograph_trainer.model.additive import Grid
from prognograph_trainer.model.scaler import Nodes, Scaler
from prognograph_trainer.model.trees import TreeOperator, tree_attributes
from prognograph_trainer.tuning.blend import blend_weights
from prognograph_trainer.tuning.tune import tune

pytestmark = pytest.mark.usefixtures("few_resamples")

BLENDED = {"kappas": (0.5,), "baselines": ("linear", "boosting")}


def served(tuned, cohort, table):
    inputs = cohort.schema.encode(frame_values(table, only=cohort.schema.predictor_names))
    return Runner(tuned.onnx_model).run(np.ascontiguousarray(inputs))


def operators(tuned):
    return {node.op_type for node in onnx.load_from_string(tuned.onnx_model).graph.node}


def steps(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(0, 12, (rows, 3)) * 1.0, columns=["a", "b", "c"])
    return table.assign(stay=4 * (table["a"] % 2) * (table["b"] > 5) + random.normal(0, 0.5, rows))


def near_copies(rows, seed):
    random = np.random.default_rng(seed)
    shared, own = random.normal(size=(rows, 1)), random.normal(size=(rows, 4))
    table = pd.DataFrame(shared + own / 100, columns=list("abcd"))
    return table.assign(stay=own[:, 0] - own[:, 1] + random.normal(0, 0.3, rows))


@pytest.mark.parametrize(
    ("make", "winner", "noise"), [(steps, "boosting", 0.25), (near_copies, "linear", 0.09)]
)
def test_it_follows_the_learner_that_suits_the_table(make, winner, noise):
    cohort, new = cohort_of(make(500, 0), "stay"), make(2000, 1)
    tuned = tune(cohort, quick(**BLENDED))
    scores = tuned.held_out.scores
    assert tuned.blend.weights[winner] > 0.9
    assert scores.metrics["mse"].estimate < 1.01 * scores.baselines[winner]["mse"].estimate
    assert tuned.blend.joint["mse"].estimate > 2 * scores.metrics["mse"].estimate
    assert np.mean((served(tuned, cohort, new)[:, 0] - new["stay"]) ** 2) < 1.6 * noise
    assert ("TreeEnsemble" in operators(tuned)) == (winner == "boosting")
    # Without one of its columns, the regression alone would be out by a hundred deviations.
    blanked = served(tuned, cohort, new.assign(a=np.nan))
    assert np.mean((blanked[:, 0] - new["stay"]) ** 2) < 1.2 * new["stay"].var()
    assert new["stay"].between(*blanked[:, 2:].T).mean() > 0.9


def test_weights_stay_with_the_joint_model_until_there_is_evidence():
    outcome = cohort_of(make_patients(4000)).outcome
    good, poor = (np.where(outcome.targets > 0, right, 1 - right) for right in (0.62, 0.6))
    assert blend_weights(
        outcome.take(np.arange(20)), poor, [good, poor], [0.11, 0.11], events=10
    ).tolist() == [1, 0, 0]
    assert blend_weights(outcome, poor, [good, poor], [0.11, 0.11], events=2000)[1] > 0.99
    assert blend_weights(outcome, good, [poor, poor], [0.11, 0.11], events=2000).tolist() == [1, 0, 0]


@pytest.mark.usefixtures("short_training")
def test_the_weights_that_score_a_row_do_not_depend_on_its_outcome():
    cohort, settings = cohort_of(make_patients(200), "stay"), quick(**BLENDED)
    fold = assign_folds(cohort, settings.folds, settings.seed)[0]
    outcome = cohort.outcome.values.copy()
    outcome[fold] = 20 - outcome[fold]
    before, after = (tune(each, settings) for each in (cohort, altered(cohort, outcome=outcome)))
    np.testing.assert_array_equal(before.held_out.predictions[fold], after.held_out.predictions[fold])
    assert before.blend.weights != after.blend.weights


@pytest.mark.parametrize("outcome", ["died", "grade", "stay"])
def test_onnx_trees_are_lightgbms(outcome):
    table = make_patients(600)
    table["unit"] = np.random.default_rng(0).choice(list("abcdefghijkl"), 600)
    table["stay"] += 3 * table["unit"].isin(list("adfk"))
    cohort = cohort_of(table, outcome)
    booster = Booster(cohort, Workload.of(cohort, 5, 0).splits["whole"][0], seed=0, effort=0.5)
    scores = booster.model.num_model_per_iteration()
    trees = [tree["tree_structure"] for tree in booster.model.dump_model()["tree_info"]]
    attributes = tree_attributes(trees, scores)
    matrix = np.where(np.random.default_rng(0).random(booster.matrix.shape) < 0.2, np.nan, booster.matrix)
    found = TreeOperator(attributes, matrix.shape[1], scores).runner.run(matrix.astype(float))
    np.testing.assert_allclose(found.squeeze(), booster.model.predict(matrix, raw_score=True), atol=1e-9)
    assert len(set(attributes["nodes_modes"])) == 2


@pytest.mark.parametrize("repeats", [1, 6])
def test_no_leaf_describes_fewer_than_five_patients(repeats):
    random = np.random.default_rng(0)
    table = make_patients(600 // repeats).assign(patient_id=lambda t: t.index + 1000)
    table = table.loc[table.index.repeat(random.integers(1, 2 * repeats, len(table)))].reset_index(drop=True)
    table["died"] &= table["age"] > 70
    cohort = cohort_of(table)
    booster = Booster(cohort, Workload.of(cohort, 5, 0).splits["whole"][0], seed=0, effort=2)

    def fewest(tree):
        """Each leaf is given its own number to answer with."""
        attributes = tree_attributes([tree], 1)
        attributes["leaf_weights"] = np.arange(len(attributes["leaf_weights"]), dtype=float)
        leaves = TreeOperator(attributes, 6, 1).runner.run(booster.matrix.astype(float))[:, 0]
        return table["patient_id"].groupby(leaves).nunique().min()

    assert min(map(fewest, booster.trees())) >= 5
    assert min(fewest(tree["tree_structure"]) for tree in booster.model.dump_model()["tree_info"]) < 5


def test_the_served_cox_model_is_the_baseline():
    from prognograph_trainer.cox_model import CauseSpecificCox

    cohort = cohort_of(make_followed(), "ending")
    (arrays,) = BASELINES["cox"].fit_whole(0, Job(cohort, ()))
    part = BASELINES["cox"].part(arrays, cohort, Scaler(Nodes.of(cohort), cohort.cells()))
    found = part(Grid(cohort)(torch.from_numpy(cohort.inputs)))[0].T
    assert np.abs(found.numpy() - CauseSpecificCox(cohort).predict(cohort.inputs)).mean() < 0.002


def test_one_large_site_does_not_starve_the_published_model():
    table, new = make_patients(600), make_patients(2000, seed=1)
    table = table.drop(columns=["died", "grade"]).assign(site=np.append(["main"] * 582, list("abc") * 6))
    errors = []
    for part, study in ((table, Study(group="site")), (table.drop(columns="site"), Study())):
        cohort = build_cohort(part, "stay", study=study)
        prediction, _, low, high = served(tune(cohort, quick(kappas=(0.5,))), cohort, new).T
        errors.append([np.mean((prediction - new["stay"]) ** 2), np.mean(high - low)])
    np.testing.assert_allclose(*errors, rtol=0.1)


def test_an_ordered_outcome_is_learnt_better_than_the_same_classes_unordered():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(3150, 8))).add_prefix("x")
    grade = np.digitize(table.sum(axis=1) / 1.5 + random.logistic(size=3150), [-2.5, -1, 1, 2.5])
    losses = []
    for names in (
        ["none", "mild", "moderate", "severe", "critical"],
        ["ward", "home", "rehab", "hospice", "care"],
    ):
        table["grade"] = np.array(names)[grade]
        cohort = cohort_of(table[:150], "grade")
        risks = served(tune(cohort, quick(kappas=(0.5,))), cohort, table[150:])
        codes = cohort.schema.outcome.encode(frame_values(table[150:])["grade"]).astype(int)
        losses.append(-np.log(risks[np.arange(3000), codes]).mean())
    assert losses[0] < 0.985 * losses[1]


def test_boosting_with_nothing_to_split_on_predicts_the_mean():
    cohort = cohort_of(make_patients(12)[["age", "stay"]], "stay")
    split = Workload.of(cohort, 3, 0).splits["evaluation"][0]
    found = Booster(cohort, split, seed=2**32 - 1).predict(split.test)
    np.testing.assert_allclose(found, cohort.outcome.values[split.seen].mean())
