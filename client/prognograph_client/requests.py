"""Patients into protobuf messages."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from google.protobuf.struct_pb2 import Struct

from prognograph.packed import extend_fixed
from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.columns.cells import Coded, Values, is_missing, level_name, plain_cell
from prognograph_core.columns.frames import frame_values
from prognograph_core.errors import InputError
from prognograph_core.scoring.horizons import WHOLE_CURVE, Horizons
from prognograph_core.wire import MAX_EXPLAINED_CELLS

type Row = Mapping[str, Any]

_BATCH_CELLS = 200_000
_BATCH_ROWS = 20_000
_USUAL_KNOTS, _USUAL_CAUSES = 20, 5  # which size a reply
# A quarter of what the server takes, which leaves room for wide characters.
_BATCH_BYTES = 8 * 2**20


class Asked(NamedTuple):
    """What a request for predictions says besides its patients."""

    model: str
    version: str | None
    contributions: bool
    horizons: Horizons

    def fields(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "version": self.version,
            "contributions": self.contributions,
        } | horizon_fields(self.horizons)


def horizon_fields(horizons: Horizons) -> dict[str, Any]:
    return (
        {"whole_curve": True}
        if horizons == WHOLE_CURVE
        else {"horizons": list(horizons.values())}
        if horizons
        else {}
    )


def stream_request(asked: Asked, row: Row) -> pb.PredictStreamRequest:
    return pb.PredictStreamRequest(request=row_request(asked, row))


def row_request(asked: Asked, row: Row | pd.Series) -> pb.PredictRequest:
    return pb.PredictRequest(row=struct_of(row), **asked.fields())


def struct_of(row: Row | pd.Series) -> Struct:
    struct = Struct()
    for name, value in row.items():
        if not (value is None or pd.api.types.is_scalar(value)):
            raise InputError(
                f"column {name!r} must hold one value: pass many patients as a list or DataFrame"
            )
        struct[str(name)] = plain_cell(value)
    return struct


def batch_requests(
    asked: Asked, frame: pd.DataFrame, most_cells: int = _BATCH_CELLS
) -> Iterator[tuple[int, pb.PredictBatchRequest]]:
    """Requests that together cover the frame, each with the number of rows before it."""
    table = frame_values(frame)

    def covering(start: int, stop: int) -> Iterator[tuple[int, pb.PredictBatchRequest]]:
        request = pb.PredictBatchRequest(**asked.fields())
        for name, values in table.items():
            _fill(request.columns.add(name=name), values[start:stop])
        if stop - start > 1 and request.ByteSize() > _BATCH_BYTES:
            yield from covering(start, (start + stop) // 2)
            yield from covering((start + stop) // 2, stop)
        else:
            yield start, request

    risks = _USUAL_KNOTS if asked.horizons == WHOLE_CURVE else len(asked.horizons)
    cells = MAX_EXPLAINED_CELLS if asked.contributions else most_cells
    step = max(1, min(_BATCH_ROWS, cells // max(len(table), risks * _USUAL_CAUSES, 1)))
    for start in range(0, max(len(frame), 1), step):
        yield from covering(start, min(start + step, len(frame)))


def _fill(column: pb.InputColumn, values: Values) -> None:
    if isinstance(values, np.ndarray):
        column.numbers.SetInParent()
        extend_fixed(column.numbers, "values", values)
        return
    coded = Coded.of(values)
    cells = [None if is_missing(cell) else cell for cell in coded.cells]
    if any(isinstance(cell, str) for cell in cells):
        column.coded_texts.texts.extend("" if cell is None else level_name(cell) for cell in cells)
        extend_fixed(column.coded_texts, "codes", coded.codes, "<u4")
        return
    numbers = np.array(cells, np.float64)[coded.codes]
    if all(isinstance(cell, bool | None) for cell in cells):
        column.booleans.SetInParent()
        extend_fixed(column.booleans, "values", numbers == 1, "?")
        column.missing_rows.extend(np.flatnonzero(np.isnan(numbers)).tolist())
    else:
        _fill(column, numbers)
