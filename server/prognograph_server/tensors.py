"""Cells out of the Open Inference Protocol's tensors."""

import math
import struct
from collections.abc import Sequence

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
        table[name] = _values(name, tensor, content)
    return table


def _values(name: str, tensor: oip.ModelInferRequest.InferInputTensor, raw: bytes | None) -> Values:
    datatype, shape = tensor.datatype, tensor.shape[:3]
    if datatype not in _DATATYPES:
        raise InputError(
            f"column {quoted(name)} has datatype {quoted(datatype)}, not one of {', '.join(_DATATYPES)}"
        )
    rows = math.prod(shape)
    dtype, field = _DATATYPES[datatype]
    if len(shape) > 2 or rows < 0 or (len(shape) == 2 and 1 not in shape):
        raise InputError(f"column {quoted(name)} must have the shape [rows] or [rows, 1]")
    check_length(rows)
    try:
        if raw is None:
            sent = getattr(tensor.contents, field)
        else:
            sent = np.frombuffer(raw, dtype) if dtype else _split(raw, rows)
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
        raise InputError(
            f"column {quoted(name)} does not hold the {rows} {datatype} values that its shape says, "
            "or its text is not UTF-8"
        ) from None
    return booleans(sent) if datatype == "BOOL" else np.array(sent, np.float64)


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
