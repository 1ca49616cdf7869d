"""A penalised least-squares score on mixed types, computed from one Gram matrix.

A node is regressed on single terms: a smooth function of a number, a level of a category, or a
function of several parents. Each parameter pays BIC's penalty, and each parent pays for being chosen.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np
from scipy.special import entr

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.pdag import members_of
from prognograph_trainer.discovery.order_search import ParentSet
from prognograph_trainer.discovery.variables import Variable

_MAX_TERMS = 40
_MIN_NEW_VARIANCE = 0.005


@dataclass(frozen=True)
class Penalties:
    """In units of log likelihood."""

    parameter: float
    parent: float

    @classmethod
    def of(cls, variable: Variable, nodes: int) -> Penalties:
        """A parent must beat chance among all the nodes, and explain 0.4% of what the others leave."""
        rows = int(variable.observed.sum())
        least_effect = 0.002 * rows
        if variable.is_discrete and rows:
            # A rare event has under a bit to explain, and even a strong cause explains little of that.
            least_effect *= min(
                1, entr(np.bincount(variable.codes[variable.observed]) / rows).sum() / math.log(2)
            )
        return cls(math.log(max(rows, 2)) / 2, 1.5 * math.log(nodes) + least_effect)


class TermSet:
    """Which parents each term is a function of, and how many parameters it has."""

    def __init__(self, owners: Sequence[int], parameters: Sequence[int] | None = None) -> None:
        self.owners = list(owners)
        self.parameters = np.ones(len(owners)) if parameters is None else np.array(parameters, float)
        self.needs = np.zeros((reduce(or_, owners, 0).bit_length(), len(owners)))  # [nodes, terms]
        for term, mask in enumerate(owners):
            self.needs[members_of(mask), term] = 1
        self.parents_needed = self.needs.sum(0)

    def parents(self, terms: Sequence[int]) -> int:
        return reduce(or_, [self.owners[term] for term in terms], 0)


@dataclass(slots=True)
class _Step:
    """A point in the tree of greedy choices."""

    terms: tuple[int, ...]
    earlier: _Step | None
    row: Floats  # this step's row of the Cholesky factor, over all terms and targets
    options: list[int]  # worthwhile next terms, best first
    later: dict[int, _Step] = field(default_factory=dict)
    family: ParentSet | None = None


class TermScore:
    """Finds one node's best parents among any candidates, and remembers its work."""

    def __init__(
        self,
        gram: Floats,
        terms: TermSet,
        targets: Sequence[int],
        rows: int,
        penalties: Penalties,
        allowed: int,
        required: int,
    ) -> None:
        """`gram` is from `Moments`. Its rows are the terms, and any others that `targets` lists."""
        self.terms, self.allowed = terms, allowed
        self._gram = gram
        self._targets = list(targets)
        self._rows = rows
        self.required = required
        self._variance = np.diagonal(gram)[: len(terms.owners)]
        self._usable = np.array([not mask & ~allowed for mask in terms.owners], bool) & bool(self._targets)
        self._term_penalties = len(targets) * penalties.parameter * terms.parameters
        self._parent_penalty = penalties.parent
        self._families: dict[frozenset[int], ParentSet] = {}
        self._nothing = float(self._log_residuals([], np.ones((1, 0)))[0])
        self._root = self._step((), None, np.empty((0, len(gram))))
        for parent in members_of(required):
            self._root = self._grow(self._root, terms.owners.index(1 << parent))

    def best(self, candidates: int) -> ParentSet:
        """Add the best term while one pays, then drop the parents that no longer do."""
        step, excluded = self._root, ~(candidates | self.required)
        owners = self.terms.owners
        while True:
            for term in step.options:
                if not owners[term] & excluded:
                    step = step.later.get(term) or self._grow(step, term)
                    break
            else:
                step.family = step.family or self._pruned(frozenset(step.terms))
                return step.family

    def penalty(self, terms: Sequence[int]) -> float:
        return (
            float(self._term_penalties[list(terms)].sum())
            + self._parent_penalty * self.terms.parents(terms).bit_count()
        )

    def strengths(self, terms: Sequence[int]) -> dict[int, float]:
        """Each parent's partial correlation with the node, given the others."""
        parents, kept = self._each_dropped(list(terms))
        residuals = self._log_residuals(list(terms), kept)
        explained = np.expm1(residuals[0] - residuals[1:])
        weights = np.sqrt(np.abs(explained))
        return dict(zip(parents, weights.tolist(), strict=True))

    def most_correlated(self, candidates: int, count: int) -> list[int]:
        best = (self._gram[self._targets, : len(self._variance)] ** 2).sum(0)
        owners = (self.terms.owners[term] for term in np.argsort(-best).tolist())
        return [mask.bit_length() - 1 for mask in dict.fromkeys(owners) if mask & candidates][:count]

    def unexplained(self, terms: Sequence[int]) -> float:
        """The share of the node's variance that these terms leave."""
        return math.exp(self._log_residuals(list(terms), np.ones((1, len(terms))))[0] - self._nothing)

    def _grow(self, step: _Step, term: int) -> _Step:
        factor = np.empty((len(step.terms) + 1, len(self._gram)))
        earlier = step
        while earlier.earlier:
            factor[len(earlier.terms) - 1], earlier = earlier.row, earlier.earlier
        row = self._gram[term] - factor[:-1, term] @ factor[:-1]
        factor[-1] = row / math.sqrt(row[term])
        step.later[term] = self._step((*step.terms, term), step, factor)
        return step.later[term]

    def _step(self, terms: tuple[int, ...], earlier: _Step | None, factor: Floats) -> _Step:
        step = _Step(terms, earlier, factor[-1:].ravel().copy(), [])
        if len(terms) >= min(_MAX_TERMS, self._rows // 10) or not self._targets:
            return step
        count = len(self._variance)
        targets = self._targets
        left = self._variance - np.einsum("kt,kt->t", factor, factor)[:count]
        cross = self._gram[targets] - factor[:, targets].T @ factor
        residual, cross = cross[:, targets], cross[:, :count]
        explained = (
            cross[0] ** 2 / residual[0, 0]
            if len(targets) == 1
            else (np.linalg.inv(residual) @ cross * cross).sum(0)
        )
        share = explained / np.where(self._usable & (left > _MIN_NEW_VARIANCE), left, np.inf)
        parents = members_of(self.terms.parents(terms))
        new_parents = self.terms.parents_needed - self.terms.needs[parents].sum(0)
        gain = (
            np.log1p(-share) * (-self._rows / 2) - self._term_penalties - self._parent_penalty * new_parents
        )
        paying = (gain > 0).nonzero()[0]
        step.options = paying[(-gain[paying]).argsort(kind="stable")].tolist()
        return step

    def _pruned(self, chosen: frozenset[int]) -> ParentSet:
        if chosen not in self._families:
            terms = sorted(chosen)
            parents, kept = self._each_dropped(terms)
            counts = (kept @ self.terms.needs[parents][:, terms].T > 0).sum(1)
            fits = self._rows / 2 * (self._nothing - self._log_residuals(terms, kept))
            scores = fits - kept @ self._term_penalties[terms] - self._parent_penalty * counts
            scores[1:][[bool(self.required >> parent & 1) for parent in parents]] = -np.inf
            best = int(scores.argmax())
            self._families[chosen] = (
                self._pruned(frozenset(np.compress(kept[best], terms).tolist()))
                if best
                else ParentSet(float(scores[0]), self.terms.parents(terms), tuple(terms))
            )
        return self._families[chosen]

    def _each_dropped(self, terms: list[int]) -> tuple[list[int], Floats]:
        """The parents, and [1 + parents, terms]: all the terms, then those left without each parent."""
        parents = members_of(self.terms.parents(terms))
        kept = np.ones((1 + len(parents), len(terms)))
        kept[1:] -= self.terms.needs[parents][:, terms]
        return parents, kept

    def _log_residuals(self, terms: list[int], kept: Floats) -> Floats:
        """For each row of `kept`, the log determinant of what its terms leave of the targets."""
        block = terms + self._targets
        used = np.ones((len(kept), len(block)))
        used[:, : len(terms)] = kept
        grams = self._gram[block][:, block] * used[:, None] * used[:, :, None]
        np.einsum("kii->ki", grams)[:] += 1 - used
        diagonals = np.linalg.cholesky(grams).diagonal(axis1=1, axis2=2)
        return np.asarray(2 * np.log(diagonals[:, len(terms) :]).sum(1))
