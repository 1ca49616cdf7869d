"""Years, groups, identifiers, and columns that give the outcome away."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from patients import PREDICTORS, altered, make_patients, quick
from prognograph_core.errors import InputError
from prognograph_trainer.cohort import ColumnChoices, Study, build_cohort
from prognograph_trainer.cohort.roles import years_of
from prognograph_trainer.cohort.splits import assign_folds, forward_splits
from prognograph_trainer.pipeline import bundle_of
from prognograph_trainer.tuning.tune import tune

pytestmark = pytest.mark.usefixtures("few_resamples")


def patients(rows=400, outcome="died"):
    return make_patients(rows)[[*PREDICTORS, outcome]]


@pytest.mark.parametrize(
    "cell",
    [
        1999.0,
        1999.6,
        "1999",
        "01/13/1999",
        "13.01.1999",
        "1999-01-13 20:15:00.2010",
        "13JAN1999",
        19990113.0,
        "1999/2000",
    ],
)
def test_a_year_is_read_from_any_spelling(cell):
    np.testing.assert_array_equal(years_of("when", [cell, None]), [1999, np.nan])


@pytest.mark.parametrize("cell", ["01/02/03", 36000.0, "spring"])
def test_an_unclear_year_is_refused(cell):
    with pytest.raises(InputError, match="'when' has neither in row 2"):
        years_of("when", [2001.0, cell])


def test_forward_validation_learns_only_from_earlier_years():
    table = patients(600, "stay").assign(
        when=np.repeat(pd.to_datetime(["2019-05-01", "2020-02-03", "2022-12-31"]), 200)
    )
    cohort = build_cohort(table, "stay", study=Study(year="when"))
    assert "when" not in cohort.schema.predictor_names
    splits = forward_splits(cohort, seed=0)
    assert [(s.seen.tolist(), s.test.tolist()) for s in splits] == [
        (list(range(end)), list(range(end, end + 200))) for end in (200, 400)
    ]
    changed = altered(
        cohort, outcome=np.where(cohort.years >= 2020, 20 - cohort.outcome.values, cohort.outcome.values)
    )
    before, after = (tune(each, quick(baselines=("linear",))) for each in (cohort, changed))
    np.testing.assert_array_equal(before.forward.predictions[:200], after.forward.predictions[:200])
    forward = bundle_of(before, cohort, quick()).manifest.forward
    assert (
        list(forward.years) == [2020, 2022]
        and forward.metrics["mse"].high < 0.6 * cohort.outcome.values.var()
    )


@pytest.mark.parametrize("groups", [3, 12, 700])
def test_a_group_stays_in_one_fold(groups):
    table = patients(1500).assign(site=np.random.default_rng(0).integers(groups, size=1500))
    cohort = build_cohort(table, "died", study=Study(group="site"))
    folds = assign_folds(cohort, 10, seed=0)
    assert sorted(np.concatenate(folds)) == list(range(1500)) and len(folds) == min(groups, 10)
    assert sum(table["site"][fold].nunique() for fold in folds) == table["site"].nunique()
    assert "site" not in cohort.schema.predictor_names


def test_two_groups_are_too_few():
    cohort = build_cohort(patients().assign(site=["a", "b"] * 200), "died", study=Study(group="site"))
    with pytest.raises(InputError, match="needs 3 groups, but 'site' has 2"):
        assign_folds(cohort, 10, seed=0)


@pytest.mark.parametrize("spelt", [lambda n: 7000 + 13 * n, "P{}".format])
def test_repeated_patients_do_not_flatter_the_metrics_even_unasked(spelt):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(100, 8))).assign(died=random.random(100) < 0.5)
    table = table.assign(PatientID=[spelt(n) for n in range(100)]).iloc[np.tile(range(100), 6)]
    cohort = build_cohort(table, "died")
    assert cohort.study.group == "PatientID" and "PatientID" in cohort.schema.unused
    held_out = tune(cohort, quick(kappas=(0.5,), baselines=("boosting",))).held_out
    for predictions in (held_out.predictions, held_out.others["boosting"]):
        auc = held_out.outcome.metrics(predictions)["auc"]
        assert auc.low < 0.5 < auc.high and auc.high - auc.low > 0.25


def test_identifiers_and_dates_written_as_numbers_are_left_out():
    random = np.random.default_rng(0)
    table = patients().assign(
        mrn=random.integers(1e8, size=400),
        admitdate=random.integers(14_000, 15_000, 400),
        seen=20200101 + random.integers(28, size=400),
        admission_type_id=random.integers(6, size=400),
        lipid=random.integers(300, size=400),
    )
    assert build_cohort(table, "died").schema.unused == ("mrn", "admitdate", "seen")


def noise(table):
    return np.random.default_rng(1).random(len(table))


LEAKS = {
    "a copy": lambda t: t["died"].map({0: "alive", 1: "dead"}),
    "a copy with errors": lambda t: t["died"] ^ (noise(t) < 0.02),
    "what it was cut from": lambda t: t["died"] + noise(t),
    "blank for survivors": lambda t: np.where(t["died"], noise(t), np.nan),
    "filled in for some of the dead": lambda t: np.where(t["died"] & (noise(t) < 0.4), t["age"], np.nan),
    "one level only for the dead": lambda t: np.where(t["died"] & (noise(t) < 0.4), "morgue", t["ward"]),
    "zero for survivors": lambda t: t["died"] * (noise(t) - 0.5),
}


@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
def test_a_leak_stops_the_run_unless_it_is_listed(leak):
    table = patients().assign(later=leak)
    with pytest.raises(InputError, match=r"^'later' gives the outcome away: .*\. Pass it"):
        build_cohort(table, "died")
    for choices in (ColumnChoices(features=("age", "later")), ColumnChoices(allow=("later",))):
        assert build_cohort(table, "died", choices).leaks == ("later",)


def test_leaks_of_a_number_and_of_a_time():
    table = patients(outcome="stay")
    with pytest.raises(
        InputError, match="'cost' gives the outcome away: its value alone has a rank correlation of 1"
    ):
        build_cohort(table.assign(cost=np.exp(table["stay"])), "stay")
    table = table.assign(died=noise(table) < 0.5, relapse=table["stay"] * np.tile([1, 0.3], 200))
    with pytest.raises(
        InputError, match="'relapse' gives the outcome away: it equals the follow-up time in 50%"
    ):
        build_cohort(table, "died", study=Study(time="stay", horizon=9))


def test_strong_honest_predictors_and_lucky_noise_pass():
    cohort = build_cohort(load_breast_cancer(as_frame=True).frame, "target")
    assert "is it known beforehand?" in cohort.predictors.notes["worst perimeter"]
    random = np.random.default_rng(0)
    for rows in (12, 20, 40, 100):
        table = pd.DataFrame(np.hstack([random.normal(size=(rows, 100)), random.random((rows, 100)) < 0.2]))
        assert not build_cohort(table.assign(died=np.arange(rows) < 3), "died").leaks
