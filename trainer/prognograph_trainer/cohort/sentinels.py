"""Numbers that are not what they seem: codes for missing, and a second unit that is not written."""

import re
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import MIN_PATIENTS, Floats, level_name

_HIGH_CODE = re.compile(r"9+(\.9+)?|9*[78]|9+6|([6-8])\2+")
_LOW_CODE = re.compile(rf"-([1-9]|{_HIGH_CODE.pattern.replace(r'\2', r'\3')})")
_SPIKE = 3  # times as common as the values beside it
_NEIGHBOURS = 3
_FEW_VALUES = 10
_LONG_CODE = 99
_CODES_WITHIN = (-9999, -999, 999, 9999, 99999)
# Of the units that one laboratory value, length, weight or age is commonly given in.
_CONVERSIONS = np.array([2.2, 2.54, 7.5, 10, 12, 17.1, 18, 38.7, 88.4, 100, 365, 1000])
_CELSIUS, _FAHRENHEIT = 37, 98.6
_CONVERSION_TOLERANCE = 0.2
_MIN_VALUES_IN_A_UNIT = 8


class Sentinels(NamedTuple):
    clear: list[float]  # no measurement could be there
    doubtful: list[float]


def sentinels_in(present: Floats) -> Sentinels:
    """
    >>> sentinels_in(np.array([0.0, 1.0] * 50 + [9] * 6)).clear, sentinels_in(np.arange(10.0).repeat(9)).clear
    ([9.0], [])
    """
    distinct, counts = np.unique(present, return_counts=True)
    found = Sentinels([], [])
    # Each end is judged without the other's codes, so the top is tried again after the bottom.
    for sign, pattern in ((1, _HIGH_CODE), (-1, _LOW_CODE), (1, _HIGH_CODE)):
        others = ~np.isin(distinct, found.clear)
        values, sizes = sign * distinct[others][::sign], counts[others][::sign]
        first = len(values)
        while first > 2 and pattern.fullmatch(level_name(float(sign * values[first - 1]))):
            first -= 1
        for start in range(first, len(values)):
            if (verdict := _judged(values, sizes, start, sign < 0)) is not None:
                (found.clear if verdict else found.doubtful).extend((sign * values[start:]).tolist())
                break
    for index in np.flatnonzero(np.isin(distinct, _CODES_WITHIN)):
        nearby = np.delete(counts, index)[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS]
        if len(distinct) > _FEW_VALUES and counts[index] > _SPIKE * (nearby.max() + 2):
            found.doubtful.append(float(distinct[index]))
    return Sentinels(sorted(found.clear), sorted(set(found.doubtful).difference(found.clear)))


def _judged(values: Floats, counts: np.ndarray, start: int, is_negative: bool) -> bool | None:
    """Whether the values from `start` on, which end the column, are surely codes. None if they are not."""
    rest, code, rows = values[:start], values[start], counts[start:].sum()
    gap, width = code - rest[-1], rest[-1] - rest[0]
    steps = gap / np.median(np.diff(rest[-2 * _NEIGHBOURS :]))
    is_apart = steps > 1.5
    is_scale = len(rest) <= _FEW_VALUES and bool(np.all(np.diff(rest) == 1))
    if is_negative and rest[-1] <= 0:
        if 1 < values[-1] < 7:  # more likely a difference
            return None
        if is_apart and (rows >= _SPIKE or code >= 9):
            return True
        return False if len(rest) > _FEW_VALUES and rows >= max(MIN_PATIENTS, counts.sum() / 100) else None
    if not is_apart or values[-1] < 9:
        return None
    is_spike = rows >= _SPIKE * counts[:start][-_NEIGHBOURS:].max()
    ends_abruptly = is_scale and counts[start - 1] >= 2 * MIN_PATIENTS
    if code >= _LONG_CODE and (gap >= _SPIKE * width or (gap >= width and rows >= _SPIKE)):
        return True
    if len(rest) < MIN_PATIENTS and not is_scale:  # such as doses of 1, 3 and 9
        return None
    if gap >= width and (ends_abruptly or rows > max(counts[start - 1], _SPIKE - 1)):
        return True
    # A percentage or an age may well pile up at 99.
    is_near = not is_scale and gap < width / 20 and rows < counts.sum() / 20
    return (
        False
        if rows >= MIN_PATIENTS and (is_spike or ends_abruptly or steps > _SPIKE) and not is_near
        else None
    )


def has_two_units(present: Floats) -> bool:
    """Two clusters with nothing between them, one of which is the other times a common conversion."""
    ordered = np.sort(present[present > 0])
    distinct = np.unique(ordered)
    if len(distinct) < 2 * _MIN_VALUES_IN_A_UNIT or np.any(present < 0):
        return False
    inner = distinct[_MIN_VALUES_IN_A_UNIT - 1 : len(distinct) - _MIN_VALUES_IN_A_UNIT + 1]
    gaps = np.diff(np.log(inner))
    if gaps.max() < np.log(2):
        return False
    is_low = ordered <= inner[gaps.argmax()]
    lower, upper = (np.quantile(np.log(ordered[side]), [0.1, 0.5, 0.9]) for side in (is_low, ~is_low))
    is_converted = np.abs(upper[1] - lower[1] - np.log(_CONVERSIONS)).min() < _CONVERSION_TOLERANCE
    is_temperature = np.allclose(np.exp([lower[1], upper[1]]), [_CELSIUS, _FAHRENHEIT], rtol=0.05)
    return bool(gaps.max() > max(np.ptp(lower), np.ptp(upper)) and (is_converted or is_temperature))
