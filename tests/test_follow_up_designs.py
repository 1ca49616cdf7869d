"""The same patients give the same outcome however their follow-up is written."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from prognograph_core.errors import InputError
from prognograph_core.tables import read_table
from prognograph_trainer.cohort import ColumnChoices, Study, build_cohort


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    to_event, to_loss = random.exponential(500 * np.exp(-x)), random.uniform(0, 1000, 300)
    return pd.DataFrame(
        {"x": x, "days": np.ceil(np.minimum(to_event, to_loss)), "died": (to_event < to_loss) * 1}
    )


def cohort_by(table, time="days", horizon=365, choices=None, **study):
    return build_cohort(table, "died", choices, Study(time=time, horizon=horizon, **study))


def assert_same(found, expected):
    assert found.schema.predictor_names == expected.schema.predictor_names
    np.testing.assert_allclose(found.outcome.follow_up.time, expected.outcome.follow_up.time, atol=1e-6)
    np.testing.assert_allclose(found.outcome.weights, expected.outcome.weights)


def dated(table):
    start = pd.Timestamp("2015-01-01") + pd.to_timedelta(
        np.random.default_rng(1).integers(900, size=len(table)), "D"
    )
    return table.assign(enrolled=start, last_seen=start + pd.to_timedelta(table["days"], "D")).drop(
        columns="days"
    )


@pytest.mark.parametrize(
    "written",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%d%b%Y",
        "%B %d, %Y",
        "%Y%m%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_two_dates(table, written, tmp_path):
    dated(table).to_csv(tmp_path / "t.csv", index=False, date_format=written)
    found = cohort_by(read_table(tmp_path / "t.csv"), "enrolled..last_seen")
    assert_same(found, cohort_by(table))
    assert found.study.question("died") == "died = 1 before days since enrolled reaches 365"


def test_dates_that_read_both_ways_are_refused(table):
    days = [
        f"{day}/{month}/{year}"
        for year in (2020, 2021)
        for day, month in np.random.default_rng(0).integers(1, 13, (300, 2))
    ]
    with pytest.raises(InputError, match="the day or the month first"):
        cohort_by(table.assign(a=days[:300], b=days[300:]), "a..b")


def test_a_date_of_death_and_a_date_last_seen(table):
    dates = dated(table)
    dates["death_date"], dates["last_seen"] = (
        dates["last_seen"].where(table["died"] == 1),
        dates["last_seen"].mask(table["died"] == 1),
    )
    for time in ("enrolled..death_date,last_seen", "enrolled..last_seen"):
        assert_same(cohort_by(dates, time), cohort_by(table))


@pytest.mark.parametrize(
    "time", ["days_to_death", "days_to_last_follow_up", "days_to_last_follow_up,days_to_death"]
)
def test_a_column_for_the_dead_and_one_for_the_living(table, time, tmp_path):
    dead = table["died"] == 1
    # Some of the dead also have an earlier visit.
    last = table["days"].mask(dead, (table["days"] // 2).where(table.index % 3 == 0))
    two = table.assign(days_to_death=table["days"].where(dead), days_to_last_follow_up=last).drop(
        columns="days"
    )
    two.to_csv(tmp_path / "t.tsv", sep="\t", index=False, na_rep="'--")
    assert_same(cohort_by(read_table(tmp_path / "t.tsv"), time), cohort_by(table))


def test_another_endpoints_time_does_not_fill_blanks(table):
    with pytest.raises(InputError, match="would bias every risk"):
        cohort_by(table.assign(pfs_days=table["days"] / 2, days=table["days"].where(table["died"] == 1)))


@pytest.mark.parametrize("suffix", ["parquet", "csv", "xlsx", "sav", "xpt"])
def test_durations_are_days(table, suffix, tmp_path):
    table["days"] /= 24
    path, seconds = tmp_path / f"t.{suffix}", table.assign(days=(table["days"] * 86_400).round())
    if suffix == "xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for index, (name, cells) in enumerate(table.items()):
                sheet.write(0, index, name)
                sheet.write_column(
                    1, index, cells, book.add_format({"num_format": "[h]:mm"}) if name == "days" else None
                )
    elif suffix in ("sav", "xpt"):
        write = pyreadstat.write_sav if suffix == "sav" else pyreadstat.write_xport
        write(seconds, path, variable_format={"days": "TIME11"})
    else:
        getattr(seconds.assign(days=pd.to_timedelta(seconds["days"], "s")), f"to_{suffix}")(path, index=False)
    assert_same(cohort_by(read_table(path), horizon=15.01), cohort_by(table, horizon=15.01))


def in_episodes(table):
    rows = [
        {
            "id": patient,
            "x": x,
            "start": start,
            "stop": min(start + 200, days),
            "died": died * (start + 200 >= days),
        }
        for patient, (x, days, died) in enumerate(table.to_numpy())
        for start in range(0, int(days), 200)
    ]
    return pd.DataFrame(rows).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "given", [{}, {"entry": "start"}, {"time": "start..stop"}, {"choices": ColumnChoices(ignore=("start",))}]
)
def test_start_and_stop_rows_are_one_follow_up(table, given):
    whole, found = cohort_by(table), cohort_by(in_episodes(table), **{"time": "stop"} | given)
    assert (found.schema.predictor_names, found.study.group, found.study.time_varying) == (
        ("x",),
        "id",
        False,
    )
    assert found.outcome.class_counts() == whole.outcome.class_counts()
    np.testing.assert_allclose(found.outcome.crude_means(), whole.outcome.crude_means())
    knots = np.array(whole.outcome.curve.times)
    np.testing.assert_allclose(
        *(cohort.outcome.episodes.exposure(knots).shares.sum(axis=0) for cohort in (found, whole))
    )


def test_a_predictor_that_changes_is_named_and_overlaps_are_refused(table):
    rows = in_episodes(table).sort_index()
    found = cohort_by(rows.assign(x=rows["x"] + (rows["start"] > 0)), "stop")
    assert "keep their values" in found.study.question("died") and "'x' changes" in " ".join(found.notes)
    second = int(np.argmax(rows["start"] == 200))
    rows.loc[second, "start"] = 150
    with pytest.raises(InputError, match=f"row {second + 1} starts before"):
        cohort_by(rows, "stop")


def test_late_entry_is_asked_for_and_then_weighted_for():
    random = np.random.default_rng(0)
    entry, death = random.uniform(45, 70, 8000), 45 + random.exponential(40, 8000)
    end = np.minimum(death, entry + random.uniform(0, 20, 8000))
    table = pd.DataFrame(
        {"x": random.normal(size=8000), "entry_age": entry, "exit_age": end, "died": death == end}
    )
    with pytest.raises(InputError, match="'entry_age' seems to be when follow-up began"):
        cohort_by(table[death > entry], "exit_age", 75)
    found = cohort_by(table[death > entry], "exit_age", 75, entry="entry_age")
    outcome = found.outcome
    assert outcome.crude_means()[1] == pytest.approx(1 - np.exp(-30 / 40), abs=0.04)
    assert np.average(outcome.values, weights=outcome.weights) == pytest.approx(outcome.crude_means()[1])
    assert found.study.question("died").endswith("reaches 75, if free of it at 45")
    with pytest.raises(InputError, match="not after the start of follow-up"):
        cohort_by(table[death > entry], "exit_age", 5, entry="entry_age")


def test_a_few_blank_times_are_left_out(table):
    found = cohort_by(table.assign(days=table["days"].mask(table.index % 50 == 0)))
    assert found.rows == 294 and "6 rows have no time" in " ".join(found.notes)


def test_a_sampling_weight_is_not_called_a_leak(table):
    table["sampling_weight"] = np.where(table["died"], 1.5, 30.25)
    with pytest.raises(InputError, match="pass it to `weight=`"):
        cohort_by(table)


def test_no_knot_is_a_patients_time(table):
    table["days"] += np.random.default_rng(0).random(300)
    found = cohort_by(table, horizon=None)
    assert (
        found.study.horizon in found.outcome.curve.times
        and abs(found.study.horizon - table["days"].median()) < 10
    )
    assert not set(found.outcome.curve.times) & set(table["days"])
