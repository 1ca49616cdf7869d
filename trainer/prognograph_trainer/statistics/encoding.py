"""The one encoder: a column as standardised numbers, smooth terms or indicators, whatever its units."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.coding import REGRESSOR_BOUND, Coding
from prognograph_core.columns.profile import private_quantile
from prognograph_core.columns.schema import Column
from prognograph_trainer.statistics.sampling import Mask, Rows

MAX_DEVIATIONS = 20.0  # a predictor is cut off here
MAX_LEVELS = 24  # rarer ones share the next rank
KNOTS = 16
# A number's smooth terms are itself, its normal score, and sin(frequency × score + phase): ever finer bends.
BEND_FREQUENCIES = (1.0, 1.5, 2.2, 3.0)
BEND_PHASES = (np.pi / 2, 0.0, np.pi / 2, 0.0)
SMOOTH_TERMS = 2 + len(BEND_FREQUENCIES)
# A mechanism gives levels to a number with this few values, if only this share of its rows have rare ones.
_MAX_GRADES = 10
_MAX_SNAPPED = 0.05
_MISTAKEN = 50


class ColumnEncoder:
    """What some rows say of a column. Its methods take any rows' cells, [n], and give 0 for a blank."""

    def __init__(self, column: Column, cells: Floats) -> None:
        self.column = column
        self._present = cells[~np.isnan(cells)]
        self._ordered = np.sort(self._present)
        starts = _run_starts(self._ordered)
        self.distinct = self._ordered[starts]
        self.counts = np.diff(starts, append=len(self._ordered))
        self.centre, self.scale = (0.0, 1.0) if column.levels else robust_scale(self._ordered)

    @classmethod
    def of_common_levels(cls, column: Column, cells: Floats) -> ColumnEncoder:
        """One that reads a level as blank if these rows have too little of it to learn from."""
        if column.levels:
            cells = column.blank_unseen(cells)
            cells = cells[~np.isnan(cells)]
            cells = cells[np.bincount(cells.astype(int))[cells.astype(int)] >= MIN_PATIENTS]
        return cls(column, cells)

    def observed(self, cells: Floats) -> Mask:
        return np.isin(cells, self.distinct) if self.column.levels else ~np.isnan(cells)

    def standardised(self, cells: Floats, bound: float = REGRESSOR_BOUND) -> Floats:
        return np.asarray(np.nan_to_num((cells - self.centre) / self.scale).clip(-bound, bound))

    def ranks(self, cells: Floats) -> Rows:
        """Each value's rank by frequency, from 1. Ties go by row, so that names and codes play no part."""
        if not len(self.distinct):
            return np.zeros(len(cells), np.intp)
        found = np.searchsorted(self.distinct, cells).clip(max=len(self.distinct) - 1)
        return np.asarray(self._ranks[found] * (self.distinct[found] == cells))

    def indicators(self, cells: Floats) -> Mask:
        """[levels, n], the commonest first."""
        levels = np.arange(1, np.clip(len(self.distinct), 2, MAX_LEVELS + 1) + 1)
        return np.asarray(self.ranks(cells).clip(max=MAX_LEVELS + 1) == levels[:, None])

    def linear_terms(self, cells: Floats) -> np.ndarray:
        """[terms, n] a number standardised, or indicators of all levels but the commonest."""
        return self.indicators(cells)[1:] if self.column.levels else self.standardised(cells)[None]

    def smooth_terms(self, cells: Floats) -> np.ndarray:
        """[terms, n] as many of a number's as its values can tell apart, or indicators of all levels."""
        if self.column.levels:
            return self.indicators(cells)
        score = np.interp(self.standardised(cells, MAX_DEVIATIONS), *self.knots)
        phases = np.array(BEND_PHASES)[:, None]
        angles = np.outer(BEND_FREQUENCIES, score) + phases
        bends = np.sin(angles)
        terms = np.vstack([self.standardised(cells), score, bends]) * self.observed(cells)
        return np.asarray(terms[: max(len(self.distinct) - 1, 1)])

    @cached_property
    def knots(self) -> Floats:
        """[2, KNOTS] standardised values, and their normal scores."""
        return normal_scores((self._ordered - self.centre) / self.scale)

    @cached_property
    def coding(self) -> Coding:
        """As a mechanism stores it."""
        if self.column.kind != "number":
            return Coding(levels=tuple(range(len(self.column.levels) or 2)))
        ordered, centre, scale = self._ordered, self.centre, self.scale
        common = self.counts >= MIN_PATIENTS
        is_graded = len(self.distinct) <= _MAX_GRADES and common.sum() > 1
        if is_graded and self.counts[~common].sum() <= _MAX_SNAPPED * len(ordered):
            return Coding(levels=tuple(self.distinct[common]), centre=centre, scale=scale)
        sane = ordered[np.abs(ordered - centre) < MAX_DEVIATIONS * scale]
        low, high = (private_quantile(sane, end) if len(sane) >= MIN_PATIENTS else centre for end in (0, 1))
        return Coding(centre=centre, scale=scale, low=low, high=high, is_whole=not np.any(ordered % 1))

    @cached_property
    def _ranks(self) -> Rows:
        codes = np.searchsorted(self.distinct, self._present).astype(np.min_scalar_type(len(self.distinct)))
        first_rows = np.unique(codes, return_index=True)[1]
        return np.asarray(np.argsort(np.lexsort([first_rows, -self.counts])) + 1)


def soft_clip(z: Any) -> Any:
    """Nearly z within two deviations, and never past five. It takes an array or a tensor."""
    return z / (1 + (z / 5) ** 2) ** 0.5


def robust_scale(values: Floats) -> tuple[float, float]:
    """The mean and deviation of ordered values, after pulling in the cells that lie far beyond the rest."""
    distinct = values[_run_starts(values)]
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


def sane_range(values: Floats) -> tuple[float, float]:
    """Of the values, less a few that lie many times further out than any others. A long tail stays whole."""
    distances = np.abs(values - np.median(values))
    others = np.sort(distances[distances > 0])[:-MIN_PATIENTS]
    sane = values[distances <= _MISTAKEN * others[-1]] if len(others) else values
    return float(sane.min()), float(sane.max())


def normal_scores(z: Floats) -> Floats:
    """Ordered z -> [2, KNOTS]: knots and their scores. A knot is a mean, never one patient's value."""
    if len(z) < MIN_PATIENTS:
        return np.zeros((2, KNOTS))
    edges = np.append(_run_starts(z), len(z))
    scores = np.repeat(ndtri((edges[:-1] + edges[1:]) / (2 * len(z))), np.diff(edges))  # ties share a rank
    points = np.stack([z.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS), scores])
    groups = np.array_split(points, min(KNOTS, len(z) // MIN_PATIENTS), axis=1)
    means = np.stack([group.mean(axis=1) for group in groups], axis=1)
    return np.pad(means, [(0, 0), (0, KNOTS - len(groups))], mode="edge")


def _run_starts(ordered: Floats) -> Rows:
    return np.flatnonzero(np.diff(ordered, prepend=-np.inf))


def canonical_order(columns: Sequence[Column]) -> list[int]:
    """Numbers and then categories, each by name, so that the order of a table's columns plays no part."""
    return sorted(range(len(columns)), key=lambda index: (bool(columns[index].levels), columns[index].name))
