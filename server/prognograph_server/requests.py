"""Cells out of protobuf messages."""

from collections.abc import Container, Sequence

import numpy as np
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct, Value

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.columns.cells import Cell, Coded, Floats, Values
from prognograph_core.errors import InputError, LimitError, quoted
from prognograph_core.scoring.horizons import MAX_HORIZONS, WHOLE_CURVE, Times
from prognograph_core.whatif.questions import Between, Condition
from prognograph_core.wire import MAX_BATCH_ROWS, MAX_COLUMNS

_SCALARS = ("number_value", "bool_value", "string_value", "null_value")


def row_cells(row: Struct) -> dict[str, Cell]:
    fields = row.fields
    check_width(len(fields))
    cells: dict[str, Cell] = {}
    for name in fields:
        value = fields[name]
        # Most cells are numbers other than 0, and asking for a value's kind is slow.
        cells[name] = value.number_value or value.string_value or _cell(name, value)
    return cells


def optional_struct(request: Message, field: str) -> Struct:
    """JavaScript turns a plain object into an empty Struct, and another question would be answered."""
    struct: Struct = getattr(request, field)
    if request.HasField(field) and not struct.fields:
        raise InputError(
            f"{field} is set but empty: leave it out, or build it as a Struct, "
            "which in JavaScript is {fields: {age: {numberValue: 61}}}"
        )
    return struct


def conditions(given: Struct) -> dict[str, Condition]:
    check_width(len(given.fields))
    found: dict[str, Condition] = {}
    for name, value in given.fields.items():
        if value.HasField("list_value"):
            check_width(len(value.list_value.values))
            found[name] = [_cell(name, item) for item in value.list_value.values]
        elif value.HasField("struct_value"):
            ends = {end: _cell(name, bound) for end, bound in value.struct_value.fields.items()}
            numbers = {
                end: bound
                for end, bound in ends.items()
                if isinstance(bound, float) and end in Between._fields
            }
            if len(numbers) < max(len(ends), 1):
                raise InputError(f"a range of column {quoted(name)} takes the numbers low and high")
            found[name] = Between(**numbers)
        else:
            found[name] = _cell(name, value)
    return found


def times_of(request: pb.PredictRequest | pb.PredictBatchRequest | pb.WhatIfRequest) -> Times:
    if request.whole_curve and request.horizons:
        raise InputError("give horizons or whole_curve, not both")
    return WHOLE_CURVE if request.whole_curve else request.horizons[: MAX_HORIZONS + 1] or None


def column_cells(columns: Sequence[pb.InputColumn]) -> dict[str, Values]:
    check_width(len(columns))
    table: dict[str, Values] = {}
    for column in columns:
        name = column.name
        check_new_column(name, table)
        table[name] = _with_missing(name, _values(name, column), column.missing_rows)
    return table


def booleans(sent: Sequence[bool] | np.ndarray) -> Coded:
    return Coded([False, True], (np.asarray(sent) != 0).astype(np.intp))


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(f"a request takes at most {MAX_COLUMNS:,} columns, not {columns:,}")


def check_length(rows: int) -> None:
    if rows > MAX_BATCH_ROWS:
        raise LimitError(f"a batch takes at most {MAX_BATCH_ROWS:,} rows, not {rows:,}")


def check_new_column(name: str, table: Container[str]) -> None:
    if name in table:
        raise InputError(f"column {quoted(name)} is given twice")


def not_a_cell(name: str) -> InputError:
    return InputError(f"column {quoted(name)} must be a number, string, boolean or null")


def _cell(name: str, value: Value) -> Cell:
    if (kind := value.WhichOneof("kind")) not in _SCALARS:
        raise not_a_cell(name)
    return None if kind == "null_value" else getattr(value, kind)


def _values(name: str, column: pb.InputColumn) -> Floats | Coded:
    kind = column.WhichOneof("cells")
    if kind is None:
        raise InputError(f"column {quoted(name)} has no numbers, texts or booleans")
    if kind == "coded_texts":
        texts, codes = column.coded_texts.texts, column.coded_texts.codes
        check_length(max(len(texts), len(codes)))
        indices = np.array(codes, np.intp)
        if len(indices) and indices.max() >= len(texts):
            raise InputError(f"column {quoted(name)} has a code past the end of its texts")
        return Coded(texts[:], indices)
    sent = getattr(column, kind).values
    check_length(len(sent))
    if kind == "numbers":
        return np.array(sent, np.float64)
    return booleans(sent) if kind == "booleans" else Coded.of(sent[:])


def _with_missing(name: str, values: Floats | Coded, missing_rows: Sequence[int]) -> Values:
    if not missing_rows:
        return values
    check_length(len(missing_rows))
    missing = np.array(missing_rows)
    if missing.max() >= len(values):
        raise InputError(f"column {quoted(name)} lists a missing row past its end")
    if isinstance(values, np.ndarray):
        values[missing] = np.nan
        return values
    values.codes[missing] = len(values.cells)
    return Coded([*values.cells, None], values.codes)
