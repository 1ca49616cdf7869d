"""Which columns hold follow-up: those that `time=` names, and any that belong with them."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import Floats, Values
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError
from prognograph_trainer.cohort.names import names_entry, names_follow_up, time_units_in
from prognograph_trainer.cohort.outcome.clocks import read_clocks
from prognograph_trainer.cohort.roles import check_columns, group_column, groups_of
from prognograph_trainer.statistics.sampling import Mask

_NEARLY_ALL = 0.9
_MIN_GAPS = 10  # of a column that only its values show to be a start


def with_follow_up_columns(study: Study, frame: pd.DataFrame, outcome: str) -> Study:
    """`time` may be `START..END`, and an end may be two columns."""
    if not study.time:
        return study
    names = [str(name) for name in frame.columns]
    origin, (*event_time, end) = _parsed(study.time, names)
    parts = {
        "time": end,
        "origin": origin or study.origin,
        "event_time": next(iter(event_time), study.event_time),
    }
    study = study.model_copy(update=parts)
    check_columns([outcome, *study.columns], names)
    if len({*study.follow_up_columns, outcome}) <= len(study.follow_up_columns):
        raise InputError("the outcome and the columns of `time=` and `entry=` must all differ")
    if study.origin and study.entry:
        raise InputError("with `time=` as START..END, follow-up begins at START: leave out `entry=`")

    numeric = set(map(str, frame.select_dtypes(["number", "timedelta"])))
    others = [
        name
        for name in names
        if name not in (outcome, *study.columns) and (name in numeric or names_follow_up(name, outcome))
    ]
    identifier = group_column(frame, [outcome])
    columns = frame_values(frame, only={*others, *study.columns, identifier or end})
    beginning = study.origin or study.entry
    times = read_clocks({name: columns[name] for name in (end, beginning) if name}).times
    if not study.event_time and (partner := _partner(end, times[end], outcome, others, columns)):
        return study.model_copy(update={"event_time": partner})

    starts = {beginning: times[beginning]} if beginning else _earlier(times[end], others, columns)
    for patient in filter(None, (study.patient, identifier, study.group)):
        for name, start in starts.items():
            gaps = _gaps(start, times[end], columns[patient])
            # A site's rows would overlap. A patient's start as the last one stops, or on the next day.
            follow = gaps >= 0 if study.entry else max(gaps == 0, gaps == 1, key=np.sum)
            if (
                len(gaps) >= (1 if beginning or names_entry(name, end) else _MIN_GAPS)
                and follow.mean() >= _NEARLY_ALL
            ):
                return study.model_copy(update={"patient": patient, "entry": None if study.origin else name})
    return study


def unnamed_entry(study: Study, frame: pd.DataFrame, skipped: Collection[str]) -> str | None:
    """A column by whose name and values follow-up began late, on the scale of the time."""
    if not study.time or study.origin or study.entry:
        return None
    names = [
        name
        for name in map(str, frame.columns)
        if name not in (*skipped, *study.columns) and names_entry(name, study.time)
    ]
    columns = frame_values(frame, only=[study.time, *names])
    return next(iter(_earlier(_times_if_any(columns[study.time]), names, columns)), None) if names else None


def unnamed_follow_up(
    frame: pd.DataFrame, outcome: str, event_free: Mask, skipped: Collection[str]
) -> str | None:
    """A column by whose name and values the patients with no event were followed for unequal times."""
    names = [
        name for name in map(str, frame.columns) if name not in skipped and names_follow_up(name, outcome)
    ]
    for name, values in frame_values(frame, only=names).items():
        if len(np.unique((times := _times_if_any(values))[event_free & (times >= 0)])) > 2:
            return name
    return None


def _parsed(spec: str, names: Collection[str]) -> tuple[str, list[str]]:
    if spec in names:
        return "", [spec]
    origin, _, end = (part.strip() for part in spec.rpartition(".."))
    ends = [end] if end in names else [part.strip() for part in end.split(",")]
    if len(ends) > 2:
        raise InputError("`time=` takes a column, two columns as DEAD,LIVING, or dates as START..END")
    return origin, ends


def _times_if_any(values: Values) -> Floats:
    try:
        return read_clocks({"": values}).times[""]
    except InputError:
        return np.full(len(values), np.nan)


def _partner(
    name: str, time: Floats, outcome: str, others: list[str], columns: Mapping[str, Values]
) -> str | None:
    """The one column of follow-up in the same units that fills the named one's blanks, and has blanks itself.

    One with no blanks could be the time to another endpoint.
    """
    blank = np.isnan(time)
    found = [
        other
        for other in others
        if blank.any()
        and names_follow_up(other, outcome)
        and time_units_in(other) == time_units_in(name)
        and np.mean((cells := _times_if_any(columns[other]))[blank] >= 0) >= _NEARLY_ALL
        and np.isnan(cells[~blank]).mean() >= 1 - _NEARLY_ALL
    ]
    return found[0] if len(found) == 1 else None


def _earlier(time: Floats, names: list[str], columns: Mapping[str, Values]) -> dict[str, Floats]:
    return {
        name: cells
        for name in names
        if isinstance(cells := columns[name], np.ndarray) and np.any(cells > 0) and not np.any(cells > time)
    }


def _gaps(start: Floats, stop: Floats, groups: Values) -> Floats:
    """From each row's stop to the start of its group's next."""
    codes = groups_of(groups)
    order = np.lexsort([start, stop, codes])
    gaps = (start[order][1:] - stop[order][:-1])[np.diff(codes[order]) == 0]
    return np.asarray(gaps[~np.isnan(gaps)].round(9))
