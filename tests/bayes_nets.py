"""A random discrete Bayesian network in pgmpy, as an independent reference."""

import networkx as nx
import numpy as np
import pandas as pd
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork

ARROWS = ["ac", "bc", "cd", "ce", "be", "df", "ef", "af", "fg"]
SIZES = dict(zip("abcdefg", [2, 3, 3, 2, 4, 2, 3], strict=True))


def random_network(rows, seed=0):
    """The network, and a table drawn from it."""
    random, network, codes = np.random.default_rng(seed), DiscreteBayesianNetwork(map(tuple, ARROWS)), {}
    levels = {node: [f"{node}{k}" for k in range(size)] for node, size in SIZES.items()}
    for node in nx.topological_sort(network):
        parents = list(network.predecessors(node))
        shape = [SIZES[parent] for parent in parents]
        chances = 0.9 * random.dirichlet([0.5] * SIZES[node], int(np.prod(shape))) + 0.1 / SIZES[node]
        names = {own: levels[own] for own in (node, *parents)}
        network.add_cpds(TabularCPD(node, SIZES[node], chances.T, parents or None, shape or None, names))
        setting = np.ravel_multi_index([codes[parent] for parent in parents], shape) if parents else [0]
        codes[node] = (random.random((rows, 1)) > chances[setting].cumsum(axis=1)[:, :-1]).sum(axis=1)
    return network, pd.DataFrame({node: np.array(levels[node])[codes[node]] for node in SIZES})
