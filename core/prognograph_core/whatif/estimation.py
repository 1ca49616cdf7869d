"""Answer a query by likelihood weighting, under each draw of the mechanisms."""

from functools import partial
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.separation import with_ancestors
from prognograph_core.whatif.mechanisms import MEMBERS
from prognograph_core.whatif.open_orders import linear_terms
from prognograph_core.whatif.queries import Query
from prognograph_core.whatif.simulation import Simulator, World, latin_hypercube

_BLOCKS = 8
_FIRST_SIZE = 128
_MIN_EFFECTIVE = 400
_SHARE_FOR_A_DIFFERENCE = 0.5
_MIN_SIGNAL = 0.2
_MAX_CELLS_IN_A_PASS = 3_000_000  # which bounds a query's time and memory
_PROBABILITY_ERROR, _NUMBER_ERROR = 0.002, 0.005  # wanted of the simulation; a number's is in deviations


class Simulated(NamedTuple):
    """An intervention gives two worlds: with it, and without."""

    centre: Floats  # [worlds, k] under the likeliest mechanisms
    members: Floats  # [worlds, members, k] on fewer patients
    error: Floats  # the centre's, from the simulation, with a third row for the difference of two worlds
    signal: Floats  # for those rows, the share of the members' variance that is not the simulation's
    effective_patients: float
    rare_shares: dict[int, float]  # for each node that is set, the patients who almost never have that state
    changes: dict[int, Floats]  # and how far its linear terms move, on average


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
        if query.recorded:
            asked |= query.reach.moved & with_ancestors(dag, [query.target])
        self._nodes = simulator.relevant_nodes(asked, evidence.known, evidence.within)
        self._settled = simulator.settled(self._nodes, evidence)
        # Unless evidence below it speaks, the target's own chances are used, and it adds no noise.
        self._is_last = set(self._nodes).isdisjoint(dag.succ[query.target])

    def run(self) -> Simulated:
        codings = [self._simulator.mechanisms.nodes[node].coding for node in self._nodes]
        most = max(_MAX_CELLS_IN_A_PASS // sum((len(c.levels) or 1) + 2 for c in codings), MEMBERS * 32)
        # A patient's baseline is not the simulation's, which then has only a difference to find.
        is_anchored = self._query.forecast_inputs is not None
        share = _SHARE_FOR_A_DIFFERENCE if is_anchored else 1
        size = min(int(share * _FIRST_SIZE), most // _BLOCKS)
        found = self._pass(1, _BLOCKS, size)
        wanted = _PROBABILITY_ERROR if self._are_probabilities else _NUMBER_ERROR
        error = found.error[2:] if is_anchored else found.error
        growth = max((error.max(initial=0) / wanted) ** 2, share * _MIN_EFFECTIVE / found.effective_patients)
        if growth > 1.5:
            size = int(min(size * growth, most // _BLOCKS))
            found = self._pass(1, _BLOCKS, size)
        drawn = self._pass(MEMBERS, _BLOCKS, max(min(size, most // MEMBERS) // _BLOCKS, 1))
        return found._replace(members=drawn.members, signal=drawn.signal)

    def _pass(self, members: int, blocks: int, size: int) -> Simulated:
        query = self._query
        shape = (members, blocks * size)
        drawn = [node for node in self._nodes if node not in query.evidence.known]
        uniforms = latin_hypercube(drawn, self._generator, blocks, size)
        worlds = [self._simulator.world(self._nodes, query.evidence, uniforms, members, self._settled)]
        if query.do:
            # Whether a recorded level changes must not depend on how it was drawn.
            recorded = query.recorded.intersection(self._nodes) & query.reach.moved
            uniforms |= latin_hypercube(sorted(recorded), self._generator, blocks, size)
            after = self._simulator.intervened(
                worlds[0], query.do, query.reach.moved, query.evidence, uniforms, members, recorded
            )
            worlds.insert(0, after)
        weights = np.array([world.weights(shape) for world in worlds])[:, :, None]
        values = np.array(
            np.broadcast_arrays(*(self._values(world, worlds[-1]) for world in worlds), weights[0])[:-1]
        )
        means = (weights * values).sum(axis=3)
        by_block = (weights * (values - means[..., None])).reshape(*means.shape, blocks, size).sum(axis=4)
        rows = means
        if query.do:
            rows, by_block = (np.concatenate([pair, pair[:1] - pair[1:]]) for pair in (means, by_block))
        rare = {
            node: float(np.sum(weights[-1, 0] * worlds[-1].distributions[node].is_rare(state)[0]))
            for node, state in query.do.items()
        }
        error = np.sqrt((by_block[:, 0] ** 2).sum(axis=2) * blocks / (blocks - 1))
        noise = ((by_block - by_block[:, :1]) ** 2).sum(axis=(1, 3)) * blocks / (blocks - 1)
        signal = (1 - noise / (((rows - rows[:, :1]) ** 2).sum(axis=1) + 1e-30)).clip(_MIN_SIGNAL)
        terms = partial(linear_terms, self._simulator.mechanisms.nodes)
        changes = {
            node: terms(node, state[0])[:, 0]
            - (terms(node, worlds[-1].states[node][0]) * weights[-1, 0]).sum(1)
            for node, state in query.do.items()
        }
        effective = float(1 / (weights[:, 0] ** 2).sum(axis=2).max())
        return Simulated(means[:, 0], means, error, signal, effective, rare, changes)

    def _values(self, world: World, factual: World) -> Floats:
        """[members, k, n]"""
        target, evidence = self._query.target, self._query.evidence
        distribution = world.distributions[target]
        is_free = self._is_last and target not in evidence.known and target not in evidence.within
        is_redrawn = target in self._query.recorded and distribution is not factual.distributions[target]
        return np.asarray(
            self._summary
            @ (
                distribution.expected()
                if is_free or is_redrawn
                else distribution.point_mass(world.states[target])
            )
        )
