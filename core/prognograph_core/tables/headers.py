"""The names of a table's columns, and rows that only repeat or describe them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prognograph_core.columns.cells import means_unknown
from prognograph_core.columns.quantities import is_known_unit, quantity_of
from prognograph_core.tables.layout import ROWS_SEARCHED

_NUMBERED = re.compile(r"(.*) \[column \d+\]", re.S)
_MAX_LABEL_ROWS = 2  # as Qualtrics writes


def distinct_names(names: Sequence[str]) -> list[str]:
    """No column keeps a name that it shares, so none can be taken for another."""
    counts = Counter(names)
    return [f"{name} [column {index}]" if counts[name] > 1 else name for index, name in enumerate(names, 1)]


def shared_name(name: str) -> str | None:
    """The name that this column had in common with another."""
    found = _NUMBERED.fullmatch(name)
    return found[1] if found else None


def without_header_rows(table: pa.Table) -> pa.Table:
    """A second header has labels or units. The first comes again where files were joined."""
    for _ in range(_MAX_LABEL_ROWS):
        first, *others = zip(*(cells[:ROWS_SEARCHED].to_pylist() for cells in table.columns), strict=True)
        if not (others and _is_header(first, list(zip(*others, strict=True)))):
            break
        table = table.slice(1)
        if _are_names(first) and not _are_names(table.column_names):
            table = table.rename_columns(list(first))
    repeats = np.ones(table.num_rows, bool)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if not (pa.types.is_string(cells.type) and repeats.any()):
            return table
        repeats &= np.asarray(pc.equal(pc.utf8_ltrim(cells, "\ufeff"), name))
    return table.filter(~repeats) if table.num_columns > 1 and repeats.any() else table


def _is_header(row: Sequence[object], columns: Sequence[Sequence[object]]) -> bool:
    """It has words above the numbers, and nothing that a patient's row has."""
    above_numbers = above_levels = 0
    for cell, below in zip(row, columns, strict=True):
        if cell is None or (isinstance(cell, str) and means_unknown(cell, among_measurements=True)):
            continue
        if _is_number(cell) or cell in below:
            return False
        filled = [other for other in below if not (isinstance(other, str | None) and means_unknown(other))]
        if filled and all(map(_is_number, filled)):
            above_numbers += 1
        else:
            above_levels += 2 * len(set(filled)) < len(filled)
    return above_numbers > 0 and above_numbers + above_levels > 1


def _is_number(cell: object) -> bool:
    return not isinstance(cell, str) or bool(re.fullmatch(r"[\d\W]+", cell) or quantity_of(cell))


def _are_names(row: Sequence[object]) -> bool:
    """As a database has them, under a row of labels."""
    names = [cell for cell in row if isinstance(cell, str) and re.fullmatch(r"[\w.]+", cell)]
    return len(set(names)) == len(row) and 2 * sum(map(is_known_unit, names)) < len(row)
