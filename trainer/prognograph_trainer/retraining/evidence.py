"""What old and new patients' cells say for a fault and against it, as log likelihood ratios."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.encoding import ColumnEncoder

MAX_GRADES = 10
# How far sound years differ in a correlation or a standardised mean, beyond chance.
WOBBLE = 0.03
RIDGE = 0.01
_CASE_MIX = np.array([0.1, 0.8])  # how far a level's log odds move in most years, and in some
_BOUND = 5  # deviations
_MIN_VARIED_ROWS = 10
_MIN_LOST_CORRELATION = 0.25
_LOST_SHARE, _LOST_ERRORS = 0.6, 3.5


@dataclass(frozen=True)
class Scale:
    """A number in the old patients' deviations, on the log scale if it has a long tail."""

    offset: float | None
    centre: float = 0
    deviation: float = 1

    @classmethod
    def of(cls, encoder: ColumnEncoder, cells: Floats) -> Scale:
        present = cells[~np.isnan(cells)]
        offset = None
        if len(encoder.distinct) > MAX_GRADES and present.min() >= 0:
            low, middle, high = np.quantile(present, [0.05, 0.5, 0.95])
            if high - middle > 1.5 * (middle - low):
                offset = 0 if low > 0 else float(np.quantile(present[present > 0], 0.1))
        encoder = ColumnEncoder(encoder.column, cls(offset).scores(present, np.inf))
        return cls(offset, encoder.centre, encoder.scale)

    def scores(self, cells: Floats, bound: float = _BOUND) -> Floats:
        if self.offset is not None:
            cells = np.log(np.maximum(cells + self.offset, 1e-12))
        scores: Floats = (cells - self.centre) / self.deviation
        return scores.clip(-bound, bound)

    def moved(self, cells: Floats, deviations: float) -> Floats:
        step = deviations * self.deviation
        return cells + step if self.offset is None else (cells + self.offset) * np.exp(step) - self.offset

    def evidence_of_a_factor(self, old: Floats, new: Floats, shift: float) -> float:
        """A factor widens a measurement's spread as much as it raises its mean, and case mix does not."""
        factor = 1 + shift * self.deviation / self.centre if self.centre > 0 else 0
        if self.offset is not None or factor <= 0:
            return 0
        variance = WOBBLE**2
        deviations = []
        for cells in (old, new):
            scores = self.scores(cells[~np.isnan(cells)])
            deviations.append(max(float(scores.std()), 1e-9))
            kurtosis = float(np.mean(((scores - scores.mean()) / deviations[-1]) ** 4))
            variance += max(kurtosis - 1, 0) / (4 * len(scores))
        widening = math.log(deviations[1] / deviations[0])
        ratio = (widening**2 - (widening - math.log(factor)) ** 2) / (2 * variance)
        return float(np.logaddexp(ratio, 0)) - math.log(2)  # a fault may as well add a constant


class Correlations(NamedTuple):
    """In the old patients and in the new, with the variances of their Fisher transforms."""

    before: float
    now: float
    variance_before: float
    variance_now: float
    # Choosing patients by either side lowers a correlation, but leaves the other side's slope as it was.
    stretch: float

    @classmethod
    def of(cls, old_design: Floats, old: Floats, new_design: Floats, new: Floats) -> Correlations:
        """The designs are [terms, rows]. A few rows that differ from the rest say nothing."""
        if not len(old_design) or min(_varied_rows(old), _varied_rows(new)) < _MIN_VARIED_ROWS:
            return cls(0, 0, 1, 1, 1)
        centred = old_design - old_design.mean(axis=1, keepdims=True)
        slopes = np.linalg.solve(centred @ centred.T + RIDGE * len(old) * np.eye(len(centred)), centred @ old)
        then, now = np.cov(slopes @ old_design, old), np.cov(slopes @ new_design, new)
        if min(*then.diagonal(), *now.diagonal()) < 1e-12:
            return cls(0, 0, 1, 1, 1)
        apparent, correlation = (part[0, 1] / np.sqrt(part.diagonal().prod()) for part in (then, now))
        adjusted = 1 - (1 - apparent**2) * (len(old) - 1) / max(len(old) - len(centred) - 1, 1)
        ratio = np.sqrt(now[0, 0] / now[1, 1] * then[1, 1] / then[0, 0])
        variances = (1 / (len(cells) - 3) + WOBBLE**2 / 2 for cells in (old, new))
        return cls(
            np.sqrt(max(adjusted, 0)), correlation, next(variances), next(variances), max(ratio, 1 / ratio)
        )

    def evidence_of_reversal(self) -> float:
        return -2 * _fisher(self.before) * _fisher(self.now) / (self.variance_before + self.variance_now)

    def is_lost(self) -> bool:
        now = self.now * (self.stretch if self.now > 0 else 1)
        shortfall = _LOST_SHARE * _fisher(self.before) - _fisher(now)
        error = np.sqrt(_LOST_SHARE**2 * self.variance_before + self.variance_now)
        return bool(
            self.before >= _MIN_LOST_CORRELATION
            and now < self.before / 2
            and shortfall > _LOST_ERRORS * error
        )


def evidence_of_mirrored_shares(old: Floats, new: Floats) -> float:
    counts = np.array([[np.sum(cells == 0), np.sum(cells == 1)] for cells in (old, new)]) + 0.5
    before, now = np.log(counts[:, 1] / counts[:, 0])
    variances = np.sum(1 / counts) + _CASE_MIX**2
    mirrored, same = (
        np.logaddexp.reduce(-(gap**2 / variances + np.log(variances)) / 2)
        for gap in (now + before, now - before)
    )
    return float(mirrored - same)


def _varied_rows(cells: Floats) -> int:
    return int(np.sum(cells != np.quantile(cells, 0.5, method="lower"))) if len(cells) else 0


def _fisher(correlation: float) -> float:
    return float(np.arctanh(np.clip(correlation, -0.99, 0.99)))
