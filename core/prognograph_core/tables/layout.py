"""What every format has in common: the user's reading options, the header row, and limits of size."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from prognograph_core.columns.cells import NUMBER
from prognograph_core.errors import InputError, LimitError, quoted
from prognograph_core.wire import MAX_COLUMNS

ROWS_SEARCHED = 50
MAX_ROWS = 10_000_000
MAX_CELLS = 100_000_000
MAX_BYTES = 2**30  # once it is uncompressed


@dataclass(frozen=True)
class Reading:
    """`header_row` counts from 1. `codes` leaves Stata's and SPSS's value labels unapplied."""

    sheet: str | None = None
    header_row: int | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    codes: bool = False

    def __post_init__(self) -> None:
        if self.header_row is not None and self.header_row < 1:
            raise InputError(f"`header_row=` counts from 1, so it cannot be {self.header_row}")
        if self.decimal not in (None, "point", "comma"):
            raise InputError(f"pass `decimal='point'` or `decimal='comma'`, not {self.decimal!r}")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(f"there is no text encoding called {quoted(str(self.encoding))}") from None


def header_index(rows: Sequence[Sequence[str]]) -> int:
    """The row of column names, under any title. A title fills half of the table's width at most."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        raise InputError("it is empty")
    width = sorted(map(len, filter(None, filled)))
    wide = [
        index
        for index, cells in enumerate(filled)
        if 2 * len(cells) > width[len(width) // 2] or _lacks_only_first(rows[index], width[-1])
    ]
    index = wide[0]
    # cBioPortal describes the columns in lines that start with #. One such line may be the header itself.
    uncommented = next((index for index in wide if not filled[index][0].startswith("#")), index)
    if wide.index(uncommented) > 1 and not any(map(NUMBER.fullmatch, filled[uncommented])):
        index = uncommented
    if any(filled[:index]) and any(map(NUMBER.fullmatch, filled[index])):
        raise InputError("it is unclear which row has the columns' names: pass its number to `header_row=`")
    return index


def _lacks_only_first(row: Sequence[str], width: int) -> bool:
    """As pandas and R write a table with its index."""
    return len(row) == width > 1 and not row[0] and all(row[1:])


def check_table_size(rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """Each format checks before it loads the cells."""
    for count, most, unit in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
        (size, MAX_BYTES, "bytes, uncompressed"),
    ):
        if count > most:
            raise LimitError(f"it is past the limit of {most:,} {unit}: split it, or export fewer columns")
