"""Columns that arrange the validation: years, groups and subgroups."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prognograph_core.columns.cells import NUMBER, Cell, Floats, Values, is_missing, level_key, level_name
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort.identifiers import is_named_identifier

_YEAR_IN_DATE = re.compile(
    r"(?<![\d:.])(1[89]\d\d|2[01]\d\d)(?![\d:])|(?<=\d\.)(1[89]\d\d|2[01]\d\d)(?![\d:])"
)
_LAST_YEAR = 2200
_MAX_YEARS = 150


class Strata(NamedTuple):
    """A column, typed and encoded, that results are to be broken down by."""

    column: Column
    cells: Floats


def years_of(name: str, values: Values) -> Floats:
    """A year, a wave's number or a date. Only the year is read, so day and month may be in any order."""
    index, distinct = pd.factorize(np.asarray(values, object))
    years = [_year(cell) for cell in distinct]
    if None in years:
        raise InputError(
            f"--year takes years, or dates with a year of four digits, but column {quoted(name)} "
            f"has neither in row {np.argmax(index == years.index(None)) + 1}"
        )
    if not 0 < len({year for year in years if year == year}) <= _MAX_YEARS:
        raise InputError(f"column {quoted(name)} does not hold years: it needs 1 to {_MAX_YEARS} of them")
    return np.array([*years, np.nan], np.float64)[index]


def groups_of(values: Values) -> NDArray[np.intp]:
    """A code for each row. A blank cell is a group of its own."""
    index, distinct = pd.factorize(np.asarray(values, object))
    keys = [None if is_missing(cell) else level_key(cell) for cell in distinct]
    codes = np.append(pd.factorize(np.array(keys, object))[0], -1)[index]
    return np.where(codes < 0, len(keys) + np.arange(len(codes)), codes)


def repeated_identifier(columns: Mapping[str, Values]) -> str | None:
    """Of the identifiers that repeat, the one with the fewest values: a patient's, and not a visit's."""
    counts = {
        name: len(np.unique(groups_of(values)))
        for name, values in columns.items()
        if is_named_identifier(name, values)
    }
    repeated = [name for name, count in counts.items() if count < len(columns[name])]
    return min(repeated, key=counts.__getitem__, default=None)


def _year(cell: Cell) -> float | None:
    if is_missing(cell):
        return np.nan
    text = level_name(cell)
    if not NUMBER.fullmatch(text):
        found = _YEAR_IN_DATE.search(text)
        return float(found[0]) if found else None
    number = float(text)
    if 1800 * 10_000 < number < _LAST_YEAR * 10_000:  # 20240131
        return number // 10_000
    return number // 1 if 0 <= number < _LAST_YEAR else None
