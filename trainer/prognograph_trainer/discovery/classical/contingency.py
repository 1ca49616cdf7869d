"""Dependence between discrete columns, from tables of counts."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from prognograph_core.columns.cells import Floats
from prognograph_trainer.discovery.classical.queries import (
    NO_NODE,
    Dependence,
    Observed,
    Queries,
    in_chunks,
    matching_groups,
    packed,
)
from prognograph_trainer.discovery.variables import Variable, bdeu_terms

_MAX_CELLS_BY_BITS = 110

# Counts [m, strata, a, b] and the number of strata, empty ones included -> a statistic and its freedom.
type _TableStatistic = Callable[[Floats, float], tuple[Floats, Floats | float]]


class Contingency:
    def __init__(self, variables: Sequence[Variable]) -> None:
        self._observed = Observed(variables)
        self._codes = np.pad([variable.codes for variable in variables], [(0, 1), (0, 0)])
        self.sizes = self._codes.max(axis=1).astype(np.intp) + 1

    def measured(self, queries: Queries, statistic: _TableStatistic) -> Dependence:
        given = np.take_along_axis(queries[:, 2:], np.argsort(self.sizes[queries[:, 2:]], axis=1), axis=1)
        queries = np.hstack([queries[:, :2], given])
        sizes = self.sizes[queries]
        found = Dependence(*np.empty((3, len(queries))))
        for group in matching_groups(*sizes.T):
            a, b, *others = sizes[group[0]].tolist()
            strata = math.prod(others)
            shape = (min(strata, self._codes.shape[1]), a, b)
            is_small = shape[0] == strata and strata * a * b <= _MAX_CELLS_BY_BITS
            for indices in in_chunks(group, math.prod(shape) * (self._bits.shape[2] if is_small else 1)):
                chunk = queries[indices]
                counts = (
                    self._counts_by_bits(chunk)
                    if is_small
                    else [self._counts(query, shape) for query in chunk.tolist()]
                )
                tables = np.reshape(counts, (-1, *shape)).astype(float)
                found.statistic[indices], found.dof[indices] = statistic(tables, float(strata))
                found.rows[indices] = tables.sum(axis=(1, 2, 3))
        return found

    @cached_property
    def _bits(self) -> np.ndarray:
        """[nodes, levels, words] which rows have each level."""
        observed = self._observed.rows(np.arange(len(self._codes))[:, None])
        return np.stack(
            [packed((self._codes == level) & observed) for level in range(self.sizes.max())], axis=1
        )

    def _counts_by_bits(self, queries: Queries) -> np.ndarray:
        """For a small table, 64 rows at a time beats a pass over them. The queries have the same sizes."""
        cells = self._bits[[NO_NODE], :1]
        for nodes in np.roll(queries, -2, axis=1).T:
            levels = self._bits[nodes, None, : self.sizes[nodes[0]]]
            cells = (cells[:, :, None] & levels).reshape(len(queries), -1, cells.shape[2])
        return np.asarray(np.bitwise_count(cells).sum(axis=2, dtype=np.uint32))

    def _counts(self, query: list[int], shape: tuple[int, int, int]) -> np.ndarray:
        size = shape[0] * shape[1] * shape[2]
        sizes = self.sizes.tolist()
        # Narrow integers are several times quicker.
        cells = np.zeros(self._codes.shape[1], np.min_scalar_type(size * 32))
        span = 1
        for node in query[2:]:
            if sizes[node] > 1:
                cells *= sizes[node]
                cells += self._codes[node]
                span *= sizes[node]
                if span > len(cells):  # most strata are empty
                    distinct, cells[:] = np.unique(cells, return_inverse=True)
                    span = len(distinct)
        for node in query[:2]:
            cells *= sizes[node]
            cells += self._codes[node]
        if self._observed.incomplete.intersection(query):
            cells = cells[self._observed.rows(np.array([query]))[0]]
        return np.bincount(cells, minlength=size).reshape(shape)


def chi_squared(counts: Floats, strata: float) -> tuple[Floats, Floats]:
    first, second = counts.sum(3, keepdims=True), counts.sum(2, keepdims=True)
    expected = first * second / first.sum(2, keepdims=True).clip(1)
    return ((counts - expected) ** 2 / expected.clip(1e-12)).sum(axis=(1, 2, 3)), _observed_dof(counts)


def g_squared(counts: Floats, strata: float) -> tuple[Floats, Floats]:
    return deviance(counts, strata)[0], _observed_dof(counts)


def deviance(counts: Floats, strata: float) -> tuple[Floats, float]:
    """With every parameter counted, as BIC and AIC do."""
    gain = _interaction(counts, lambda table: xlogy(table, table))
    return 2 * gain.clip(0), strata * (counts.shape[2] - 1) * (counts.shape[3] - 1)


def bdeu(counts: Floats, strata: float) -> tuple[Floats, float]:
    """Twice the log Bayes factor, which has paid for its parameters."""
    return 2 * _interaction(counts, lambda table: bdeu_terms(table, strata * table[0, 0].size)), 0


def _interaction(counts: Floats, term: Callable[[Floats], Floats]) -> Floats:
    both, first, second, neither = (
        term(counts.sum(axes, keepdims=True)).sum(axis=(1, 2, 3)) for axes in ((), (3,), (2,), (2, 3))
    )
    return np.asarray(both + neither - first - second)


def _observed_dof(counts: Floats) -> Floats:
    """A level that a stratum lacks gives it no freedom."""
    first, second = ((counts.any(axis).sum(2) - 1).clip(0) for axis in (3, 2))
    return np.asarray((first * second).sum(1))
