"""Tests of conditional independence, many at a time."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import chdtrc

from prognograph_core.cells import Floats
from prognograph_trainer.discovery.columns import NO_NODE, Dependence, Queries, Series
from prognograph_trainer.discovery.contingency import Contingency, chi_squared, g_squared
from prognograph_trainer.discovery.regressions import Regressions

TestName: TypeAlias = Literal["mixed", "fisher-z", "chi2", "g2"]

_MOST_SETS = 2000  # of one size, for one pair of nodes
_LEAST_SPARE_ROWS = 10


class IndependenceTest:
    """`mixed` is χ² among discrete nodes, Fisher's z between two numbers, and otherwise Wilks's Λ."""

    def __init__(self, series: Sequence[Series], name: TestName, alpha: float) -> None:
        self.threshold = -math.log(alpha)
        self._counted = np.array(
            [*(own.is_discrete if name == "mixed" else name != "fisher-z" for own in series), True]
        )
        self._statistic = g_squared if name == "g2" else chi_squared
        self._contingency, self._regressions = Contingency(series), Regressions(series)

    def surprise(self, queries: Queries) -> Floats:
        """−log p. Below the `threshold`, the two nodes are taken for independent."""
        counted, found = self._counted[queries].all(axis=1), np.empty((3, len(queries)))
        if counted.any():
            found[:, counted] = self._contingency.measured(queries[counted], self._statistic)
        if not counted.all():
            found[:, ~counted] = self._by_regression(queries[~counted])
        statistic, freedom, rows = found
        p = np.where(freedom > 0, chdtrc(freedom.clip(1), statistic), 1)
        surprise = np.where(p > 1e-300, -np.log(p.clip(1e-300)), np.maximum(700, (statistic - freedom) / 2))
        # Blanks can leave too few rows for a test, which must not pass for independence.
        given = (queries[:, 2:] != NO_NODE).sum(axis=1)
        return np.where((given > 0) & (rows < given + _LEAST_SPARE_ROWS), np.inf, surprise)

    def _by_regression(self, queries: Queries) -> Dependence:
        deviance, freedom, rows = self._regressions.deviances(queries)
        widths, logs = self._regressions.widths[queries], deviance / rows.clip(1)
        spare = rows - widths[:, 2:].sum(axis=1)
        fisher = (spare - 3) * np.arccosh(np.exp(logs / 2)) ** 2  # of the partial correlation's artanh
        bartlett = (spare - 1 - (widths[:, 0] + widths[:, 1] + 1) / 2) * logs
        return Dependence(np.where(freedom == 1, fisher, bartlett).clip(0), freedom, rows)


def against(node: int, others: np.ndarray, candidates: np.ndarray, size: int) -> Queries:
    """The node against each of the others, given each set of so many candidates that leaves that other out.

    If there are too many sets, they are drawn from the first candidates.
    """
    sets = candidates[_combinations(len(candidates), size)]
    other, chosen = np.nonzero((sets != others[:, None, None]).all(axis=2))
    return np.column_stack([np.full(len(other), node), others[other], sets[chosen]])


@cache
def _combinations(count: int, size: int) -> Queries:
    while math.comb(count, size) > _MOST_SETS:
        count -= 1
    return np.array([*combinations(range(count), size)], np.intp).reshape(math.comb(count, size), size)
