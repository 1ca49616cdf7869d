"""Follow-up, and what it tells with no model: risk sets, Aalen-Johansen's curves and censoring weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.sampling import Mask, Rows

# What ended a patient's follow-up. Higher codes are competing events.
CENSORED, EVENT = 0, 1


@dataclass(frozen=True, eq=False)
class FollowUp:
    """A row is at risk after its `entry`, up to and at its `time`. Entry is −∞ if it is there from the start.

    Where an event and a loss share a time, the event comes first.
    """

    time: Floats
    cause: Rows
    entry: Floats
    weights: Floats  # of sampling

    @classmethod
    def of(cls, time: Floats, cause: Rows) -> FollowUp:
        return cls(time, cause, np.full(len(time), -np.inf), np.ones(len(time)))

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Rows | Mask) -> FollowUp:
        return FollowUp(self.time[rows], self.cause[rows], self.entry[rows], self.weights[rows])

    @property
    def has_late_entry(self) -> bool:
        return bool(np.any(np.isfinite(self.entry) & (self.weights > 0)))

    @cached_property
    def ends(self) -> RiskSets:
        """Of an event of any cause."""
        return RiskSets(self, self.cause != CENSORED)

    @cached_property
    def _event_free(self) -> Floats:
        """Kaplan-Meier's, before the first of the `ends` and after each."""
        return np.append(1, np.cumprod((1 - self.ends.hazard()).clip(0)))

    def losses(self, horizon: float) -> FollowUp:
        """The time to being lost before the horizon, which any event cuts short."""
        time = np.where(self.cause == CENSORED, self.time, np.nextafter(self.time, -np.inf))
        return replace(self, time=time, cause=((self.cause == CENSORED) & (time < horizon)).astype(np.intp))

    @cached_property
    def all_losses(self) -> FollowUp:
        return self.losses(np.inf)

    def event_free_before(self, times: Floats) -> Floats:
        return np.asarray(self._event_free[np.searchsorted(self.ends.times, times)])

    def incidence_before(self, times: Floats, cause: int = EVENT) -> Floats:
        """Aalen-Johansen's, which with one cause is 1 − Kaplan-Meier's."""
        cases = RiskSets(self, self.cause == cause)
        steps = self.event_free_before(cases.times) * cases.hazard()
        return cases.cumulative_before(steps, times)

    def at_risk(self, times: Floats) -> Floats:
        """The weight of the rows that are, at each of the times."""
        entered, left = (_weight_before(ends, self.weights, times) for ends in (self.entry, self.time))
        return np.asarray((entered - left).clip(0))

    def chance_observed(self, times: Floats) -> Floats:
        """That of being under follow-up, if still free of events. Its inverse is the censoring weight.

        With no late entry this is Kaplan-Meier's curve of the losses. With it, it is known up to a factor.
        """
        if not self.has_late_entry:
            return self.all_losses.event_free_before(times)
        expected = self.weights.sum() * self.event_free_before(times)
        return np.where(expected > 1e-9, self.at_risk(times) / expected.clip(1e-9), 0)

    def exposure(self, knots: Floats) -> Exposure:
        """A time that is recorded as 3, in whole units, is taken to lie between 3 and 4."""
        distinct, index = np.unique(self.time, return_inverse=True)
        gaps = np.diff(distinct, append=distinct[-1])[index]
        resolution = np.quantile(gaps[gaps > 0], 0.1, method="lower") if gaps.any() else 0
        entry, end = (
            np.interp(time, knots, np.arange(len(knots)))[:, None] - np.arange(len(knots) - 1)
            for time in (
                self.entry + resolution,
                self.time + np.where(self.cause == CENSORED, resolution, resolution / 2),
            )
        )
        interval = np.searchsorted(knots, self.time, "right") - 1
        cause = np.where((interval >= 0) & (interval < len(knots) - 1), self.cause, CENSORED)
        return Exposure(end.clip(0, 1) - entry.clip(0, 1), interval.clip(0, len(knots) - 2), cause)


class Exposure(NamedTuple):
    """Follow-up, cut into intervals within each of which a hazard is constant."""

    shares: Floats  # [rows, intervals] of each that a row was at risk for
    interval: Rows  # in which it ended
    cause: Rows

    def events(self, causes: int) -> Mask:
        """[rows, causes, intervals]"""
        in_interval = self.interval[:, None] == np.arange(self.shares.shape[1])
        return np.asarray((self.cause[:, None] == 1 + np.arange(causes))[:, :, None] & in_interval[:, None])


class RiskSets:
    """Who is at risk at each time at which one of the `cases` ends."""

    def __init__(self, follow_up: FollowUp, cases: Mask) -> None:
        self._weights = follow_up.weights
        cases = cases & (self._weights > 0)
        self.times, index = np.unique(follow_up.time[cases], return_inverse=True)
        self.events = np.bincount(index, self._weights[cases], len(self.times))
        self._first = np.searchsorted(self.times, follow_up.entry, "right")
        self._end = np.searchsorted(self.times, follow_up.time, "right")
        self._is_truncated = bool(self._first.any())

    def sums(self, values: Floats | float = 1) -> Floats:
        """[rows] -> at each time, the weighted sum over those at risk."""
        weighted, size = self._weights * values, len(self.times) + 1
        changes = np.bincount(self._end, weighted, size)
        if self._is_truncated:
            changes -= np.bincount(self._first, weighted, size)
        return np.asarray(changes[:0:-1].cumsum()[::-1])

    def hazard(self, relative_risk: Floats | float = 1) -> Floats:
        """At each time: Nelson and Aalen's step, or Breslow's."""
        return np.asarray(self.events / self.sums(relative_risk).clip(1e-300))

    def continuous_hazard(self, relative_risk: Floats) -> Floats:
        """Steps whose exponential is Kaplan-Meier's curve if all risks are alike, even with ties."""
        share = self.hazard().clip(1e-12, 1 - 1e-6)
        return np.asarray(self.hazard(relative_risk) * -np.log1p(-share) / share)

    def accumulated(self, steps: Floats) -> Floats:
        """[times] -> for each row, the sum over the times at which it is at risk."""
        sums = np.append(0, steps.cumsum())
        return np.asarray(sums[self._end] - sums[self._first])

    def cumulative_before(self, steps: Floats, times: Floats) -> Floats:
        return np.asarray(np.append(0, steps.cumsum())[np.searchsorted(self.times, times)])


def _weight_before(values: Floats, weights: Floats, limits: Floats) -> Floats:
    order = np.argsort(values)
    return np.asarray(np.append(0, weights[order].cumsum())[np.searchsorted(values[order], limits)])
