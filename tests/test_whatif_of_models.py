"""What-if on a learnt graph, against the table's own rates, `predict`, `effect` and plain regressions."""

import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from sksurv.nonparametric import kaplan_meier_estimator

import prognograph as pg
from patients import shorten_training
from prognograph_trainer.retraining import policy
from test_released_store import STORES

QUICK = {"folds": 3, "kappa": 0.5, "baselines": "none"}


def trial(rows=2000, seed=0, log_odds=0):
    """The arm's effect, of about 4 points, and the rash's link to death are too weak for an edge."""
    random = np.random.default_rng(seed)
    age, male, arm = random.normal(60, 10, rows).round(), *random.integers(2, size=(2, rows))
    height = (162 + 13 * male + random.normal(0, 6, rows)).round()
    weight = (height - 90 - (age - 60) / 3 + random.normal(0, 14, rows)).round(1)
    bmi = (weight / (height / 100) ** 2).round(1)
    rash = random.random(rows) < 0.15
    risk = expit((age - 60) / 12 + (bmi - 28) / 10 - 0.25 * arm + 0.3 * rash - 1.2 + log_odds)
    columns = {"age": age, "male": male, "height": height, "weight": weight, "bmi": bmi, "rash": rash}
    return pd.DataFrame(columns | {"arm": arm, "died": (random.random(rows) < risk) * 1})


@pytest.fixture(scope="module")
def model():
    return pg.fit(trial(), "died", **QUICK)


def test_a_weak_cause_gets_the_trials_effect(model):
    assert "arm" not in model.graph.related("parents", "died")
    found = model.whatif(given={"arm": 0}, do={"arm": 1}).difference["p_1"]
    effect = pg.effect(trial(), "arm", "died", randomised=True, adjust=["age", "bmi"])
    width = effect.high - effect.low
    assert found.estimate == pytest.approx(effect.estimate, abs=width / 8) and found.estimate < 0
    assert 0.7 * width < found.high - found.low < 1.5 * width
    assert pg.identify(model.graph, "arm", "died")[0].method == "back-door"


def test_given_is_the_tables_own_rate(model):
    table = trial()
    for given, rows in [
        ({"rash": True}, "rash"),
        ({"age": pg.Between(70)}, "age >= 70"),
        ({"male": 1, "arm": 0}, "male == 1 and arm == 0"),
    ]:
        died = table.query(rows)["died"]
        assert model.whatif(given=given).outputs["p_1"].estimate == pytest.approx(died.mean(), abs=died.sem())


def test_with_follow_up_given_is_kaplan_meiers():
    random = np.random.default_rng(0)
    flag, x = random.random(1500) < 0.15, random.normal(size=1500)
    death, lost = random.exponential(np.exp(-0.5 * flag - x / 2)), random.exponential(2, 1500)
    table = pd.DataFrame({"flag": flag, "x": x, "died": death < lost, "years": np.minimum(death, lost)})
    model = pg.fit(table, "died", time="years", horizon=1, **QUICK)
    times, survival = kaplan_meier_estimator(table["died"][flag], table["years"][flag])
    found = model.whatif(given={"flag": True}).outputs["p_1"]
    assert found.estimate == pytest.approx(1 - survival[times < 1][-1], abs=0.01)


@pytest.mark.parametrize("blank", [(), ("height", "rash")])
def test_a_patients_baseline_is_predicts_risk(model, blank):
    patient = trial().iloc[3].to_dict() | dict.fromkeys(blank)
    risk = model.predict(patient)["p_1"].item()
    assert model.whatif(patient=patient).outputs["p_1"].estimate == pytest.approx(risk, abs=1e-6)
    assert model.whatif(patient=patient, do={"weight": 60}).baseline["p_1"].estimate == pytest.approx(risk)
    same = model.whatif(patient=patient, do={"weight": patient["weight"]})
    assert same.outputs["p_1"].estimate == pytest.approx(risk, abs=1e-3)


def test_losing_weight_moves_bmi_and_nothing_that_came_before(model):
    patient = {"age": 50, "male": 1, "height": 180, "weight": 115, "bmi": 35.5, "rash": False, "arm": 0}

    def after(target):
        return model.whatif(patient=patient, do={"weight": 85}, target=target)

    assert after("bmi").outputs["mean"].estimate == pytest.approx(85 / 1.8**2, abs=0.4)
    assert [after(name).outputs["mean"].estimate for name in ("age", "height")] == pytest.approx([50, 180])
    assert after("died").difference["p_1"].high < 0
    assert {"age", "male", "height"} <= set(after("died").held_fixed) and "bmi" not in after(
        "died"
    ).held_fixed
    assert dict(model.whatif(do={"weight": 60}, target="male").difference["p_1"]) == pytest.approx(
        {"estimate": 0, "low": 0, "high": 0}
    )
    with pytest.raises(pg.InputError, match="'bmi' is computed from the target 'weight'"):
        model.whatif(do={"bmi": 25}, target="weight")


def test_an_open_order_is_held_fixed_and_the_interval_spans_both():
    a, e, f = np.random.default_rng(0).normal(size=(3, 2000))
    table = pd.DataFrame({"a": a, "b": a + e, "y": 0.5 * a + (a + e) + f})
    direct, total = (smf.ols(formula, table).fit().params["a"] for formula in ("y ~ a + b", "y ~ a"))
    question = {"do": {"a": a.mean() + 1}}

    answer = pg.fit(table, "y", **QUICK).whatif(**question)
    found = answer.difference["mean"]
    assert answer.unknown_order == ("b",) and "holds 'b' fixed" in answer.warnings[0]
    assert found.estimate == pytest.approx(direct, abs=0.03)
    assert direct - 0.15 < found.low < direct and total < found.high < total + 0.15

    answer = pg.fit(table, "y", knowledge=pg.Knowledge(tiers=[["a"], ["b"]]), **QUICK).whatif(**question)
    found = answer.difference["mean"]
    assert not answer.unknown_order and total - 0.15 < found.low < total < found.high < total + 0.15


def test_a_tick_box_confounds_as_a_flag_does():
    random = np.random.default_rng(0)
    ill = random.random(1200) < 0.35
    drug, died = (random.random(1200) < 0.15 + 0.55 * ill for _ in range(2))
    found = []
    for box in (ill * 1, np.where(ill, "Diabetes", None)):
        table = pd.DataFrame({"box": box, "drug": drug, "died": died * 1, "x": np.sin(np.arange(1200))})
        model = pg.fit(table, "died", **QUICK)
        assert model.graph.neighbours("drug") == ["box"]
        found.append(model.whatif(do={"drug": True}).difference["p_1"])
    assert found[0].low < 0 < found[0].high and dict(found[1]) == pytest.approx(dict(found[0]), abs=0.01)


def test_a_released_bundle_with_an_arrow_into_age_leaves_it_alone(tmp_path):
    model = pg.load(shutil.copytree(STORES / "format-1-backwards", tmp_path / "store"), "m")
    patient = {"age": 50, "male": 1, "height": 180, "weight": 115, "bmi": 35.5, "rash": False, "arm": 0}
    assert model.graph.related("parents", "age") == ["bmi"]
    for who in ({}, patient):
        assert model.whatif(patient=who, do={"bmi": 22}, target="age").difference["mean"].estimate == 0
    baseline = model.whatif(patient=patient, do={"weight": 60}).baseline["p_1"]
    assert baseline.estimate == pytest.approx(model.predict(patient)["p_1"].item())


def test_recalibrating_that_bundle_leaves_no_arrow_that_rests_on_nothing(tmp_path, monkeypatch):
    shorten_training(monkeypatch)
    monkeypatch.setattr(policy, "choose", lambda *_: policy.Choice("recalibrated", ""))
    store = shutil.copytree(STORES / "format-1-backwards", tmp_path / "store")
    before, later = pg.load(store, "m").graph, trial(600, seed=1, log_odds=1.5)
    assert pg.retrain(store, "m", [trial(), later], accept="died").evidence.chosen == "recalibrated"
    model = pg.load(store, "m")
    assert [{e.source, e.target} for e in model.graph.edges] == [{e.source, e.target} for e in before.edges]
    assert {"age -> bmi", "male -> height", "weight -> bmi"} <= set(map(str, model.graph.edges))
    assert model.whatif(do={"arm": 1}).difference["p_1"].estimate < 0


def test_every_column_of_an_awkward_table_can_be_set():
    table = trial(150)
    rows = np.arange(len(table))
    table["one_common_level"] = np.where(rows < 2, "rare", "usual")
    table["three_events"] = rows < 3
    table["mostly_blank"] = np.where(rows % 10, np.nan, np.sin(rows))
    table["blank_where_that_is_not"] = np.where(rows % 10, np.cos(rows), np.nan)
    table["mostly_zero"] = np.where(rows % 15, 0, rows)
    model = pg.fit(table, "died", **QUICK)
    for column in model.schema.predictor_names:
        for patient in ({}, table.iloc[7].to_dict()):
            answer = model.whatif(do={column: table[column].dropna().tolist()[-1]}, patient=patient)
            risk, difference = answer.outputs["p_1"], answer.difference["p_1"]
            assert 0 <= risk.low <= risk.estimate <= risk.high <= 1
            assert difference.low <= difference.estimate <= difference.high


def test_a_patient_with_no_number():
    table = trial(200)[["male", "arm", "died"]].map("level {}".format)
    model, patient = pg.fit(table, "died", **QUICK), table.iloc[0].to_dict()
    baseline = model.whatif(patient=patient, do={"arm": "level 0"}).baseline["p_level 1"]
    assert baseline.estimate == pytest.approx(model.predict(patient)["p_level 1"].item())
