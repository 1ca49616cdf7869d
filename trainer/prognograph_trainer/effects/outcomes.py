"""An outcome that is known for every patient, with its expected value under each arm.

Where it was left blank or follow-up ended first, pseudo-values stand in for it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.outcome import Classes, Outcome, TimeToEvent
from prognograph_trainer.effects import nuisances
from prognograph_trainer.effects.censored import CURVE_POINTS, MIN_CHANCE, PseudoValues, pseudo_values
from prognograph_trainer.effects.nuisances import Fold, OutcomeModel
from prognograph_trainer.statistics.basis import Regressor
from prognograph_trainer.statistics.glm import Linear
from prognograph_trainer.statistics.sampling import Mask, Rows


class PseudoRisk(Classes):
    """Its mean is a risk, but a value may lie outside 0 to 1."""

    family = Linear

    def standardised(self, rows: Rows) -> tuple[Floats, float, float]:
        centre, scale = self.values[rows].mean(), self.values[rows].std() or 1.0
        return (self.values[rows] - centre) / scale, centre, scale


class Completed(NamedTuple):
    outcome: Outcome
    expected: Floats  # [arms, n]
    chance_known: Floats  # [n]
    models: Sequence[OutcomeModel] = ()
    over_time: PseudoValues | None = None


def completed(
    outcome: Outcome, is_known: Mask, arms: Rows, inputs: Sequence[Regressor], folds: Sequence[Fold]
) -> Completed:
    """With no `inputs`, the models are each arm's own mean."""
    if isinstance(outcome, TimeToEvent):
        found = pseudo_values(outcome, arms, inputs, folds)
        sample = replace(outcome.sample, weights=outcome.sampling_weights)
        risks = PseudoRisk(outcome.column, found.values[CURVE_POINTS - 1], sample)
        return Completed(risks, found.expected[CURVE_POINTS - 1], found.chance_followed, over_time=found)

    models: Sequence[OutcomeModel] = ()
    if inputs:
        of_known = [Fold(train[is_known[train]], test) for train, test in folds]
        expected, models = nuisances.expectations(inputs, arms, outcome, of_known)
    else:
        expected = arm_means(outcome.values, arms, outcome.weights * is_known)
    if is_known.all():
        return Completed(outcome, expected, np.ones(len(arms)), models)
    if inputs:
        chance = nuisances.chance_known(inputs, arms, is_known, outcome.weights, folds)
    else:
        chance = arm_means(is_known.astype(float), arms, outcome.weights)[arms, 0]
    own = expected[arms, np.arange(len(arms))]
    values = own + is_known * (outcome.values - own) / chance.clip(MIN_CHANCE)
    kind = PseudoRisk if isinstance(outcome, Classes) else type(outcome)
    return Completed(kind(outcome.column, values, outcome.sample), expected, chance, models)


def arm_means(values: Floats, arms: Rows, weights: Floats) -> Floats:
    """[arms, n]"""
    return np.repeat(
        (np.bincount(arms, weights * values) / np.bincount(arms, weights))[:, None], len(arms), 1
    )
