"""JSON into requests and cells."""

import json
from collections import Counter
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from prognograph_core.columns.cells import Coded, Values
from prognograph_core.documents import named
from prognograph_core.errors import InputError, LimitError, quoted
from prognograph_server.requests import not_a_cell

_NUMBERS = {float, type(None)}
_CELLS = {bool, str, *_NUMBERS}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Libraries differ on which of two values for a key they keep, so neither is."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"{quoted(name)} is given twice in one object")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=float)


def parsed[T](payload: bytes, form: TypeAdapter[T]) -> T:
    """Every number is a float, as in protobuf's Struct."""
    with named("the request"):
        try:
            return form.validate_python(_DECODER.decode(payload.decode("utf-8-sig")))
        except json.JSONDecodeError as error:
            raise InputError(f"not JSON: {error}") from None
        except RecursionError:
            raise LimitError("nested too deeply") from None


def column_of(name: str, cells: list[Any]) -> Values:
    kinds = set(map(type, cells))
    if not kinds <= _CELLS:
        raise not_a_cell(name)
    if len(cells) == 1:
        return cells
    if kinds <= _NUMBERS:
        return np.array(cells, np.float64)
    # True equals 1.0, so only cells with no numbers among them can be coded by value.
    return Coded(cells, np.arange(len(cells))) if {bool, float} <= kinds else Coded.of(cells)
