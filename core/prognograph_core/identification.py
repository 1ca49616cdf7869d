"""Whether a graph lets a treatment's effect be learnt from observed columns, and from which."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, cast

import networkx as nx
from pydantic import BaseModel

from prognograph_core.errors import InputError, listed, quoted
from prognograph_core.graphs.edges import Arrow
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.graphs.orientations import Dag, orientations
from prognograph_core.graphs.separation import OpenPaths, with_ancestors


class Identification(BaseModel, frozen=True):
    """A set is None if there is none, and empty if nothing needs adjusting for.

    `minimal` and `optimal` are back-door sets: one with no spare member, and the one that gives the most
    precise estimate. `open_path` is a confounding path that no back-door set blocks.
    """

    method: Literal["back-door", "front-door", "no effect", "not identifiable"]
    minimal: tuple[str, ...] | None = None
    optimal: tuple[str, ...] | None = None
    front_door: tuple[str, ...] | None = None
    open_path: str = ""
    assumes: tuple[Arrow, ...] = ()  # how the undirected edges were taken to point


def identify(
    graph: CausalGraph, treatment: str, outcome: str, unobserved: Sequence[str] = ()
) -> list[Identification]:
    """What to adjust for. There is one answer, unless it depends on how undirected edges point.

    Args:
        graph: A causal graph.
        treatment: The node whose effect is wanted.
        outcome: The node that it may affect.
        unobserved: Nodes that were not measured, besides those that the graph marks.
    """
    asked = questions(graph, treatment, outcome, unobserved)
    answers = merged((question.identification(), assumes) for assumes, question in asked)
    return [answer.model_copy(update={"assumes": assumes}) for answer, assumes in answers.items()]


def merged[Finding](answers: Iterable[tuple[Finding, tuple[Arrow, ...]]]) -> dict[Finding, tuple[Arrow, ...]]:
    """Each distinct answer, with the directions that all the ways to it share."""
    shared: dict[Finding, tuple[Arrow, ...]] = {}
    for answer, assumes in answers:
        shared[answer] = tuple(arrow for arrow in shared.get(answer, assumes) if arrow in assumes)
    return shared


def questions(
    graph: CausalGraph, treatment: str, outcome: str, unobserved: Sequence[str] = ()
) -> list[tuple[tuple[Arrow, ...], EffectQuestion]]:
    graph.check_nodes(treatment, outcome, *unobserved)
    hidden = {*graph.unobserved, *unobserved}
    if treatment == outcome or hidden & {treatment, outcome}:
        raise InputError(f"{quoted(treatment)} and {quoted(outcome)} must be two observed nodes")
    if {treatment, outcome}.intersection(graph.selected):
        raise InputError(f"neither {quoted(treatment)} nor {quoted(outcome)} can be a selected node")
    asked = []
    for assumes, dag in orientations(graph, [treatment, outcome, *graph.selected], treatment):
        question = EffectQuestion(dag, treatment, outcome, hidden, graph.selected)
        # A search misses weak edges, so the one in question is never taken to be absent.
        asked.append((assumes, question.with_direct_edge() if graph.learnt else question))
    return asked


class EffectQuestion:
    """One treatment and one outcome in a DAG, or in a graph whose undirected edges point both ways.

    In the latter, `affected` is all that may be, and a set is valid however those edges point.
    """

    def __init__(
        self,
        dag: Dag,
        treatment: str,
        outcome: str,
        unobserved: Collection[str],
        selected: Collection[str] = (),
    ) -> None:
        self.dag = dag
        self.treatment = treatment
        self.outcome = outcome
        self.observed = set(dag).difference(unobserved, selected)
        self._selected = selected
        # Who is selected must be as unrelated to the outcome as who is treated.
        self._sources = [treatment, *selected]
        lines = [(a, b) for a, b in dag.edges if dag.has_edge(b, a)]
        causes = with_ancestors(_without(dag, edges=lines), [treatment])
        self.is_reversed = outcome in causes
        downstream = _without(dag, nodes=causes - {treatment}) if lines else dag
        self.affected: set[str] = nx.descendants(downstream, treatment)
        self._causal = set() if self.is_reversed else self.affected & with_ancestors(downstream, [outcome])
        below = downstream.reverse(copy=False)
        self._forbidden = with_ancestors(below, self._causal) | {treatment, outcome}
        self._confounding = dag.copy()  # without the first edge of each causal path
        self._confounding.remove_edges_from((treatment, node) for node in self._causal)

    def with_direct_edge(self) -> EffectQuestion:
        """The same question, if the treatment may also act on the outcome directly."""
        if self.is_reversed or self.dag.has_edge(self.treatment, self.outcome):
            return self
        dag = self.dag.copy()
        dag.add_edge(self.treatment, self.outcome)
        return EffectQuestion(dag, self.treatment, self.outcome, set(dag) - self.observed, self._selected)

    def identification(self) -> Identification:
        usable = (with_ancestors(self.dag, [*self._sources, self.outcome]) & self.observed) - self._forbidden
        # If any set blocks every confounding path, this one does.
        open_path = self._open_path(usable)
        front_door = self._front_door()
        method = "not identifiable" if front_door is None else "front-door"
        sets = {"front_door": front_door}
        if not open_path:
            method = "back-door"
            minimal = self._nearest([self.outcome], self._nearest(self._sources, usable))
            sets |= {
                "minimal": self._in_order(minimal),
                "optimal": self._in_order(self._nearest([self.outcome], usable)),
            }
        return Identification.model_validate(
            {"method": method if self._causal else "no effect", "open_path": open_path, **sets}
        )

    def fault_of(self, adjusted: Collection[str]) -> str | None:
        """Why adjusting for these nodes would give a wrong effect, if it would."""
        if mediators := self._causal.intersection(adjusted):
            return f"{listed(sorted(mediators))} is a mediator: it carries part of the effect"
        if later := self._forbidden.intersection(adjusted):
            return f"{listed(sorted(later))} follows from the outcome or from a mediator"
        path = self._open_path(set(adjusted))
        return f"the path {path} stays open" if path else None

    def _open_path(self, given: set[str]) -> str:
        paths = (OpenPaths(self._confounding, source, given).to(self.outcome) for source in self._sources)
        return next(filter(None, paths), "")

    def _nearest(self, start: Sequence[str], usable: set[str]) -> set[str]:
        """The usable nodes that enclose the `start`. Any other node gives way to its own Markov blanket.

        From the outcome, they are its other parents and those of the mediators.
        """
        above = with_ancestors(self._confounding, [*self._sources, self.outcome])
        found = set(start)
        waiting = list(start)
        while waiting:
            node = waiting.pop()
            children = above.intersection(self._confounding.succ[node])
            blanket = children.union(*(self._confounding.pred[member] for member in (node, *children)))
            waiting += blanket - found - usable
            found |= blanket
        return found & usable

    def _front_door(self) -> tuple[str, ...] | None:
        """Take all that the treatment is not confounded with, and drop what the outcome is."""
        unconfounded = self.observed.difference(
            OpenPaths(self.dag, self.treatment, (), cut=[self.treatment]).ends, [self.outcome]
        )
        mediators = self._unconfounded_part(unconfounded) if self._causal and not self._selected else set()
        if not mediators or not self._intercept(mediators):
            return None
        for node in sorted(mediators):
            if node in mediators and self._intercept(fewer := self._unconfounded_part(mediators - {node})):
                mediators = fewer
        return self._in_order(mediators)

    def _unconfounded_part(self, nodes: set[str]) -> set[str]:
        while confounded := nodes.intersection(
            OpenPaths(self.dag, self.outcome, [self.treatment], nodes).ends
        ):
            nodes = nodes - confounded
        return nodes

    def _intercept(self, nodes: set[str]) -> bool:
        return self.treatment not in with_ancestors(self.dag, [self.outcome], cut=nodes)

    def _in_order(self, nodes: Iterable[str] | None) -> tuple[str, ...]:
        chosen = set(nodes or ())
        return tuple(node for node in self.dag if node in chosen)


def _without(dag: Dag, nodes: Collection[str] = (), edges: Collection[Arrow] = ()) -> Dag:
    return cast("Dag", nx.restricted_view(dag, nodes, edges)) if nodes or edges else dag
