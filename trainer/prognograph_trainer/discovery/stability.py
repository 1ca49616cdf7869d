"""From the graphs of all rows and of resamples to the one that is published."""

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.edges import Edge
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.statistics.sampling import Rows

RESAMPLES = 20
_MAX_RESAMPLED_ROWS = 5000
# A required edge is in the graph, and in the model, even if the data give it no weight.
MIN_STRENGTH = 0.01


def resample(rows: int, seed: int, number: int) -> tuple[Rows, np.random.Generator]:
    """A random half of so many rows, and the generator to go on with."""
    generator = np.random.default_rng([seed, number, 3])
    return generator.permutation(rows)[: min(rows // 2, _MAX_RESAMPLED_ROWS)], generator


def acyclic_part(weights: Floats, threshold: float, required: NDArray[np.bool_] | None = None) -> Floats:
    """Keep edges above `threshold` × the largest, strongest first, unless one would close a cycle.

    The result has magnitudes, as a sign means nothing between a learnt encoder and decoder.
    """
    size = np.abs(weights)
    rank = size if required is None else np.where(required, np.inf, size)
    kept = np.zeros_like(size)
    digraph: nx.DiGraph[int] = nx.empty_graph(len(size), nx.DiGraph)
    candidates = np.argwhere(rank > threshold * size.max()).tolist()
    for source, target in sorted(candidates, key=lambda edge: -rank[edge[0], edge[1]]):
        if not nx.has_path(digraph, target, source):
            digraph.add_edge(source, target)
            kept[source, target] = size[source, target]
    return kept


def published_graph(names: tuple[str, ...], adjacency: Floats, resampled: Floats) -> CausalGraph:
    """adjacency: [d, d]; resampled: [resamples, d, d], the graphs learnt on parts of the rows.

    An undirected edge is set both ways, and counts half for each direction.
    """
    found = resampled != 0
    forwards = (found * np.where(found.mT, 0.5, 1)).sum(axis=0)
    either = forwards + forwards.T
    edges = (
        Edge(
            source=names[i],
            target=names[j],
            directed=not adjacency[j, i],
            weight=adjacency[i, j],
            stability=either[i, j] / len(resampled) if len(resampled) else None,
            direction_stability=forwards[i, j] / max(either[i, j], 1) if len(resampled) else None,
        )
        for i, j in np.argwhere(adjacency)
        if i < j or not adjacency[j, i]
    )
    return CausalGraph.of(names, edges)
