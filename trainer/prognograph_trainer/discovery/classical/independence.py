"""Tests of conditional independence, many at a time."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from prognograph_core.columns.cells import Floats
from prognograph_trainer.discovery.classical.contingency import Contingency, chi_squared, g_squared
from prognograph_trainer.discovery.classical.queries import NO_NODE, Dependence, Observed, Queries
from prognograph_trainer.discovery.classical.regressions import Regressions
from prognograph_trainer.discovery.methods import TestName
from prognograph_trainer.discovery.variables import Variable

_MIN_SETS, _MAX_SETS = 4, 2000  # of one size, for one pair of nodes
_QUICK_TESTS, _SLOW_TESTS = 2_000_000, 20_000
_CLEAR = 5  # times the threshold: so strong a dependence needs no exact figure
_MIN_SPARE_ROWS = 10


class IndependenceTest:
    """`mixed` is χ² if a table can be filled, Fisher's z between two numbers, and otherwise Wilks's Λ."""

    def __init__(self, variables: Sequence[Variable], name: TestName, alpha: float) -> None:
        self.threshold = -math.log(alpha)
        self._name = name
        self._rows = len(variables[0].observed)
        self._is_discrete = np.array([*(variable.is_discrete for variable in variables), True])
        self._contingency = Contingency(variables)
        self._regressions = Regressions(variables)
        self._observed = Observed(variables)
        is_quick = (
            not self._observed.incomplete
            and name in ("mixed", "fisher-z")
            and not self._is_discrete[:-1].any()
        )
        self._tests_a_round = _QUICK_TESTS if is_quick else _SLOW_TESTS

    def most_sets(self, pairs: int | np.integer) -> int:
        """For each of so many pairs, in one round. On a dense graph, trying every set would take years."""
        return int(np.clip(self._tests_a_round // max(pairs, 1), _MIN_SETS, _MAX_SETS))

    def neg_log_p(self, queries: Queries) -> Floats:
        """−log p. Below the `threshold`, the two nodes are taken for independent."""
        counted = np.full(len(queries), self._name != "fisher-z")
        found = np.empty(len(queries))
        if self._name == "mixed":
            cells = self._contingency.sizes[queries].prod(axis=1, dtype=float)
            counted = self._is_discrete[queries].all(axis=1) & (cells <= self._rows)
        statistic = g_squared if self._name == "g2" else chi_squared
        found[counted] = self._neg_log_p_of(
            queries[counted], self._contingency.measured(queries[counted], statistic)
        )
        found[~counted] = self._by_regression(queries[~counted], roughly=True)
        unclear = ~counted & self._observed.has_blanks(queries) & (found < _CLEAR * self.threshold)
        found[unclear] = self._by_regression(queries[unclear], roughly=False)
        return found

    def _neg_log_p_of(self, queries: Queries, found: Dependence) -> Floats:
        statistic, dof, rows = found
        p = np.where(dof > 0, chdtrc(dof.clip(1), statistic), 1)
        neg_log_p = np.where(p > 1e-300, -np.log(p.clip(1e-300)), np.maximum(700, (statistic - dof) / 2))
        # Blanks can leave too few rows for a test, which must not pass for independence.
        given = (queries[:, 2:] != NO_NODE).sum(axis=1)
        return np.where((given > 0) & (rows < given + _MIN_SPARE_ROWS), np.inf, neg_log_p)

    def _by_regression(self, queries: Queries, roughly: bool) -> Floats:
        deviance, dof, rows = self._regressions.deviances(queries, roughly)
        widths = self._regressions.widths[queries]
        logs = deviance / rows.clip(1)
        spare = rows - widths[:, 2:].sum(axis=1)
        fisher = (spare - 3) * np.arccosh(np.exp(logs / 2)) ** 2  # of the partial correlation's artanh
        bartlett = (spare - 1 - (widths[:, 0] + widths[:, 1] + 1) / 2) * logs
        return self._neg_log_p_of(
            queries, Dependence(np.where(dof == 1, fisher, bartlett).clip(0), dof, rows)
        )


def against(node: int, others: np.ndarray, candidates: np.ndarray, size: int, most: int) -> Queries:
    """The node against each of the others, given each set of so many candidates that leaves that other out.

    If there are more than `most` sets, they are drawn from the first candidates.
    """
    sets = candidates[_combinations(len(candidates), size, most)]
    other, chosen = np.nonzero((sets != others[:, None, None]).all(axis=2))
    return np.column_stack([np.full(len(other), node), others[other], sets[chosen]])


@lru_cache(1024)
def _combinations(count: int, size: int, most: int) -> Queries:
    while count > size + 1 and math.comb(count, size) > most:
        count -= 1
    return np.array([*combinations(range(count), size)], np.intp).reshape(math.comb(count, size), size)
