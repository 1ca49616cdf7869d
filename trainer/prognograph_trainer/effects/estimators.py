"""Doubly robust means and their contrasts, with variances from each patient's influence."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Interval
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.effects.results import Comparison
from prognograph_trainer.evaluation.truth import Statistic, Truth

# A chance under this share of an arm's usual one is next to none. Weights are capped there.
_MIN_RELATIVE_CHANCE = 0.05


@dataclass(frozen=True)
class Estimator:
    """Augmented inverse probability weighting. With constant models, it is a plain comparison."""

    truth: Truth  # a weight of 0 leaves a row out
    arms: Rows
    chances: Floats  # [arms, n] of being in each
    expected: Floats  # [arms, n] outcomes
    on_treated: bool = False
    through_front_door: bool = False

    @classmethod
    def plain(cls, truth: Truth, arms: Rows, on_treated: bool = False) -> "Estimator":
        counts = np.bincount(arms)
        chances, means = (
            np.repeat(own[:, None], len(arms), axis=1)
            for own in (counts / len(arms), np.bincount(arms, truth.outcome) / counts)
        )
        return cls(truth, arms, chances, means, on_treated)

    def among(self, rows: NDArray[np.bool_]) -> "Estimator":
        return replace(self, truth=self.truth._replace(weights=rows.astype(float)))

    def least_chance(self, arm: int) -> float:
        return float(_MIN_RELATIVE_CHANCE * np.mean(self.arms == arm))

    def weights(self, arm: int, like: int | None) -> Floats:
        """That make an arm stand for everyone, or for those in the arm that it should be `like`."""
        if like == arm:
            return np.asarray(self.truth.weights * (self.arms == arm))
        wanted = 1 if like is None else self.chances[like]
        return np.asarray(
            self.truth.weights * (self.arms == arm) * wanted / self.chances[arm].clip(self.least_chance(arm))
        )

    def compared(self, arm: int) -> Comparison:
        """Against arm 0."""
        like = arm if self.on_treated else None
        treated, control = (
            self._front_door(own, like) if self.through_front_door else self._mean(own, like)
            for own in (arm, 0)
        )
        weights = [self.weights(own, like) for own in (arm, 0)]
        sizes = np.array([own.sum() ** 2 / (own @ own) for own in weights])
        critical, difference = self.truth.critical_value(int(sizes.min())), treated.less(control)
        # An arm with no events would otherwise have no uncertainty.
        unseen = np.sum(sizes**-2.0) if self.truth.classes else 0
        half = critical * np.sqrt(self.truth.variance(difference) + unseen)
        ratio, has_events = None, self.truth.classes and all(own @ self.truth.outcome for own in weights)
        if has_events and min(treated.value, control.value) > 0:
            logs = [Statistic(np.log(own.value), own.influence / own.value) for own in (treated, control)]
            log_ratio = logs[0].less(logs[1])
            ends = log_ratio.value + critical * np.sqrt(self.truth.variance(log_ratio)) * np.array([0, -1, 1])
            ratio = _interval(*np.exp(ends.clip(max=50)))
        return Comparison(
            difference=_interval(difference.value, difference.value - half, difference.value + half),
            ratio=ratio,
            treated_mean=treated.value,
            control_mean=control.value,
        )

    def _mean(self, arm: int, like: int | None) -> Statistic:
        population = self.truth.weights if like is None else self.weights(like, like)
        modelled = self.truth._replace(weights=population).mean(self.expected[arm])
        missed = self.truth._replace(weights=self.weights(arm, like)).mean(
            self.truth.outcome - self.expected[arm]
        )
        return Statistic(modelled.value + missed.value, modelled.influence + missed.influence)

    def _front_door(self, arm: int, like: int | None) -> Statistic:
        """The models are then of the mediators: each arm's outcome, had it had this arm's mediators."""
        if like is not None:
            return self._mean(like, arm)
        means = [self._mean(own, arm) for own in range(len(self.chances))]
        overall = self.truth.mean(np.array([own.value for own in means])[self.arms])
        shares = np.bincount(self.arms) / len(self.arms)
        return Statistic(overall.value, overall.influence + shares @ [own.influence for own in means])


def _interval(estimate: float, low: float, high: float) -> Interval:
    return Interval(estimate=estimate, low=low, high=high)
