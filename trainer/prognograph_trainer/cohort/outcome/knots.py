"""The times that a risk curve runs between and bends at. They are rounded, so that none is one patient's."""

from collections.abc import Sequence

import numpy as np

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.curve import RiskCurve
from prognograph_core.columns.profile import private_quantile
from prognograph_trainer.statistics.survival import CENSORED, FollowUp

_MAX_INTERVALS = 14
_EVENTS_AN_INTERVAL = 10
# With fewer at risk, one early event would decide the whole curve.
_FIRST_AT_RISK = 20
_PLANNED_SHARE = 0.05  # a time that this many patients share is the study's own, such as its end


def start_of(entry: Floats) -> float:
    """When enough patients have entered."""
    ordered = np.sort(entry)[: min(_FIRST_AT_RISK, len(entry) // 4) + 1]
    if not ordered.any():
        return 0
    return ordered[-1] if ordered[0] == ordered[-1] else _rounded(ordered[-1], np.ptp(entry))


def default_horizon(time: Floats, start: float) -> float:
    median = float(np.quantile(time, 0.5, method="higher"))
    return median if np.mean(time == median) >= _PLANNED_SHARE else _rounded(median, median - start)


def followed_until(rows: FollowUp, start: float) -> float | None:
    """A time that a quarter of those with no event were followed to."""
    times = rows.time[(rows.cause == CENSORED) & (rows.weights > 0)]
    time = float(np.quantile(times, 0.75, method="lower")) if len(times) else start
    return _rounded(time, time - start) if time > start else None


def curve_of(
    rows: FollowUp, start: float, horizons: Sequence[float], competing: tuple[str, ...]
) -> RiskCurve:
    """It ends where a few patients are left. Knots are densest at its ends, where hazards change most."""
    ordered = np.sort(rows.time)
    end = private_quantile(ordered[: max(len(ordered) - MIN_PATIENTS + 1, MIN_PATIENTS)], 1)
    if np.sum(ordered == end) < MIN_PATIENTS:
        end = _rounded(end, (end - start) / 10)
    knots = {start, *horizons, max(end, *horizons)}
    events = np.sort(rows.time[(rows.cause != CENSORED) & (rows.time < max(knots))])
    count = min(len(events) // _EVENTS_AN_INTERVAL, _MAX_INTERVALS)
    even = np.arange(1, count) / max(count, 1)
    for share in (even + np.sin(np.pi / 2 * even) ** 2) / 2:
        quantile = events[int(share * len(events))]
        knot = _rounded(quantile, quantile - start)
        gaps = np.searchsorted(events, list(knots)) - np.searchsorted(events, knot)
        if knot > start and np.abs(gaps).min() >= max(len(events) / (4 * count), MIN_PATIENTS):
            knots.add(knot)
    # In coarse units such as whole years, nothing is recorded before the first of them.
    if len(events) and np.sum(events == events[0]) >= max(_PLANNED_SHARE * len(events), MIN_PATIENTS):
        knots.add(events[0])
    times = sorted(knots)
    observed = rows.incidence_before(np.array(times)).round(4)
    return RiskCurve(times=tuple(times), competing=competing, observed=tuple(observed))


def _rounded(time: float, span: float) -> float:
    """Down, to two digits of the `span`."""
    if span <= 0:
        return float(time)
    digits = 1 - int(np.floor(np.log10(span)))
    return round(float(np.floor(time * 10.0**digits + 1e-9)) / 10.0**digits, digits)
