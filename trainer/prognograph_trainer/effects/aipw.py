"""Doubly robust means and their contrasts, with variances from each patient's influence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Interval
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.effects.results import Comparison
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.uncertainty import Estimate, Statistic

# A propensity under this share of an arm's usual one is next to none. Weights are capped there.
MIN_RELATIVE_PROPENSITY = 0.05


@dataclass(frozen=True)
class Aipw:
    """Augmented inverse probability weighting. With constant models, it is a plain comparison."""

    outcome: Outcome  # a weight of 0 leaves a row out
    arms: Rows
    propensities: Floats  # [arms, n]
    expected: Floats  # [arms, n] outcomes
    on_treated: bool = False
    through_front_door: bool = False

    def among(self, rows: Mask) -> Aipw:
        return replace(self, outcome=self.outcome.with_sample(weights=self.outcome.weights * rows))

    def min_propensity(self, arm: int) -> float:
        return float(MIN_RELATIVE_PROPENSITY * np.average(self.arms == arm, weights=self.outcome.weights))

    def weights(self, arm: int, like: int | None) -> Floats:
        """That make an arm stand for everyone, or for those in the arm that it should be `like`."""
        in_arm: Floats = self.outcome.weights * (self.arms == arm)
        if like == arm:
            return in_arm
        wanted = 1 if like is None else self.propensities[like]
        return np.asarray(in_arm * wanted / self.propensities[arm].clip(self.min_propensity(arm)))

    def arm_weights(self, arm: int) -> Floats:
        """[2, n] of the arm and of the control, for the population that is wanted."""
        return np.array([self.weights(side, arm if self.on_treated else None) for side in (arm, 0)])

    def means(self, arm: int) -> tuple[Statistic, Statistic]:
        """Had the population had that arm, and had it had the control."""
        mean = self._front_door if self.through_front_door else self._mean
        like = arm if self.on_treated else None
        return mean(arm, like), mean(0, like)

    def _mean(self, arm: int, like: int | None) -> Statistic:
        sample = self.outcome.sample
        modelled = sample.mean(self.expected[arm], None if like is None else self.weights(like, like))
        missed = sample.mean(self.outcome.values - self.expected[arm], self.weights(arm, like))
        return Statistic(modelled.value + missed.value, modelled.influence + missed.influence)

    def _front_door(self, arm: int, like: int | None) -> Statistic:
        """The models are then of the mediators: each arm's outcome, had it had this arm's mediators."""
        if like is not None:
            return self._mean(like, arm)
        values, influences = zip(
            *(self._mean(other, arm) for other in range(len(self.expected))), strict=True
        )
        overall = self.outcome.sample.mean(np.array(values)[self.arms])
        shares = np.bincount(self.arms, self.outcome.weights) / self.outcome.weights.sum()
        return Statistic(overall.value, overall.influence + shares @ influences)


def compare(imputations: Sequence[Aipw], arm: int) -> Comparison:
    """An arm against arm 0, pooled over the ways in which blanks were filled."""
    return comparison_of([(aipw.outcome, *aipw.means(arm), aipw.arm_weights(arm)) for aipw in imputations])


def comparison_of(imputations: Sequence[tuple[Outcome, Statistic, Statistic, Floats]]) -> Comparison:
    """Each has the treatment's mean and the control's, and [2, n] the weights that they rest on."""
    contrasts = [
        outcome.contrasts(treated, control, weights) for outcome, treated, control, weights in imputations
    ]
    log_ratios = [found["log_ratio"] for found in contrasts if "log_ratio" in found]
    return Comparison(
        difference=Estimate.pooled([found["difference"] for found in contrasts]).interval(),
        ratio=Estimate.pooled(log_ratios).exp_interval() if len(log_ratios) == len(contrasts) else None,
        treated_mean=float(np.mean([treated.value for _, treated, _, _ in imputations])),
        control_mean=float(np.mean([control.value for _, _, control, _ in imputations])),
    )


def pooled_mean(imputations: Sequence[tuple[Outcome, Statistic]]) -> Interval:
    """A risk stays between 0 and 1."""
    found = Estimate.pooled([outcome.sample.estimate(mean) for outcome, mean in imputations]).interval()
    return Interval.of(*np.clip([end for _, end in found], 0, 1)) if imputations[0][0].in_percent else found
