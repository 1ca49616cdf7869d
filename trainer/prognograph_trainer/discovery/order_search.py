"""Search over orders of the variables. Parents come before their child, so there is no cycle."""

from collections.abc import Callable

import numpy as np

from prognograph_core.cells import Floats
from prognograph_trainer.cohort.splits import Rows
from prognograph_trainer.discovery.term_score import NodeScore, node_scores
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.scaler import Features

_MOST_SWEEPS = 8
_LEAST_GAIN = 1e-3


def search_graph(nodes: Nodes, features: Features, rows: Rows, heartbeat: Callable[[], None]) -> Floats:
    """[d, d] the strength of each edge, row causing column. The outcome comes last and causes nothing."""
    scores = node_scores(nodes, features, rows)
    order = [node for node in range(len(nodes)) if node != nodes.outcome]
    # The best explained go last. This start, unlike the columns' order, depends on the data alone.
    everyone = _mask(order)
    order.sort(key=lambda node: scores[node].best(everyone).score)
    for _ in range(_MOST_SWEEPS):
        before = list(order)
        for node in before:
            heartbeat()
            order = _with_best_place(order, node, scores)
        if order == before:
            break
    order.append(nodes.outcome)
    strengths = np.zeros((len(nodes), len(nodes)))
    for place, node in enumerate(order):
        choice = scores[node].best(_mask(order[:place]))
        for parent, strength in scores[node].strengths(choice).items():
            strengths[parent, node] = strength
    return strengths


def _with_best_place(order: list[int], node: int, scores: list[NodeScore]) -> list[int]:
    """Move one node to wherever the total score is highest."""
    others = [other for other in order if other != node]
    totals, earlier, passed = [scores[node].best(0).score], 0, 0.0
    for other in others:
        passed += scores[other].best(earlier).score - scores[other].best(earlier | 1 << node).score
        earlier |= 1 << other
        totals.append(passed + scores[node].best(earlier).score)
    place = int(np.argmax(totals))
    if totals[place] < totals[order.index(node)] + _LEAST_GAIN:
        return order
    return [*others[:place], node, *others[place:]]


def _mask(nodes: list[int]) -> int:
    return sum(1 << node for node in nodes)
