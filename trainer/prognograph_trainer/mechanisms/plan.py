"""Put the columns in a chain, in which each is regressed on all that come before it.

A chain in any order gives the same conditional answers, so the order matters only to an intervention.
"""

from typing import NamedTuple

import networkx as nx
import numpy as np

from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.discovery.constraints import constraints_of
from prognograph_trainer.discovery.knowledge import Knowledge


class NodePlan(NamedTuple):
    candidates: list[int]  # that it may be regressed on, by name
    neighbours: list[int]  # those of them that the graph joins it to
    is_computed: bool = False
    followers: tuple[int, ...] | None = None


def plans_of(cohort: Cohort, graph: CausalGraph, knowledge: Knowledge) -> list[NodePlan]:
    """A graph that the user drew is taken at its word."""
    names = cohort.schema.node_names
    index = {name: node for node, name in enumerate(names)}
    if not graph.learnt:
        drawn = ([index[parent] for parent in sorted(graph.related("parents", name))] for name in names)
        return [NodePlan(parents, parents) for parents in drawn]

    order = constraints_of(names, knowledge, cohort.assumptions, sink=names[-1]).order
    settled, joined = np.zeros((2, len(names), len(names)), bool)
    for edge in graph.edges:
        joined[index[edge.source], index[edge.target]] = True
        settled[index[edge.source], index[edge.target]] = edge.basis is not None
    order.extend(settled, "independences")
    before = order.before
    assumed = knowledge.assumed(cohort.assumptions)
    parts = {
        index[name]: [index[part] for part in sorted(assumed[name].parts)]
        for name in assumed
        if assumed[name].is_computed
    }
    # A column with fewer known predecessors goes first. So those that might precede a set column come before
    # those that follow it, which are then adjusted for them. Ties go the way that the search pointed.
    pointed = nx.DiGraph([(edge.source, edge.target) for edge in graph.edges])
    pointed.add_nodes_from(names)
    searched = [index[name] for name in nx.lexicographical_topological_sort(pointed)]
    chain = sorted(searched, key=lambda node: before[:, node].sum())
    plans = {}
    for position, node in enumerate(chain):
        earlier = sorted((other for other in chain[:position] if other not in parts), key=names.__getitem__)
        neighbours = [other for other in earlier if joined[other, node] or joined[node, other]]
        followers = tuple(np.flatnonzero(before[node]).tolist())
        is_computed = node in parts and bool(before[parts[node], node].all())
        plans[node] = (
            NodePlan(parts[node], parts[node], True, followers)
            if is_computed
            else NodePlan(earlier, neighbours, False, followers)
        )
    return [plans[node] for node in range(len(names))]
