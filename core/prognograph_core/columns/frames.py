"""Columns out of DataFrames, always by name."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import Coded, Values, plain_cell, unknowns_of
from prognograph_core.errors import InputError, listed


def as_pandas(table: object) -> pd.DataFrame | None:
    """A frame of pandas, polars, Arrow or the like, or None if it is no frame."""
    if isinstance(table, pd.DataFrame):
        return table
    import narwhals.stable.v2 as nw

    frame: Any = nw.from_native(table, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return frame.to_pandas() if isinstance(frame, nw.DataFrame) else None


def column_values(series: pd.Series) -> Values:
    if pd.api.types.is_any_real_numeric_dtype(series):
        return series.to_numpy(np.float64, na_value=np.nan)
    if pd.api.types.is_timedelta64_dtype(series):
        return np.asarray(series.to_numpy("timedelta64[us]") / np.timedelta64(1, "D"), np.float64)
    try:
        index, distinct = pd.factorize(series)
    except TypeError:
        raise InputError(f"column {series.name!r} holds lists or records, not single values") from None
    return Coded([*map(plain_cell, distinct), None], np.where(index < 0, len(distinct), index))


def column_array(values: Values) -> Any:
    """What `column_values` reads back as these values."""
    if isinstance(values, np.ndarray):
        return values
    coded = Coded.of(values)
    if not all(isinstance(cell, str | None) for cell in coded.cells):
        return np.array(coded.cells, object)[coded.codes]
    codes, distinct = pd.factorize(np.array(coded.cells, object))
    return pd.Categorical.from_codes(codes[coded.codes], pd.Index(distinct, dtype=object), validate=False)


def without_unknowns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.mask(frame.apply(lambda cells: unknowns_of(column_values(cells))))


def check_distinct(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is named {listed(repeated)}")


def frame_values(frame: pd.DataFrame, only: Collection[str] | None = None) -> dict[str, Values]:
    """The columns of a frame by name: all of them, or those that `only` lists."""
    columns = [(str(name), cells) for name, cells in frame.items() if only is None or str(name) in only]
    check_distinct(name for name, _ in columns)
    return {name: column_values(cells) for name, cells in columns}


def as_frame(rows: Any) -> pd.DataFrame:
    """Any library's frame, or one dict or many. pandas alone would take an absent key for a blank."""
    if (frame := as_pandas(rows)) is not None:
        return frame
    rows = [dict(rows)] if isinstance(rows, Mapping | pd.Series) else rows
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise InputError(f"row {number} is a {type(row).__name__}, not a dict of column names")
        if differing := row.keys() ^ rows[0].keys():
            raise InputError(
                f"only one of rows 1 and {number} has column {listed(sorted(map(str, differing)))}: "
                "give every row the same keys, with None for a missing value"
            )
    return pd.DataFrame([dict(row) for row in rows])
