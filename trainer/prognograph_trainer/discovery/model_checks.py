"""Whether a column's model in a DAG fits the rows, and how much worse it fits with an edge turned round."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri, rel_entr
from scipy.stats import rankdata

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.pdag import members_of
from prognograph_trainer.discovery.joint.discrete_score import logistic_gain
from prognograph_trainer.discovery.joint.node_models import products_of
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.statistics.encoding import MAX_LEVELS
from prognograph_trainer.statistics.sampling import Mask, Rows

_MIN_ROWS_A_TERM = 5
_MAX_CELLS = 64  # of a table of discrete parents


class _Fit(NamedTuple):
    rows: Mask  # [all rows] which of them are the n
    basis: Floats  # [k, n] orthonormal, of the parents' terms
    residuals: Floats  # [targets, n]


class ModelChecks:
    """A node is regressed on curves and products of its parents, which are a bitset, where none is blank."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = variables
        self._fit = cache(self._regress)

    def omitted_causes(self, node: int, parents: int, others: int) -> float:
        """The p-value of the residuals' having nothing to do with the `others`."""
        fit = self._fit(node, parents)
        terms = [self._variables[other].linear_terms for other in members_of(others)]
        if not terms or not fit.residuals.size:
            return 1
        unexplained = np.vstack(terms)[:, fit.rows].astype(float)
        unexplained -= unexplained @ fit.basis.T @ fit.basis
        return _score_test((fit.residuals[:2, None] * unexplained).reshape(-1, unexplained.shape[1]))

    def uneven_noise(self, node: int, parents: int) -> float:
        """The p-value of a number's noise having one spread, whatever its parents."""
        child = self._variables[node]
        fit = self._fit(node, parents)
        if child.is_discrete or not parents or not fit.residuals.size:
            return 1
        (residual,) = fit.residuals
        spread = ndtri(rankdata(np.abs(residual)) / (len(residual) + 1))
        terms = np.vstack([self._variables[parent].smooth_terms[:4] for parent in members_of(parents)])
        fitted = child.value[fit.rows] - residual
        terms = np.vstack([terms[:, fit.rows], fitted])
        return _score_test(spread * (terms - terms.mean(axis=1, keepdims=True)))

    def log_likelihood(self, node: int, parents: int, observed: int) -> float:
        """Above that with no parents, less what so many terms gain by chance, on rows with all `observed`."""
        child = self._variables[node]
        rows = self._complete(observed)
        members = [self._variables[parent] for parent in members_of(parents)]
        if parents and rows.any() and all(variable.is_discrete for variable in (child, *members)):
            cells = _cells(members, rows)
            if cells.max() < _MAX_CELLS:
                return _table_gain(cells, _cells([child], rows))
        fit = self._fit(node, parents, observed)
        targets = child.targets[:, fit.rows]
        chance = (len(fit.basis) - 1) * len(targets) / 2
        if not parents or not targets.size or not np.ptp(targets, axis=1).all():
            return 0
        if child.is_discrete:
            return logistic_gain(fit.basis[1:], targets) - chance
        return float(targets.shape[1] / 2 * np.log(targets.var() / (fit.residuals.var() + 1e-12)) - chance)

    def _complete(self, nodes: int) -> Mask:
        return np.asarray(np.all([self._variables[node].observed for node in members_of(nodes)], axis=0))

    def _regress(self, node: int, parents: int, observed: int = 0) -> _Fit:
        child = self._variables[node]
        members = members_of(parents)
        is_complete = self._complete(observed | parents | 1 << node)
        rows = int(is_complete.sum())
        if not rows:
            return _Fit(is_complete, np.empty((1, 0)), child.targets[:, is_complete])
        terms = [term for parent in members for term in self._variables[parent].smooth_terms]
        # The search's bends level off, and a curve that does not would look like uneven noise.
        numbers = [self._variables[parent] for parent in members if not self._variables[parent].is_discrete]
        terms += [number.value**power for number in numbers for power in (2, 3)]
        terms += [series for _, series in products_of(self._variables, members)]
        design = np.reshape(terms, (len(terms), len(is_complete))).compress(is_complete, 1)
        discrete = [self._variables[parent] for parent in members if self._variables[parent].is_discrete]
        if len(discrete) > 1:
            cells = _cells(discrete, is_complete)
            common = np.flatnonzero(np.bincount(cells) >= _MIN_ROWS_A_TERM)[:_MAX_CELLS]
            design = np.vstack([design, cells == common[:, None]])
        design = design[: rows // _MIN_ROWS_A_TERM]
        design = design - design.mean(axis=1, keepdims=True)
        sizes, axes = np.linalg.eigh(design @ design.T)
        kept = sizes > 1e-8 * rows
        basis = np.vstack([np.full(rows, rows**-0.5), (axes[:, kept] / np.sqrt(sizes[kept])).T @ design])
        targets = child.targets[:, is_complete]
        return _Fit(is_complete, basis, targets - targets @ basis.T @ basis)


def _cells(variables: Sequence[Variable], rows: Mask) -> Rows:
    """The combinations of their levels that occur, numbered from 0."""
    cells = np.zeros(np.count_nonzero(rows), np.intp)
    for variable in variables:
        cells = cells * (MAX_LEVELS + 1) + variable.codes[rows]
        cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
    return cells


def _table_gain(cells: Rows, levels: Rows) -> float:
    """Half of G², less its mean under independence."""
    shape = (cells.max() + 1, levels.max() + 1)
    counts = np.bincount(np.ravel_multi_index((cells, levels), shape), minlength=np.prod(shape)).reshape(
        shape
    )
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(cells)
    return float(rel_entr(counts, expected).sum() - (shape[0] - 1) * (shape[1] - 1) / 2)


def _score_test(scores: Floats) -> float:
    """scores: [k, n] -> the p-value of their means being 0. Its variance is empirical, to suit rare flags."""
    sizes, axes = np.linalg.eigh(scores @ scores.T)
    kept = sizes > 1e-9 * max(sizes.max(), 1)
    statistic = np.sum((scores.sum(axis=1) @ axes[:, kept]) ** 2 / sizes[kept])
    return float(chdtrc(max(kept.sum(), 1), statistic))
