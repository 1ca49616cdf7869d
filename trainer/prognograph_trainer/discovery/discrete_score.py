"""The exact likelihood of a discrete node, which least squares only approximates.

The approximation overrates a coincidence between two rare flags, and cannot express a table.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import gammaln

from prognograph_core.cells import Floats
from prognograph_trainer.discovery.sample import Variable
from prognograph_trainer.discovery.score import Family, mask_of, nodes_in
from prognograph_trainer.discovery.term_score import Prices, TermScore

_PRIOR_ROWS = 1.0
_NEWTON_STEPS = 15
_PRIOR_PRECISION = 0.01


class DiscreteScore:
    """The better of a logistic model on the terms that least squares picks, and a table of counts."""

    def __init__(
        self,
        node: int,
        variables: Sequence[Variable],
        proposer: TermScore,
        series: Floats,
        prices: Prices,
        allowed: int,
        required: int,
    ) -> None:
        """`series` is [terms, rows where the node is observed], in the proposer's order."""
        own = variables[node]
        self._proposer, self._series, self._prices, self._required = proposer, series, prices, required
        self._targets = own.targets[:, own.observed]
        self._classes = len(self._targets) + 1
        self._labels = (np.arange(1, self._classes) @ self._targets).astype(np.intp)
        self._codes = {
            parent: np.unique(codes[own.observed], return_inverse=True)[1]
            for parent in nodes_in(allowed)
            if (codes := variables[parent].codes) is not None
        }
        self._sizes = {parent: int(codes.max(initial=0)) + 1 for parent, codes in self._codes.items()}
        self._tabular, self._allowed = mask_of(self._codes), allowed
        self._logistic, self._table, self._best = (
            cache(self._fit_logistic),
            cache(self._fit_table),
            cache(self._choose),
        )

    def best(self, candidates: int) -> Family:
        return self._best(candidates & self._allowed | self._required)

    def _choose(self, candidates: int) -> Family:
        logistic = self._logistic(self._proposer.best(candidates).terms)
        if self._required & ~self._tabular or self._classes == 1:
            return logistic
        parents, free = self._required, nodes_in(candidates & self._tabular & ~self._required)
        while free:
            toggled = max((parents ^ 1 << parent for parent in free), key=self._table)
            if self._table(toggled) <= self._table(parents):
                break
            parents = toggled
        return max(logistic, Family(self._table(parents) - self._table(0), parents))

    def _fit_table(self, parents: int) -> float:
        """BDeu, less the price of choosing the parents."""
        cells, settings = self._labels, 1
        for parent in nodes_in(parents):
            cells, settings = (
                cells + self._codes[parent] * (settings * self._classes),
                settings * self._sizes[parent],
            )
            if settings > len(cells):
                return -math.inf
        counts = np.bincount(cells, minlength=settings * self._classes).reshape(settings, -1)
        row, cell = _PRIOR_ROWS / settings, _PRIOR_ROWS / counts.size
        evidence = (gammaln(counts + cell) - gammaln(cell)).sum() - (
            gammaln(counts.sum(1) + row) - gammaln(row)
        ).sum()
        return float(evidence) - self._prices.parent * parents.bit_count()

    def _fit_logistic(self, terms: tuple[int, ...]) -> Family:
        gain = logistic_gain(self._series[list(terms)], self._targets) if terms and self._classes > 1 else 0
        return Family(gain - self._proposer.price(terms), self._proposer.terms.parents(terms), terms)


def logistic_gain(series: Floats, targets: Floats) -> float:
    """[k, n], [c − 1, n] -> how far multinomial logistic regression raises the log likelihood."""
    design = np.vstack([np.ones(series.shape[1]), series - series.mean(1, keepdims=True)])
    counts = np.append(targets.sum(1), targets.shape[1] - targets.sum())
    weights = np.zeros((len(targets), len(design)))
    weights[:, 0] = np.log(counts[:-1] / counts[-1])

    def fit(weights: Floats) -> tuple[float, Floats]:
        logits = weights @ design
        top = logits.max(0).clip(0)
        odds = np.exp(logits - top)
        total = odds.sum(0) + np.exp(-top)
        return float(np.vdot(logits, targets) - (np.log(total) + top).sum()), odds / total

    start, risks = fit(weights)
    best = start
    for _ in range(_NEWTON_STEPS):
        weighted = risks[:, None] * design  # [c − 1, k + 1, n]
        flat = weighted.reshape(weights.size, -1)
        hessian = _PRIOR_PRECISION * np.eye(weights.size) - flat @ flat.T
        for place, block in enumerate(weighted @ design.T):
            own = slice(place * len(design), (place + 1) * len(design))
            hessian[own, own] += block
        gradient = ((targets - risks) @ design.T).ravel()
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 0.2:
            return best + float(step @ gradient) / 2 - start
        for size in (1, 0.3, 0.1, 0.01):
            moved = weights + size * step.reshape(weights.shape)
            if (tried := fit(moved))[0] > best:
                (best, risks), weights = tried, moved
                break
    return best - start
