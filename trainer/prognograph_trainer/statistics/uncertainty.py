"""The one way to a 95% interval: each row's influence on a statistic, its variance, and Student's t."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Interval
from prognograph_trainer.statistics.sampling import Mask, Rows, count_patients


class Statistic(NamedTuple):
    value: float
    influence: Floats  # [rows] each row's share of its error

    def minus(self, other: Statistic) -> Statistic:
        return Statistic(self.value - other.value, self.influence - other.influence)

    def plus(self, other: Statistic) -> Statistic:
        return Statistic(self.value + other.value, self.influence + other.influence)

    def times(self, other: Statistic) -> Statistic:
        return Statistic(
            self.value * other.value, self.influence * other.value + other.influence * self.value
        )

    def over(self, other: Statistic) -> Statistic:
        ratio = self.value / other.value
        return Statistic(ratio, (self.influence - ratio * other.influence) / other.value)

    def scaled(self, factor: float) -> Statistic:
        return Statistic(factor * self.value, factor * self.influence)

    def log(self) -> Statistic:
        return Statistic(math.log(self.value), self.influence / self.value)


class Estimate(NamedTuple):
    value: float
    variance: float
    dof: float = math.inf  # degrees of freedom

    @classmethod
    def pooled(cls, estimates: Sequence[Estimate]) -> Estimate:
        """One from those of several imputations, by Rubin's rules."""
        if len(estimates) == 1:
            return estimates[0]
        values, variances, dofs = np.array(estimates).T
        between = (1 + 1 / len(values)) * values.var(ddof=1)
        variance = variances.mean() + between
        inverse_dof = (between / (variance or 1)) ** 2 / (len(values) - 1) + 1 / dofs.min()
        return cls(values.mean(), variance, 1 / inverse_dof)

    def interval(self) -> Interval:
        half = critical_value(self.dof) * math.sqrt(self.variance)
        return Interval.of(self.value, self.value - half, self.value + half)

    def exp_interval(self) -> Interval:
        """Of the quantity whose logarithm this is."""
        return Interval.of(*(math.exp(min(end, 50)) for _, end in self.interval()))


@dataclass(frozen=True, eq=False)
class Sample:
    """How rows count: their weights, the groups that err together, and the folds that predicted them."""

    weights: Floats
    groups: Rows | None = None
    folds: int | None = None
    patients: Rows | None = None  # if any has several rows

    def take(self, rows: Rows | Mask) -> Sample:
        groups, patients = (None if codes is None else codes[rows] for codes in (self.groups, self.patients))
        return Sample(self.weights[rows], groups, self.folds, patients)

    def patients_among(self, rows: Mask | bool = True) -> int:
        """Of those that have any weight."""
        return count_patients(rows & (self.weights > 0), self.patients)

    @property
    def size(self) -> int:
        """The rows that have any weight."""
        return int(np.count_nonzero(self.weights))

    @property
    def group_count(self) -> int:
        return 1 if self.groups is None else int(np.count_nonzero(np.bincount(self.groups)))

    @property
    def inflation(self) -> float:
        """Nadeau and Bengio's: each fold's rows train the other folds' models, so errors are correlated."""
        return 1 + self.folds / (self.folds - 1) if self.folds else 1

    def mean(self, values: Floats, weights: Floats | None = None) -> Statistic:
        """Under other `weights`, if they are given."""
        weights = self.weights if weights is None else weights
        shares = weights / (weights.sum() or 1)
        mean = float(shares @ values)
        size = int(np.count_nonzero(weights))
        return Statistic(mean, shares * (values - mean) * np.sqrt(size / max(size - 1, 1)))

    def estimate(self, statistic: Statistic, size: int | None = None) -> Estimate:
        """`size` is the number of rows that its precision rests on, if not all."""
        variance = float(np.sum(statistic.influence**2))
        size = size or self.size
        if self.groups is not None and (groups := self.group_count) > 1:
            # With few groups this estimate is unsteady, so it only ever widens the interval.
            clustered = float(np.sum(np.bincount(self.groups, statistic.influence) ** 2))
            variance = max(variance, clustered * groups / (groups - 1))
            size = min(size, groups)
        return Estimate(statistic.value, self.inflation * variance, max(size - 1, 1))

    def wilson_interval(self, proportion: Statistic, size: int) -> Interval:
        """At the sample size that the variance implies, so it stays inside 0 to 1."""
        estimate = self.estimate(proportion, size)
        p = min(max(estimate.value, 0), 1)
        # All or nothing has no spread to measure, and rests on the number of rows.
        n = p * (1 - p) / estimate.variance if estimate.variance > 1e-18 else size / self.inflation
        pull = critical_value(estimate.dof) ** 2 / n
        middle = (p + pull / 2) / (1 + pull)
        half = np.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
        return Interval.of(p, np.clip(middle - half, 0, p), np.clip(middle + half, p, 1))

    def auc(self, is_case: Mask, scores: Floats) -> Statistic:
        """With DeLong's influences."""
        ranks = np.unique(scores, return_inverse=True)[1]

        def share_below(weights: Floats) -> Floats:
            """For each row, the share of those weights on lower scores. A tie counts a half."""
            tied = np.bincount(ranks, weights) / weights.sum()
            return np.asarray((tied.cumsum() - tied / 2)[ranks])

        cases, controls = self.weights * is_case, self.weights * ~is_case
        wins = np.where(is_case, share_below(controls), 1 - share_below(cases))
        of_cases = self.mean(wins, cases)
        return Statistic(of_cases.value, of_cases.influence + self.mean(wins, controls).influence)


def kish_size(weights: Floats) -> Any:
    """The number of equal rows that would be as precise as those along the last axis."""
    return weights.sum(axis=-1) ** 2 / (weights**2).sum(axis=-1)


def as_equal_rows(weights: Floats) -> Floats:
    """Scaled to add up to their Kish size."""
    return np.asarray(weights * weights.sum() / (weights @ weights))


def critical_value(dof: float = math.inf) -> float:
    return float(stdtrit(dof, 0.975))
