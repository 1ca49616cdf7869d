"""Cells out of the Open Inference Protocol's tensors."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from prognograph.inference import inference_pb2 as oip
from prognograph_core.columns.cells import Coded, Values
from prognograph_core.errors import InputError, quoted
from prognograph_server.requests import booleans, check_length, check_new_column, check_width

# Each datatype's raw form, and its field in `contents`.
_DATATYPES = {
    "BOOL": ("?", "bool_contents"),
    **{f"INT{bits}": (f"<i{bits // 8}", "int_contents") for bits in (8, 16, 32)},
    **{f"UINT{bits}": (f"<u{bits // 8}", "uint_contents") for bits in (8, 16, 32)},
    "INT64": ("<i8", "int64_contents"),
    "UINT64": ("<u8", "uint64_contents"),
    "FP16": ("<f2", "fp32_contents"),
    "FP32": ("<f4", "fp32_contents"),
    "FP64": ("<f8", "fp64_contents"),
    "BYTES": ("", "bytes_contents"),
}
_LENGTH = struct.Struct("<I")


def tensor_cells(request: oip.ModelInferRequest) -> dict[str, Values]:
    tensors, raw = request.inputs, request.raw_input_contents
    check_width(len(tensors))
    if raw and len(raw) != len(tensors):
        raise InputError(f"there are {len(tensors)} inputs, but {len(raw)} raw contents")
    table: dict[str, Values] = {}
    for tensor, content in zip(tensors, raw or [None] * len(tensors), strict=True):
        name = tensor.name
        check_new_column(name, table)
        datatype = tensor.datatype
        rows = rows_in(name, datatype, tensor.shape[:3])
        sent = getattr(tensor.contents, _DATATYPES[datatype][1]) if content is None else content
        table[name] = tensor_values(name, datatype, rows, sent)
    return table


def rows_in(name: str, datatype: str, shape: Sequence[int]) -> int:
    if datatype not in _DATATYPES:
        raise InputError(
            f"column {quoted(name)} has datatype {quoted(datatype)}, not one of {', '.join(_DATATYPES)}"
        )
    rows = math.prod(shape[:3])
    if len(shape) > 2 or rows < 0 or (len(shape) == 2 and 1 not in shape):
        raise InputError(f"column {quoted(name)} must have the shape [rows] or [rows, 1]")
    check_length(rows)
    return rows


def tensor_values(name: str, datatype: str, rows: int, sent: Any) -> Values:
    """From a tensor's raw bytes, or its typed contents."""
    dtype = _DATATYPES[datatype][0]
    try:
        if isinstance(sent, bytes):
            sent = np.frombuffer(sent, dtype) if dtype else _split(sent, rows)
        if len(sent) != rows:
            raise ValueError
        if rows == 1:  # arrays cost more than they save
            return [
                sent[0].decode() if not dtype else bool(sent[0]) if datatype == "BOOL" else float(sent[0])
            ]
        if not dtype:
            texts = Coded.of(sent[:])
            return Coded([text.decode() for text in texts.cells], texts.codes)
    except ValueError, struct.error:
        raise wrong_length(name, datatype, rows) from None
    return booleans(sent) if datatype == "BOOL" else np.array(sent, np.float64)


def wrong_length(name: str, datatype: str, rows: int) -> InputError:
    return InputError(
        f"column {quoted(name)} does not hold the {rows} {datatype} values that its shape says, "
        "or its text is not UTF-8"
    )


def _split(raw: bytes, rows: int) -> Sequence[bytes]:
    """Each value follows its length."""
    cells = []
    end = 0
    length_at = _LENGTH.unpack_from
    for _ in range(rows):
        start = end + 4
        end = start + length_at(raw, end)[0]
        cells.append(raw[start:end])
    if end != len(raw):
        raise ValueError
    return cells
