"""Max-min parents and children (Tsamardinos and others, 2006): the pairs that MMHC may join."""

import numpy as np
from numpy.typing import NDArray

from prognograph_trainer.discovery.classical.independence import IndependenceTest, against
from prognograph_trainer.discovery.classical.queries import NO_NODE, Queries
from prognograph_trainer.workers import Heartbeat

_MAX_GIVEN = 4
_ROUNDS_IN_ONE = 10  # it has many more rounds than PC, so each gets fewer tests


def max_min_pairs(
    test: IndependenceTest, possible: NDArray[np.bool_], heartbeat: Heartbeat
) -> NDArray[np.bool_]:
    """[d, d] Each node takes in the other whose weakest link to it is strongest, until none is linked."""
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
