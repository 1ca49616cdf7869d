"""Codes that the user declares to mean missing: for every column, or as COLUMN=CODE for one."""

import hashlib
from collections.abc import Collection, Iterable

import numpy as np

from prognograph_core.columns.cells import NUMBER, Cell, Coded, Floats, Values, level_key, level_name
from prognograph_core.columns.quantities import quantity_of

_DIGEST = "sha256:"
_LONGEST_STORED = 4
_NEIGHBOURS, _SPIKE = 3, 3


def code_key(cell: Cell) -> str:
    """As a bundle stores a code. Longer text could be a remark on a patient, so only its digest is kept."""
    key = level_key(cell)
    if len(key) <= _LONGEST_STORED or NUMBER.fullmatch(key) or key.startswith(_DIGEST):
        return key
    return _DIGEST + hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]


def stored_declarations(declared: Iterable[str], names: Collection[str]) -> tuple[str, ...]:
    pairs = (_parsed(item, names) for item in declared)
    return tuple(dict.fromkeys(f"{column}={code}" if column else code for column, code in pairs))


def codes_for(name: str, values: Values, declared: Iterable[str], names: Collection[str]) -> tuple[str, ...]:
    """A number that is declared for every column spares one in which it is a value like its neighbours."""
    pairs = [_parsed(item, names) for item in declared]
    general = [code for column, code in pairs if not column]
    numbers = _numbers_in(values) if any(map(NUMBER.fullmatch, general)) else np.empty(0)
    numbers = numbers[~np.isnan(numbers)]
    codes = [float(code) for code in general if NUMBER.fullmatch(code)]
    spared = {level_name(code) for code in codes if _is_ordinary(code, numbers, codes)}
    kept = [code for column, code in pairs if column == name or (not column and code not in spared)]
    return tuple(dict.fromkeys(kept))


def without_codes(values: Values, codes: Collection[str]) -> Values:
    if not codes:
        return values
    if isinstance(values, np.ndarray):
        return np.where(np.isin(values, numeric_codes(codes)), np.nan, values)
    coded = Coded.of(values)
    return Coded([None if code_key(cell) in codes else cell for cell in coded.cells], coded.codes)


def numeric_codes(codes: Iterable[str]) -> list[float]:
    return [float(code) for code in codes if NUMBER.fullmatch(code)]


def declared_among(declared: Iterable[str], names: Collection[str]) -> tuple[str, ...]:
    """Less the declarations for columns that this table lacks."""
    return tuple(item for item in declared if column_named(item) in ("", *names))


def column_named(item: str) -> str:
    """The part of a declaration that would be a column's name."""
    return item.rpartition("=")[0].strip()


def _parsed(item: str, names: Collection[str]) -> tuple[str, str]:
    column = column_named(item)
    return (column, code_key(item.rpartition("=")[2])) if column in names else ("", code_key(item))


def _numbers_in(values: Values) -> Floats:
    if isinstance(values, np.ndarray):
        return values
    coded = Coded.of(values)
    quantities = (quantity_of(level_name(cell)) for cell in coded.cells)
    return np.asarray(np.array([found.value if found else np.nan for found in quantities])[coded.codes])


def _is_ordinary(code: float, numbers: Floats, codes: list[float]) -> bool:
    distinct, counts = np.unique(numbers[~np.isin(numbers, codes)], return_counts=True)
    index = int(np.searchsorted(distinct, code))
    if not 0 < index < len(distinct):
        return False
    nearby = counts[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS].max()
    return bool(np.sum(numbers == code) <= _SPIKE * (nearby + 1))
