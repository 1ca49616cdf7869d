"""Hill climbing over DAGs, by adding, removing or reversing one edge."""

import numpy as np

from prognograph_core.graphs.pdag import Pdag, members_of
from prognograph_trainer.discovery.classical.edge_score import MIN_GAIN, EdgeScore
from prognograph_trainer.discovery.knowledge import Constraints
from prognograph_trainer.workers import Heartbeat

# At a peak, it tries so many other DAGs of the same class, as one of them may have a way up.
_SIDESTEPS = 30


def hill_climb(
    score: EdgeScore, constraints: Constraints, generator: np.random.Generator, heartbeat: Heartbeat
) -> Pdag:
    climber, stalled = _Climber(score, constraints), 0
    while stalled < _SIDESTEPS:
        heartbeat()
        if climber.climb():
            stalled = 0
        elif climber.sidestep(generator):
            stalled += 1
        else:
            break
    return climber.dag


class _Climber:
    def __init__(self, score: EdgeScore, constraints: Constraints) -> None:
        self._score, self._constraints = score, constraints
        self.dag = Pdag(len(constraints.allowed), np.argwhere(constraints.required).tolist())
        # What adding or removing the edge from row to column would gain, given the parents last scored.
        self._toggles = np.full(constraints.allowed.shape, -np.inf)
        self._scored = [-1] * len(self.dag)
        # With blanks, gains rest on different rows, and could lead round in a circle.
        self._left: set[tuple[int, ...]] = set()

    def climb(self) -> bool:
        dag, toggles = self.dag, self._rescored()
        if tuple(dag.parents) in self._left:
            return False
        is_edge = np.zeros(toggles.shape, bool)
        for arrow in dag.arrows():
            is_edge[arrow] = True
        gains = np.stack(
            [np.where(is_edge.T, -np.inf, toggles), np.where(is_edge, toggles + toggles.T, -np.inf)]
        )
        paying = np.argwhere(gains > MIN_GAIN)
        for reverses, source, target in paying[np.argsort(-gains[gains > MIN_GAIN], kind="stable")].tolist():
            moved = dag.copy()
            moved.remove(source, target)
            if reverses or not is_edge[source, target]:
                arrow = (target, source) if reverses else (source, target)
                if not moved.may_orient(*arrow):
                    continue
                moved.orient(*arrow)
            self._left.add(tuple(dag.parents))
            self.dag = moved
            return True
        return False

    def sidestep(self, generator: np.random.Generator) -> bool:
        """Reverse some covered edges, which leaves the independences and the score as they are."""
        dag, moved = self.dag, False
        for source, target in generator.permutation(dag.arrows()).tolist():
            if (
                dag.parents[target] == dag.parents[source] | 1 << source
                and self._constraints.allowed[target, source]
            ):
                moved = True
                if generator.random() < 0.7:
                    dag.orient(target, source)
        return moved

    def _rescored(self) -> np.ndarray:
        constraints, parents = self._constraints, self.dag.parents
        additions = [
            (source, target, parents[target] & ~(1 << source))
            for target in range(len(parents))
            if parents[target] != self._scored[target]
            for source in members_of(constraints.allowed_sets[target] & ~constraints.required_sets[target])
        ]
        for (source, target, others), gain in zip(additions, self._score.gains(additions), strict=True):
            self._toggles[source, target] = gain if others == parents[target] else -gain
        self._scored = parents[:]
        return self._toggles
