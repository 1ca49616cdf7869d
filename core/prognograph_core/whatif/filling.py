"""The distribution of each blank cell, given the rest of its patient's row."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import batched
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.whatif.simulation import Simulator, latin_hypercube, normalised

_DRAWS = 256
_MAX_CELLS_AT_ONCE = 4_000_000
# What a case does with a node.
_WEIGHS, _DRAWS_ONLY, _FILLS = 1, 2, 3


class _Case(NamedTuple):
    """Some of a row's blanks, which bear on each other and so are drawn together."""

    row: int
    roles: np.ndarray  # [nodes]


def draws_of_blanks(
    simulator: Simulator, states: Floats, wanted: int, seed: int
) -> Iterator[tuple[int, list[int], Floats, Floats]]:
    """states: [rows, nodes]. Yields one of the first `wanted` nodes, rows that lack it, and [rows, draws] of
    its states and of their weights. Every row gets the same uniforms, so none depends on the others.
    """
    nodes = states.shape[1]
    uniforms = latin_hypercube(range(nodes), np.random.default_rng(seed), 1, _DRAWS)
    mechanisms = simulator.mechanisms.nodes
    # A blank that has no link to those being drawn matters little, and is taken to be as usual.
    completed = np.where(np.isnan(states), [mechanism.usual_state for mechanism in mechanisms], states)
    at_once = max(1, _MAX_CELLS_AT_ONCE // (_DRAWS * nodes))
    for cases in batched(_cases(simulator, np.isnan(states), wanted), at_once, strict=False):
        rows, roles = map(np.array, zip(*cases, strict=True))
        draws, weights = _simulated(simulator, completed[rows], roles, uniforms)
        for node in np.flatnonzero((roles == _FILLS).any(axis=0)).tolist():
            filled = roles[:, node] == _FILLS
            yield node, rows[filled].tolist(), draws[node, filled].astype(float), weights[filled]


def _simulated(
    simulator: Simulator, states: Floats, roles: np.ndarray, uniforms: Mapping[int, Floats]
) -> tuple[np.ndarray, Floats]:
    """[cases, nodes] of each -> [nodes, cases, draws] of states, and [cases, draws] of weights."""
    mechanisms = simulator.mechanisms
    draws: np.ndarray = states.T[:, :, None].astype(np.float32).repeat(_DRAWS, axis=2)
    logs = np.zeros((len(states), _DRAWS))
    is_drawn = roles >= _DRAWS_ONLY
    for node in simulator.order:
        parents = list(mechanisms.nodes[node].parents)
        varies = is_drawn[:, parents].any(axis=1)
        # Cases take the place of members, along the first axis. With fixed parents, one draw serves for all.
        for chosen, width in ((is_drawn[:, node] & ~varies, 1), (is_drawn[:, node] & varies, _DRAWS)):
            if chosen.any():
                distribution = mechanisms.distribution(node, [draws[p, chosen, :width] for p in parents], 1)
                draws[node, chosen] = distribution.draw(uniforms[node])
        if (chosen := (roles[:, node] == _WEIGHS) & varies).any():
            distribution = mechanisms.distribution(node, [draws[p, chosen] for p in parents], 1)
            logs[chosen] += distribution.log_likelihood(states[chosen, node, None])
    return draws, normalised(logs)


def _cases(simulator: Simulator, is_blank: np.ndarray, wanted: int) -> Iterator[_Case]:
    @cache
    def groups(pattern: bytes) -> list[np.ndarray]:
        known = {node for node, blank in enumerate(pattern) if not blank}
        left = set(range(wanted)) - known
        found = []
        for node in reversed(simulator.order):  # effects first, as drawing one takes in its causes
            if node in left:
                nodes = simulator.relevant_nodes([node], known)
                roles = np.zeros(len(pattern), np.int8)
                roles[nodes] = [
                    _WEIGHS if n in known else _FILLS if n in left else _DRAWS_ONLY for n in nodes
                ]
                found.append(roles)
                left.difference_update(nodes)
        return found

    for row in np.flatnonzero(is_blank[:, :wanted].any(axis=1)).tolist():
        yield from (_Case(row, roles) for roles in groups(is_blank[row].tobytes()))
