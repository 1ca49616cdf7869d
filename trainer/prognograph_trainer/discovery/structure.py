"""Learn a graph: a quick search over orders, then a second one on finer models of each node."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.discovery.methods import MIN_STRENGTH
from prognograph_trainer.discovery.node_models import NodeModel, NodeModels
from prognograph_trainer.discovery.order_search import OrderSearch
from prognograph_trainer.discovery.ridges import RidgeFinder
from prognograph_trainer.discovery.score import ParentSet

RIDGES = 3


class Structure(NamedTuple):
    strengths: Floats  # [d, d] partial correlations, row causing column; 0 where there is no edge
    ridges: Floats  # [RIDGES, d] the frequencies of those that the outcome uses
    unexplained: Floats  # [] the share of the outcome's variance that its parents leave


def learn_structure(
    builder: NodeModels,
    beams: Mapping[int, int],
    restarts: int,
    generator: np.random.Generator,
    heartbeat: Callable[[], None],
    outcome: int | None = None,
    shuffled: bool = False,
) -> Structure:
    """Nodes with a beam for ridges get finer models. A `shuffled` start breaks ties at random."""
    models = builder.additive(heartbeat)
    start = generator.permutation(len(models)).tolist() if shuffled else _natural_order(builder, models)
    search = OrderSearch([model.score for model in models], heartbeat)
    order = search.best_order(start, restarts // 3 if beams else restarts, generator)
    families = search.families(order)
    rough, frequencies = _strengths(families, models), np.zeros((RIDGES, len(models)))
    if not beams:
        return Structure(rough, frequencies, np.ones(()))

    finder, ridges = RidgeFinder(builder.variables), {}
    for node, beam in beams.items():
        heartbeat()
        known = [models[node].series[term] for term in families[node].terms]
        ridges[node] = finder.find(node, builder.allowed[node], known, builder.prices[node], beam)
        models[node] = builder.finer(node, rough, ridges[node])
    search = OrderSearch([model.score for model in models], heartbeat)
    families = search.families(search.best_order(order, restarts, generator))
    unexplained = 1.0
    if outcome is not None:
        used = (ridge for term, ridge in enumerate(ridges[outcome]) if term in families[outcome].terms)
        for row, ridge in zip(frequencies, used, strict=False):
            row[list(ridge.parents)] = ridge.frequencies
        unexplained = models[outcome].regression.unexplained(families[outcome].terms)
    return Structure(_strengths(families, models), frequencies, np.array(unexplained))


def _natural_order(builder: NodeModels, models: Sequence[NodeModel]) -> list[int]:
    """The best explained go last. This depends on the data, and not on names, units or column order."""

    def key(node: int) -> tuple[float, float]:
        explained = models[node].score.best(builder.allowed[node]).score
        return round(explained, 1), float(np.sum(builder.variables[node].value ** 4))

    return sorted(range(len(models)), key=key)


def _strengths(families: dict[int, ParentSet], models: Sequence[NodeModel]) -> Floats:
    strengths = np.zeros((len(models), len(models)))
    for node, family in families.items():
        regression = models[node].regression
        # A table of counts has no terms, so all those of its parents stand in for it.
        every_term = [
            term for term, owners in enumerate(regression.terms.owners) if not owners & ~family.parents
        ]
        for parent, strength in regression.strengths(family.terms or every_term).items():
            strengths[parent, node] = max(strength, MIN_STRENGTH)
    return strengths
