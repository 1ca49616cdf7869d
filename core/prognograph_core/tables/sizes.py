"""The largest table that is read. Each format checks before it loads the cells."""

from prognograph_core.errors import LimitError
from prognograph_core.limits import MAX_COLUMNS

MAX_ROWS = 10_000_000
MAX_CELLS = 100_000_000
MAX_BYTES = 2**30  # once it is uncompressed


def check_size(rows: int = 0, columns: int = 0, size: int = 0) -> None:
    for count, most, unit in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
        (size, MAX_BYTES, "bytes, uncompressed"),
    ):
        if count > most:
            raise LimitError(f"it is past the limit of {most:,} {unit}: split it, or export fewer columns")
