"""Harrell's restricted cubic splines, which are straight beyond their outer knots."""

import numpy as np

from prognograph_core.columns.cells import Floats


def spline_knots(values: Floats, count: int) -> Floats:
    """Fewer than `count` where values tie."""
    outer = 0.1 if count == 3 else 0.05
    return np.unique(np.quantile(values, np.linspace(outer, 1 - outer, count)))


def spline_terms(values: Floats, knots: Floats) -> Floats:
    """[terms, n] the values, and a term for each knot beyond two."""
    if len(knots) < 3:
        return values[None]
    cubes: Floats = np.maximum(values - knots[:, None], 0) ** 3
    reach: Floats = (knots[-1] - knots[:-2, None]) / (knots[-1] - knots[-2])
    bends: Floats = cubes[:-2] - cubes[-1] - reach * (cubes[-2] - cubes[-1])
    return np.vstack([values, bends / (knots[-1] - knots[0]) ** 2])
