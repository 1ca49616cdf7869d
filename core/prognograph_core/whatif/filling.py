"""The distribution of each blank cell, given the rest of its patient's row."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.whatif.simulation import Evidence, Simulator, latin_hypercube

_DRAWS = 256
_MAX_CELLS_AT_ONCE = 2_000_000


def draws_of_blanks(
    simulator: Simulator, states: Floats, wanted: int, seed: int
) -> Iterator[tuple[int, list[int], Floats, Floats]]:
    """states: [rows, nodes]. Yields one of the first `wanted` nodes, rows that lack it, and [rows, draws] of
    its states and of their weights. Every row gets the same uniforms, so none depends on the others.
    """
    uniforms = latin_hypercube(range(states.shape[1]), np.random.default_rng(seed), 1, _DRAWS)
    mechanisms = simulator.mechanisms.nodes
    # A blank that has no link to those being drawn matters little, and is taken to be as usual.
    completed = np.where(np.isnan(states), [mechanism.usual_state for mechanism in mechanisms], states)
    for (nodes, blanks, filled), all_rows in _alike(simulator, np.isnan(states), wanted).items():
        known = {near for node in nodes for near in (node, *mechanisms[node].parents)}.difference(blanks)
        step = max(1, _MAX_CELLS_AT_ONCE // (_DRAWS * 8 * len(nodes)))
        for first in range(0, len(all_rows), step):
            rows = all_rows[first : first + step]
            # Patients take the place of members, along the first axis.
            evidence = Evidence({node: completed[rows, node, None] for node in known})
            world = simulator.world(list(nodes), evidence, uniforms, members=1)
            weights = world.weights((len(rows), _DRAWS))
            for node in filled:
                yield node, rows, np.broadcast_to(world.states[node], weights.shape), weights


def _alike(
    simulator: Simulator, is_blank: np.ndarray, wanted: int
) -> dict[tuple[tuple[int, ...], ...], list[int]]:
    """Blanks that bear on each other are drawn together, for all the rows that have just those."""
    by_pattern = defaultdict(list)
    groups: dict[tuple[tuple[int, ...], ...], list[int]] = defaultdict(list)
    for row in np.flatnonzero(is_blank[:, :wanted].any(axis=1)).tolist():
        by_pattern[is_blank[row].tobytes()].append(row)
    for rows in by_pattern.values():
        known = set(np.flatnonzero(~is_blank[rows[0]]).tolist())
        left = set(range(wanted)) - known
        for node in reversed(simulator.order):  # effects first, as drawing one takes in its causes
            if node in left:
                nodes = simulator.relevant_nodes([node], known)
                blanks = tuple(near for near in nodes if near not in known)
                groups[tuple(nodes), blanks, tuple(sorted(left.intersection(blanks)))] += rows
                left.difference_update(blanks)
    return groups
