"""Put a column of numbers on a common scale, whatever its units and outliers."""

import numpy as np
from scipy.special import ndtri

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.column_types import MIN_LEVEL_ROWS

KNOTS = 16
MAX_DEVIATIONS = 20.0


def distinct_of(ordered: Floats) -> Floats:
    return ordered[np.flatnonzero(np.diff(ordered, prepend=-np.inf))]


def robust_scale(values: Floats) -> tuple[float, float]:
    """The mean and deviation of ordered values, after pulling in the cells that lie far beyond the rest."""
    distinct = distinct_of(values)
    if len(distinct) < 2:
        return 0.0, 1.0
    if len(distinct) == 2:
        # Standardising a rare flag would blow it up into an outlier.
        span = distinct[1] - distinct[0]
        share = np.mean(values == distinct[1])
        return distinct[0] + share * span, span * max(np.sqrt(share * (1 - share)), 1 / 3)
    middle = np.median(values)
    reach = 4 * np.quantile(np.abs(values - middle)[values != middle], 0.9, method="lower")
    tamed = np.clip((values - middle) / reach, -1, 1)
    return middle + reach * tamed.mean(), reach * tamed.std()


def normal_scores(z: Floats) -> Floats:
    """Ordered z -> [2, KNOTS]: knots and their scores. A knot is a mean, never one patient's value."""
    if len(z) < MIN_LEVEL_ROWS:
        return np.zeros((2, KNOTS))
    edges = np.append(np.searchsorted(z, distinct_of(z)), len(z))
    scores = np.repeat(ndtri((edges[:-1] + edges[1:]) / (2 * len(z))), np.diff(edges))  # ties share a rank
    points = np.stack([z.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS), scores])
    groups = np.array_split(points, min(KNOTS, len(z) // MIN_LEVEL_ROWS), axis=1)
    means = np.stack([group.mean(axis=1) for group in groups], axis=1)
    return np.pad(means, [(0, 0), (0, KNOTS - len(groups))], mode="edge")
