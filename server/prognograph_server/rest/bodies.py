"""JSON into requests and cells."""

from codecs import BOM_UTF8
from typing import Any

import jiter
import numpy as np
from pydantic import TypeAdapter

from prognograph_core.columns.cells import Coded, Values
from prognograph_core.documents import named
from prognograph_core.errors import InputError, quoted
from prognograph_server.requests import not_a_cell

_NUMBERS = {float, int, type(None)}
_CELLS = {bool, str, *_NUMBERS}


def parsed[T](payload: bytes, form: TypeAdapter[T]) -> T:
    """Libraries differ on which of a key's two values they keep, so neither is. Only keys are cached."""
    try:
        fields = jiter.from_json(payload.removeprefix(BOM_UTF8), catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        raise InputError(f"the request is not JSON in UTF-8: {error}") from None
    with named("the request"):
        return form.validate_python(fields)


def column_of(name: str, cells: list[Any]) -> Values:
    kinds = set(map(type, cells))
    if not kinds <= _CELLS:
        raise not_a_cell(name)
    try:
        if kinds <= _NUMBERS and len(cells) != 1:
            return np.array(cells, np.float64)
        if int in kinds:
            cells = [float(cell) if type(cell) is int else cell for cell in cells]
    except OverflowError:
        raise InputError(f"column {quoted(name)} holds an infinity") from None
    if len(cells) == 1:
        return cells
    # True equals 1.0, so cells are coded by value only if they have no booleans or no numbers.
    return Coded(cells, np.arange(len(cells))) if bool in kinds and kinds & {float, int} else Coded.of(cells)
