"""Simulate patients from causes to effects, weighting each by how well it fits the evidence."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.separation import with_ancestors
from prognograph_core.whatif.distributions import Distribution
from prognograph_core.whatif.mechanisms import Mechanisms


@dataclass(frozen=True)
class Evidence:
    """By node: states that are known, and the ranges or levels that others lie within."""

    known: Mapping[int, Floats] = field(default_factory=dict)
    within: Mapping[int, Floats] = field(default_factory=dict)


@dataclass
class World:
    states: dict[int, Floats]
    distributions: dict[int, Distribution] = field(default_factory=dict)
    log_likelihoods: dict[int, Floats] = field(default_factory=dict)

    def weights(self, shape: tuple[int, int]) -> Floats:
        """They add up to 1 along the last axis."""
        logs = sum(self.log_likelihoods.values(), np.zeros(shape))
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class Simulator:
    def __init__(self, mechanisms: Mechanisms) -> None:
        self._mechanisms = mechanisms
        self.dag: nx.DiGraph[Any] = nx.empty_graph(len(mechanisms.nodes), nx.DiGraph)
        self.dag.add_edges_from(
            (p, node) for node, mechanism in enumerate(mechanisms.nodes) for p in mechanism.parents
        )
        self.order: list[int] = list(nx.topological_sort(self.dag))

    def descendants(self, nodes: Iterable[int]) -> set[int]:
        return set[int]().union(*(nx.descendants(self.dag, node) for node in nodes))

    def relevant_nodes(
        self, asked: Iterable[int], known: Collection[int], within: Collection[int] = ()
    ) -> list[int]:
        """The nodes that must be simulated or weighed, in order. Other evidence would only add noise."""
        found = set(asked)
        waiting = list(found)
        above = with_ancestors(self.dag, [*found, *known, *within])
        while waiting:
            node = waiting.pop()
            near = {parent for parent in self.dag.pred[node] if parent not in known}
            near |= set() if node in known else above.intersection(self.dag.succ[node])
            waiting += near - found
            found |= near
        return [node for node in self.order if node in found]

    def world(
        self, nodes: list[int], evidence: Evidence, uniforms: Mapping[int, Floats], members: int
    ) -> World:
        world = World(dict(evidence.known))
        for node in nodes:
            self._draw_or_weigh(world, node, self._distribution(world, node, members), evidence, uniforms)
        return world

    def intervened(
        self,
        before: World,
        do: Mapping[int, Floats],
        evidence: Evidence | None,
        uniforms: Mapping[int, Floats],
        members: int,
    ) -> World:
        """The same patients with some states set. With no evidence to fit, it is their counterfactual."""
        world = World({**before.states, **do}, dict(before.distributions), dict(before.log_likelihoods))
        changed = set(do)
        for node, earlier in before.distributions.items():
            if node not in do and not changed.isdisjoint(self.dag.pred[node]):
                changed.add(node)
                distribution: Any = self._distribution(world, node, members)
                if evidence is None:
                    distribution = distribution.counterfactual(earlier, before.states[node])
                self._draw_or_weigh(world, node, distribution, evidence or Evidence(), uniforms)
        return world

    def _distribution(self, world: World, node: int, members: int) -> Distribution:
        parents = [world.states[parent] for parent in self._mechanisms.nodes[node].parents]
        return self._mechanisms.distribution(node, parents, members)

    def _draw_or_weigh(
        self,
        world: World,
        node: int,
        distribution: Distribution,
        evidence: Evidence,
        uniforms: Mapping[int, Floats],
    ) -> None:
        world.distributions[node] = distribution
        if node in evidence.known:
            world.log_likelihoods[node] = distribution.log_likelihood(evidence.known[node])
        elif node in evidence.within:
            world.states[node], world.log_likelihoods[node] = distribution.draw_within(
                evidence.within[node], uniforms[node]
            )
        else:
            world.states[node] = distribution.draw(uniforms[node])


def latin_hypercube(
    nodes: Collection[int], generator: np.random.Generator, blocks: int, size: int
) -> dict[int, Floats]:
    """[1, blocks × size] for each node. Every block covers 0 to 1 evenly, which beats independent draws."""
    shape = (len(nodes), blocks, size)
    uniforms = (
        generator.permuted(np.broadcast_to(np.arange(size), shape), axis=2) + generator.random(shape)
    ) / size
    return dict(zip(nodes, uniforms.reshape(len(nodes), 1, blocks * size), strict=True))
