"""A causal graph in the format of `graph.json`, and the questions that it answers."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

import networkx as nx
from pydantic import BaseModel, model_validator

from prognograph_core.errors import InputError, LimitError, listed, unknown_name
from prognograph_core.graphs.drawing import draw
from prognograph_core.graphs.edges import Edge

type Relation = Literal["parents", "children", "ancestors", "descendants", "markov_blanket"]
DEFAULT_PATHS = 100
MAX_PATHS = 10_000
MAX_NODES = 1000
MAX_EDGES = 125_000


class Paths(NamedTuple):
    paths: list[list[str]]
    truncated: bool


class CausalGraph(BaseModel, frozen=True):
    """`adjacency[i][j]` is the weight of an edge from `nodes[i]` to `nodes[j]`, or an undirected one.

    A graph that was `learnt` lacks weak edges, and its undirected edges may point any way. A drawn one is
    taken at its word. All patients were chosen by the `selected` nodes.
    """

    nodes: tuple[str, ...]
    adjacency: tuple[tuple[float, ...], ...]
    edges: tuple[Edge, ...]
    unobserved: tuple[str, ...] = ()
    selected: tuple[str, ...] = ()
    learnt: bool = False

    @classmethod
    def of(cls, nodes: Iterable[str], edges: Iterable[Edge], **fields: Any) -> Self:
        """Nodes and edges may be repeated."""
        index = {name: index for index, name in enumerate(dict.fromkeys(nodes))}
        edges = list(edges)
        check_graph_size(len(index), len(edges))
        adjacency = [[0.0] * len(index) for _ in index]
        joining = dict[frozenset[str], Edge]()
        for edge in edges:
            first = joining.setdefault(frozenset([edge.source, edge.target]), edge)
            if edge.source == edge.target:
                raise InputError(f"the edge {edge} is a cycle")
            if (first.directed or edge.directed) and str(first) != str(edge):
                raise InputError(f"the edges {first} and {edge} contradict each other")
            adjacency[index[edge.source]][index[edge.target]] = edge.weight
            if not edge.directed:
                adjacency[index[edge.target]][index[edge.source]] = edge.weight
        return cls(
            nodes=tuple(index),
            adjacency=tuple(map(tuple, adjacency)),
            edges=tuple(joining.values()),
            **fields,
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if {len(self.adjacency), *map(len, self.adjacency)} != {len(self.nodes)}:
            raise ValueError("adjacency needs one row and one column for each node")
        if len(self._digraph) != len(self.nodes):
            raise ValueError("nodes must be distinct, and edges must join them")
        self.check_nodes(
            *self.unobserved, *self.selected, *(end for e in self.edges for end in (e.source, e.target))
        )
        check_acyclic(self._digraph, "the edges")
        return self

    @cached_property
    def _digraph(self) -> nx.DiGraph[str]:
        digraph: nx.DiGraph[str] = nx.DiGraph()
        digraph.add_nodes_from(self.nodes)
        digraph.add_edges_from((edge.source, edge.target) for edge in self.edges if edge.directed)
        return digraph

    def related(self, relation: Relation, node: str) -> list[str]:
        """The nodes in that relation to `node`, in the order of `nodes`."""
        self.check_nodes(node)
        found = RELATIONS[relation](self._digraph, node)
        if relation == "markov_blanket":
            found = found.union(self.neighbours(node))
        return [other for other in self.nodes if other in found]

    def neighbours(self, node: str) -> list[str]:
        """Those that an undirected edge joins to the node: each is a parent or a child."""
        lines = [{edge.source, edge.target} for edge in self.edges if not edge.directed]
        joined = set[str]().union(*(line for line in lines if node in line))
        return [other for other in self.nodes if other in joined and other != node]

    def paths(self, source: str, target: str, limit: int = DEFAULT_PATHS) -> Paths:
        """Up to `limit` directed paths: a dense graph has exponentially many."""
        self.check_nodes(source, target)
        if not 1 <= limit <= MAX_PATHS:
            raise LimitError(f"the limit on paths must be from 1 to {MAX_PATHS}, not {limit}")
        if source not in (upstream := nx.ancestors(self._digraph, target)):
            return Paths([], truncated=False)
        # Without dead ends, every step of the search leads to a path.
        useful = self._digraph.subgraph({target, *upstream}).copy()
        found = list(islice(nx.all_simple_paths(useful, source, target), limit + 1))
        return Paths(sorted(found[:limit], key=lambda path: (len(path), path)), len(found) > limit)

    def direction_warnings(self, node: str) -> list[str]:
        """A warning, if resamples often turned one of the node's directed edges round."""
        directed = (edge for edge in self.edges if edge.directed and node in (edge.source, edge.target))
        unsure = [str(edge) for edge in directed if not edge.is_settled]
        if not unsure:
            return []
        return [f"The data do not settle the direction of {listed(unsure)}, on which this may rest."]

    def to_svg(self, outcome: str | None = None, only: Collection[str] | None = None) -> str:
        """A picture with the `outcome` picked out, of all nodes or `only` some."""
        names = [name for name in self.nodes if only is None or name in only]
        edges = [edge for edge in self.edges if only is None or (edge.source in only and edge.target in only)]
        return draw(names, edges, outcome, self.unobserved)

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def check_nodes(self, *nodes: str) -> None:
        for node in nodes:
            if node not in self._digraph:
                raise InputError(unknown_name("node", node, self.nodes))


def check_graph_size(nodes: int, edges: int) -> None:
    if nodes > MAX_NODES or edges > MAX_EDGES:
        raise LimitError(f"the graph is past the limit of {MAX_NODES:,} nodes and {MAX_EDGES:,} edges")


def check_acyclic(digraph: nx.DiGraph[str], what: str) -> None:
    if not nx.is_directed_acyclic_graph(digraph):
        cycle = [source for source, _ in nx.find_cycle(digraph)]
        raise InputError(f"{what} form a cycle: {' -> '.join([*cycle, cycle[0]])}")


def _markov_blanket(digraph: nx.DiGraph[str], node: str) -> set[str]:
    children = set(digraph.succ[node])
    return children.union(*(digraph.pred[member] for member in [node, *children])) - {node}


RELATIONS: dict[Relation, Callable[[nx.DiGraph[str], str], set[str]]] = {
    "parents": lambda digraph, node: set(digraph.pred[node]),
    "children": lambda digraph, node: set(digraph.succ[node]),
    "ancestors": nx.ancestors,
    "descendants": nx.descendants,
    "markov_blanket": _markov_blanket,
}
