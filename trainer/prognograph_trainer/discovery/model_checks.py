"""Whether a column's model in a DAG fits the rows, and how much worse it fits with an edge turned round."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri
from scipy.stats import rankdata

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.pdag import members_of
from prognograph_trainer.discovery.joint.discrete_score import logistic_gain
from prognograph_trainer.discovery.joint.node_models import products_of
from prognograph_trainer.discovery.variables import Variable

_MIN_ROWS_A_TERM = 5


class _Fit(NamedTuple):
    basis: Floats  # [k, rows observed] orthonormal, of the parents' terms
    residuals: Floats  # [targets, rows observed]


class ModelChecks:
    """A node is regressed on curves and products of its parents, which are a bitset."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = variables
        self._fit = cache(self._regress)

    def omitted_causes(self, node: int, parents: int, others: int) -> float:
        """The p-value of the residuals' having nothing to do with the `others`."""
        fit = self._fit(node, parents)
        terms = [self._variables[other].linear_terms for other in members_of(others)]
        if not terms or not len(fit.residuals):
            return 1
        unexplained = np.vstack(terms)[:, self._variables[node].observed].astype(float)
        unexplained -= unexplained @ fit.basis.T @ fit.basis
        return _score_test((fit.residuals[:2, None] * unexplained).reshape(-1, unexplained.shape[1]))

    def uneven_noise(self, node: int, parents: int) -> float:
        """The p-value of a number's noise having one spread, whatever its parents."""
        child = self._variables[node]
        if child.is_discrete or not parents:
            return 1
        (residual,) = self._fit(node, parents).residuals
        spread = ndtri(rankdata(np.abs(residual)) / (len(residual) + 1))
        terms = np.vstack([self._variables[parent].smooth_terms[:4] for parent in members_of(parents)])
        fitted = child.value[child.observed] - residual
        terms = np.vstack([terms[:, child.observed], fitted])
        return _score_test(spread * (terms - terms.mean(axis=1, keepdims=True)))

    def log_likelihood(self, node: int, parents: int) -> float:
        """Above that with no parents, and less what so many terms gain by chance."""
        child = self._variables[node]
        fit = self._fit(node, parents)
        targets = child.targets[:, child.observed]
        chance = (len(fit.basis) - 1) * len(targets) / 2
        if not parents or not len(targets):
            return 0
        if child.is_discrete:
            return logistic_gain(fit.basis[1:], targets) - chance
        return float(targets.shape[1] / 2 * np.log(targets.var() / (fit.residuals.var() + 1e-12)) - chance)

    def _regress(self, node: int, parents: int) -> _Fit:
        child = self._variables[node]
        members = members_of(parents)
        rows = int(child.observed.sum())
        terms = [term for parent in members for term in self._variables[parent].smooth_terms]
        terms += [series for _, series in products_of(self._variables, members)]
        discrete = [self._variables[parent] for parent in members if self._variables[parent].is_discrete]
        if len(discrete) > 1:
            cells = np.unique([parent.codes for parent in discrete], axis=1, return_inverse=True)[1]
            terms += [cells == cell for cell in np.flatnonzero(np.bincount(cells) >= _MIN_ROWS_A_TERM)[:64]]
        design = np.reshape(terms, (len(terms), len(child.observed)))[
            : rows // _MIN_ROWS_A_TERM, child.observed
        ]
        design = design - design.mean(axis=1, keepdims=True)
        sizes, axes = np.linalg.eigh(design @ design.T)
        kept = sizes > 1e-8 * rows
        basis = np.vstack([np.full(rows, rows**-0.5), (axes[:, kept] / np.sqrt(sizes[kept])).T @ design])
        targets = child.targets[:, child.observed]
        return _Fit(basis, targets - targets @ basis.T @ basis)


def _score_test(scores: Floats) -> float:
    """scores: [k, n] -> the p-value of their means being 0. Its variance is empirical, to suit rare flags."""
    sizes, axes = np.linalg.eigh(scores @ scores.T)
    kept = sizes > 1e-9 * max(sizes.max(), 1)
    statistic = np.sum((scores.sum(axis=1) @ axes[:, kept]) ** 2 / sizes[kept])
    return float(chdtrc(max(kept.sum(), 1), statistic))
