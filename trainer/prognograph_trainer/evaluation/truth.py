"""What happened to some patients, and the variance of a statistic over them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Interval


class Statistic(NamedTuple):
    value: float
    influence: Floats  # [rows] each row's share of its error

    def less(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value - other.value, self.influence - other.influence)


class Truth(NamedTuple):
    """A row of weight 0 was lost to follow-up, and its outcome means nothing."""

    outcome: Floats
    weights: Floats
    classes: int  # 0 for a number
    groups: NDArray[np.intp] | None = None
    inflation: float = 1  # of every variance

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Truth":
        groups = None if self.groups is None else self.groups[rows]
        return self._replace(outcome=self.outcome[rows], weights=self.weights[rows], groups=groups)

    def cross_validated(self, folds: int) -> "Truth":
        """Each fold's rows train the other folds' models, so errors are correlated and intervals too short.

        The variance is raised by Nadeau and Bengio's factor for that overlap.
        """
        return self._replace(inflation=1 + folds / (folds - 1))

    @property
    def known(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def counts(self) -> NDArray[np.intp]:
        """Rows known to be in each class."""
        return np.bincount(self.outcome[self.weights > 0].astype(int), minlength=self.classes)

    @property
    def fewest(self) -> int:
        """What precision rests on: the rows of the smallest class, or all rows for a number."""
        return int(self.counts.min()) if self.classes else self.known

    @property
    def targets(self) -> Floats:
        """[rows, c] what perfect predictions would be."""
        outcome = self.outcome[:, None]
        return (outcome == np.arange(self.classes)).astype(float) if self.classes else outcome

    def mean(self, values: Floats) -> Statistic:
        shares = self.weights / (self.weights.sum() or 1)
        mean = float(shares @ values)
        return Statistic(mean, shares * (values - mean) * np.sqrt(self.known / max(self.known - 1, 1)))

    def variance(self, statistic: Statistic) -> float:
        """A group's rows err together. With few groups that estimate is unsteady, so it only ever widens."""
        variance = float(np.sum(statistic.influence**2))
        if self.groups is not None:
            groups = self._group_count()
            by_group = float(np.sum(np.bincount(self.groups, statistic.influence) ** 2))
            variance = max(variance, by_group * groups / max(groups - 1, 1))
        return self.inflation * variance

    def critical_value(self, rows: int) -> float:
        """Student's t for a 95% interval that rests on so many rows."""
        groups = self._group_count()
        return float(stdtrit(max((rows if groups == 1 else min(rows, groups)) - 1, 1), 0.975))

    def interval(self, statistic: Statistic) -> Interval:
        half = self.critical_value(self.fewest or self.known) * np.sqrt(self.variance(statistic))
        return Interval(estimate=statistic.value, low=statistic.value - half, high=statistic.value + half)

    def _group_count(self) -> int:
        return 1 if self.groups is None else int(np.count_nonzero(np.bincount(self.groups)))
