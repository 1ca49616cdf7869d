"""The DAGs that a graph with undirected edges stands for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import networkx as nx

from prognograph_core.errors import LimitError
from prognograph_core.graphs.edges import Arrow, Edge, as_pdag
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.graphs.pdag import Pdag, bitset, members_of

_MAX_ORIENTATIONS = 256
_MAX_LINES = 500
_MAX_EDGES_IN_ALL = 500_000
_ADVICE = "give some a direction, for instance with time tiers in `knowledge=`"

type Dag = "nx.DiGraph[str]"


class Orientation(NamedTuple):
    assumes: tuple[Arrow, ...]
    dag: Dag


def orientations(graph: CausalGraph, asked: Sequence[str], treatment: str | None = None) -> list[Orientation]:
    """Enough DAGs to give every answer about the `asked` nodes.

    The DAGs of an equivalence class share their independences, and differ on an effect only by the edges
    at the treatment. In any other graph, each undirected edge above those nodes may point either way.

    A learnt graph has too many for that. Only the treatment's are tried each way, and the others are left
    pointing both ways at once, so that a path counts as open if any of their directions might open it. If
    even the treatment's are too many, they all point into it, and then all out of it.
    """
    pdag = as_pdag(graph.nodes, graph.edges)
    closed = pdag.copy()
    closed.close()
    is_class = not graph.learnt and closed.neighbours == pdag.neighbours and pdag.extension() is not None
    if is_class or graph.learnt:
        lines = [line for line in pdag.lines() if treatment in [graph.nodes[end] for end in line]]
    else:
        upwards = Pdag(len(pdag), [arrow[::-1] for arrow in pdag.arrows()], pdag.lines())
        indices = [graph.nodes.index(name) for name in asked]
        above = bitset(
            [*indices, *(n for p in indices for n in members_of(upwards.reached(p, along_lines=True)))]
        )
        lines = [(a, b) for a, b in pdag.lines() if above >> a & 1]

    if lines and len(pdag.lines()) > _MAX_LINES:
        raise LimitError(f"the graph has more than {_MAX_LINES} undirected edges: {_ADVICE}")
    found: list[Orientation] = []
    most = min(_MAX_ORIENTATIONS, _MAX_EDGES_IN_ALL // max(len(graph.edges), 1))
    choices = _choices(pdag, lines, is_class)
    if graph.learnt:
        # Into the treatment first, so that the first answer holds fixed whatever is not known to follow it.
        lines = [(a, b) if graph.nodes[b] == treatment else (b, a) for a, b in lines]
        choices = _choices(pdag, lines, is_class)
        if 2 ** len(lines) > most:
            outwards = [(b, a) for a, b in lines]
            choices = iter([next(choices), next(_choices(pdag, outwards, is_class))])
    for chosen in choices:
        if len(found) == most:
            raise LimitError(f"the undirected edges can point in more than {most} ways: {_ADVICE}")
        dag: Dag = nx.empty_graph(graph.nodes, nx.DiGraph)
        both_ways = [arrow for line in chosen.lines() for arrow in (line, line[::-1])]
        arrows = chosen.arrows() + both_ways if graph.learnt else chosen.some_dag().arrows()
        dag.add_edges_from(_named(graph, arrows))
        assumes = (line if dag.has_edge(*line) else line[::-1] for line in _named(graph, lines))
        found.append(Orientation(tuple(assumes), dag))
    return found


def equivalence_class(graph: CausalGraph) -> CausalGraph:
    """The same edges, directed only where all the DAGs with the graph's independences agree."""
    pattern = as_pdag(graph.nodes, graph.edges).some_dag().equivalence_class()
    index = {name: index for index, name in enumerate(graph.nodes)}

    def redirected(edge: Edge) -> Edge:
        is_fixed = bool(pattern.children[index[edge.source]] >> index[edge.target] & 1)
        return edge if is_fixed else edge.model_copy(update={"directed": False, "basis": None})

    return CausalGraph.of(
        graph.nodes,
        map(redirected, graph.edges),
        **graph.model_dump(include={"unobserved", "selected", "learnt"}),
    )


def _named(graph: CausalGraph, pairs: list[tuple[int, int]]) -> list[Arrow]:
    return [(graph.nodes[a], graph.nodes[b]) for a, b in pairs]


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
