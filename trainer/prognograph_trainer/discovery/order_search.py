"""Search over orders of the nodes. Parents come before their child, so there is never a cycle.

A set of nodes is a bitset.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from prognograph_trainer.workers import Heartbeat

_MAX_SWEEPS = 10
# Orders that differ by less are equivalent, and rounding must not choose between them.
_MIN_GAIN = 0.01


class ParentSet(NamedTuple):
    """A node's parents, and its log likelihood given them, less a penalty and the likelihood given none."""

    score: float
    parents: int
    terms: tuple[int, ...] = ()


class NodeScore(Protocol):
    allowed: int
    required: int

    def best(self, candidates: int) -> ParentSet:
        """The best parents that it can find among the candidates, with all that are required."""


@dataclass(frozen=True)
class OrderSearch:
    """`heartbeat` may raise, to cancel the search."""

    scores: Sequence[NodeScore]
    heartbeat: Heartbeat

    def best_order(self, start: list[int], restarts: int, generator: np.random.Generator) -> list[int]:
        """Climb from `start`, then from the best order so far with a stretch of it shuffled."""
        best = self.climbed(start)
        for _ in range(restarts):
            shaken = list(best)
            length = int(generator.integers(len(best) // 2, len(best) + 1))
            first = int(generator.integers(len(best) - length + 1))
            shaken[first : first + length] = generator.permutation(best[first : first + length]).tolist()
            tried = self.climbed(shaken)
            if self._total(tried) > self._total(best) + _MIN_GAIN:
                best = tried
        return best

    def families(self, order: list[int]) -> dict[int, ParentSet]:
        families = {}
        earlier = 0
        for node in order:
            families[node] = self.scores[node].best(earlier)
            earlier |= 1 << node
        return families

    def _total(self, order: list[int]) -> float:
        return sum(family.score for family in self.families(order).values())

    def climbed(self, order: list[int], sweeps: int = _MAX_SWEEPS) -> list[int]:
        """In a sweep, each node moves to its best position."""
        order = self._with_required_first(order)
        for _ in range(sweeps):
            before = order
            for node in before:
                self.heartbeat()
                order = self._with_best_position(order, node)
            if order == before:
                break
        return order

    def _with_required_first(self, order: list[int]) -> list[int]:
        placed = []
        waiting = list(order)
        earlier = 0
        while waiting:
            placed.append(next(node for node in waiting if not self.scores[node].required & ~earlier))
            waiting.remove(placed[-1])
            earlier |= 1 << placed[-1]
        return placed

    def _with_best_position(self, order: list[int], node: int) -> list[int]:
        """Move one node to wherever the total score is highest."""
        others = [other for other in order if other != node]
        bit = 1 << node
        mover = self.scores[node]
        node_score = -np.inf if mover.required else mover.best(0).score
        totals = [node_score]
        earlier = 0
        passed = 0.0
        for other in others:
            theirs = self.scores[other]
            if theirs.required & bit:
                break
            if theirs.allowed & bit:
                passed += theirs.best(earlier).score - theirs.best(earlier | bit).score
            earlier |= 1 << other
            if mover.allowed >> other & 1 and not mover.required & ~earlier:
                node_score = mover.best(earlier).score
            totals.append(passed + node_score)
        good = np.array(totals) > max(totals) - _MIN_GAIN
        if good[order.index(node)]:
            return order
        position = int(good.argmax())
        return [*others[:position], node, *others[position:]]
