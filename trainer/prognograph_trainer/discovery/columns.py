"""A table's columns as the tests and the classical scores read them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_trainer.cohort.sampling import Rows, chunked
from prognograph_trainer.cohort.scaling import robust_scale

MAX_LEVELS = 24
REGRESSOR_BOUND = 6.0
# A number with this few values is a code or a grade, and a normal likelihood would misjudge it.
MAX_CODED_VALUES = 5
NO_NODE = -1

# [m, 2 + k] in each row, two nodes and then those that are given, padded with NO_NODE.
Queries: TypeAlias = NDArray[np.intp]


class Dependence(NamedTuple):
    """For each query, on the rows where all its nodes are observed."""

    statistic: Floats
    freedom: Floats
    rows: Floats


class Series(NamedTuple):
    """Each array's last axis is the rows, and is 0 where the cell is missing."""

    observed: NDArray[np.bool_]
    terms: Floats  # [terms, n] a number standardised, or indicators of all levels but one
    codes: NDArray[np.uint8] | None  # by frequency; None for a number with many values
    is_discrete: bool

    @classmethod
    def of(cls, column: Column, cells: Floats) -> "Series":
        observed = ~np.isnan(cells)
        distinct, first, places, counts = np.unique(
            cells[observed], return_index=True, return_inverse=True, return_counts=True
        )
        codes = np.zeros(len(cells), np.uint8)
        # The rarest levels share the last code.
        codes[observed] = np.argsort(np.lexsort([first, -counts])).clip(max=MAX_LEVELS)[places]
        if column.kind != "number":
            indicators = codes == np.arange(1, max(codes.max(), 1) + 1)[:, None]
            return cls(observed, indicators.astype(float), codes, is_discrete=True)
        centre, scale = robust_scale(np.sort(cells[observed]))
        value = np.nan_to_num((cells - centre) / scale).clip(-REGRESSOR_BOUND, REGRESSOR_BOUND)
        few = len(distinct) <= MAX_LEVELS
        return cls(observed, value[None], codes if few else None, len(distinct) <= MAX_CODED_VALUES)

    def take(self, rows: Rows) -> "Series":
        codes = None if self.codes is None else self.codes[rows]
        return Series(self.observed[rows], self.terms[:, rows], codes, self.is_discrete)


class Observed:
    """Which rows each query can use."""

    def __init__(self, series: Sequence[Series]) -> None:
        self._observed = np.array([*(own.observed for own in series), np.ones_like(series[0].observed)])
        self._has_blanks = ~np.asarray(self._observed.all(axis=1))
        self._bits = packed(self._observed)
        self.incomplete = set(np.flatnonzero(self._has_blanks).tolist())

    def has_blanks(self, queries: Queries) -> NDArray[np.bool_]:
        return np.asarray(self._has_blanks[queries].any(axis=1))

    def blank_nodes(self, queries: Queries) -> Queries:
        """Only those that have blanks, in order."""
        return np.sort(np.where(self._has_blanks[queries], queries, NO_NODE), axis=1)

    def counts(self, queries: Queries) -> Floats:
        return np.asarray(np.bitwise_count(np.bitwise_and.reduce(self._bits[queries], axis=1)).sum(axis=1))

    def rows(self, queries: Queries) -> NDArray[np.bool_]:
        """[m, n]"""
        return np.asarray(self._observed[queries].all(axis=1))


def packed(marks: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """[k, n] -> [k, words]"""
    return np.packbits(np.pad(marks, [(0, 0), (0, -marks.shape[1] % 64)]), axis=1).view(np.uint64)


def queries_of(lists: Sequence[Sequence[int]]) -> Queries:
    longest = max(map(len, lists), default=2)
    return np.array([[*nodes, *[NO_NODE] * (longest - len(nodes))] for nodes in lists], np.intp).reshape(
        -1, longest
    )


def alike(*keys: np.ndarray) -> Iterator[Rows]:
    """The places of the queries that agree on every key, so that they can be computed as one array."""
    order = np.lexsort(keys)
    changes = np.diff(np.array(keys)[:, order]).any(axis=0)
    yield from np.split(order, np.flatnonzero(changes) + 1) if len(order) else ()


def in_chunks(places: Rows, cells_each: int) -> Iterator[Rows]:
    """So few at a time that their arrays stay in the processor's cache."""
    return chunked(places, max(1, 100_000 // cells_each))
