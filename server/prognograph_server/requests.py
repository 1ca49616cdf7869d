"""Cells out of protobuf messages."""

from collections.abc import Sequence

import numpy as np
from google.protobuf.struct_pb2 import Struct

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.cells import Cell, Values
from prognograph_core.errors import InputError, LimitError, quoted

MAX_BATCH_ROWS = 100_000
MAX_COLUMNS = 10_000


def row_cells(row: Struct) -> dict[str, Cell]:
    _check_width(len(row.fields))
    cells: dict[str, Cell] = {}
    for name, value in row.fields.items():
        match value.WhichOneof("kind"):
            case "number_value":
                cells[name] = value.number_value
            case "string_value":
                cells[name] = value.string_value
            case "bool_value":
                cells[name] = value.bool_value
            case "null_value":
                cells[name] = None
            case _:
                raise InputError(f"column {quoted(name)} must be a number, string, boolean or null")
    return cells


def column_cells(columns: Sequence[pb.InputColumn]) -> dict[str, Values]:
    _check_width(len(columns))
    table: dict[str, Values] = {}
    for column in columns:
        if column.name in table:
            raise InputError(f"column {quoted(column.name)} is given twice")
        table[column.name] = _values(column)
    return table


def _values(column: pb.InputColumn) -> Values:
    kind = column.WhichOneof("cells")
    if kind is None:
        raise InputError(f"column {quoted(column.name)} has no numbers, texts or booleans")
    sent = getattr(column, kind).values
    if len(sent) > MAX_BATCH_ROWS:
        raise LimitError(f"a batch takes at most {MAX_BATCH_ROWS:,} rows, not {len(sent):,}")
    cells = np.array(sent, np.float64) if kind == "numbers" else np.array(sent[:], object)
    if column.missing_rows:
        missing = np.array(column.missing_rows)
        if missing.max() >= len(cells):
            raise InputError(f"column {quoted(column.name)} lists a missing row past its end")
        cells[missing] = None
    values: Values = cells if kind == "numbers" else cells.tolist()
    return values


def _check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(f"a request takes at most {MAX_COLUMNS:,} columns, not {columns:,}")
