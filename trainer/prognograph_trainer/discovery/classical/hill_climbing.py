"""Hill climbing over DAGs, by adding, removing or reversing one edge, and MMHC's choice of pairs for it."""

import numpy as np
from numpy.typing import NDArray

from prognograph_core.graphs.pdag import Pdag, members_of
from prognograph_trainer.discovery.classical.edge_score import MIN_GAIN, EdgeScore
from prognograph_trainer.discovery.classical.independence import IndependenceTest, against
from prognograph_trainer.discovery.classical.queries import NO_NODE, Queries
from prognograph_trainer.discovery.constraints import Constraints
from prognograph_trainer.workers import Heartbeat

# At a peak, it tries so many other DAGs of the same class, as one of them may have a way up.
_SIDESTEPS = 30
_MAX_GIVEN = 4
_ROUNDS_IN_ONE = 10  # it has many more rounds than PC, so each gets fewer tests


def hill_climb(
    score: EdgeScore, constraints: Constraints, generator: np.random.Generator, heartbeat: Heartbeat
) -> Pdag:
    climber = _Climber(score, constraints)
    stalled = 0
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
        dag = self.dag
        toggles = self._rescored()
        if tuple(dag.parents) in self._left:
            return False
        is_edge = np.zeros(toggles.shape, bool)
        for arrow in dag.arrows():
            is_edge[arrow] = True
        gains = np.stack(
            [np.where(is_edge.T, -np.inf, toggles), np.where(is_edge, toggles + toggles.T, -np.inf)]
        )
        paying = np.argwhere(gains > MIN_GAIN)
        paid = gains[gains > MIN_GAIN]
        best_first = np.argsort(-paid, kind="stable")
        for reverses, source, target in paying[best_first].tolist():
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


def max_min_pairs(
    test: IndependenceTest, possible: NDArray[np.bool_], heartbeat: Heartbeat
) -> NDArray[np.bool_]:
    """[d, d] max-min parents and children (Tsamardinos and others, 2006).

    Each node takes in the other whose weakest link to it is strongest, until none is linked.
    """
    strength = np.where(possible, np.inf, 0)
    taken: list[list[int]] = [[] for _ in possible]
    queries = _padded(np.argwhere(np.triu(possible)))
    while len(queries):
        heartbeat()
        np.minimum.at(strength, (queries[:, 0], queries[:, 1]), test.neg_log_p(queries))
        strength = np.minimum(strength, strength.T)  # a pair that either end can part stays apart
        batch = [queries[:0]]
        most = test.most_sets(_ROUNDS_IN_ONE * np.count_nonzero(strength >= test.threshold))
        for node, chosen in enumerate(taken):
            linked = np.flatnonzero(strength[node] >= test.threshold)
            chosen[:] = [other for other in chosen if other in linked]
            if waiting := [other for other in linked.tolist() if other not in chosen]:
                newest = max(waiting, key=strength[node].__getitem__)
                batch += _given_newest(
                    node, linked[linked != newest], np.array(chosen, np.intp), newest, most
                )
                chosen.append(newest)
        queries = np.concatenate(batch)
    return np.asarray(strength >= test.threshold)


def _given_newest(
    node: int, others: np.ndarray, earlier: np.ndarray, newest: int, most: int
) -> list[Queries]:
    """Sets without the newest have been tried. Those taken earlier are tested again, and may be dropped."""
    return [
        _padded(np.insert(against(node, others, earlier, size, most), 2, newest, axis=1))
        for size in range(min(len(earlier) + 1, _MAX_GIVEN))
    ]


def _padded(queries: Queries) -> Queries:
    padded = np.full((len(queries), 2 + _MAX_GIVEN), NO_NODE)
    padded[:, : queries.shape[1]] = queries
    return padded
