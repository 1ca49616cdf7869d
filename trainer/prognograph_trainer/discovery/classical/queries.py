"""Questions of dependence, asked many at a time: two nodes, given some others."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.statistics.sampling import Rows, chunked

NO_NODE = -1

# [m, 2 + k] in each row, two nodes and then those that are given, padded with NO_NODE.
type Queries = NDArray[np.intp]


class Dependence(NamedTuple):
    """For each query, on the rows where all its nodes are observed."""

    statistic: Floats
    dof: Floats
    rows: Floats


class Observed:
    """Which rows each query can use."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._observed = np.array(
            [*(variable.observed for variable in variables), np.ones_like(variables[0].observed)]
        )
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


def matching_groups(*keys: np.ndarray) -> Iterator[Rows]:
    """The indices of the queries that agree on every key, so that they can be computed as one array."""
    order = np.lexsort(keys)
    changes = np.diff(np.array(keys)[:, order]).any(axis=0)
    yield from np.split(order, np.flatnonzero(changes) + 1) if len(order) else ()


def in_chunks(indices: Rows, cells_each: int) -> Iterator[Rows]:
    """So few at a time that their arrays stay in the processor's cache."""
    return chunked(indices, max(1, 100_000 // cells_each))
