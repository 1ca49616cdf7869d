"""Metrics, and paired differences between two models' metrics, with 95% intervals."""

import math

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Interval, Metrics
from prognograph_trainer.evaluation.truth import Statistic, Truth

MIN_PROBABILITY = 1e-15


def loss_name(truth: Truth) -> str:
    return "log_loss" if truth.classes else "mse"


def row_losses(outcome: Floats, predictions: Floats) -> Floats:
    """[rows], [rows, c] -> [rows]: squared error if c is 1, and otherwise log loss."""
    if predictions.shape[1] == 1:
        return (predictions[:, 0] - outcome) ** 2
    chosen = predictions[np.arange(len(outcome)), outcome.astype(int)]
    return np.asarray(-np.log(chosen.clip(MIN_PROBABILITY)))


def mean_loss(truth: Truth, predictions: Floats) -> float:
    return truth.mean(row_losses(truth.outcome, predictions)).value


def conformal_margin(outcome: Floats, held_out: Floats) -> float:
    """The error that a new patient's stays within 95% of the time. Under 19 rows, the largest seen."""
    errors = np.sort(np.abs(held_out[:, 0] - outcome))
    return float(errors[min(math.ceil(0.95 * (len(errors) + 1)), len(errors)) - 1])


def metrics(truth: Truth, predictions: Floats) -> Metrics:
    """There is no AUC unless two classes have two rows each."""
    return {
        name: _auc_interval(truth, statistic) if name == "auc" else _loss_interval(truth, statistic)
        for name, statistic in statistics(truth, predictions).items()
    }


def differences(truth: Truth, predictions: Floats, others: Floats) -> Metrics:
    """The first model's metrics less the other's, row by row."""
    theirs = statistics(truth, others)
    return {
        name: truth.interval(own.less(theirs[name])) for name, own in statistics(truth, predictions).items()
    }


def statistics(truth: Truth, predictions: Floats) -> dict[str, Statistic]:
    found = {loss_name(truth): truth.mean(row_losses(truth.outcome, predictions))}
    if not truth.classes:
        return found
    squares = ((predictions - truth.targets) ** 2).sum(axis=1)
    found["brier"] = truth.mean(squares / (2 if truth.classes == 2 else 1))
    present = np.flatnonzero(truth.counts >= 2)
    if len(present) < 2:
        return found
    aucs = [auc(truth.outcome == code, truth.weights, predictions[:, code]) for code in present]
    values, influences = zip(*aucs, strict=True)
    return {"auc": Statistic(float(np.mean(values)), np.mean(influences, axis=0)), **found}


def discrimination(truth: Truth, predictions: Floats) -> Interval | None:
    """The AUC. For a number, that of telling its upper half from its lower."""
    if not truth.classes:
        upper = truth.outcome > np.median(truth.outcome)
        upper = upper if upper.sum() >= 2 else truth.outcome >= np.median(truth.outcome)
        truth = truth._replace(outcome=upper.astype(float), classes=2)
        if truth.fewest < 2:
            return None
        return _auc_interval(truth, auc(upper, truth.weights, predictions[:, 0]))
    return metrics(truth, predictions).get("auc")


def auc(is_case: np.ndarray, weights: Floats, scores: Floats) -> Statistic:
    """With DeLong's influences."""
    _, place = np.unique(scores, return_inverse=True)

    def share_below(among: Floats) -> Floats:
        """For each row, the share of those weights on lower scores. A tie counts a half."""
        at = np.bincount(place, among) / among.sum()
        return np.asarray((at.cumsum() - at / 2)[place])

    cases, controls = weights * is_case, weights * ~is_case
    wins = np.where(is_case, share_below(controls), 1 - share_below(cases))
    parts = [Truth(wins, own, classes=0).mean(wins) for own in (cases, controls)]
    return Statistic(parts[0].value, parts[0].influence + parts[1].influence)


def _auc_interval(truth: Truth, statistic: Statistic) -> Interval:
    return wilson(truth, statistic, int(truth.counts[truth.counts >= 2].min()))


def wilson(truth: Truth, share: Statistic, fewest: int) -> Interval:
    """Wilson's interval at the sample size that the variance implies, so it stays inside 0 to 1."""
    value, variance = min(share.value, 1), truth.variance(share)
    # All or nothing has no spread to measure, and rests on the number of rows.
    size = value * (1 - value) / variance if variance > 1e-18 else fewest / truth.inflation
    reach = truth.critical_value(fewest) ** 2 / size
    middle = (value + reach / 2) / (1 + reach)
    half = np.sqrt(reach * value * (1 - value) + reach**2 / 4) / (1 + reach)
    return Interval(
        estimate=value, low=np.clip(middle - half, 0, value), high=np.clip(middle + half, value, 1)
    )


def _loss_interval(truth: Truth, loss: Statistic) -> Interval:
    """On the log scale, since losses are positive and skewed."""
    relative = Statistic(1, loss.influence / (loss.value or 1))
    factor = np.exp(truth.critical_value(truth.known) * np.sqrt(truth.variance(relative)))
    return Interval(estimate=loss.value, low=loss.value / factor, high=loss.value * factor)
