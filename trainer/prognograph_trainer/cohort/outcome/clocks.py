"""Columns of follow-up as numbers: lengths of time, and dates."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import NUMBER, Coded, Floats, Values, level_name, means_unknown
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort.roles import are_packed_dates

_DAY = pd.Timedelta(days=1)
_DURATION = re.compile(r"(\d+ days?,? ?)?(\d+:\d\d(:\d\d(\.\d+)?)?)?")
_TIME_OF_DAY = (
    r"^(.*?\d)(?:,?[ T:](\d\d?:\d\d(?::\d\d)?)(?:\.\d+)? ?([AaPp][Mm])?(?:Z| ?UTC| ?[+-]\d\d:?\d\d)?)?$"
)
# With their parts between spaces. Each of a pair can be taken for the other.
_DATE_FORMATS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y%m%d")
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")


class Clocks(NamedTuple):
    """Each column's times, with NaN for a blank."""

    times: dict[str, Floats]
    are_dates: bool = False
    in_days: bool = False


def read_clocks(columns: Mapping[str, Values]) -> Clocks:
    """Durations become days, and dates become days since 1970. The columns must be of one kind."""
    cells = {name: _distinct(values) for name, values in columns.items()}
    texts = {name: [cell for cell in coded.cells if cell] for name, coded in cells.items()}
    every = [text for column in texts.values() for text in column]
    if all(map(NUMBER.fullmatch, every)) and not are_packed_dates(np.array(every, float)):
        return Clocks({name: _spread(cells[name], np.array(texts[name], float)) for name in columns})
    if all(map(_DURATION.fullmatch, every)):
        days = {name: _spread(cells[name], _days(pd.Series(texts[name], dtype=str))) for name in columns}
        return Clocks(days, in_days=True)

    readings = [
        {name: _spread(cells[name], _dates(texts[name], (*_DATE_FORMATS, *order))) for name in columns}
        for order in (_DAY_FIRST, _MONTH_FIRST)
    ]
    unread = [
        [
            (name, int(row))
            for name in columns
            for row in np.flatnonzero(np.isnan(reading[name]))
            if cells[name][row]
        ]
        for reading in readings
    ]
    whole = [reading for reading, rows in zip(readings, unread, strict=True) if not rows]
    if not whole:
        raise _unreadable(cells, min(unread, key=len))
    if not all(np.array_equal(whole[0][name], whole[-1][name], equal_nan=True) for name in columns):
        raise InputError(
            f"the dates in {listed(columns)} may have the day or the month first: save them as 2024-01-31"
        )
    return Clocks(whole[0], are_dates=True, in_days=True)


def _distinct(values: Values) -> Coded:
    """As text, which is empty for a blank."""
    coded = Coded.of(values)
    return Coded(
        ["" if means_unknown(cell, among_measurements=True) else level_name(cell) for cell in coded.cells],
        coded.codes,
    )


def _spread(cells: Coded, filled: Floats) -> Floats:
    """From the values of the cells that are not blank, to every row's."""
    values = np.full(len(cells.cells), np.nan)
    values[[bool(cell) for cell in cells.cells]] = filled
    return np.asarray(values[cells.codes])


def _days(durations: pd.Series[str]) -> Floats:
    with_seconds = durations.str.replace(r"(^|\s)(\d+:\d\d)$", r"\1\2:00", regex=True)
    return np.asarray(pd.to_timedelta(with_seconds, errors="coerce") / _DAY, float)


def _dates(texts: list[str], formats: tuple[str, ...]) -> Floats:
    """NaN where no format fits."""
    day, clock, half = (part for _, part in pd.Series(texts, dtype=str).str.extract(_TIME_OF_DAY).items())
    day = day.str.replace(r"[-/., ]+|(?<=\d)(?=[A-Za-z])|(?<=[A-Za-z])(?=\d)", " ", regex=True)
    found = np.full(len(texts), np.nan)
    for written in formats:
        left = np.isnan(found)
        found[left] = (pd.to_datetime(day[left], format=written, errors="coerce") - pd.Timestamp(0)) / _DAY
    within = _days(clock.fillna("0:00"))
    is_afternoon = half.str.lower() == "pm"
    of_twelve_hours = within % 0.5 + 0.5 * is_afternoon
    time_of_day = np.where(half.isna(), within, of_twelve_hours)
    return np.asarray(found + time_of_day)


def _unreadable(cells: Mapping[str, Coded], rows: list[tuple[str, int]]) -> InputError:
    """A stray word is to blame before the numbers around it."""
    name, row = min(rows, key=lambda pair: bool(NUMBER.fullmatch(cells[pair[0]][pair[1]])))
    return InputError(
        "`time=` takes the length of follow-up, or two dates as START..END, "
        f"but {quoted(name)} has something else in row {row + 1}"
    )
