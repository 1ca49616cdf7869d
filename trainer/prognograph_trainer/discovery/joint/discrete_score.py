"""The exact likelihood of a discrete node, which least squares only approximates.

The approximation overrates a coincidence between two rare flags, and cannot express a table.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.optimize import minimize

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.pdag import bitset, members_of
from prognograph_trainer.discovery.joint.term_score import Penalties, TermScore
from prognograph_trainer.discovery.order_search import ParentSet
from prognograph_trainer.discovery.variables import Variable, bdeu_terms

_MAX_ITERATIONS = 25
_MIN_PROGRESS = 0.05


class DiscreteScore:
    """The better of a logistic model on the terms that least squares picks, and a table of counts."""

    def __init__(
        self,
        node: int,
        variables: Sequence[Variable],
        proposer: TermScore,
        series: Sequence[Floats],
        penalties: Penalties,
    ) -> None:
        """`series` has the values of the proposer's terms."""
        child = variables[node]
        self._proposer = proposer
        self._series = series
        self._penalties = penalties
        self._observed = child.observed
        self.allowed, self.required = proposer.allowed, proposer.required
        self._targets = child.targets[:, child.observed]
        self._classes = len(self._targets) + 1
        self._labels = (np.arange(1, self._classes) @ self._targets).astype(np.intp)
        self._codes = {
            parent: np.unique(_with_blank_level(variables[parent])[child.observed], return_inverse=True)[1]
            for parent in members_of(self.allowed)
            if variables[parent].is_discrete
        }
        self._sizes = {parent: int(codes.max(initial=0)) + 1 for parent, codes in self._codes.items()}
        self._tabular = bitset(self._codes)
        self._logistic = cache(self._fit_logistic)
        self._table = cache(self._fit_table)
        self._best = cache(self._choose)

    def best(self, candidates: int) -> ParentSet:
        return self._best(candidates & self.allowed | self.required)

    def _choose(self, candidates: int) -> ParentSet:
        logistic = self._logistic(self._proposer.best(candidates).terms)
        if self.required & ~self._tabular or self._classes == 1:
            return logistic
        parents = self.required
        free = members_of(candidates & self._tabular & ~self.required)
        while free:
            toggled = max((parents ^ 1 << parent for parent in free), key=self._table)
            if self._table(toggled) <= self._table(parents):
                break
            parents = toggled
        return max(logistic, ParentSet(self._table(parents) - self._table(0), parents))

    def _fit_table(self, parents: int) -> float:
        """BDeu, less the penalty of choosing the parents."""
        cells, settings = self._labels, 1
        for parent in members_of(parents):
            cells = cells + self._codes[parent] * (settings * self._classes)
            settings = settings * self._sizes[parent]
            if settings > len(cells):
                return -math.inf
        counts = np.bincount(cells, minlength=settings * self._classes).reshape(settings, -1)
        evidence = bdeu_terms(counts, counts.size).sum() - bdeu_terms(counts.sum(1), settings).sum()
        return float(evidence) - self._penalties.parent * parents.bit_count()

    def _fit_logistic(self, terms: tuple[int, ...]) -> ParentSet:
        series = np.array([self._series[term][self._observed] for term in terms])
        gain = logistic_gain(series, self._targets) if terms and self._classes > 1 else 0
        return ParentSet(gain - self._proposer.penalty(terms), self._proposer.terms.parents(terms), terms)


def logistic_gain(series: Floats, targets: Floats) -> float:
    """[k, n], [c − 1, n] -> how far multinomial logistic regression raises the log likelihood.

    It is the search's inner loop and needs no covariance. On 5,000 rows or more, `statistics.glm` measured
    1.4 to 3 times slower.
    """
    rows = series.shape[1]
    shares = targets.mean(1, keepdims=True)
    design = np.vstack([np.ones(rows), series])
    # Whitened on both sides, the problem starts with unit curvature and takes few steps.
    design = (_whitening(design @ design.T) @ design).astype(np.float32)
    to_logits = _whitening(np.diagflat(shares) - shares @ shares.T).T
    base = np.log(shares / (1 - shares.sum()))
    moments, of_base = targets @ design.T, rows * np.vdot(base, shares)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        coefficients = to_logits @ weights.reshape(len(targets), -1)
        logits = coefficients.astype(np.float32) @ design + base.astype(np.float32)
        top = logits.max(0, initial=0)
        odds = np.exp(logits - top)
        total = odds.sum(0) + np.exp(-top)
        loss = (np.log(total) + top).sum(dtype=np.float64) - np.vdot(coefficients, moments) - of_base
        return float(loss), (to_logits.T @ ((odds / total) @ design.T - moments)).ravel()

    start = np.zeros(len(targets) * len(design))
    null, _ = loss_and_gradient(start)
    options = {"maxiter": _MAX_ITERATIONS, "ftol": _MIN_PROGRESS / null}
    return null - float(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).fun)


def _with_blank_level(variable: Variable) -> np.ndarray:
    return np.asarray(variable.codes + variable.observed)


def _whitening(gram: Floats) -> Floats:
    return np.asarray(np.linalg.inv(np.linalg.cholesky(gram + 1e-8 * np.eye(len(gram)))), np.float64)
