"""How much each learner counts in the model that is served."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import softmax

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.learners.base import FoldResult
from prognograph_trainer.model.heads import Hazards
from prognograph_trainer.tuning.blanks import least_distrust

_HALF_TRUSTED_EVENTS = 50  # with so few, the usual shares and any evidence count for half
_HALF_EVIDENCE = 3.0  # the gain in log likelihood that takes the weights halfway to those that fit best
_LEAST_WEIGHT = 0.08  # that is worth the cost of serving another learner


def blend_weights(
    outcome: Outcome, joint: Floats, others: Sequence[Floats], usual_shares: Sequence[float], events: int
) -> Floats:
    """[1 + others] that add up to 1, the joint model's first, from predictions of held-out rows.

    `events` is the effective size of all the rows that the models learn from.
    """
    if not others:
        return np.ones(1)
    predictions = _alike(outcome, joint, others)

    def loss(weights: Floats) -> float:
        return outcome.deviance(np.tensordot(weights, predictions, 1)) / 2

    def weights_of(log_ratios: Floats) -> Floats:
        return np.asarray(softmax(np.append(0, log_ratios)))

    trust = events / (events + _HALF_TRUSTED_EVENTS)

    def evidence_of(gain: float) -> float:
        return (trust * max(gain, 0) / _HALF_EVIDENCE) ** 3

    # A learner that is clearly worse than the joint model has no usual share.
    of_joint, *of_others = map(loss, np.eye(len(predictions)))
    pairs = zip(usual_shares, of_others, strict=True)
    shares = [share * trust / (1 + evidence_of(own - of_joint)) for share, own in pairs]
    usual = np.array([1 - sum(shares), *shares])
    found = minimize(
        lambda log_ratios: loss(weights_of(log_ratios)),
        np.zeros(len(others)),
        method="L-BFGS-B",
        bounds=[(-12, 12)] * len(others),
        options={"eps": 1e-5},
    )
    evidence = evidence_of(loss(usual) - found.fun)
    weights = (usual + evidence * weights_of(found.x)) / (1 + evidence)
    weights[1:] *= weights[1:] >= _LEAST_WEIGHT
    return np.asarray(weights / weights.sum())


def nested_blend(
    cohort: Cohort,
    splits: Sequence[Split],
    joint: Sequence[FoldResult],
    others: Sequence[Sequence[FoldResult]],
    usual_shares: Sequence[float],
) -> list[Floats]:
    """Each split's test rows, predicted with the weights that its own validation fold gives."""
    blended = []
    for split, ours, *theirs in zip(splits, joint, *others, strict=True):
        weights = blend_weights(
            cohort.outcome.take(split.validation),
            ours.validation_predictions,
            [result.validation_predictions for result in theirs],
            usual_shares,
            cohort.outcome.take(split.seen).effective_size,
        )
        tested = _alike(cohort.outcome, ours.chosen_predictions, [r.chosen_predictions for r in theirs])
        distrust = np.isnan(cohort.inputs[split.test]) @ least_distrust(cohort.inputs[split.seen])
        predictions = tested[0] + np.tensordot(weights, tested - tested[0], 1) / (1 + distrust[:, None])
        blended.append(predictions.clip(0) if cohort.outcome.is_amount else predictions)
    return blended


def _alike(outcome: Outcome, joint: Floats, others: Sequence[Floats]) -> Floats:
    """[learners, rows, c and any curve]. One with only the first horizon borrows the joint curve's shape."""
    hazards = Hazards.of(outcome)

    def completed(other: Floats) -> Floats:
        if not hazards or other.shape == joint.shape:
            return other
        return hazards.through(torch.from_numpy(joint.T), torch.from_numpy(other[:, 1])).T.numpy()

    return np.stack([joint, *map(completed, others)])
