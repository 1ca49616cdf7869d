import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import prognograph as pg
from patients import PREDICTORS, make_patients, shorten_training
from prognograph_core.pages import Page
from prognograph_trainer import JointClassifier, JointRegressor, pipeline
from prognograph_trainer.discovery.joint.search import JointSearch
from prognograph_trainer.execution import tasks

pytestmark = pytest.mark.usefixtures("few_resamples")

SMALL = {"folds": 3, "kappas": (0.5,), "baselines": ()}
INEQUIVALENT = {"check_sample_weight_equivalence_on_dense_data": "copies of a row fall into other folds"}


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@parametrize_with_checks(
    [JointClassifier(**SMALL), JointRegressor(**SMALL)],
    expected_failed_checks=lambda _: INEQUIVALENT,
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    shorten_training(monkeypatch, steps=8 if check.func.__name__.endswith("_train") else 2)
    monkeypatch.setattr(tasks, "RESAMPLES", 1)
    monkeypatch.setattr(tasks, "_MAX_MEMBERS", 2)
    monkeypatch.setattr(JointSearch, "on_all_rows", JointSearch.for_fold)  # with no restarts
    # No check reads these, which take a third of so short a fit.
    monkeypatch.setattr(pipeline, "training_report", lambda *_: Page(""))
    monkeypatch.setattr(pipeline, "mechanisms_of", lambda *_: None)
    check(estimator)


@pytest.mark.parametrize(("estimator", "outcome"), [(JointClassifier, "grade"), (JointRegressor, "stay")])
def test_a_dataframe_in_and_a_bundle_out(estimator, outcome, tmp_path):
    table, patients = make_patients(), make_patients(200, seed=1)
    model = estimator(**SMALL).fit(table[PREDICTORS], table[outcome])
    assert model.score(patients[PREDICTORS], patients[outcome]) > 0.6
    assert model.graph_.related("parents", outcome) == ["age", "smoker", "ward"]
    assert model.save(tmp_path, "m") == tmp_path / "m" / "1"
    saved = pg.load(tmp_path, "m").predict(patients)
    np.testing.assert_allclose(saved, model.predict_frame(patients[PREDICTORS]), atol=1e-5)


@pytest.mark.usefixtures("short_training")
def test_an_unseen_level_is_flagged():
    table = make_patients(60)
    model = JointClassifier(**SMALL).fit(table[PREDICTORS], table["died"])
    with pytest.warns(UserWarning, match="'ward' has a level unseen"):
        model.predict(table[PREDICTORS].assign(ward="maternity"))


@pytest.mark.usefixtures("short_training")
def test_probabilities_follow_the_order_of_classes():
    table = make_patients()
    labels = table["grade"].map({"a": "10", "b": "9", "c": "Z"})  # text sorts 10 first; the schema, 9
    model = JointClassifier(**SMALL).fit(table[PREDICTORS], labels)
    frame = model.predict_frame(table[PREDICTORS])
    assert model.classes_.tolist() == ["10", "9", "Z"]
    np.testing.assert_array_equal(model.predict_proba(table[PREDICTORS]), frame[["p_10", "p_9", "p_Z"]])


def test_a_class_spelt_two_ways_is_refused_before_any_training():
    table, model = make_patients(60), JointClassifier()
    with pytest.raises(ValueError, match="spelt in two ways"):
        model.fit(table[PREDICTORS], np.resize(["alive", "Alive", "dead"], 60))
    assert not hasattr(model, "bundle_")


def test_mistakes_that_would_give_a_wrong_model_are_refused():
    table = make_patients(50)
    with pytest.raises(ValueError, match="X has the outcome column 'died'"):
        JointClassifier().fit(table, table["died"])
    with pytest.raises(ValueError, match="different indexes"):
        JointClassifier().fit(table[PREDICTORS], table["died"][::-1])


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize("columns", [PREDICTORS, ["age", "pressure", "noise"]])
@pytest.mark.usefixtures("short_training")
def test_a_reordered_frame_gives_the_same_risks(convert, columns):
    table = make_patients(100)
    model = JointClassifier(**SMALL).fit(convert(table[columns]), convert(table["died"]))
    expected = model.predict_proba(table[columns])
    np.testing.assert_array_equal(model.predict_proba(convert(table[columns[::-1]])), expected)
    with pytest.raises(ValueError, match="no column 'age'"):
        model.predict_proba(convert(table[columns[1:]]))


def test_groups_keep_copies_of_a_patient_from_flattering_the_metrics():
    random, groups = np.random.default_rng(0), np.tile(np.arange(100), 6)
    X, y = random.normal(size=(100, 20))[groups], random.integers(2, size=100)[groups]
    # With no edges, as copies make the graph search dense and slow.
    model = JointClassifier(**SMALL, knowledge=pg.Knowledge(complete=True))
    X = X + random.normal(0, 1e-3, X.shape)  # exact copies would be found unasked
    assert model.fit(X, y).metrics_["auc"].low > 0.6
    auc = model.fit(X, y, groups=groups).metrics_["auc"]
    assert auc.low < 0.5 < auc.high


def test_sampling_weights_give_the_populations_risk_in_a_case_control_study(tmp_path):
    everyone, random = make_patients(20_000), np.random.default_rng(1)
    everyone["died"] *= random.random(20_000) < 0.08
    sample = everyone[(everyone["died"] == 1) | (random.random(20_000) < 0.05)]
    model = JointClassifier(folds=3, kappas=(0.5,))
    model.fit(sample[PREDICTORS], sample["died"], sample_weight=np.where(sample["died"], 1, 20))
    risks, rate = model.predict_proba(everyone[PREDICTORS])[:, 1], everyone["died"].mean()
    assert sample["died"].mean() > 10 * rate and risks.mean() == pytest.approx(rate, rel=0.15)
    for metrics in (model.metrics_, *model.bundle_.manifest.baselines.values()):
        assert metrics["log_loss"].estimate == pytest.approx(log_loss(everyone["died"], risks), rel=0.15)
    model.save(tmp_path, "m")
    stored = pg.load(tmp_path, "m")
    assert stored.whatif().outputs["p_1"].estimate == pytest.approx(rate, rel=0.15)
    assert stored.whatif(target="age").outputs["mean"].estimate == pytest.approx(60, abs=1)


def test_weights_that_cannot_be_used_are_refused():
    table = make_patients(50)
    for weight in (-1, np.nan):
        with pytest.raises(ValueError, match="blank or negative in row 50"):
            JointRegressor().fit(table[PREDICTORS], table["stay"], sample_weight=[1] * 49 + [weight])
