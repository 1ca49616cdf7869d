"""ROC, calibration and decision curves. They are coarse, so that no point is one patient."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_curve

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Interval
from prognograph_trainer.evaluation.metrics import wilson
from prognograph_trainer.evaluation.truth import Truth

_MAX_BINS = 10
_MIN_BIN_ROWS = 10
_ROC_POINTS = 101


class Bin(NamedTuple):
    predicted: float
    observed: Interval


def roc(truth: Truth, predictions: Floats, output: int) -> tuple[Floats, Floats]:
    """1 − specificity, and sensitivity."""
    false, true, _ = roc_curve(truth.outcome == output, predictions[:, output], sample_weight=truth.weights)
    grid = np.linspace(0, 1, _ROC_POINTS) ** 2  # the curve bends most near 0
    return np.append(0, grid), np.append(0, np.interp(grid, false, true))


def calibration_bins(truth: Truth, predictions: Floats, output: int) -> list[Bin]:
    """Patients in equal groups by prediction. Smaller cohorts get fewer groups."""
    known = np.flatnonzero(truth.weights)
    count = min(_MAX_BINS, len(known) // _MIN_BIN_ROWS, max(truth.fewest // 5, 3))
    ordered = known[np.argsort(predictions[known, output], kind="stable")]
    return [
        expected_and_observed(truth.take(rows), predictions[rows], output)
        for rows in np.array_split(ordered, max(count, 1))
    ]


def expected_and_observed(truth: Truth, predictions: Floats, output: int) -> Bin:
    truth = truth._replace(inflation=1)  # what happened does not depend on the folds
    observed = truth.mean(truth.targets[:, output])
    interval = wilson(truth, observed, truth.known) if truth.classes else truth.interval(observed)
    return Bin(truth.mean(predictions[:, output]).value, interval)


def net_benefit(truth: Truth, risks: Floats, output: int, thresholds: Floats) -> Floats:
    """Vickers and Elkin's: true positives, less false ones at the threshold's odds, for each patient."""
    shares, is_case = truth.weights / truth.weights.sum(), truth.outcome == output
    gains = (
        np.where(is_case, 1, -threshold / (1 - threshold)) * (risks >= threshold) for threshold in thresholds
    )
    return np.array([shares @ gain for gain in gains])
