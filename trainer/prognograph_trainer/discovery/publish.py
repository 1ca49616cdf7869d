"""From learnt adjacency matrices to the graph that is published."""

import networkx as nx
import numpy as np

from prognograph_core.cells import Floats
from prognograph_core.graph import CausalGraph, Edge


def acyclic_part(weights: Floats, threshold: float) -> Floats:
    """Keep edges above `threshold` × the largest, strongest first, unless one would close a cycle."""
    size = np.abs(weights)
    kept = np.zeros_like(size)
    digraph: nx.DiGraph[int] = nx.empty_graph(len(size), nx.DiGraph)
    candidates = np.argwhere(size > threshold * size.max()).tolist()
    for source, target in sorted(candidates, key=lambda edge: -size[edge[0], edge[1]]):
        if not nx.has_path(digraph, target, source):
            digraph.add_edge(source, target)
            kept[source, target] = size[source, target]
    return kept


def published_graph(names: tuple[str, ...], served: Floats, by_fold: Floats, threshold: float) -> CausalGraph:
    """served: [members, d, d], the W of each served member; by_fold: [folds, d, d].

    Weights are magnitudes: a sign means nothing between a learnt encoder and decoder.
    """
    adjacency = acyclic_part(np.abs(served).mean(axis=0), threshold)
    stability = np.mean([acyclic_part(weights, threshold) > 0 for weights in by_fold], axis=0)
    edges = (
        Edge(
            source=names[i], target=names[j], directed=True, weight=adjacency[i, j], stability=stability[i, j]
        )
        for i, j in np.argwhere(adjacency)
    )
    return CausalGraph(nodes=names, adjacency=tuple(map(tuple, adjacency.tolist())), edges=tuple(edges))
