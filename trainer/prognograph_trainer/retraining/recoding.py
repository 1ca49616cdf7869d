"""Faults that one column's own values show: other units or codes, or a feed that has stopped."""

import numpy as np
from scipy.stats import ks_2samp

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.profile import Profile
from prognograph_core.columns.schema import Column

_MIN_COMPARED_ROWS = 10
# The smallest common change of units is from kilograms to pounds, 2.2.
_MIN_FACTOR, _SURE_FACTOR = 1.8, 6
_LOG_DEVIATIONS = 1.5
_MIN_TIME_FACTOR = 5  # risk and follow-up do change times, and the smallest change of units is 7
_LONGEST_PAUSE = 5
_MAX_YEARS_AT_ONCE = 15
_MIN_DISTANCE = 0.6  # Kolmogorov-Smirnov's, which is 0.55 for a shift of 1.5 deviations
_BY_CHANCE = 1e-4
_MAX_UNSEEN = 0.5
_MIN_SHARE_STRAY = 0.02
_MIN_SHARE_GONE, _MIN_ROWS_GONE = 0.05, 15


def recoding(column: Column, old: Floats, new: Floats) -> str | None:
    """From its encoded cells in the old patients and in the new."""
    before, now = (float(np.isnan(cells).mean()) for cells in (old, new))
    if min(len(old), len(new)) >= _MIN_COMPARED_ROWS and now - before > _MAX_UNSEEN:
        return f"is blank for {now:.0%} of them, and was for {before:.0%}"
    old, new = old[~np.isnan(old)], new[~np.isnan(new)]
    if min(len(old), len(new)) < _MIN_COMPARED_ROWS:
        return None
    if column.kind == "number" and is_calendar(old, new):
        return None
    if column.levels:
        before, now = (float(np.mean(codes == len(column.levels))) for codes in (old, new))
        if now - before > _MAX_UNSEEN:
            return f"seems recoded: {now:.0%} of its values are unknown levels"
    elif column.kind == "number" and (fault := _other_units(old, new) or _strays(column, old, new)):
        return fault
    others = np.mean(old != new[0])
    if not np.ptp(new) and others >= _MIN_SHARE_GONE and others * len(new) >= _MIN_ROWS_GONE:
        return "has only one value now, as if it were no longer filled in"
    return None


def other_time_units(old: Floats, new: Floats) -> str | None:
    return _rescaling(old, new, _MIN_TIME_FACTOR) if min(len(old), len(new)) >= _MIN_COMPARED_ROWS else None


def is_calendar(old: Floats, new: Floats) -> bool:
    """A year, or the number of a wave, goes on from where it stopped. Neither array has a blank."""
    goes_on = 0 <= new.min() - old.max() <= _LONGEST_PAUSE and np.ptp(new) <= _MAX_YEARS_AT_ONCE
    return bool(goes_on and not np.any(np.append(old, new) % 1))


def _strays(column: Column, old: Floats, new: Floats) -> str | None:
    """Such as a new code for unknown."""
    profile = Profile.of(column, old)
    if profile.low is None or profile.high is None:
        return None
    # Wider than a prediction's flag, since a sound cohort may take in older or sicker patients.
    margin = (profile.high - profile.low) / 3
    low = max(profile.low - margin, 0 if profile.low >= 0 else -np.inf)
    before, now = (np.mean((cells < low) | (cells > profile.high + 2 * margin)) for cells in (old, new))
    if now - before < _MIN_SHARE_STRAY or now * len(new) < MIN_PATIENTS:
        return None
    return f"is far outside its earlier range in {now:.0%} of them, as a code for `missing=` would be"


def _other_units(old: Floats, new: Floats) -> str | None:
    # Case mix alone can double a marker that varies tenfold between patients.
    sizes = np.abs(old[old != 0])
    spread = np.exp(_LOG_DEVIATIONS * np.log(sizes).std()) if len(sizes) else 1
    if fault := _rescaling(old, new, float(np.clip(spread, _MIN_FACTOR, _SURE_FACTOR))):
        return fault
    test = ks_2samp(old, new, method="asymp")
    if test.pvalue < _BY_CHANCE and test.statistic - 1 / np.sqrt(len(new)) > _MIN_DISTANCE:
        return "seems to be in other units or codes: its values hardly overlap the earlier ones"
    return None


def _rescaling(old: Floats, new: Floats, least_factor: float) -> str | None:
    factor = _size(new) / _size(old) if _size(old) and _size(new) else 1
    if max(factor, 1 / factor) <= least_factor:
        return None
    # A real change of that size also changes the shape, so that undoing the factor does not undo it.
    test = ks_2samp(old, new, method="asymp")
    if test.pvalue < _BY_CHANCE and _distance(old, new / factor) < 0.6 * test.statistic:
        return f"seems to be in other units: its values are about {factor:.2g} times as large"
    return None


def _size(values: Floats) -> float:
    """A typical magnitude, which neither zeros nor outliers move."""
    sizes = np.abs(values[values != 0])
    return float(np.exp(np.log(sizes.clip(*np.quantile(sizes, [0.1, 0.9]))).mean())) if len(sizes) else 0


def _distance(old: Floats, new: Floats) -> float:
    """Kolmogorov-Smirnov's, but forgiving values that nearly tie, as counts do after an inexact factor."""
    old, new = np.sort(old), np.sort(new)

    def ahead(first: Floats, second: Floats) -> float:
        reached = np.searchsorted(second, first + 0.15 * np.abs(first), "right") / len(second)
        return float(np.max(np.searchsorted(first, first, "right") / len(first) - reached))

    return max(ahead(old, new), ahead(new, old))
