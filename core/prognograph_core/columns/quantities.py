"""Measurements as people write them: with a unit, against a limit, or as a blood pressure."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import NUMBER, Cell, Coded, Values

_LONGEST = 48
_QUANTITY = re.compile(
    r"(?P<limit>[<>≤≥~]=?|=[<>]|(?:less|more|greater) than|under|over|below|above)? ?(?P<currency>[$€£])? ?"
    rf"(?P<number>{NUMBER.pattern})(?P<plus> ?\+)?"
    r"(?: ?(?P<unit>[x×*] ?10[\^*e]?\d\d?/\w+|(?!or |and )(?:[^\W\d_]|[%°/$€£])[^<>+:;,=-]*?))?"
    r"(?P<open> (?:or|and) (?:older|younger|over|under|more|less|above|below))?",
    re.I,
)
_PRESSURE = re.compile(r"\s*(\d{2,3})\s*/\s*(\d{1,3})?\s*(?:mm ?hg)?\s*", re.I)
_SPELLINGS = {
    spelling: unit
    for unit, spellings in {
        "year": "y yr yrs years yo y/o yearsold",
        "month": "mo mos mth mths months",
        "week": "w wk wks weeks",
        "day": "d days",
        "hour": "h hr hrs hours",
        "min": "mins minute minutes",
        "s": "sec secs second seconds",
        "kg": "kgs kilo kilos kilogram kilograms",
        "g": "gram grams",
        "lb": "lbs pound pounds",
        "in": "inch inches",
        "ug": "mcg",
        "%": "percent pct",
        "c": "°c",
        "f": "°f",
        "/min": "bpm beats/min breaths/min",
        "u": "iu unit units",
    }.items()
    for spelling in spellings.split()
}
_METRIC = r"[kdcmunpf]?(?:g|l|m|mol|eq|i?u|pa|gy)[23]?"
_BASE = rf"(?:{_METRIC}|year|month|week|day|hour|h|min|m?s|lb|oz|in|ft|mmhg|cmh2o)"
_KNOWN_UNIT = re.compile(rf"[%$€£cf]|(?:{_BASE}|cells|copies|[x×*]10\S*?)?(?:/[\d.]*{_BASE})*")


class Quantity(NamedTuple):
    value: float
    unit: str  # as it was written, or empty
    is_limit: bool


def quantity_of(text: str) -> Quantity | None:
    """A value beyond a limit is read as the limit.

    >>> quantity_of("80.2 kg"), quantity_of("> 89")
    (Quantity(value=80.2, unit='kg', is_limit=False), Quantity(value=89.0, unit='', is_limit=True))
    """
    found = len(text) <= _LONGEST and _QUANTITY.fullmatch(" ".join(text.replace("−", "-").split()))
    if not found or (found["currency"] and found["unit"]):
        return None
    unit = found["unit"] or found["currency"] or ""
    return Quantity(float(found["number"]), unit, any(found.group("limit", "plus", "open")))


def unit_key(unit: str) -> str:
    """What two spellings of one unit have in common."""
    plain = unicodedata.normalize("NFKC", unit).casefold().replace("μ", "u").replace(" ", "").rstrip(".")
    return _SPELLINGS.get(plain) or "/".join(_SPELLINGS.get(part, part) for part in plain.split("/"))


def is_known_unit(unit: str) -> bool:
    """The b of stage 3b is none."""
    return bool(_KNOWN_UNIT.fullmatch(unit_key(unit)))


def pressure_names(source: str) -> tuple[str, str]:
    return f"{source}_systolic", f"{source}_diastolic"


def pressures_of(cell: Cell) -> tuple[Cell, Cell]:
    """Anything but 120/80 is left for the systolic column to read, or to refuse."""
    found = isinstance(cell, str) and len(cell) <= _LONGEST and _PRESSURE.fullmatch(cell)
    if not found:
        return cell, None
    return float(found[1]), float(found[2]) if found[2] else None


def split_pressures(values: Values) -> tuple[Values, Values]:
    if isinstance(values, np.ndarray):
        return values, np.full(len(values), np.nan)
    coded = Coded.of(values)
    pairs = [*map(pressures_of, coded.cells)]
    return Coded([pair[0] for pair in pairs], coded.codes), Coded([pair[1] for pair in pairs], coded.codes)
