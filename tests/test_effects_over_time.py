"""Effects with follow-up, blanks, weights and doses, against Aalen-Johansen's curves and known truths."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sksurv.nonparametric import cumulative_incidence_competing_risks
from statsmodels.duration.survfunc import SurvfuncRight
from typer.testing import CliRunner

import prognograph as pg
from prognograph_cli.main import app

ENDINGS = {"time": "days", "horizon": 365, "event": "death", "censored": "lost"}


def followed(rows, seed=0, confounded=True):
    """The drug halves the rate of death. Its takers are sicker, and are lost sooner, the sickest first."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    drug = random.random(rows) < expit(confounded * x)
    rates = np.array(
        [
            np.exp(drug + confounded * x / 2) / 1500,
            np.exp(0.7 * x) / 600 / (1 + drug),
            np.full(rows, 1 / 2000),
        ]
    )
    times = random.exponential(1 / rates)
    ending = np.array(["lost", "death", "transplant"])[times.argmin(axis=0)]
    return pd.DataFrame({"x": x, "drug": drug * 1, "days": np.ceil(times.min(axis=0)), "ending": ending})


def true_differences(days=364):
    """In the risk of death, that of a transplant, and the mean time free of both."""
    x = np.random.default_rng(0).normal(size=400_000)
    death = np.exp(0.7 * x) / [[1200], [600]]
    free_time = -np.expm1(-(death + 1 / 2000) * days) / (death + 1 / 2000)
    return -np.diff(np.mean([death * free_time, free_time / 2000, free_time], axis=2))[:, 0]


def main(effect):
    return effect.analyses[0].contrasts[0]


def test_a_trial_gives_aalen_johansens_curves():
    table = followed(600, confounded=False)
    found = main(pg.effect(table, "drug", "ending", randomised=True, **ENDINGS))
    curves = []
    for _, arm in table.groupby("drug"):
        codes = arm["ending"].map({"lost": 0, "death": 1, "transplant": 2}).to_numpy()
        times, incidence = cumulative_incidence_competing_risks(codes, arm["days"].to_numpy())
        curves.append(np.pad(incidence, [(0, 0), (1, 0)])[:, np.searchsorted(times, np.arange(366) + 1)])
    control, treated = curves
    assert found.difference.estimate == pytest.approx(treated[1, 364] - control[1, 364])
    assert found.competing["transplant"].treated_mean == pytest.approx(treated[2, 364])
    assert found.restricted_mean.control_mean == pytest.approx(np.sum(1 - control[0, :365]))
    assert [point.treated.estimate for point in found.curve] == pytest.approx(
        [treated[1, int(np.ceil(point.time)) - 1] for point in found.curve]
    )


def test_a_trials_interval_is_greenwoods():
    table = followed(2000, confounded=False).eval("died = ending == 'death'")
    found = pg.effect(table, "drug", "died", time="days", horizon=365, randomised=True)
    curves = [SurvfuncRight(arm["days"], arm["died"]) for _, arm in table.groupby("drug")]
    error = np.hypot(*(curve.surv_prob_se[curve.surv_times < 365][-1] for curve in curves))
    assert found.high - found.estimate == pytest.approx(1.96 * error, rel=0.02)


def test_confounding_and_unequal_follow_up_are_both_removed():
    effect = pg.effect(followed(12_000), "drug", "ending", adjust="x", per_patient=True, **ENDINGS)
    found = main(effect)
    for part, truth in zip(
        (found, found.competing["transplant"], found.restricted_mean), true_differences(), strict=True
    ):
        assert not part.difference.side_of(truth)
    assert (
        found.difference.high - found.difference.low < 0.05 and found.crude.low > found.difference.high + 0.05
    )
    assert found.curve[-1].difference == found.difference
    assert effect.per_patient["effect"].mean() == pytest.approx(effect.estimate, abs=0.02)


def test_its_intervals_cover_the_truth():
    found = [pg.effect(followed(400, seed), "drug", "ending", adjust="x", **ENDINGS) for seed in range(40)]
    truth = true_differences()[0]
    assert np.mean([effect.low < truth < effect.high for effect in found]) >= 0.85
    assert np.mean([effect.high - effect.low for effect in found]) < 5.5 * np.std(
        [effect.estimate for effect in found]
    )


@pytest.mark.parametrize("name", ["days", "OS_MONTHS", "futime", "Follow-up (years)", "time_to_death"])
def test_without_a_time_a_column_of_follow_up_stops_it(name):
    table = followed(300).eval("died = ending == 'death'").drop(columns="ending")
    blanked = table.assign(
        died=(table["died"] & (table["days"] < 365)).mask(~table["died"] & (table["days"] < 365)),
        days=table["days"].clip(upper=365),
    )
    for rows in (table, blanked):
        with pytest.raises(pg.InputError, match="seems to be the length of follow-up") as raised:
            pg.effect(rows.rename(columns={"days": name}), "drug", "died", randomised=True)
        assert name in str(raised.value)


def test_other_times_and_complete_follow_up_do_not():
    table = followed(300).eval("died = ending == 'death'").drop(columns="ending")
    expected = pg.effect(table, "drug", "died", randomised=True, ignore="days").estimate
    for other in (
        table.rename(columns={"days": "years_smoking"}),
        table.assign(days=table["days"].where(table["died"], 5000)),
    ):
        assert pg.effect(other, "drug", "died", randomised=True).estimate == expected


def test_blank_outcomes_are_weighted_for():
    random = np.random.default_rng(0)
    x, drug = random.normal(size=6000), random.integers(2, size=6000)
    died = np.where(random.random(6000) < drug * expit(2 * x), np.nan, random.random(6000) < expit(2 * x))
    table = pd.DataFrame({"x": x, "drug": drug, "died": died})
    with pytest.raises(pg.InputError, match=r"blank for \d\d% with one treatment and 0% with another"):
        pg.effect(table, "drug", "died", randomised=True)
    found = pg.effect(table, "drug", "died", randomised=True, adjust="x")
    assert found.low < 0 < found.high < 0.06 and main(found).crude.high < -0.1 and found.rows == 6000


@pytest.mark.parametrize("follow_up", [ENDINGS, {"event": "death", "ignore": "days"}])
def test_sampling_weights_give_the_whole_cohorts_effect(follow_up):
    table = followed(9000)
    is_case = table["ending"] == "death"
    sampled = table.assign(w=np.where(is_case, 1, 4))[is_case | (table.index % 4 == 0)]
    whole, found = (
        main(pg.effect(rows, "drug", "ending", adjust="x", weight=weight, allow="ending", **follow_up))
        for rows, weight in ((table, None), (sampled, "w"))
    )
    assert not found.difference.side_of(whole.difference.estimate)
    assert found.control_mean == pytest.approx(whole.control_mean, abs=0.025)


@pytest.mark.parametrize(
    ("change", "design", "words"),
    [
        ({}, {"adjust": ["x", "days"]}, "'days' is part of the outcome"),
        ({}, {"horizon": [100, 200]}, "takes one time here"),
        (
            {"days": lambda t: t["days"].mask(t["drug"] == 1, t["days"].clip(upper=200))},
            {},
            "with treatment '1', the horizon 365 is beyond",
        ),
    ],
)
def test_refusals(change, design, words):
    with pytest.raises(pg.InputError, match=words):
        pg.effect(followed(300).assign(**change), "drug", "ending", **ENDINGS | {"adjust": "x"} | design)


def dosed(rows=3000):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    dose = 20 + 3 * x + random.normal(0, 5, rows)
    return pd.DataFrame(
        {"x": x, "dose": dose, "y": (dose - 22) ** 2 / 20 + 2 * x + x**2 + random.normal(size=rows)}
    )


def test_a_dose_has_a_curve_with_a_band_and_a_contrast():
    found = pg.effect(dosed(), "dose", "y", adjust="x", control=15, treated=25)
    assert found.low < (9 - 49) / 20 < found.high < found.low + 0.5 and main(found).crude.low > found.high
    points = found.analyses[0].dose_response
    truths = [(point.dose - 22) ** 2 / 20 + 1 for point in points]
    assert [point.mean.estimate for point in points] == pytest.approx(truths, abs=0.25)
    assert np.mean([not point.mean.side_of(truth) for point, truth in zip(points, truths, strict=True)]) > 0.8
    assert "Dose and response" in found.report.html


def test_the_command_says_by_when_and_draws_the_curves(tmp_path):
    followed(500).to_csv(tmp_path / "t.csv", index=False)
    command = f"effect {tmp_path}/t.csv --treatment drug --outcome ending --adjust x "
    command += "--time days --horizon 365 --event death --censored lost"
    said, printed = (
        CliRunner().invoke(app, f"{command} {more}", catch_exceptions=False).stdout
        for more in (f"--report {tmp_path}/e.html", "--json")
    )
    for words in (
        "the risk of ending = death before days reaches 365",
        "ending = transplant instead",
        "Restricted mean survival",
    ):
        assert words in said
    assert json.loads(printed)["horizon"] == 365 and "Risk over time" in (tmp_path / "e.html").read_text()
