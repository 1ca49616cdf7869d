"""A query's answer by likelihood weighting, with the uncertainty of the mechanisms and of the simulation."""

from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.separation import with_ancestors
from prognograph_core.whatif.mechanisms import MEMBERS
from prognograph_core.whatif.queries import Query
from prognograph_core.whatif.simulation import Simulator, World, latin_hypercube

_BLOCKS = 8
_FIRST_SIZE = 128
_MIN_EFFECTIVE = 400
_MAX_CELLS_IN_A_PASS = 3_000_000  # which bounds a query's time and memory
_PROBABILITY_ERROR, _NUMBER_ERROR = 0.002, 0.005  # wanted of the simulation; a number's is in deviations
_T_95 = 2.086  # for MEMBERS − 1 degrees of freedom


class Estimates(NamedTuple):
    """The arrays are [rows, k]. An intervention gives three rows: with it, without, and the difference."""

    centre: Floats
    low: Floats
    high: Floats
    effective_patients: float
    rare_shares: dict[int, float]  # for each node that is set, the patients who almost never have that state


class _Pass(NamedTuple):
    means: Floats  # [rows, members, k]
    error: Floats  # [rows, k] of member 0's, from the simulation
    effective_patients: float
    rare_shares: dict[int, float]


class LikelihoodWeighting:
    """`summary` is [k, levels or 1]: from the target's chances, or its state, to what is reported."""

    def __init__(
        self, simulator: Simulator, query: Query, summary: Floats, are_probabilities: bool, seed: int
    ) -> None:
        self._simulator = simulator
        self._query = query
        self._summary = summary
        self._are_probabilities = are_probabilities
        self._generator = np.random.default_rng(seed)
        dag, evidence = simulator.dag, query.evidence
        asked = {query.target, *query.do}
        if query.counterfactual:
            asked |= simulator.descendants(query.do) & with_ancestors(dag, [query.target])
        self._nodes = simulator.relevant_nodes(asked, evidence.known, evidence.within)
        # Unless evidence below it speaks, the target's own chances are used, and it adds no noise.
        self._is_last = set(self._nodes).isdisjoint(dag.succ[query.target])

    def estimates(self, widths: list[int]) -> Estimates:
        """`widths` has the number of levels of each node, or 1."""
        most = max(_MAX_CELLS_IN_A_PASS // sum(widths[node] + 2 for node in self._nodes), MEMBERS * 32)
        size = min(_FIRST_SIZE, most // _BLOCKS)
        found = self._pass(1, _BLOCKS, size)
        wanted = _PROBABILITY_ERROR if self._are_probabilities else _NUMBER_ERROR
        growth = max((found.error.max() / wanted) ** 2, _MIN_EFFECTIVE / found.effective_patients)
        if growth > 1.5:
            size = int(min(size * growth, most // _BLOCKS))
            found = self._pass(1, _BLOCKS, size)
        centre, members = found.means[:, 0], self._pass(MEMBERS, 1, min(size, most // MEMBERS)).means
        low, high = _interval(centre, members, found.error)
        if self._are_probabilities:  # on a scale that keeps them between 0 and 1
            risks = slice(0, 2)
            angle = _angle(centre[risks])
            ends = _interval(
                angle, _angle(members[risks]), _angle(centre[risks] + found.error[risks]) - angle
            )
            low[risks], high[risks] = np.sin(np.clip(ends, 0, np.pi / 2)) ** 2
        return Estimates(centre, np.minimum(low, centre), np.maximum(high, centre), *found[2:])

    def _pass(self, members: int, blocks: int, size: int) -> _Pass:
        query = self._query
        shape = (members, blocks * size)
        drawn = [node for node in self._nodes if query.counterfactual or node not in query.evidence.known]
        uniforms = latin_hypercube(drawn, self._generator, blocks, size)
        worlds = [self._simulator.world(self._nodes, query.evidence, uniforms, members)]
        if query.counterfactual:  # whether a level changes must not depend on how it was drawn
            uniforms = latin_hypercube(drawn, self._generator, blocks, size)
        if query.do:
            evidence = None if query.counterfactual else query.evidence
            worlds.insert(0, self._simulator.intervened(worlds[0], query.do, evidence, uniforms, members))
        weights = np.array([world.weights(shape) for world in worlds])[:, :, None]
        values = np.array(
            np.broadcast_arrays(*(self._values(world, worlds[-1]) for world in worlds), weights[0])[:-1]
        )
        means = (weights * values).sum(axis=3)
        by_block = (
            (weights[:, 0] * (values[:, 0] - means[:, 0, :, None]))
            .reshape(len(worlds), -1, blocks, size)
            .sum(3)
        )
        if query.do:
            means, by_block = (np.concatenate([pair, pair[:1] - pair[1:]]) for pair in (means, by_block))
        rare = {
            node: float(np.sum(weights[-1, 0] * worlds[-1].distributions[node].is_rare(state)[0]))
            for node, state in query.do.items()
        }
        error = np.sqrt((by_block**2).sum(axis=2) * blocks / max(blocks - 1, 1))
        return _Pass(means, error, float(1 / (weights[:, 0] ** 2).sum(axis=2).max()), rare)

    def _values(self, world: World, factual: World) -> Floats:
        """[members, k, n]"""
        target, evidence = self._query.target, self._query.evidence
        distribution = world.distributions[target]
        is_free = self._is_last and target not in evidence.known and target not in evidence.within
        is_redrawn = self._query.counterfactual and distribution is not factual.distributions[target]
        return self._summary @ (
            distribution.expected()
            if is_free or is_redrawn
            else distribution.point_mass(world.states[target])
        )


def _interval(centre: Floats, members: Floats, error: Floats) -> tuple[Floats, Floats]:
    half = _T_95 * np.sqrt(((members[:, 1:] - members[:, :1]) ** 2).mean(axis=1) + error**2)
    return centre - half, centre + half


def _angle(chance: Floats) -> Floats:
    return np.asarray(np.arcsin(np.sqrt(chance.clip(0, 1))))
