"""Columns out of DataFrames."""

import numbers
from collections import Counter
from collections.abc import Collection, Iterable
from decimal import Decimal

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import Cell, Coded, Values
from prognograph_core.errors import InputError, listed


def plain_cell(value: object) -> Cell:
    """Turn any scalar of Python, NumPy or pandas into a float, bool, str or None."""
    if isinstance(value, str | float | bool | None):
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    return None if value is pd.NA or value is pd.NaT else str(value)


def column_values(series: pd.Series) -> Values:
    if pd.api.types.is_any_real_numeric_dtype(series):
        return series.to_numpy(np.float64, na_value=np.nan)
    try:
        index, distinct = pd.factorize(series)
    except TypeError:
        raise InputError(f"column {series.name!r} holds lists or records, not single values") from None
    return Coded([*map(plain_cell, distinct), None], np.where(index < 0, len(distinct), index))


def check_distinct(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is named {listed(repeated)}")


def frame_values(frame: pd.DataFrame, only: Collection[str] | None = None) -> dict[str, Values]:
    """The columns of a frame by name: all of them, or those that `only` lists."""
    columns = [(str(name), cells) for name, cells in frame.items() if only is None or str(name) in only]
    check_distinct(name for name, _ in columns)
    return {name: column_values(cells) for name, cells in columns}
