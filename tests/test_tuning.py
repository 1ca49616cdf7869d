import copy
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from patients import PREDICTORS, altered, arrows, cohort_of, make_patients, quick, shorten_training
from prognograph_core.columns.frames import frame_values
from prognograph_core.errors import InputError
from prognograph_trainer.cohort.splits import assign_folds, evaluation_splits
from prognograph_trainer.execution.tasks import Job
from prognograph_trainer.learners.baselines import BASELINES, Castle, CausalGae
from prognograph_trainer.learners.presets import PaperPreset
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import tune

pytestmark = pytest.mark.usefixtures("few_resamples")

each_preset = pytest.mark.parametrize("preset", ["default", "paper"])


def metrics_of(tuned):
    return tuned.held_out.metrics


def risks(table, patients, **changes):
    cohort = cohort_of(table)
    tuned = tune(cohort, quick(**changes))
    inputs = cohort.schema.encode(frame_values(patients, only=cohort.schema.predictor_names))
    return tuned.ensemble(torch.from_numpy(inputs)).numpy()[:, 1], tuned


@each_preset
def test_random_labels_give_an_auc_interval_that_holds_a_half(preset):
    for seed in range(3):
        table = make_patients(450, seed)
        table["died"] = np.random.default_rng(seed).permutation(table["died"])
        auc = metrics_of(tune(cohort_of(table), quick(preset, folds=5)))["auc"]
        assert auc.low < 0.5 < auc.high < auc.low + 0.2


def test_every_model_learns_what_is_there(trained, model_name):
    model = trained[model_name]
    if not model_name.endswith("stay"):
        assert model.bundle.manifest.metrics["auc"].estimate > 0.7
    else:
        assert model.bundle.manifest.metrics["mse"].estimate < 0.6 * model.cohort.outcome.values.var()


def test_the_default_graph_finds_the_true_causes(trained):
    graph = trained["default-stay"].tuned.graph
    assert graph.related("parents", "stay") == ["age", "smoker", "ward"]
    assert graph.related("children", "stay") == []
    assert {frozenset([e.source, e.target]) for e in graph.edges if e.target != "stay"} == {
        frozenset(["age", "pressure"])
    }
    assert all(
        edge.stability == edge.direction_stability == 1 for edge in graph.edges if edge.target == "stay"
    )


def test_the_published_graph_is_the_one_that_every_member_uses(trained):
    tuned = trained["default-died"].tuned
    assert ((tuned.ensemble.network.table_adjacency() != 0) == (np.array(tuned.graph.adjacency) != 0)).all()


def test_prediction_intervals_cover_new_patients():
    """Coverage is promised on average over cohorts. For one of 400 it varies by a point either way."""
    patients, covered = make_patients(3000, seed=9), []
    for seed in range(5):
        cohort = cohort_of(make_patients(400, seed), "stay")
        inputs = torch.from_numpy(cohort.schema.encode(frame_values(patients)))
        prediction, _, low, high = tune(cohort, quick(kappas=(0.5,))).ensemble(inputs).numpy().T
        covered.append(patients["stay"].between(low, high).mean())
        assert ((low < prediction) & (prediction < high)).all()
    assert 0.94 < np.mean(covered) < 0.975


def test_the_prediction_and_spread_are_the_members_mean_and_deviation(trained):
    model = trained["default-died"]
    ensemble, inputs = model.tuned.ensemble, torch.from_numpy(model.cohort.inputs)
    members = []
    for member in range(4):
        alone = copy.deepcopy(ensemble)
        alone.network.keep(torch.tensor([member]))
        members.append(alone(inputs)[:, 1].numpy())
    np.testing.assert_allclose(
        ensemble(inputs)[:, 1:3].T, [np.mean(members, 0), np.std(members, 0)], atol=1e-6
    )


def test_a_column_that_a_new_site_leaves_blank_does_not_break_calibration(trained):
    patients = make_patients(3000, seed=5).assign(age=None)
    model = trained["default-died"]
    risk = model.tuned.ensemble(torch.from_numpy(model.cohort.schema.encode(frame_values(patients))))[
        :, 1
    ].numpy()
    assert risk.mean() == pytest.approx(patients["died"].mean(), abs=0.06)
    assert roc_auc_score(patients["died"], risk) > 0.79  # a model refitted without age has 0.81


def test_the_head_learns_an_effect_that_no_single_column_shows():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(600, 6))).add_prefix("x")
    table["stay"] = 2 * table["x0"] * table["x3"] + random.normal(size=600)
    tuned = tune(cohort_of(table, "stay"), quick(kappas=(0.5,)))
    assert arrows(tuned.graph) == {("x0", "stay"), ("x3", "stay")}
    assert metrics_of(tuned)["mse"].estimate < 2  # of 5, where the noise is 1


@each_preset
def test_no_choice_that_scores_a_row_depends_on_its_outcome(preset):
    """With a numeric outcome the folds ignore it, so one fold's outcomes can be replaced."""
    cohort, settings = cohort_of(make_patients(200), "stay"), quick(preset, kappas=(0.02, 0.3, 0.6, 1.0))
    fold = assign_folds(cohort, settings.folds, settings.seed)[0]
    outcome = cohort.outcome.values.copy()
    outcome[fold] = 20 - outcome[fold]
    before, after = (
        tune(each, settings).held_out.predictions for each in (cohort, altered(cohort, outcome=outcome))
    )
    np.testing.assert_array_equal(before[fold], after[fold])
    assert not np.allclose(np.delete(before, fold), np.delete(after, fold))


@pytest.mark.usefixtures("short_training")
def test_a_seed_repeats_exactly_in_any_order_of_columns():
    table, patients = make_patients(), make_patients(200, seed=1)
    expected, _ = risks(table, patients)
    np.testing.assert_array_equal(risks(table, patients)[0], expected)
    np.testing.assert_array_equal(risks(table.iloc[:, ::-1], patients)[0], expected)
    assert not np.array_equal(risks(table, patients, seed=1)[0], expected)


def test_units_and_names():
    table, patients = make_patients(), make_patients(200, seed=1)
    expected, tuned = risks(table, patients)
    rescaled, other = risks(*(each.assign(age=each["age"] * 1000 + 1e9) for each in (table, patients)))
    np.testing.assert_allclose(rescaled, expected, atol=2e-3)
    assert arrows(other.graph) == arrows(tuned.graph)

    renamed, other = risks(*(each.rename(columns={"age": "PatientAgeYrs"}) for each in (table, patients)))
    assert np.abs(renamed - expected).mean() < 0.02
    assert {
        tuple(name.replace("PatientAgeYrs", "age") for name in edge) for edge in arrows(other.graph)
    } == arrows(tuned.graph)


def test_one_absurd_cell_hardly_moves_other_patients():
    table, patients = make_patients(), make_patients(200, seed=1)
    expected, _ = risks(table, patients)
    table.loc[5, "age"] = 1e12
    assert np.abs(risks(table, patients)[0] - expected).mean() < 0.02


def test_a_table_with_no_complete_row_and_a_class_of_three():
    table = make_patients(300).astype({"smoker": object})
    for row in range(300):
        table.iloc[row, row % 6] = None
    table.loc[:2, "grade"] = "rare"
    tuned = tune(cohort_of(table, "grade"), quick(folds=10, kappas=(0.5,), baselines=("linear", "boosting")))
    assert tuned.held_out.predictions.shape == (300, 4)
    assert metrics_of(tuned)["log_loss"].estimate < 1 and tuned.held_out.predictions[:, 3].mean() < 0.03


def test_a_rare_outcome_keeps_its_rate():
    table = make_patients(800)
    table["died"] &= np.random.default_rng(0).random(800) < 0.06
    found, _ = risks(table, table)
    assert found.mean() == pytest.approx(table["died"].mean(), rel=0.25)


@each_preset
@pytest.mark.parametrize("columns", [["age"], ["ward"], ["smoker"], PREDICTORS])
@pytest.mark.parametrize("outcome", ["died", "stay"])
def test_a_tiny_table_with_one_kind_of_column_exports(preset, columns, outcome, monkeypatch):
    from prognograph_trainer.pipeline import train

    shorten_training(monkeypatch)
    cohort = cohort_of(make_patients(24)[[*columns, outcome]], outcome)
    settings = quick(preset, folds=3, kappas=(0.5,), baselines=("linear", "boosting"))
    manifest = train(cohort, settings).manifest
    for metrics in (manifest.metrics, *manifest.baselines.values()):
        assert all(0 <= m.low <= m.estimate <= m.high < np.inf for m in metrics.values())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        *product(sorted(BASELINES.keys() - {"cox"}), ["grade", "stay"]),
        ("linear", "died"),
        ("boosting", "died"),
    ],
)
def test_a_baseline_beats_the_base_rate_without_seeing_test_outcomes(name, outcome):
    shortened = {
        "castle": Castle(replace(Castle().own_schedule(500), rounds=25)),
        "causal-gae": CausalGae(PaperPreset(replace(PaperPreset().own_schedule(500), rounds=3), (0,))),
    }
    learner = shortened.get(name, BASELINES[name])
    cohort = cohort_of(make_patients(500), outcome)
    split = evaluation_splits(assign_folds(cohort, 5, seed=0))[0]
    truth, blinded = cohort.outcome.values[split.test], cohort.outcome.values.copy()
    blinded[split.test] = 0
    (found,), (blind,) = (
        learner.fit(Job(c, [split])).predict([split.test])[0]
        for c in (cohort, altered(cohort, outcome=blinded))
    )
    np.testing.assert_array_equal(found, blind)
    base_rate = np.bincount(truth.astype(int)) / len(truth) if outcome != "stay" else [truth.mean()]
    tested = cohort.outcome.take(split.test)
    assert tested.mean_loss(found) < tested.mean_loss(np.tile(base_rate, (len(truth), 1)))


@pytest.mark.usefixtures("short_training")
def test_progress_rises_to_one_and_torch_is_left_as_it_was():
    seen, threads, state = [], torch.get_num_threads(), torch.get_rng_state()
    tune(cohort_of(make_patients(100)), quick(baselines=("linear",)), seen.append)
    assert seen == sorted(seen) and seen[-1] == pytest.approx(1) and len(set(seen)) > 5
    assert torch.get_num_threads() == threads and torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"kappas": (0.0,)}, "above 0"),
        ({"folds": 2}, "from 3 to 50"),
        ({"seed": -1}, "seed"),
        ({"baselines": ("casle",)}, "did you mean 'castle'"),
    ],
)
def test_bad_settings(changes, words):
    with pytest.raises(InputError, match=words):
        TrainSettings(**changes)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no CUDA device")
def test_cuda_is_an_error_without_a_card():
    with pytest.raises(InputError, match="no CUDA device"):
        tune(cohort_of(make_patients(50)), quick(device="cuda"))
