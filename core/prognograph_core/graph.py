"""A causal graph in the format of `graph.json`, and the questions that it answers."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple, Self, TypeAlias

import networkx as nx
from pydantic import BaseModel, model_validator

from prognograph_core.errors import InputError, LimitError, unknown_name

Relation: TypeAlias = Literal["parents", "children", "ancestors", "descendants", "markov_blanket"]
DEFAULT_PATHS = 100
MAX_PATHS = 10_000


class Edge(BaseModel, frozen=True):
    source: str
    target: str
    directed: bool
    weight: float
    stability: float  # the share of resamples that join the two nodes
    direction_stability: float  # the share of those in which the edge points this way


class Paths(NamedTuple):
    paths: list[list[str]]
    truncated: bool


class CausalGraph(BaseModel, frozen=True):
    """`adjacency[i][j]` is the weight of the edge from `nodes[i]` to `nodes[j]`."""

    nodes: tuple[str, ...]
    adjacency: tuple[tuple[float, ...], ...]
    edges: tuple[Edge, ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if {len(self.adjacency), *map(len, self.adjacency)} != {len(self.nodes)}:
            raise ValueError("adjacency needs one row and one column for each node")
        if len(self._digraph) != len(self.nodes):
            raise ValueError("nodes must be distinct, and edges must join them")
        check_acyclic(self._digraph, "the edges")
        return self

    @cached_property
    def _digraph(self) -> "nx.DiGraph[str]":
        digraph: nx.DiGraph[str] = nx.DiGraph()
        digraph.add_nodes_from(self.nodes)
        digraph.add_edges_from((edge.source, edge.target) for edge in self.edges if edge.directed)
        return digraph

    def related(self, relation: Relation, node: str) -> list[str]:
        """The nodes in that relation to `node`, in the order of `nodes`."""
        self._check_node(node)
        found = RELATIONS[relation](self._digraph, node)
        return [other for other in self.nodes if other in found]

    def paths(self, source: str, target: str, limit: int = DEFAULT_PATHS) -> Paths:
        """Up to `limit` directed paths: a dense graph has exponentially many."""
        self._check_node(source)
        self._check_node(target)
        if not 1 <= limit <= MAX_PATHS:
            raise LimitError(f"the limit on paths must be from 1 to {MAX_PATHS}, not {limit}")
        if source not in (upstream := nx.ancestors(self._digraph, target)):
            return Paths([], truncated=False)
        # Without dead ends, every step of the search leads to a path.
        useful = self._digraph.subgraph({target, *upstream}).copy()
        found = list(islice(nx.all_simple_paths(useful, source, target), limit + 1))
        return Paths(sorted(found[:limit], key=lambda path: (len(path), path)), len(found) > limit)

    def _check_node(self, node: str) -> None:
        if node not in self._digraph:
            raise InputError(unknown_name("node", node, self.nodes))


def check_acyclic(digraph: "nx.DiGraph[str]", what: str) -> None:
    if not nx.is_directed_acyclic_graph(digraph):
        cycle = [source for source, _ in nx.find_cycle(digraph)]
        raise InputError(f"{what} form a cycle: {' -> '.join([*cycle, cycle[0]])}")


def _markov_blanket(digraph: "nx.DiGraph[str]", node: str) -> set[str]:
    children = set(digraph.succ[node])
    return children.union(*(digraph.pred[member] for member in [node, *children])) - {node}


RELATIONS: dict[Relation, Callable[["nx.DiGraph[str]", str], set[str]]] = {
    "parents": lambda digraph, node: set(digraph.pred[node]),
    "children": lambda digraph, node: set(digraph.succ[node]),
    "ancestors": nx.ancestors,
    "descendants": nx.descendants,
    "markov_blanket": _markov_blanket,
}
