"""A penalised score for a node's parents, on mixed types, from cached Gram matrices.

A node is regressed on single terms of its parents: a smooth function of a number, or one level of
a category. Each term pays BIC's price, and a parent's first term pays for the choice of parent too.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import torch

from prognograph_core.cells import Floats
from prognograph_trainer.cohort.splits import Rows
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.scaler import Features

_MOST_ROWS = 20_000
_MOST_LEVELS = 24
_MOST_TARGET_LEVELS = 8
_MOST_TERMS = 40
# Keeps an exact relation, such as a level that another column decides, from scoring infinity.
_RIDGE = 1e-4


@dataclass
class _Fit:
    """A node regressed on `terms`, as a point in the tree of greedy choices."""

    terms: tuple[int, ...]
    parents: int  # bit mask
    factor: Floats  # [len(terms), all terms] rows of a Cholesky factor
    # Worthwhile next terms, best first: (the parent's bit, the term).
    options: list[tuple[int, int]] = field(default_factory=list)
    grown: dict[int, "_Fit"] = field(default_factory=dict)
    pruned: "Choice | None" = None


@dataclass(frozen=True)
class Choice:
    score: float
    terms: tuple[int, ...]
    parents: int  # bit mask


class NodeScore:
    """Finds one node's best parents among any candidates, and remembers its work."""

    def __init__(self, node: int, gram: Floats, owner: Rows, targets: Rows, rows: int) -> None:
        self._gram, self._owner, self._targets, self._rows = gram, owner, targets, rows
        self._usable = (owner != node) & (np.diagonal(gram) > 0.5) & (len(targets) > 0)
        self._term_price = len(targets) * math.log(max(rows, 2)) / 2
        self._parent_price = math.log(owner.max() + 1)
        self._root = self._fit((), np.empty((0, len(gram))))

    def best(self, candidates: int) -> Choice:
        """Add the best term while one pays, then drop those that no longer do."""
        fit = self._root
        while True:
            for bit, term in fit.options:
                if candidates & bit:
                    fit = fit.grown.get(term) or self._grow(fit, term)
                    break
            else:
                fit.pruned = fit.pruned or self._prune(fit.terms)
                return fit.pruned

    def strengths(self, choice: Choice) -> dict[int, float]:
        """Each parent's partial correlation with the node, given the others."""
        full = self._log_residual(choice.terms)
        return {
            parent: math.sqrt(-math.expm1(full - self._log_residual(self._without(choice.terms, parent))))
            for parent in {int(self._owner[term]) for term in choice.terms}
        }

    def _grow(self, fit: _Fit, term: int) -> _Fit:
        row = self._gram[term] - fit.factor[:, term] @ fit.factor
        factor = np.vstack([fit.factor, row / math.sqrt(row[term])])
        fit.grown[term] = self._fit((*fit.terms, term), factor)
        return fit.grown[term]

    def _fit(self, terms: tuple[int, ...], factor: Floats) -> _Fit:
        owners = self._owner[list(terms)]
        fit = _Fit(terms, sum(1 << parent for parent in set(owners.tolist())), factor)
        if len(terms) >= min(_MOST_TERMS, self._rows // 10) or not self._usable.any():
            return fit
        left = np.diagonal(self._gram) - np.einsum("kt,kt->t", factor, factor)
        cross = self._gram[self._targets] - factor[:, self._targets].T @ factor
        residual = cross[:, self._targets]
        solved = cross / residual if len(cross) == 1 else np.linalg.solve(residual, cross)
        fresh = self._usable & (left > 0.01)
        share = np.einsum("jt,jt->t", cross, solved) / np.where(fresh, left, np.inf)
        price = np.full(self._owner[-1] + 1, self._term_price + self._parent_price)
        price[owners] = self._term_price
        gain = -self._rows / 2 * np.log1p(-share) - price[self._owner]
        paying = np.flatnonzero(gain > 0)
        best_by_parent: dict[int, int] = {}
        ranked = paying[np.argsort(-gain[paying], kind="stable")]
        for parent, term in zip(self._owner[ranked].tolist(), ranked.tolist(), strict=True):
            best_by_parent.setdefault(1 << parent, term)
        fit.options = list(best_by_parent.items())
        return fit

    def _prune(self, terms: tuple[int, ...]) -> Choice:
        best = self._choice(terms)
        while best.terms:
            parents = set(self._owner[list(best.terms)].tolist())
            fewer = max(
                (self._choice(self._without(best.terms, parent)) for parent in parents),
                key=lambda choice: choice.score,
            )
            if fewer.score <= best.score:
                break
            best = fewer
        return best

    def _choice(self, terms: tuple[int, ...]) -> Choice:
        parents = set(self._owner[list(terms)].tolist())
        fit = self._rows / 2 * (self._log_residual(()) - self._log_residual(terms))
        price = self._term_price * len(terms) + self._parent_price * len(parents)
        return Choice(fit - price, terms, sum(1 << parent for parent in parents))

    def _without(self, terms: tuple[int, ...], parent: int) -> tuple[int, ...]:
        return tuple(term for term in terms if self._owner[term] != parent)

    def _log_residual(self, terms: tuple[int, ...]) -> float:
        block = [*terms, *self._targets]
        factor = np.linalg.cholesky(self._gram[np.ix_(block, block)])
        return 2 * float(np.log(np.diagonal(factor)[len(terms) :]).sum())


def node_scores(nodes: Nodes, features: Features, rows: Rows) -> list[NodeScore]:
    """Score each node on those of `rows` where it is observed."""
    chosen = torch.from_numpy(rows[:: 1 + len(rows) // _MOST_ROWS])
    observed = features.observed[0, :, chosen].numpy() > 0
    blocks = list(features.terms[0, :, :, chosen].numpy())
    target_counts = [1] * nodes.numbers
    for slot, present in zip(features.slot[0, :, chosen].numpy(), observed[nodes.numbers :], strict=True):
        levels = np.arange(1, max(min(slot.max(), _MOST_LEVELS), 1) + 1)
        flags = (slot == levels[:, None]).astype(np.float32)
        blocks.append((flags - flags.sum(1, keepdims=True) / max(present.sum(), 1)) * present)
        target_counts.append(min(len(np.unique(slot[present])) - 1, _MOST_TARGET_LEVELS))
    owner = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    terms = np.concatenate(blocks, dtype=np.float64)

    grams: dict[bytes, Floats] = {}
    scores = []
    for node, present in enumerate(observed):
        if present.tobytes() not in grams:
            grams[present.tobytes()] = _correlations(terms[:, present])
        targets = np.flatnonzero(owner == node)[: max(target_counts[node], 0)]
        scores.append(NodeScore(node, grams[present.tobytes()], owner, targets, int(present.sum())))
    return scores


def _correlations(terms: Floats) -> Floats:
    sums = terms.sum(1)
    gram = terms @ terms.T - np.outer(sums, sums) / max(terms.shape[1], 1)
    varies = np.diagonal(gram) > 1e-6
    scale = varies / np.sqrt(np.where(varies, np.diagonal(gram), 1))
    correlations: Floats = gram * np.outer(scale, scale) + _RIDGE * np.eye(len(gram))
    return correlations
