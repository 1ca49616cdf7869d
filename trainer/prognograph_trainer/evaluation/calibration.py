"""Whether predictions are as high, and as spread out, as what happened."""

import numpy as np
from scipy.special import expit, logit

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Metrics
from prognograph_trainer.evaluation.truth import Statistic, Truth

_ITERATIONS = 50
# Keeps the fit finite when the predictions separate the classes, or are all the same.
_RIDGE = 1e-3


def calibration(truth: Truth, predictions: Floats, output: int) -> Metrics:
    """For one class, on the log odds, or for a number. Ideally the slope is 1 and the intercept 0.

    The intercept is fitted with the slope held at 1, so it is positive when predictions are too low.
    """
    target, score, unit = truth.targets[:, output], predictions[:, output], 1.0
    if truth.classes:
        score = logit(score.clip(1e-9, 1 - 1e-9))
    else:
        unit = float(target.std()) or 1.0
        target, score = target / unit, score / unit
    ones = np.ones_like(score)
    (shift,) = _regression(truth, target, score, ones[:, None])
    _, stretch = _regression(truth, target, score, np.column_stack([ones, score - score.mean()]))
    return {
        "slope": truth.interval(stretch._replace(value=1 + stretch.value)),
        "intercept": truth.interval(Statistic(unit * shift.value, unit * shift.influence)),
    }


def _regression(truth: Truth, target: Floats, offset: Floats, design: Floats) -> list[Statistic]:
    """Logistic or linear, by Newton's method, with the influences of the sandwich estimate."""
    coefficients, ridge = np.zeros(design.shape[1]), _RIDGE * np.eye(design.shape[1])
    for _ in range(_ITERATIONS):
        linear = offset + design @ coefficients
        fitted = expit(linear) if truth.classes else linear
        curvature = truth.weights * (fitted * (1 - fitted) if truth.classes else 1)
        inverse = np.linalg.inv((design.T * curvature) @ design + ridge)
        influences = inverse @ (design.T * truth.weights * (target - fitted))
        step = influences.sum(1) - inverse @ ridge @ coefficients
        # A full step from far away can overshoot a logistic curve.
        coefficients += step / max(1, np.abs(design @ step).mean() / 2 if truth.classes else 0)
        if np.abs(step).max() < 1e-8:
            break
    return [Statistic(*pair) for pair in zip(coefficients.tolist(), influences, strict=True)]
