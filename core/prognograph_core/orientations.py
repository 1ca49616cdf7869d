"""The DAGs that a graph with undirected edges stands for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import networkx as nx

from prognograph_core.errors import LimitError
from prognograph_core.graph import CausalGraph, Edge
from prognograph_core.node_sets import mask_of, nodes_in
from prognograph_core.pdag import Pdag

_MOST_ORIENTATIONS = 256
_MOST_LINES = 500
_MOST_EDGES_IN_ALL = 500_000
_ADVICE = "give some a direction, for instance with time tiers in --knowledge"

Dag: TypeAlias = "nx.DiGraph[str]"
Arrow: TypeAlias = tuple[str, str]


class Orientation(NamedTuple):
    assumes: tuple[Arrow, ...]
    dag: Dag


def orientations(graph: CausalGraph, asked: Sequence[str], treatment: str | None = None) -> list[Orientation]:
    """Enough DAGs to give every answer about the `asked` nodes.

    The DAGs of an equivalence class share their independences, and differ on an effect only by the edges
    at the treatment. In any other graph, each undirected edge above those nodes may point either way.
    """
    pdag, closed = _pdag_of(graph), _pdag_of(graph)
    closed.close()
    is_class = closed.neighbours == pdag.neighbours and pdag.extension() is not None
    if is_class:
        lines = [line for line in pdag.lines() if treatment in [graph.nodes[end] for end in line]]
    else:
        upwards = Pdag(len(pdag), [arrow[::-1] for arrow in pdag.arrows()], pdag.lines())
        places = [graph.nodes.index(name) for name in asked]
        above = mask_of(
            [*places, *(n for p in places for n in nodes_in(upwards.reached(p, along_lines=True)))]
        )
        lines = [(a, b) for a, b in pdag.lines() if above >> a & 1]

    if lines and len(pdag.lines()) > _MOST_LINES:
        raise LimitError(f"the graph has more than {_MOST_LINES} undirected edges: {_ADVICE}")
    found: list[Orientation] = []
    most = min(_MOST_ORIENTATIONS, _MOST_EDGES_IN_ALL // max(len(graph.edges), 1))
    for chosen in _choices(pdag, lines, is_class):
        if len(found) == most:
            raise LimitError(f"the undirected edges can point in more than {most} ways: {_ADVICE}")
        dag: Dag = nx.empty_graph(graph.nodes, nx.DiGraph)
        dag.add_edges_from(_named(graph, chosen.some_dag().arrows()))
        assumes = (line if dag.has_edge(*line) else line[::-1] for line in _named(graph, lines))
        found.append(Orientation(tuple(assumes), dag))
    return found


def equivalence_class(graph: CausalGraph) -> CausalGraph:
    """The same edges, directed only where all the DAGs with the graph's independences agree."""
    pattern = _pdag_of(graph).some_dag().equivalence_class()
    place = {name: place for place, name in enumerate(graph.nodes)}

    def redirected(edge: Edge) -> Edge:
        is_fixed = bool(pattern.children[place[edge.source]] >> place[edge.target] & 1)
        return edge.model_copy(update={"directed": edge.directed and is_fixed})

    return CausalGraph.of(graph.nodes, map(redirected, graph.edges), graph.unobserved)


def some_arrows(graph: CausalGraph) -> list[Arrow]:
    """Every edge, with the undirected ones pointing in some way that closes no cycle."""
    return _named(graph, _pdag_of(graph).some_dag().arrows())


def _named(graph: CausalGraph, pairs: list[tuple[int, int]]) -> list[Arrow]:
    return [(graph.nodes[a], graph.nodes[b]) for a, b in pairs]


def _pdag_of(graph: CausalGraph) -> Pdag:
    place = {name: place for place, name in enumerate(graph.nodes)}
    arrows, lines = (
        [(place[edge.source], place[edge.target]) for edge in graph.edges if edge.directed == directed]
        for directed in (True, False)
    )
    return Pdag(len(place), arrows, lines)


def _choices(pdag: Pdag, lines: list[tuple[int, int]], is_class: bool) -> Iterator[Pdag]:
    waiting = [pdag]
    while waiting:
        partial = waiting.pop()
        line = next(((a, b) for a, b in lines if partial.neighbours[a] >> b & 1), None)
        if line is None:
            yield partial
            continue
        for source, target in (line[::-1], line):
            if partial.may_orient(source, target):
                waiting.append(partial.copy())
                waiting[-1].orient(source, target)
                if is_class:
                    waiting[-1].close()
