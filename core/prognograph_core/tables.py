"""The one reader and writer of CSV and Parquet files."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from prognograph_core.cells import MISSING_TEXT, NUMBER
from prognograph_core.errors import InputError, listed
from prognograph_core.frames import check_distinct


def read_table(path: Path) -> pd.DataFrame:
    """Read a file. Text columns that hold only numbers become numeric."""
    return read_tables([path])


def read_tables(paths: Sequence[Path]) -> pd.DataFrame:
    """Read files with the same columns as one table."""
    frames = [_read(path) for path in paths]
    for path, frame in zip(paths, frames, strict=True):
        if differing := set(frame.columns) ^ set(frames[0].columns):
            raise InputError(f"only one of {paths[0]} and {path} has {listed(sorted(differing))}")
    return pd.concat(frames, ignore_index=True)


def write_table(frame: pd.DataFrame, path: Path) -> None:
    if _is_parquet(path):
        frame.to_parquet(path, index=False)
    else:
        frame.to_csv(path, index=False)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _read(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    is_parquet = _is_parquet(path)
    try:
        separator = None if is_parquet else _separator(path)
        table = _read_csv(path, separator) if separator else parquet.ParquetFile(path).read()
        names = [name.strip() or f"column {place}" for place, name in enumerate(table.column_names, 1)]
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        # Arrow's own message can quote a patient's row.
        expected = "Parquet" if is_parquet else "CSV in UTF-8"
        raise InputError(f"{path} cannot be read as {expected}") from None
    check_distinct(names)
    if not table.num_rows:
        raise InputError(f"{path} has no rows")
    columns = zip(names, table.columns, strict=True)
    return pd.DataFrame(
        {name: _with_numbers(cells.to_pandas(), decimal_comma=separator == ";") for name, cells in columns}
    )


def _separator(path: Path) -> str:
    with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as lines:
        header = next((line for line in lines if line.strip()), None)
    if header is None:
        raise InputError(f"{path} is empty")
    return max("\t;,", key=re.sub(r'"[^"]*"', "", header).count)


def _read_csv(path: Path, separator: str) -> pa.Table:
    def note(row: csv.InvalidRow) -> str:
        if not row.text.strip():
            return "skip"
        ragged.append(row)
        return "error"

    ragged: list[csv.InvalidRow] = []
    try:
        return csv.read_csv(
            path,
            csv.ReadOptions(use_threads=False),  # threads lose the line numbers
            csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=note),
            csv.ConvertOptions(default_column_type=pa.string()),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise InputError(
            f"{path}: line {row.number} has {row.actual_columns} cells, "
            f"but the header on the first line has {row.expected_columns}"
        ) from None


def _with_numbers(series: pd.Series, decimal_comma: bool) -> pd.Series:
    if not isinstance(series.dtype, pd.StringDtype):
        return series
    index, distinct = pd.factorize(series)
    text = [cell.strip().replace("−", "-") for cell in distinct.tolist()]
    text = ["" if cell in MISSING_TEXT else cell for cell in text]
    if decimal_comma and _has_decimal_commas(text):
        text = [cell.replace(",", ".") for cell in text]
    if not all(NUMBER.fullmatch(cell) for cell in text if cell):
        return series
    return pd.Series(np.array([*(float(cell or "nan") for cell in text), np.nan])[index])


def _has_decimal_commas(text: list[str]) -> bool:
    """1,5 can only be a decimal, while 1,500 might be either and so stays text."""
    certain = any("," in cell and not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for cell in text)
    return certain and not any("." in cell for cell in text)
