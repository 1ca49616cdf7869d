"""Cross-validated metrics with 95% intervals."""

import math

import numpy as np
from scipy import stats

from prognograph_core.cells import Floats
from prognograph_core.manifest import Interval, Metrics

_LEAST_PROBABILITY = 1e-15


def row_losses(outcome: Floats, predictions: Floats) -> Floats:
    """[rows], [rows, c] -> [rows]: squared error if c is 1, and otherwise log loss."""
    if predictions.shape[1] == 1:
        return (predictions[:, 0] - outcome) ** 2
    chosen = predictions[np.arange(len(outcome)), outcome.astype(int)]
    return np.asarray(-np.log(chosen.clip(_LEAST_PROBABILITY)))


def mean_loss(outcome: Floats, predictions: Floats) -> float:
    return float(row_losses(outcome, predictions).mean())


def conformal_margin(outcome: Floats, held_out: Floats) -> float:
    """The error that a new patient's stays within 95% of the time. Under 19 rows, the largest seen."""
    errors = np.sort(np.abs(held_out[:, 0] - outcome))
    return float(errors[min(math.ceil(0.95 * (len(errors) + 1)), len(errors)) - 1])


def cross_validated_metrics(outcome: Floats, predictions: Floats, folds: int) -> Metrics:
    """Score the pooled predictions that each row got while it was held out.

    Each fold's rows train the other folds' models, so the rows' errors are correlated and the usual
    intervals are too short. The variance is raised by Nadeau and Bengio's factor for that overlap.
    """
    inflation = 1 + folds / (folds - 1)
    losses = _mean_interval(row_losses(outcome, predictions), inflation)
    classes = predictions.shape[1]
    if classes == 1:
        return {"mse": losses}
    is_class = outcome[:, None] == np.arange(classes)
    brier = ((predictions - is_class) ** 2).sum(axis=1) / (2 if classes == 2 else 1)
    return {
        "auc": _auc_interval(is_class, predictions, inflation),
        "log_loss": losses,
        "brier": _mean_interval(brier, inflation),
    }


def auc_and_variance(is_class: np.ndarray, predictions: Floats) -> tuple[float, float]:
    """The mean of each class's AUC against the rest, with DeLong's variance. Both are [rows, c]."""
    aucs, influence = [], np.zeros(len(is_class))
    for is_case, scores in zip(is_class.T, predictions.T, strict=True):
        ranks, cases, controls = stats.rankdata(scores), is_case.sum(), (~is_case).sum()
        # For each row, the share of the other group that it is correctly ordered against.
        case_wins = (ranks[is_case] - stats.rankdata(scores[is_case])) / controls
        control_wins = 1 - (ranks[~is_case] - stats.rankdata(scores[~is_case])) / cases
        aucs.append(case_wins.mean())
        influence[is_case] += (case_wins - aucs[-1]) / np.sqrt(cases * (cases - 1))
        influence[~is_case] += (control_wins - aucs[-1]) / np.sqrt(controls * (controls - 1))
    return float(np.mean(aucs)), float(((influence / len(aucs)) ** 2).sum())


def _auc_interval(is_class: np.ndarray, predictions: Floats, inflation: float) -> Interval:
    """Wilson's interval at the sample size that the variance implies, so it stays inside 0 to 1."""
    auc, variance = auc_and_variance(is_class, predictions)
    fewest = int(is_class.sum(axis=0).min())
    # A perfect or constant score has no spread to measure, and rests on the smallest class.
    size = (auc * (1 - auc) / variance if variance > 1e-18 else fewest) / inflation
    reach = stats.t.ppf(0.975, fewest - 1) ** 2 / size
    middle = (auc + reach / 2) / (1 + reach)
    half = np.sqrt(reach * auc * (1 - auc) + reach**2 / 4) / (1 + reach)
    return Interval(estimate=auc, low=np.clip(middle - half, 0, auc), high=np.clip(middle + half, auc, 1))


def _mean_interval(losses: Floats, inflation: float) -> Interval:
    """On the log scale, since losses are positive and skewed."""
    mean = losses.mean()
    error = np.sqrt(inflation / len(losses)) * (losses / (mean or 1)).std(ddof=1)
    factor = np.exp(stats.t.ppf(0.975, len(losses) - 1) * error)
    return Interval(estimate=mean, low=mean / factor, high=mean * factor)
