"""What a column looked like in training, to tell drift and absurd values by."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.schema import Column

_BINS = 10
# A cell this many times the middle 90% away from it was a mistake in training too.
_ABSURD = 100
# The tail is so many values, and is taken to go on for so many times its length.
_TAIL = 30
_REACH, _REACH_TOWARDS_ZERO = 1.5, 1.25
_MOST_TIMES = 3  # the highest values, however long the tail: more is likelier to be another unit
_NEAR_ZERO = 0.05  # of the range
# A column that is blank in fewer rows than this is one that a model expects to be given.
RARELY_BLANK = 0.01


class Profile(BaseModel, frozen=True):
    """`counts` has a bin up to each edge, one above the last, and one for blanks.

    A number below `low` or above `high` is far outside the training range.
    """

    edges: tuple[float, ...]
    counts: tuple[int, ...]
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, column: Column, cells: Floats) -> Self:
        ordered = np.sort(cells[~np.isnan(cells)])
        low = high = None
        if column.kind != "number" or len(ordered) < MIN_PATIENTS:
            edges = [code + 0.5 for code in range(max(len(column.levels), 1))]
        else:
            edges = sorted({private_quantile(ordered, k / _BINS) for k in range(1, _BINS)})
            low, high = _range_of(ordered)
        return cls(edges=tuple(edges), counts=tuple(bin_counts(edges, cells).tolist()), low=low, high=high)

    @property
    def missing_share(self) -> float:
        return self.counts[-1] / sum(self.counts)

    @property
    def median(self) -> float:
        """Of a number. Each edge is a mean of a few values, and so may fall just short of its share."""
        below = np.cumsum(self.counts[:-2]) + MIN_PATIENTS // 2
        return self.edges[min(int(np.searchsorted(below, sum(self.counts[:-1]) / 2)), len(self.edges) - 1)]

    def stability_index(self, counts: NDArray[np.floating] | NDArray[np.integer]) -> float:
        """The PSI of other rows' counts, less what chance alone would give. Over 0.25 is a large shift."""
        both = np.array([self.counts, counts], np.float64)
        both = both[:, both.any(axis=0)]
        by_chance = (both.shape[1] - 1) * np.sum(1 / both.sum(axis=1))
        before, now = (both + 0.5) / (both + 0.5).sum(axis=1, keepdims=True)
        return max(float(np.sum((now - before) * np.log(now / before)) - by_chance), 0)


def profiles_of(columns: Sequence[Column], cells: Floats) -> dict[str, Profile]:
    return {column.name: Profile.of(column, values) for column, values in zip(columns, cells.T, strict=True)}


def bin_counts(edges: Sequence[float], cells: Floats) -> NDArray[np.intp]:
    bins = np.where(np.isnan(cells), len(edges) + 1, np.searchsorted(edges, cells))
    return np.bincount(bins, minlength=len(edges) + 2)


def _range_of(ordered: Floats) -> tuple[float | None, float | None]:
    """Short tails, as of an age or a code, leave little room. Long ones, as of a cost, leave much."""
    lower, upper = np.quantile(ordered, [0.05, 0.95], method="nearest")
    reach = _ABSURD * (upper - lower) or np.inf
    sane = ordered[(ordered >= lower - reach) & (ordered <= upper + reach)]
    if len(sane) < MIN_PATIENTS:
        return None, None
    least, most = (private_quantile(sane, end) for end in (0, 1))
    if least == most:
        return None, None
    tail = min(_TAIL, len(sane) // 4) / len(sane)
    early, late = private_quantile(sane, tail), private_quantile(sane, 1 - tail)
    below, above = _REACH * (early - least), _REACH * (most - late)
    if least > 0:  # on the log scale
        floor = least * (least / early) ** _REACH_TOWARDS_ZERO
        below = least - floor if floor > _NEAR_ZERO * (most - least) else least
        above = most * (min((most / late) ** _REACH, _MOST_TIMES) - 1)
    step = (most - least) / _BINS
    while least - below > sane[0]:
        below = 2 * below + step
    while most + above < sane[-1]:
        above = 2 * above + step
    return max(least - below, 0 if ordered[0] >= 0 else -np.inf), most + above


def private_quantile(ordered: Floats, share: float) -> float:
    """A quantile as the mean of a few values, so that it is never one patient's."""
    first = int(np.clip(round(share * len(ordered)) - MIN_PATIENTS // 2, 0, len(ordered) - MIN_PATIENTS))
    values = ordered[first : first + MIN_PATIENTS]
    return float(values[0] if values[0] == values[-1] else values.mean())
