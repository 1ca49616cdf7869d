"""Whether predictions are at the right level, and spread as far as they should be."""

from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import private_quantile
from prognograph_core.intervals import Interval, Metrics
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.statistics.splines import spline_knots, spline_terms
from prognograph_trainer.statistics.uncertainty import Statistic

# Keeps a calibration finite when the predictions separate the classes, or are all the same.
_RIDGE = 1e-3
_MIN_EVENTS_FOR_A_CURVE = 20
_EVENTS_FOR_MORE_KNOTS = (100, 1000)
_CURVE_POINTS = 30


class CalibrationCurve(NamedTuple):
    predicted: Floats
    observed: list[Interval]


def calibration_of(outcome: Outcome, predictions: Floats, output: int) -> Metrics:
    """On the log odds of a class. Ideally the slope is 1 and the intercept 0.

    The intercept is fitted with the slope held at 1, so it is positive when predictions are too low.
    """
    score = _scores(outcome, predictions[:, output])
    ones = np.ones_like(score)

    def last_coefficient(*design: Floats) -> Statistic:
        coefficients, influences = _regression(outcome, output, score, np.array(design))
        return Statistic(coefficients[-1], influences[-1])

    stretch = last_coefficient(ones, score - score.mean())
    found = {
        "slope": outcome.interval(Statistic(1 + stretch.value, stretch.influence)),
        "intercept": outcome.interval(last_coefficient(ones).scaled(outcome.unit)),
    }
    observed, expected = _observed(outcome, output), outcome.expected_mean(predictions, output)
    if expected > 0 and outcome.values.min() >= 0:
        found["observed_over_expected"] = observed.scaled(1 / expected)
    return found


def level_shift(outcome: Outcome, predictions: Floats, output: int) -> Interval:
    """The observed mean less the predicted one: in log odds, or for a number in standard deviations."""
    observed = [end for _, end in _observed(outcome, output)]
    ends = _scores(outcome, np.array([*observed, outcome.expected_mean(predictions, output)]))
    return Interval.of(*(ends[:-1] - ends[-1]))


def smooth_calibration(outcome: Outcome, predictions: Floats, output: int) -> CalibrationCurve | None:
    """A regression of what happened on a spline of the prediction, over the middle 96% of predictions."""
    size = outcome.effective_size
    score = _scores(outcome, predictions[:, output])
    if size < _MIN_EVENTS_FOR_A_CURVE or not np.ptp(score):
        return None
    knots = spline_knots(score, 3 + sum(size >= events for events in _EVENTS_FOR_MORE_KNOTS))
    ordered = np.sort(score)
    grid = np.linspace(private_quantile(ordered, 0.02), private_quantile(ordered, 0.98), _CURVE_POINTS)
    design, wanted = (np.vstack([np.ones_like(part), spline_terms(part, knots)]) for part in (score, grid))
    coefficients, influences = _regression(outcome, output, score, design)

    def mean_at(scores: Floats) -> Floats:
        return outcome.family.inverse_link(scores * outcome.unit)

    observed = []
    for offset, terms in zip(grid, wanted.T, strict=True):
        fitted = outcome.interval(Statistic(offset + terms @ coefficients, terms @ influences))
        observed.append(Interval.of(*mean_at(np.array([end for _, end in fitted]))))
    return CalibrationCurve(mean_at(grid), observed)


def _observed(outcome: Outcome, output: int) -> Interval:
    """What happened does not depend on the folds."""
    return outcome.with_sample(folds=None).observed_mean(output)


def _scores(outcome: Outcome, means: Floats) -> Floats:
    return outcome.family.link(means) / outcome.unit


def _regression(outcome: Outcome, output: int, offset: Floats, design: Floats) -> tuple[Floats, Floats]:
    """The coefficients, and [coefficients, rows] the influences of their sandwich estimate."""
    glm = outcome.family(design, outcome.targets[:, output] / outcome.unit, outcome.weights, offset=offset)
    coefficients, covariance = glm.fit(np.full(len(design), _RIDGE))
    _, residuals = glm.curvature_and_residuals(coefficients)
    return coefficients, covariance @ design * residuals
