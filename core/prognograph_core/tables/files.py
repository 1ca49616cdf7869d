"""From a file of any format to a DataFrame."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from prognograph_core.columns.redcap import layout_columns
from prognograph_core.documents import named
from prognograph_core.errors import InputError, quoted, unknown_name
from prognograph_core.tables.delimited import read_delimited
from prognograph_core.tables.headers import distinct_names, shared_name, without_header_rows
from prognograph_core.tables.layout import Reading, check_table_size
from prognograph_core.tables.numerals import TextColumn, bare, read_numerals

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = (".sas7bdat", ".xpt", ".dta", ".sav", ".zsav")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?", re.I)


def read_table(path: Path | str, reading: Reading | None = None) -> pd.DataFrame:
    """Read a CSV, Excel, Parquet, SAS, Stata or SPSS file. `reading` settles what the file leaves open."""
    return TableFile(path, reading).frame()


class TableFile:
    """Empty rows below a sheet or a CSV are dropped. One within it stays, so that outputs line up with it."""

    def __init__(self, path: Path | str, reading: Reading | None = None) -> None:
        self._path = Path(path).expanduser()
        self._reading = reading or Reading()
        if not self._path.is_file():
            raise InputError(f"no such file: {path}")
        with named(self._path):
            table, self._separator = _load(self._path, self._reading)
            if not table.num_rows:
                raise InputError("it has no rows")
            if self._path.suffix.lower() not in (*PARQUET, *STATISTICAL):
                table = without_header_rows(table.slice(0, _filled_length(table) or table.num_rows))
            self._columns = _by_name(table)
            _check_last_row(self._columns.values())

    def frame(self, only: Collection[str] | None = None) -> pd.DataFrame:
        """Text that holds only numbers becomes numbers.

        Names in `only` may differ in case. Any that tell whose row it is in a REDCap export come too.
        """
        texts = {name: TextColumn(cells) for name, cells in self._columns.items() if _is_text(cells)}
        names = (
            {name: name for name in self._columns}
            if only is None
            else self._matching([*layout_columns(list(self._columns)), *only])
        )
        with named(self._path):
            arrays = {
                wanted: read_numerals(name, texts, self._reading.decimal, self._separator)
                if name in texts
                else self._columns[name]
                for wanted, name in names.items()
            }
        rows = pd.RangeIndex(len(next(iter(self._columns.values()))))
        return pd.DataFrame({name: cells.to_pandas() for name, cells in arrays.items()}, rows, copy=False)

    def verbatim(self, names: Sequence[str]) -> pd.DataFrame:
        """As they were written, with any leading zeros."""
        found = self._matching(names)
        if absent := [name for name in names if name not in found]:
            raise InputError(f"{self._path}: {unknown_name('column', absent[0], self._columns)}")
        columns = {name: self._columns[found[name]].to_pandas() for name in names}
        return pd.DataFrame(columns).convert_dtypes()

    def others(self, names: Collection[str]) -> list[str]:
        taken = set(self._matching(names).values())
        return [name for name in self._columns if name not in taken]

    def _matching(self, wanted: Collection[str]) -> dict[str, str]:
        if shared := {shared_name(name) for name in self._columns}.intersection(wanted):
            raise InputError(f"{self._path}: more than one column is named {quoted(str(shared.pop()))}")
        spare = defaultdict(list)
        for name in self._columns.keys() - set(wanted):
            spare[name.lower()].append(name)
        found = {name: [name] if name in self._columns else spare[name.lower()] for name in wanted}
        return {name: matches[0] for name, matches in found.items() if len(matches) == 1}


def _load(path: Path, reading: Reading) -> tuple[pa.Table, str | None]:
    suffix = path.suffix.lower()
    try:
        # Each library is loaded only for its own files.
        if suffix in WORKBOOKS:
            from prognograph_core.tables.workbooks import read_workbook

            return read_workbook(path, reading), None
        if suffix in STATISTICAL:
            from prognograph_core.tables.statistical import read_statistical

            return read_statistical(path, reading), None
        if suffix not in PARQUET:
            return read_delimited(path, reading)
        file = parquet.ParquetFile(path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_table_size(
            file.metadata.num_rows, file.metadata.num_columns, sum(group.total_byte_size for group in groups)
        )
        return file.read(), None
    except (pa.ArrowException, OSError, BadZipFile) as error:
        if isinstance(error, PermissionError):
            raise
        # The library's own message can quote a patient's row.
        raise InputError(f"it is damaged, or is not {f'a {suffix}' if suffix else 'a CSV'} file") from None


def _is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def _is_filled(cells: pa.ChunkedArray) -> np.ndarray:
    filled = pc.not_equal(pc.utf8_trim_whitespace(cells), "") if _is_text(cells) else cells.is_valid()
    return np.asarray(filled.fill_null(False))


def _filled_length(table: pa.Table) -> int:
    length = 0
    for cells in table.columns:
        length += int(np.flatnonzero(_is_filled(cells[length:])).max(initial=-1)) + 1
    return length


def _check_last_row(columns: Iterable[pa.ChunkedArray]) -> None:
    for cells in filter(_is_text, islice(columns, 2)):
        last = cells[-1].as_py() or ""
        if len(cells) > 1 and _SUMMARY.fullmatch(last.strip()) and pc.sum(pc.equal(cells, last)).as_py() == 1:
            raise InputError(f"its last row, {len(cells):,}, is a total, and not a patient: delete it")


def _by_name(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    names = bare(pa.array(table.column_names, pa.string())).to_pylist()
    kept = [
        (name or f"column {index}", cells)
        for index, (name, cells) in enumerate(zip(names, table.columns, strict=True), 1)
        if name or _is_filled(cells).any()
    ]
    if not kept:
        raise InputError("it is empty")
    return dict(zip(distinct_names([name for name, _ in kept]), (cells for _, cells in kept), strict=True))
