"""Fit the intervals that are served, from held-out predictions and from how the model takes blanks."""

from functools import partial

import numpy as np
import torch
from scipy.special import logit
from sklearn.linear_model import GammaRegressor
from sklearn.model_selection import KFold, cross_val_predict

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.profile import private_quantile
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Number, Outcome
from prognograph_trainer.learners.design import Design
from prognograph_trainer.model.additive import DEVIATIONS
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.intervals import (
    Intervals,
    Noise,
    NumberIntervals,
    Quantiles,
    Range,
    RiskIntervals,
    ScoreVariance,
    Trend,
)
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.sampling import in_order_of, subsample
from prognograph_trainer.tuning.blanks import with_each_blank

_MISSED = 0.05
_MISSED_ON_ONE_SIDE = 0.04  # short of the whole, as a few at the limit are missed too
_USUAL_SHARE = 0.75  # of the training rows, whose intervals are those of the held-out errors alone
_MAX_ROWS = 10_000
# Of the prior on what a deviation of an input does to the log odds.
_EFFECT_PRECISION = 10.0
# The prior variance of the log of the noise among patients of one prediction.
_NOISE_VARIANCE = 0.1
_TREND_PRECISION = 5.0
_AMOUNT_REACH = 2  # a long tail has no end near the largest value seen
_BIN_ROWS, _MAX_BINS = 150, 10


def intervals_of(ensemble: Ensemble, cohort: Cohort, held_out: Floats) -> Intervals:
    """`held_out` has every row's predictions, by models that were fitted without it."""
    outcome = cohort.outcome
    if isinstance(outcome, Number):
        return _number_intervals(ensemble, cohort, outcome, held_out[:, 0])
    outputs = outcome.reported_slice
    risks = held_out[:, outputs]
    information = outcome.independent_size * np.average(risks * (1 - risks), 0, outcome.weights)
    blanked = with_each_blank(ensemble, cohort)
    scores = logit(blanked.blend[:, outputs].clip(1e-9, 1 - 1e-9))
    return RiskIntervals(_score_variance(ensemble, cohort, scores, blanked.observed, information, 1), outputs)


def range_of(cohort: Cohort) -> Range:
    """Each end is one that several patients are at, or else a round number past the furthest of them."""
    outcome = cohort.outcome
    assert isinstance(outcome, Number)
    least, most = float(outcome.tamed.min()), float(outcome.tamed.max())
    step = 10 ** np.floor(np.log10((most - least) / 2 or 1))
    below = step * np.floor(least / step)
    above = step * np.ceil(most / step) * (_AMOUNT_REACH if outcome.is_amount else 1)
    low, high = (
        float(end if outcome.sample.patients_among(outcome.values == end) >= MIN_PATIENTS else rounded)
        for end, rounded in ((least, below), (most, above))
    )
    return Range(low, high, is_whole=not np.any(outcome.values % 1))


def _score_variance(
    ensemble: Ensemble, cohort: Cohort, scores: Floats, observed: np.ndarray, information: Floats, unit: float
) -> ScoreVariance:
    """scores: [1 + p, r, rows] as in `Blanked`; information: [r] that all rows have on a mean score.

    A cell adds what a ridge regression would not know of its effect, and more as it leaves the training
    range. A blank adds what the score would have moved by. `unit` is a score's change that equals a logit's.
    """
    grid = ensemble.grid
    alone = np.sum((scores[1:] - scores[0]) ** 2, axis=2) / observed.sum(axis=1, keepdims=True).clip(1)
    total = scores[0].var(axis=1)
    # A column that its neighbours can stand in for may move nothing when it alone is blank.
    effects = alone + total / len(alone) / 10
    precision = _EFFECT_PRECISION / unit**2
    inputs = cohort.inputs[subsample(np.arange(cohort.rows), _MAX_ROWS)]
    z = np.array(
        [e.standardised(x) * (not e.column.levels) for e, x in zip(grid.encoders, inputs.T, strict=True)]
    )
    strengths, directions = np.linalg.eigh(z @ z.T / len(inputs))
    strengths = strengths.clip(0)[:, None]
    slopes = directions**2 @ (strengths / (strengths * information + precision))  # [p, r]
    tables = []
    for encoder, cells, effect, slope in zip(grid.encoders, grid.cells, effects, slopes, strict=True):
        if encoder.column.levels:
            shares = (
                np.bincount(encoder.distinct.astype(int), encoder.counts, len(cells))[:, None] / cohort.rows
            )
            known = (1 - shares) / (shares * information + precision) + effect * (shares == 0)
            usual = np.sum(shares * known, axis=0)
        else:
            known = np.outer(DEVIATIONS**2, slope) + np.outer(_beyond(encoder) ** 2, effect)
            usual = slope
        # The overall level is uncertain too, and every column carries a part of that.
        tables.append(np.vstack([usual + effect, known]) + 1 / information / len(effects))
    sizes = np.sqrt(effects.sum(axis=1))
    return ScoreVariance(
        np.vstack(tables).T, sizes / (sizes.sum() or 1), (total - effects.sum(axis=0)).clip(0)
    )


def _beyond(encoder: ColumnEncoder) -> Floats:
    """How far each of the grid's steps is past the training range, in deviations."""
    ordered = encoder.standardised(encoder.distinct.repeat(encoder.counts), np.inf)
    if len(ordered) < MIN_PATIENTS or encoder.column.kind != "number":
        return 0 * DEVIATIONS
    # To whole steps, as the rows at an end could all be one patient's.
    ends = np.searchsorted(DEVIATIONS, [private_quantile(ordered, 0), private_quantile(ordered, 1)]) - [1, 0]
    return np.asarray(np.abs(DEVIATIONS - DEVIATIONS.clip(*DEVIATIONS.take(ends, mode="clip"))))


def _number_intervals(
    ensemble: Ensemble, cohort: Cohort, outcome: Number, held_out: Floats
) -> NumberIntervals:
    limits = range_of(cohort)
    held_out = held_out.clip(limits.low, limits.high)
    errors = outcome.tamed - held_out
    floor = outcome.least_prediction if outcome.is_amount else None

    def score(predictions: Floats) -> Floats:
        return predictions if floor is None else np.log(predictions.clip(0) + floor)

    slope = 1 if floor is None else held_out + floor
    information = outcome.independent_size / (np.mean((errors / slope) ** 2, keepdims=True) + 1e-300)
    unit = float(outcome.tamed.std()) / 2 if floor is None else 1
    blanked = with_each_blank(ensemble, cohort)
    variance = _score_variance(ensemble, cohort, score(blanked.blend), blanked.observed, information, unit)

    rows = subsample(np.arange(cohort.rows), _MAX_ROWS)
    cohort, held_out = cohort.take(rows), held_out[rows]
    noise, of_inputs = _noise(ensemble, cohort, np.abs(errors[rows]) + 1e-6 * unit, score(held_out), floor)
    usual = variance.forward(ensemble.grid.forward(torch.from_numpy(cohort.inputs))).quantile(_USUAL_SHARE)
    scale = noise.size(torch.from_numpy(held_out), torch.from_numpy(of_inputs)).numpy()
    bins = np.array_split(in_order_of(held_out), np.clip(len(rows) // _BIN_ROWS, 1, _MAX_BINS))
    knots = np.array([private_quantile(held_out[part], 0.5) for part in bins])
    quantiles = [_quantiles(cohort.outcome.take(part), held_out[part], scale[part], limits) for part in bins]
    # Where predictions hardly differ, the ends must not jump with a rounding of one.
    widths = np.diff(knots, append=np.inf).clip([np.median(scale[part]) / 10 for part in bins])
    return NumberIntervals(
        variance, float(usual), noise, Quantiles(knots, widths, np.transpose(quantiles)), limits
    )


def _noise(
    ensemble: Ensemble, cohort: Cohort, sizes: Floats, scores: Floats, floor: float | None
) -> tuple[Noise, Floats]:
    """Gamma regressions of the errors' sizes. Also the inputs' part for each row, by fits without it."""
    centre, deviation = scores.mean(), scores.std() or 1
    # The noise of a count first grows with the root of its mean, and later with the mean itself.
    standardised = np.column_stack([scores - centre, (scores - centre).clip(0)]) / deviation
    relative = (sizes / sizes.mean()).clip(1e-3)
    trend = GammaRegressor(alpha=_TREND_PRECISION / len(sizes)).fit(standardised, relative)
    left = relative / trend.predict(standardised)
    design = Design(cohort, np.arange(cohort.rows))
    matrix = design.linear(cohort.inputs)
    by_inputs = GammaRegressor(alpha=cohort.inputs.shape[1] / _NOISE_VARIANCE / len(sizes))
    of_inputs = np.log(cross_val_predict(by_inputs, matrix, left, cv=KFold(5, shuffle=True, random_state=0)))
    by_inputs.fit(matrix, left)
    table, constants = ensemble.grid.tabulate(lambda x: np.log(by_inputs.predict(design.linear(x)))[:, None])
    slope, bend = (trend.coef_ / deviation).tolist()
    constant = float(np.log(sizes.mean()) + trend.intercept_ - slope * centre + constants[0])
    return Noise(floor, Trend(constant, slope, float(centre), bend), table), of_inputs - constants[0]


def _quantiles(outcome: Outcome, predictions: Floats, scale: Floats, limits: Range) -> tuple[float, float]:
    """Of the errors in units of the scale. Where many are at a limit, all the misses go to the other side."""
    values, weights = outcome.values, outcome.weights
    slack = 0.5 * limits.is_whole  # as the ends are rounded
    at_floor, at_ceiling = (np.average(values == end, weights=weights) > _MISSED / 2 for end in limits[:2])
    each = _MISSED_ON_ONE_SIDE if at_floor or at_ceiling else _MISSED / 2
    below, above = each * (not at_floor), each * (not at_ceiling)
    # Held-out errors are those of smaller models, which makes up for the few rows in a bin.
    quantile = partial(np.quantile, weights=weights, method="inverted_cdf")
    return (
        -max(float(quantile((predictions - values - slack) / scale, 1 - below)), 0.0),
        max(float(quantile((values - predictions - slack) / scale, 1 - above)), 0.0),
    )
