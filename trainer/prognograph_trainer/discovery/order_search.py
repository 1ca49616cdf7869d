"""Search over orders of the nodes. Parents come before their child, so there is never a cycle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from prognograph_trainer.discovery.score import NodeScore, ParentSet

_MAX_SWEEPS = 10
# Orders that differ by less are equivalent, and rounding must not choose between them.
_MIN_GAIN = 0.01


@dataclass(frozen=True)
class OrderSearch:
    """`heartbeat` may raise, to cancel the search."""

    scores: Sequence[NodeScore]
    heartbeat: Callable[[], None]

    def best_order(self, start: list[int], restarts: int, generator: np.random.Generator) -> list[int]:
        """Climb from `start`, then from the best order so far with a stretch of it shuffled."""
        best = self._climbed(start)
        for _ in range(restarts):
            shaken = list(best)
            length = int(generator.integers(len(best) // 2, len(best) + 1))
            first = int(generator.integers(len(best) - length + 1))
            shaken[first : first + length] = generator.permutation(best[first : first + length]).tolist()
            tried = self._climbed(shaken)
            if self._total(tried) > self._total(best) + _MIN_GAIN:
                best = tried
        return best

    def families(self, order: list[int]) -> dict[int, ParentSet]:
        families, earlier = {}, 0
        for node in order:
            families[node] = self.scores[node].best(earlier)
            earlier |= 1 << node
        return families

    def _total(self, order: list[int]) -> float:
        return sum(family.score for family in self.families(order).values())

    def _climbed(self, order: list[int]) -> list[int]:
        order = self._with_required_first(order)
        for _ in range(_MAX_SWEEPS):
            before = order
            for node in before:
                self.heartbeat()
                order = self._with_best_place(order, node)
            if order == before:
                break
        return order

    def _with_required_first(self, order: list[int]) -> list[int]:
        placed, waiting, earlier = [], list(order), 0
        while waiting:
            placed.append(next(node for node in waiting if not self.scores[node].required & ~earlier))
            waiting.remove(placed[-1])
            earlier |= 1 << placed[-1]
        return placed

    def _with_best_place(self, order: list[int], node: int) -> list[int]:
        """Move one node to wherever the total score is highest."""
        others, bit, own = [other for other in order if other != node], 1 << node, self.scores[node]
        own_score = -np.inf if own.required else own.best(0).score
        totals, earlier, passed = [own_score], 0, 0.0
        for other in others:
            theirs = self.scores[other]
            if theirs.required & bit:
                break
            if theirs.allowed & bit:
                passed += theirs.best(earlier).score - theirs.best(earlier | bit).score
            earlier |= 1 << other
            if own.allowed >> other & 1 and not own.required & ~earlier:
                own_score = own.best(earlier).score
            totals.append(passed + own_score)
        good = np.array(totals) > max(totals) - _MIN_GAIN
        if good[order.index(node)]:
            return order
        place = int(good.argmax())
        return [*others[:place], node, *others[place:]]
