"""How far to trust an adjusted estimate: overlap, balance, and hidden confounding."""

import math

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.effects.covariates import Covariates
from prognograph_trainer.effects.estimators import Estimator
from prognograph_trainer.effects.results import Balance, Comparison, Overlap, Sensitivity

_BINS = 20


def overlap_of(estimator: Estimator, arm: int) -> Overlap:
    chances, arms = estimator.chances, estimator.arms
    lacks = {own: chances[own] < estimator.least_chance(own) for own in (arm, 0)}
    lacking = lacks[0][arms == arm] if estimator.on_treated else lacks[0] | lacks[arm]
    treated = chances[arm] / (chances[arm] + chances[0])
    shares = [np.histogram(treated[arms == own], _BINS, (0, 1))[0] / np.sum(arms == own) for own in (arm, 0)]
    return Overlap(lacking=lacking.mean(), treated_shares=tuple(shares[0]), control_shares=tuple(shares[1]))


def balance_of(estimator: Estimator, arm: int, covariates: Covariates) -> tuple[Balance, ...]:
    """The worst before weighting comes first."""
    like = arm if estimator.on_treated else None
    plain, weighted = (
        [estimator.weights(own, own if raw else like) for own in (arm, 0)] for raw in (True, False)
    )
    contrasts = np.array([a / a.sum() - b / b.sum() for a, b in (plain, weighted)])
    worst: dict[str, Floats] = {}
    for name, own in zip(covariates.names, covariates.inputs, strict=True):
        for values in (
            [own.values] if own.is_ordered else (own.values == level for level in range(own.levels))
        ):
            spread = math.sqrt(np.mean([values[estimator.arms == side].var() for side in (arm, 0)]))
            worst[name] = np.maximum(worst.get(name, 0), np.abs(contrasts @ values) / (spread or 1))
    found = (Balance(column=name, before=before, after=after) for name, (before, after) in worst.items())
    return tuple(sorted(found, key=lambda balance: -balance.before))


def sensitivity_of(estimator: Estimator, arm: int, comparison: Comparison) -> Sensitivity:
    """The omitted-variable bound of Chernozhukov and others (2022), and VanderWeele and Ding's E-value."""
    like, rows = arm if estimator.on_treated else None, np.arange(len(estimator.arms))
    residuals = estimator.truth.outcome - estimator.expected[estimator.arms, rows]
    shares = [weights / weights.sum() for weights in (estimator.weights(own, like) for own in (arm, 0))]
    reach = math.sqrt(residuals @ residuals * sum(own @ own for own in shares))

    def share_to_move(distance: float) -> float:
        squared = (distance / (reach or 1e-300)) ** 2
        return (math.sqrt(squared**2 + 4 * squared) - squared) / 2 if squared < 1e6 else 1

    difference, ratio = comparison.difference, comparison.ratio
    larger = ratio and max(ratio.estimate, 1 / ratio.estimate)
    return Sensitivity(
        reach=reach,
        robustness=share_to_move(difference.estimate),
        robustness_of_interval=share_to_move(max(difference.low, -difference.high, 0)),
        e_value=larger + math.sqrt(larger * (larger - 1)) if larger else None,
    )
