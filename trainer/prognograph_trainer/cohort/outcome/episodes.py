"""From the columns of follow-up to each row's time at risk, and each patient's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from prognograph_core.columns.cells import Floats, Values
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort.outcome.clocks import read_clocks
from prognograph_trainer.cohort.outcome.knots import start_of
from prognograph_trainer.cohort.roles import groups_of
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.survival import CENSORED, FollowUp

# Rows with no time may be left out if that changes the odds of an ending by less, or could be chance.
_MAX_BIAS, _BY_CHANCE = 0.05, 0.05


class Episodes(NamedTuple):
    """Every row of the table. One of weight 0 is not used."""

    rows: FollowUp
    patients: FollowUp  # a patient's first row has all of their follow-up, and the later ones have no weight
    study: Study
    notes: list[str]


def read_episodes(columns: Mapping[str, Values], study: Study, cause: Rows, weights: Floats) -> Episodes:
    """`weights` is 0 for a row that has no outcome, or is not wanted."""
    clocks = read_clocks({name: columns[name] for name in study.follow_up_columns})
    times, notes = clocks.times, []
    assert study.time
    if clocks.are_dates and not study.origin:
        raise InputError(
            f"`time=` takes the length of follow-up, but {quoted(study.time)} holds dates: give two, as "
            "START..END"
        )
    time = times[study.time]
    if study.event_time:
        had_event = cause != CENSORED
        # The events' column is the one that the others leave blank.
        of_events, of_others = sorted(
            (study.event_time, study.time), key=lambda name: -np.isnan(times[name][~had_event]).sum()
        )
        first, second = (
            np.where(had_event, times[a], times[b])
            for a, b in ((of_events, of_others), (of_others, of_events))
        )
        time = np.where(np.isnan(first), second, first)
        study = study.model_copy(update={"event_time": of_events, "time": of_others})
        notes.append(
            f"Follow-up is {quoted(of_events)} for those who had an event, and {quoted(of_others)} for the "
            "rest."
        )

    patients = groups_of(columns[study.patient]) if study.patient else np.arange(len(time))
    entry = times[study.entry] if study.entry else np.zeros(len(time))
    if study.origin:
        origin = pd.Series(times[study.origin]).groupby(patients).transform("min").to_numpy()
        time, entry = time - origin, times[study.origin] - origin
    _check_times(time, entry, weights > 0, study)
    has_time = ~np.isnan(time + entry)
    if np.any(lacking := (weights > 0) & ~has_time):
        _check_blanks(has_time[weights > 0], cause[weights > 0], study)
        notes.append(f"{lacking.sum():,} rows have no time of follow-up and are left out.")

    weights = weights * has_time
    start = study.start if study.start is not None else start_of(entry[weights > 0])
    if np.any(too_early := (weights > 0) & (time < start)):
        notes.append(f"{too_early.sum():,} rows end before risk is counted, at {start:g}, and are left out.")
    # A row that ends as it starts was still at risk then.
    entry = np.where(entry > start, np.minimum(entry, np.nextafter(time, -np.inf)), -np.inf)
    rows = whole = FollowUp(np.nan_to_num(time), cause, entry, weights * ~too_early)
    if study.patient:
        rows, whole = _by_patient(rows, patients, study, notes)
    study = study.model_copy(update={"in_days": clocks.in_days, "start": start if study.entry else None})
    return Episodes(rows, whole, study, notes)


def _by_patient(rows: FollowUp, patients: Rows, study: Study, notes: list[str]) -> tuple[FollowUp, FollowUp]:
    table = pd.DataFrame({"patient": patients, "entry": rows.entry, "time": rows.time, "cause": rows.cause})
    table = table[rows.weights > 0].sort_values(["time", "entry"], kind="stable")
    previous = table.groupby("patient")["time"].shift()
    if (overlaps := table["entry"].clip(0) + 1e-9 < previous).any():
        raise InputError(
            f"row {table.index[overlaps][0] + 1} starts before the same patient's last row stops, by "
            f"{listed(study.follow_up_columns)}"
        )
    has_ended = table["cause"] != CENSORED
    if (later := has_ended.groupby(table["patient"]).cumsum() > has_ended).any():
        notes.append(f"{later.sum():,} rows come after a patient's first event, and are left out.")
    rows = replace(rows, weights=np.where(np.isin(np.arange(len(rows)), table.index[later]), 0, rows.weights))
    table = table[~later]
    first = table.drop_duplicates("patient").index
    last = table.groupby("patient")[["time", "cause"]].transform("last").loc[first]
    whole = FollowUp(rows.time.copy(), rows.cause.copy(), rows.entry, np.zeros(len(rows)))
    whole.time[first], whole.cause[first], whole.weights[first] = (
        last["time"],
        last["cause"],
        rows.weights[first],
    )
    notes.append(
        f"Rows that share {quoted(str(study.patient))} are stretches of one patient's follow-up, of whom "
        f"there are {len(first):,}. Results are for the prediction from a patient's first row."
    )
    return rows, whole


def _check_times(time: Floats, entry: Floats, used: Mask, study: Study) -> None:
    beginning = study.origin or study.entry
    if np.any(wrong := used & (np.isinf(time) | (entry < 0))):
        raise InputError(
            f"{listed(study.follow_up_columns)} is negative or infinite in row {wrong.argmax() + 1}"
        )
    if np.any(wrong := used & (time < entry)):
        fault = f"before {quoted(beginning)}" if beginning else "negative"
        raise InputError(f"the time {quoted(str(study.time))} is {fault} in row {wrong.argmax() + 1}")


def _check_blanks(has_time: Mask, cause: Rows, study: Study) -> None:
    """Leaving out the rows with no time must not change how common any ending is."""
    counts, kept = np.bincount(cause), np.bincount(cause, has_time)
    counts, kept = counts[counts > 0], kept[counts > 0]
    share = has_time.mean()
    chi_squared = np.sum((kept - share * counts) ** 2 / (counts * share * (1 - share) + 1e-9))
    shares = kept / counts
    if share == 0 or (
        shares.min() < (1 - _MAX_BIAS) * shares.max() and chdtrc(len(counts) - 1, chi_squared) < _BY_CHANCE
    ):
        of_events, of_others = (
            1 - has_time[rows].sum() / max(int(rows.sum()), 1)
            for rows in (cause != CENSORED, cause == CENSORED)
        )
        raise InputError(
            f"{listed(study.follow_up_columns)} is blank for {of_events:.0%} of the patients who had an "
            f"event and {of_others:.0%} of the others, so leaving them out would bias every risk. Fill in "
            "how long each was followed, or give `time=` two columns as DEAD,LIVING"
        )
