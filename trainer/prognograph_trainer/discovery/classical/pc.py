"""The PC algorithm, in a form that does not depend on the order of the columns."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from prognograph_core.graphs.pdag import Pdag, bitset, members_of
from prognograph_trainer.discovery.classical.independence import IndependenceTest, against
from prognograph_trainer.discovery.classical.queries import Queries, queries_of
from prognograph_trainer.discovery.constraints import Constraints
from prognograph_trainer.workers import Heartbeat

_MAX_GIVEN = 8
_MAX_QUERIES_AT_ONCE = 50_000


def pc(test: IndependenceTest, constraints: Constraints, heartbeat: Heartbeat) -> Pdag:
    skeleton = _Skeleton(test, constraints)
    for size in range(_MAX_GIVEN + 1):
        skeleton.thin(size, heartbeat)
    pdag = Pdag(len(skeleton.joined), lines=np.argwhere(skeleton.joined).tolist())
    constraints.orient(pdag)
    for a, b, middle in _colliders(test, pdag, skeleton.separators):
        if pdag.may_orient(a, middle) and pdag.may_orient(b, middle):
            pdag.orient(a, middle)
            pdag.orient(b, middle)
    pdag.close()
    return pdag


def _colliders(
    test: IndependenceTest, pdag: Pdag, separators: Mapping[tuple[int, int], int]
) -> list[list[int]]:
    """Two ends and a middle. As they can conflict, those that make their ends most dependent come first."""
    found = [
        [a, b, middle, *members_of(given)]
        for (a, b), given in separators.items()
        for middle in members_of(pdag.adjacent(a) & pdag.adjacent(b) & ~given)
    ]
    return [found[index][:3] for index in np.argsort(-test.neg_log_p(queries_of(found)), kind="stable")]


class _Skeleton:
    def __init__(self, test: IndependenceTest, constraints: Constraints) -> None:
        self._test = test
        self._required = constraints.required | constraints.required.T
        self.joined = constraints.allowed | constraints.allowed.T
        self._strength = np.full(self.joined.shape, np.inf)
        # For each pair that was parted, the nodes of all the sets that did it.
        self.separators: dict[tuple[int, int], int] = defaultdict(int)
        # A pair that may not be joined is still tested, as it can be the ends of a collider.
        self._open = ~np.eye(len(self.joined), dtype=bool) & ~self._required

    def thin(self, size: int, heartbeat: Heartbeat) -> None:
        """Test each pair given every set of so many of either's neighbours, as they were at the start."""
        ranked = np.argsort(-self._strength, axis=1, kind="stable")
        neighbours = [order[joined[order]] for order, joined in zip(ranked, self.joined, strict=True)]
        is_triple = self.joined @ self.joined.astype(np.float32) > 0
        pairs = self._open & (self.joined | is_triple)
        batch: list[Queries] = []
        waiting = 0
        most = self._test.most_sets(np.count_nonzero(pairs))
        for node, others in enumerate(pairs if size else np.triu(pairs)):
            if len(neighbours[node]) >= size:
                batch.append(against(node, np.flatnonzero(others), neighbours[node], size, most))
                waiting += len(batch[-1])
            if waiting and (waiting > _MAX_QUERIES_AT_ONCE or node == len(pairs) - 1):
                heartbeat()
                self._record(np.concatenate(batch))
                batch = []
                waiting = 0
        self.joined &= self._open | self._required

    def _record(self, queries: Queries) -> None:
        queries[:, :2].sort(axis=1)
        queries[:, 2:].sort(axis=1)
        queries = np.unique(queries.view(f"V{queries[0].nbytes}")).view(np.intp).reshape(-1, queries.shape[1])
        neg_log_p = self._test.neg_log_p(queries)
        np.minimum.at(self._strength, (queries[:, 0], queries[:, 1]), neg_log_p)
        self._strength = np.minimum(self._strength, self._strength.T)
        apart = neg_log_p < self._test.threshold
        for a, b, *given in queries[apart].tolist():
            self.separators[a, b] |= bitset(given)
        self._open &= self._strength >= self._test.threshold
