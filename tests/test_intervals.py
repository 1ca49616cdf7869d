"""Intervals follow the patient, and inputs that the model knows little of are flagged."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import prognograph as pg
from patients import PREDICTORS, make_patients
from prognograph_core.columns.profile import Profile
from prognograph_core.columns.schema import Column

pytestmark = pytest.mark.usefixtures("few_resamples")

SMALL = {"folds": 5, "kappa": 0.5}


def costs(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"age": random.normal(60, 12, rows).round(), "severity": random.normal(size=rows)})
    table["transplant"] = random.random(rows) < 0.025
    mean = np.exp(7 + 0.6 * table["severity"] + 0.01 * table["age"] + 2.8 * table["transplant"])
    return table.assign(cost=random.gamma(2, mean / 2), visits=random.poisson(random.gamma(2, mean / 2500)))


@pytest.mark.parametrize("outcome", ["cost", "visits"])
def test_an_amount_is_unbiased_and_covered_at_every_level(outcome):
    model = pg.fit(costs(2500, 0), outcome, features=["age", "severity", "transplant"], **SMALL)
    new = costs(20_000, 1)
    found = model.predict(new)
    covered = new[outcome].between(found["low"], found["high"])
    by_fifth = covered.groupby(pd.qcut(found["prediction"], 5)).mean()
    assert by_fifth.between(0.92, 0.985).all(), by_fifth
    assert 0.92 < covered[new["transplant"]].mean() < 0.99
    ratios = found["prediction"].groupby(new["transplant"]).mean() / new.groupby("transplant")[outcome].mean()
    assert ratios[False] == pytest.approx(1, abs=0.06) and ratios[True] == pytest.approx(1, abs=0.2)
    assert (found["low"] >= 0).all() and (found["prediction"] > 0).all()
    assert (found["high"] % 1 == 0).all() == (outcome == "visits")


def test_a_scores_interval_follows_its_noise_and_keeps_to_its_scale():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"before": random.uniform(0, 60, 6000), "unstable": random.random(6000) < 0.5})
    noise = random.normal(size=6000) * np.where(table["unstable"], 9, 3)
    table["score"] = (table["before"] + noise).round().clip(0, 60)
    found = pg.fit(table[:1000], "score", **SMALL).predict(table[1000:])
    covered = table["score"][1000:].between(found["low"], found["high"]).groupby(table["unstable"]).mean()
    assert covered.between(0.92, 0.98).all(), covered
    assert (found["low"].min(), found["high"].max()) == (0, 60)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("short_training")
def test_an_outcome_with_no_noise_still_gets_a_wide_interval_without_its_inputs():
    table = make_patients()[PREDICTORS].eval("dose = 2 * age + pressure")
    found = pg.fit(table, "dose", **SMALL).predict(table.assign(age=None, pressure=None))
    assert table["dose"].between(found["low"], found["high"]).mean() > 0.85


def test_one_absurd_outcome_hardly_moves_the_predictions():
    table = make_patients()[[*PREDICTORS, "stay"]]
    expected = pg.fit(table, "stay", **SMALL).predict(table)
    table.loc[5, "stay"] = 1e12
    assert (pg.fit(table, "stay", **SMALL).predict(table) - expected).abs().mean().max() < 0.3


@pytest.fixture(scope="module")
def model():
    return pg.fit(make_patients(600)[[*PREDICTORS, "died"]], "died", **SMALL)


def widths(model, table):
    found = model.predict(table)
    assert ((found["low"] <= found["p_1"]) & (found["p_1"] <= found["high"])).all()
    return logit(found["high"]) - logit(found["low"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_risks_interval_holds_the_true_risk_and_widens_as_less_is_known(model):
    new = make_patients(3000, seed=1).dropna(subset="ward")
    truth = expit((new["age"] - 60) / 8 + 1.8 * new["smoker"] + 1.8 * (new["ward"] == "renal") - 1.5)
    before = 0
    for blank in ([], ["smoker"], ["smoker", "age"], PREDICTORS):
        table = new.assign(**dict.fromkeys(blank))
        found, width = model.predict(table), widths(model, table)
        assert truth.between(found["low"], found["high"]).mean() > 0.88
        assert (width > before).mean() > 0.95
        before = width
    assert widths(model, new).median() < 2
    assert (widths(model, new.assign(age=140)) > 2 * widths(model, new.assign(age=75))).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_unusual_blanks_are_flagged_and_usual_ones_are_not(model, client):
    new = make_patients(50, seed=1)[PREDICTORS].astype(object)
    assert new["marker"].isna().any() and not model.predictions(new).blank
    assert model.predictions(new.assign(marker=None)).blank == {"marker": list(range(50))}
    new.loc[3] = None
    new.loc[7, "age"] = None
    expected = {name: [3] for name in PREDICTORS} | {"age": [3, 7]}
    for found in (model.predictions(new), client.predict("default-died", new)):
        assert found.blank == expected and "'age' is blank" in found.warnings()[0]
    assert client.predict("default-died", new.iloc[7]).blank == {"age": [0]}


@pytest.mark.parametrize("rows", [200, 2000, 20_000])
def test_the_range_follows_the_tails(rows):
    random, column = np.random.default_rng(rows), Column(name="x", kind="number")
    cases = [
        (lambda n: random.normal(58, 14, n).round().clip(18, 85), [5, 140]),
        (lambda n: random.integers(1, 5, n) * 1.0, [0, 7]),
        (lambda n: random.lognormal(2, 1, n), [-1, 1e5]),
        (lambda n: random.normal(size=n), [-8, 8]),
    ]
    for draw, mistakes in cases:
        profile, new = Profile.of(column, draw(rows)), draw(10_000)
        assert np.mean((new < profile.low) | (new > profile.high)) < 0.01
        assert mistakes[0] < profile.low and profile.high < mistakes[1]
