"""d-separation, with the path that defeats it."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

import networkx as nx
from pydantic import BaseModel

from prognograph_core.errors import InputError, quoted
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.graphs.orientations import Dag, orientations


class Separation(BaseModel, frozen=True):
    """`open_path` is like `a <- b -> c`, and is empty if the nodes are separated."""

    separated: bool
    open_path: str = ""


def separation(graph: CausalGraph, source: str, target: str, given: Sequence[str] = ()) -> Separation:
    """Whether the graph makes two nodes independent given others, however its undirected edges point.

    Selected nodes are always given.
    """
    graph.check_nodes(source, target, *given)
    if source == target or source in given or target in given:
        raise InputError(f"{quoted(source)}, {quoted(target)} and the given nodes must all differ")
    given = [*given, *(node for node in graph.selected if node not in (source, target))]
    for _, dag in orientations(graph, [source, target, *given]):
        if path := OpenPaths(dag, source, set(given)).to(target):
            return Separation(separated=False, open_path=path)
    return Separation(separated=True)


class OpenPaths:
    """The shortest open path from a node to each other. networkx only says whether there is one."""

    def __init__(self, dag: Dag, source: str, given: Collection[str], cut: Collection[str] = ()) -> None:
        """The edges that leave the nodes in `cut` are left out."""
        opening = with_ancestors(dag, given, cut)
        # A step is a node, and whether it was entered by an arrowhead.
        self._before: dict[tuple[str, bool], tuple[str, bool] | None] = {(source, False): None}
        self.ends = {source: (source, False)}
        waiting = deque(self._before)
        while waiting:
            node, by_head = step = waiting.popleft()
            onwards = [] if node in given or node in cut else [(child, True) for child in dag.succ[node]]
            if (node in opening) if by_head else (node not in given):
                onwards += [(parent, False) for parent in dag.pred[node] if parent not in cut]
            for later in onwards:
                if later not in self._before and later[0] != source:
                    self._before[later] = step
                    self.ends.setdefault(later[0], later)
                    waiting.append(later)

    def to(self, target: str) -> str:
        """Empty if there is none."""
        steps = []
        step = self.ends.get(target)
        while step:
            steps.append(step)
            step = self._before[step]
        arrows = (f" {'->' if by_head else '<-'} {node}" for _, (node, by_head) in pairwise(reversed(steps)))
        return steps[-1][0] + "".join(arrows) if steps else ""


def with_ancestors[Node: (str, int)](
    dag: nx.DiGraph[Node], nodes: Iterable[Node], cut: Collection[Node] = ()
) -> set[Node]:
    found = set(nodes)
    waiting = list(found)
    while waiting:
        new = [parent for parent in dag.pred[waiting.pop()] if parent not in found and parent not in cut]
        found.update(new)
        waiting += new
    return found
