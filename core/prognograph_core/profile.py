"""What a column looked like in training, to tell drift and absurd values by."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from prognograph_core.cells import Floats
from prognograph_core.schema import Column, Schema

_BINS = 10
_AVERAGED = 5
_TAIL = 0.005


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
        ordered, low, high = np.sort(cells[~np.isnan(cells)]), None, None
        if column.kind != "number" or len(ordered) < _AVERAGED:
            edges = [code + 0.5 for code in range(max(len(column.levels), 1))]
        else:
            edges = sorted({_near(ordered, k / _BINS) for k in range(1, _BINS)})
            # Two steps in from the ends at least, so that one absurd cell does not stretch the range.
            inner = ordered[2:-2] if len(ordered) >= _AVERAGED + 4 else ordered
            least, most = _near(inner, _TAIL), _near(inner, 1 - _TAIL)
            if most > least:
                low, high = least - (most - least) / 2, most + (most - least)
                low = max(low, 0.0) if ordered[0] >= 0 else low
        return cls(edges=tuple(edges), counts=tuple(bin_counts(edges, cells).tolist()), low=low, high=high)

    @property
    def missing_share(self) -> float:
        return self.counts[-1] / sum(self.counts)

    def stability_index(self, counts: NDArray[np.floating] | NDArray[np.integer]) -> float:
        """The PSI of other rows' counts, less what chance alone would give. Over 0.25 is a large shift."""
        both = np.array([self.counts, counts], np.float64)
        both = both[:, both.any(axis=0)]
        by_chance = (both.shape[1] - 1) * np.sum(1 / both.sum(axis=1))
        before, now = (both + 0.5) / (both + 0.5).sum(axis=1, keepdims=True)
        return max(float(np.sum((now - before) * np.log(now / before)) - by_chance), 0)


def profiles_of(schema: Schema, inputs: Floats, outcome: Floats) -> dict[str, Profile]:
    columns = schema.predictors if schema.outcome.levels else schema.columns
    return {
        column.name: Profile.of(column, cells)
        for column, cells in zip(columns, [*inputs.T, outcome], strict=False)
    }


def bin_counts(edges: Sequence[float], cells: Floats) -> NDArray[np.intp]:
    bins = np.where(np.isnan(cells), len(edges) + 1, np.searchsorted(edges, cells))
    return np.bincount(bins, minlength=len(edges) + 2)


def _near(ordered: Floats, share: float) -> float:
    """A quantile as the mean of a few values, so that it is never one patient's."""
    first = int(np.clip(round(share * len(ordered)) - _AVERAGED // 2, 0, len(ordered) - _AVERAGED))
    values = ordered[first : first + _AVERAGED]
    return float(values[0] if values[0] == values[-1] else values.mean())
