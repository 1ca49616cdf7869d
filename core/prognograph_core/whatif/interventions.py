"""What setting some columns reaches, what it leaves as it is, and what might go either way."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import networkx as nx

from prognograph_core.graphs.separation import with_ancestors
from prognograph_core.whatif.mechanisms import Mechanism


class Reach(NamedTuple):
    """Of an intervention, for one target."""

    moved: set[int]  # known to follow a set node
    acting: list[int]  # the set nodes that the target may follow
    simulated: list[int]  # those whose effect the mechanisms pass on to it
    held: list[int]  # not known to follow them, and known not to follow the target
    unordered: list[int]  # those of the held that might follow them
    may_precede: bool  # whether the target might come before them all


class Followers:
    """Which nodes are known to follow which. Without a stored order, the mechanisms' graph says."""

    def __init__(
        self, mechanisms: Sequence[Mechanism], dag: nx.DiGraph[int], exogenous: Collection[int]
    ) -> None:
        self._mechanisms = mechanisms
        self._dag = dag
        self._exogenous = set(exogenous)
        self.has_open_orders = all(mechanism.followers is not None for mechanism in mechanisms)
        causal = nx.restricted_view(dag, [], list(dag.in_edges(exogenous)))
        self._followers = [
            nx.descendants(causal, node) if mechanism.followers is None else set(mechanism.followers)
            for node, mechanism in enumerate(mechanisms)
        ]

    def of(self, nodes: Collection[int]) -> set[int]:
        return set[int]().union(*(self._followers[node] for node in nodes))

    def reach(self, set_nodes: Collection[int], target: int, given: Collection[int]) -> Reach:
        moved = self.of(set_nodes).difference(set_nodes)
        carriers = self._dag.subgraph({*moved, *set_nodes})
        upstream = with_ancestors(carriers, [target]) if target in moved else set()
        simulated = [node for node in set_nodes if node in upstream]
        acting = [
            node
            for node in set_nodes
            if node in simulated
            or (
                self.has_open_orders
                and not self.cannot_cause(node, target)
                and not self._is_implied(node, set_nodes)
            )
        ]
        carried_along = {part for node in acting for part in self.last_parts(node)}
        left_out = {*moved, *set_nodes, target, *self._followers[target], *carried_along}
        held = [
            node
            for node, mechanism in enumerate(self._mechanisms)
            if node not in left_out and not mechanism.is_computed
        ]
        unordered = [
            node
            for node in held
            if self.has_open_orders
            and node not in given
            and not all(self.cannot_cause(a, node) for a in acting)
        ]
        return Reach(moved, acting, simulated, held, unordered, target not in moved | carried_along)

    def last_parts(self, node: int) -> list[int]:
        """Those that must change if a computed node does: for BMI, weight and not height."""
        parts = self._mechanisms[node].parents if self._mechanisms[node].is_computed else ()
        return [part for part in parts if self._followers[part].isdisjoint(parts)]

    def cannot_cause(self, cause: int, effect: int) -> bool:
        if effect in self.last_parts(cause):
            return False
        parts = self._mechanisms[effect].parents if self._mechanisms[effect].is_computed else ()
        if parts and effect not in self._followers[cause]:
            return all(self.cannot_cause(cause, part) for part in parts)
        return effect in self._exogenous or cause in self._followers[effect]

    def _is_implied(self, node: int, set_nodes: Collection[int]) -> bool:
        """A computed node adds nothing to setting its parts."""
        return any(part in set_nodes for part in self.last_parts(node))
