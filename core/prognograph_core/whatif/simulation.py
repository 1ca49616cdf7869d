"""Simulate patients from causes to effects, weighting each by how well it fits the evidence."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.whatif.distributions import Distribution
from prognograph_core.whatif.mechanisms import MEMBERS, Mechanisms

_SAMPLED_AT_ONCE = 2048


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
        return normalised(sum(self.log_likelihoods.values(), np.zeros(shape)))


def normalised(log_weights: Floats) -> Floats:
    """Weights that add up to 1 along the last axis."""
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class Simulator:
    """Evidence is passed along the `links` that are given, either way round, or else along all."""

    def __init__(self, mechanisms: Mechanisms, links: Collection[frozenset[int]] | None = None) -> None:
        self.mechanisms = mechanisms
        self.dag: nx.DiGraph[Any] = nx.empty_graph(len(mechanisms.nodes), nx.DiGraph)
        self.dag.add_edges_from(
            (p, node) for node, mechanism in enumerate(mechanisms.nodes) for p in mechanism.parents
        )
        self.order: list[int] = list(nx.topological_sort(self.dag))
        if links is not None:
            self.dag.remove_edges_from([edge for edge in self.dag.edges if frozenset(edge) not in links])

    @cached_property
    def _neighbours(self) -> dict[int, tuple[list[int], list[tuple[int, set[int]]]]]:
        """Each node's parents, and its children, each with itself and its descendants."""
        dag = self.dag
        below: dict[int, set[int]] = {}
        for node in reversed(self.order):
            below[node] = {node}.union(*(below[child] for child in dag.succ[node]))
        return {
            node: ([*dag.pred[node]], [(child, below[child]) for child in dag.succ[node]]) for node in dag
        }

    def relevant_nodes(
        self, asked: Iterable[int], known: Collection[int], within: Collection[int] = ()
    ) -> list[int]:
        """The nodes that must be simulated or weighed, in order. Other evidence would only add noise."""
        found = set(asked)
        waiting = list(found)
        ends = {*found, *known, *within}
        while waiting:
            node = waiting.pop()
            parents, children = self._neighbours[node]
            near = {parent for parent in parents if parent not in known}
            if node not in known:
                near.update(child for child, below in children if not ends.isdisjoint(below))
            waiting += near - found
            found |= near
        return [node for node in self.order if node in found]

    def settled(self, nodes: list[int], evidence: Evidence) -> dict[int, Distribution]:
        """Under all members, for known nodes with known parents. They are alike in every patient."""
        world = World(dict(evidence.known))
        return {
            node: self._distribution(world, node, MEMBERS)
            for node in nodes
            if evidence.known.keys() >= {node, *self.mechanisms.nodes[node].parents}
        }

    def world(
        self,
        nodes: list[int],
        evidence: Evidence,
        uniforms: Mapping[int, Floats],
        members: int,
        settled: Mapping[int, Distribution] | None = None,
    ) -> World:
        world = World(dict(evidence.known))
        for node in nodes:
            if settled and node in settled:
                world.distributions[node] = settled[node] if members > 1 else settled[node].likeliest()
            else:
                self._draw_or_weigh(world, node, self._distribution(world, node, members), evidence, uniforms)
        return world

    def intervened(
        self,
        before: World,
        do: Mapping[int, Floats],
        moved: Collection[int],
        evidence: Evidence,
        uniforms: Mapping[int, Floats],
        members: int,
        recorded: Collection[int] = (),
    ) -> World:
        """The same patients with some states set. Only the `moved` nodes respond.

        Of those, the `recorded` start from the states that they had, and the others must fit the evidence.
        """
        world = World({**before.states, **do}, dict(before.distributions), dict(before.log_likelihoods))
        changed = set(do)
        for node, earlier in before.distributions.items():
            if node in moved and not changed.isdisjoint(self.mechanisms.nodes[node].parents):
                changed.add(node)
                distribution: Any = self._distribution(world, node, members)
                if node in recorded:
                    distribution = distribution.counterfactual(earlier, before.states[node])
                self._draw_or_weigh(
                    world, node, distribution, Evidence() if node in recorded else evidence, uniforms
                )
        return world

    def sample(
        self, rows: int, generator: np.random.Generator, do: Mapping[int, Floats], moved: Collection[int]
    ) -> Floats:
        """[nodes, rows] of states."""
        states = np.empty((len(self.order), rows))
        for first in range(0, rows, _SAMPLED_AT_ONCE):
            part = states[:, first : first + _SAMPLED_AT_ONCE]
            uniforms = latin_hypercube(range(len(states)), generator, 1, part.shape[1])
            world = self.world(self.order, Evidence(), uniforms, members=1)
            for node, drawn in self.intervened(world, do, moved, Evidence(), uniforms, 1).states.items():
                part[node] = drawn[0]
        return states

    def _distribution(self, world: World, node: int, members: int) -> Distribution:
        parents = [world.states[parent] for parent in self.mechanisms.nodes[node].parents]
        return self.mechanisms.distribution(node, parents, members)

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
