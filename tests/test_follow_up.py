"""Time to event, against scikit-survival and known risks."""

import numpy as np
import pandas as pd
import pytest
import torch
from sksurv import metrics as reference
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from sksurv.util import Surv

from patients import quick
from prognograph_core.errors import InputError
from prognograph_trainer.cohort import ColumnChoices, Study, build_cohort
from prognograph_trainer.simulate import simulate_years
from prognograph_trainer.tuning.tune import tune

pytestmark = pytest.mark.usefixtures("few_resamples")


def followed(rows=1500, seed=0):
    """Losses have nothing to do with x."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    to_event, to_loss = random.exponential(20 * np.exp(-x)), random.exponential(15, rows)
    return pd.DataFrame({"x": x, "days": np.minimum(to_event, to_loss), "died": to_event < to_loss})


def cohort_by(table, horizon=10, ignore=(), **study):
    return build_cohort(
        table, "died", ColumnChoices(ignore=ignore), Study(time="days", horizon=horizon, **study)
    )


def rate(cohort):
    return np.average(cohort.outcome.values, weights=cohort.outcome.weights)


@pytest.mark.parametrize("seed", range(3))
def test_the_weighted_rate_is_kaplan_meiers_even_with_ties(seed):
    table = followed(seed=seed)
    table["days"] = np.ceil(table["days"])
    times, survival = kaplan_meier_estimator(table["died"], table["days"])
    cohort = cohort_by(table)
    assert rate(cohort) == pytest.approx(1 - survival[times < 10][-1])
    assert cohort.outcome.weights.mean() == pytest.approx(1) and cohort.schema.output_names == (
        "p_0",
        "p_1",
        "spread",
        "low",
        "high",
    )
    assert any("at exactly 10 do not count" in note for note in cohort.notes)


def test_auc_and_brier_score_are_scikit_survivals():
    table = followed()
    cohort, risk = cohort_by(table), 1 - np.exp(-np.exp(table["x"].to_numpy()) / 2)
    found = cohort.outcome.metrics(np.column_stack([1 - risk, risk]))
    # It refuses a last follow-up that is a loss.
    times = Surv.from_arrays(table["died"] | (table["days"] == table["days"].max()), table["days"])
    assert found["auc"].estimate == pytest.approx(
        reference.cumulative_dynamic_auc(times, times, risk, [10])[1]
    )
    assert found["brier"].estimate == pytest.approx(reference.brier_score(times, times, 1 - risk, [10])[1][0])


def test_other_endings_compete_as_in_aalen_johansen():
    table = followed()
    ending = np.where(table["died"], np.random.default_rng(1).integers(1, 3, len(table)), 0)
    times, incidence = cumulative_incidence_competing_risks(ending, table["days"].to_numpy())
    table["died"] = np.array(["lost", "death", "transplant"])[ending]
    assert rate(cohort_by(table, event=["Death"], censored=["lost"])) == pytest.approx(
        incidence[1][times < 10][-1]
    )
    outcome = cohort_by(table, event=["death"], censored=["lost"]).outcome.take(np.arange(100, 200))
    assert (outcome.follow_up.time == table["days"][100:200]).all() and outcome.competing == ("transplant",)
    np.testing.assert_array_equal(outcome.follow_up.cause, ending[100:200])
    with pytest.raises(InputError, match="'lost', 'transplant': name those that mean lost"):
        cohort_by(table, event=["death"])


def test_competing_and_the_median_give_the_papers_label():
    table = followed(501)
    cohort = cohort_by(table, "median", competing=True)
    assert cohort.study.horizon == table["days"].median() and (cohort.outcome.weights == 1).all()
    assert (cohort.outcome.values == table["died"] & (table["days"] < table["days"].median())).all()


def test_mean_risk_is_right_with_forty_percent_lost_and_the_old_lost_first():
    simulated = simulate_years(6000, 1, drift=0, seed=0)
    cohort, truth = cohort_by(simulated.table, 365), simulated.true_risk(365)
    assert np.mean(cohort.outcome.weights == 0) == pytest.approx(
        0.4, abs=0.03
    ) and cohort.outcome.censoring.depends_on == ("age",)
    tuned = tune(cohort, quick(kappas=(0.5,), baselines=("linear", "boosting")))
    risk, old = tuned.ensemble(torch.from_numpy(cohort.inputs))[:, 1].numpy(), simulated.table["age"] > 70
    for predicted in (risk, *(own[:, 1] for own in tuned.held_out.others.values())):
        assert predicted.mean() == pytest.approx(truth.mean(), abs=0.02)
    assert risk[old].mean() == pytest.approx(truth[old].mean(), abs=0.04)
    # Counting the lost as survivors, or dropping them, is further off.
    for naive in (cohort.outcome.values.mean(), cohort.outcome.values[cohort.outcome.weights > 0].mean()):
        assert abs(naive - truth.mean()) > 0.04


def test_a_year_that_is_not_yet_followed_up_waits():
    table = followed().assign(year=np.repeat([2020, 2021, 2022], 500))
    cut = (table["year"] == 2022) & (table["days"] > 4)
    table.loc[cut, ["days", "died"]] = 4, False
    cohort = cohort_by(table, year="year")
    assert set(cohort.years) == {2020, 2021} and "500 patients are left out" in " ".join(cohort.notes)
    # As a predictor, its patients teach the early hazards, but cannot be scored at the horizon.
    whole = cohort_by(table)
    assert whole.rows == 1500 and not whole.outcome.weights[1000:].any() and whole.outcome.fit_weights.all()
    assert rate(whole) == pytest.approx(rate(cohort), abs=0.01)


@pytest.mark.parametrize(
    ("spellings", "event"),
    [([0, 1], []), (["No", "yes "], []), ([1, 0], ["0"]), ([1.0, 2.0], ["2"]), (["A", "D"], ["d"])],
)
def test_the_event_in_any_spelling(spellings, event):
    table = followed(300)
    spelt = table.assign(died=np.array(spellings)[table["died"].astype(int)])
    assert (cohort_by(spelt, event=event).outcome.values == cohort_by(table).outcome.values).all()


@pytest.mark.parametrize(
    ("change", "study", "words"),
    [
        ({}, {"horizon": 500}, "horizon 500 is beyond follow-up"),
        ({}, {"horizon": 45}, "horizon 45 is beyond follow-up"),
        ({}, {"horizon": 500, "competing": True}, "beyond follow-up"),
        ({}, {"horizon": 1e-6}, "0 patients had the event before"),
        ({"died": lambda t: t["died"] + 1}, {}, "say with `event=` which value"),
        ({}, {"event": ["dead"]}, "has no value 'dead'"),
        ({"days": lambda t: t["days"] - 1}, {}, "negative in row"),
        ({"days": "2020-01-31"}, {}, "`time=` takes the length of follow-up"),
        ({"days": lambda t: t["days"].astype(str).mask(t.index == 6, "lost")}, {}, "something else in row 7"),
        ({"days": lambda t: t["days"].where(t["died"])}, {}, "blank for 0% .* and 100% of the others"),
        ({"days": lambda t: t["days"].mask(t["died"] & (t["x"] > 0))}, {}, "would bias every risk"),
        ({"died": lambda t: (t["died"] * 1).where(t["died"])}, {}, "have a time but no outcome"),
        ({}, {"other_horizons": [45]}, "horizon 45 is beyond follow-up"),
        ({"entered": lambda t: t["days"] + 1}, {"entry": "entered"}, "is before 'entered' in row 1"),
    ],
)
def test_refusals(change, study, words):
    with pytest.raises(InputError, match=words):
        cohort_by(followed().assign(**change), **study)


def test_a_blank_outcome_can_mean_lost():
    table = followed(300)
    blanked = table.assign(died=(table["died"] * 1).mask(~table["died"] & (table["days"] < 10)))
    with pytest.raises(InputError, match="pass `censored='blank'`"):
        cohort_by(blanked)
    found = cohort_by(blanked, censored=["blank"]).outcome
    assert not found.competing and (found.weights == cohort_by(table).outcome.weights).all()


def test_a_column_named_for_censoring_is_not_guessed_at():
    table = followed().rename(columns={"died": "CNSR"})
    with pytest.raises(InputError, match="say with `event=`"):
        build_cohort(table, "CNSR", study=Study(time="days", horizon=10))


@pytest.mark.parametrize(
    ("entry", "time"),
    [
        ("age_at_entry", "age_at_exit"),
        ("ageentry", "age"),
        ("EntryAge", "ExitAge"),
        ("agein", "ageout"),
        ("starttime", "stoptime"),
        ("tentry", "texit"),
    ],
)
def test_late_entry_is_never_taken_for_a_predictor(entry, time):
    table = followed(300)
    began = np.random.default_rng(0).uniform(50, 80, 300)
    table = table.assign(**{entry: began, time: began + table.pop("days")})
    with pytest.raises(InputError, match=f"'{entry}' seems to be when follow-up began"):
        build_cohort(table, "died", study=Study(time=time, horizon=80))
