"""From knowledge and assumptions to the edges that a search may find, and the order that is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from prognograph_core.graphs.edges import Arrow, Basis
from prognograph_core.graphs.pdag import Pdag, bitset
from prognograph_core.timing.assumptions import Assumption, Stage
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.statistics.sampling import Mask

_BASES: tuple[Basis | None, ...] = (None, *get_args(Basis.__value__))


class KnownOrder:
    """A partial order of the nodes, with the basis of each pair. It stays transitive as it grows."""

    def __init__(self, size: int) -> None:
        self._bases: NDArray[np.int8] = np.zeros((size, size), np.int8)

    @property
    def before(self) -> Mask:
        """[d, d] whether the row comes before the column."""
        return self._bases > 0

    def basis(self, earlier: int, later: int) -> Basis | None:
        return _BASES[int(self._bases[earlier, later])]

    def extend(self, pairs: Mask, basis: Basis) -> None:
        """Add those that do not contradict what is known already."""
        before = self.before
        for node in np.flatnonzero(pairs.any(axis=1)):
            later = pairs[node] & ~before[node] & ~before[:, node]
            later[node] = False
            if later.any():
                earlier = np.append(np.flatnonzero(before[:, node]), node)
                before[earlier] |= later | before[later].any(axis=0)
        self._bases[before & (self._bases == 0)] = _BASES.index(basis)


@dataclass(frozen=True)
class Constraints:
    """The masks are [d, d], row causing column. Required edges are allowed, and form no cycle."""

    allowed: Mask
    required: Mask
    order: KnownOrder

    @cached_property
    def allowed_sets(self) -> list[int]:
        """Each node's possible parents."""
        return [bitset(np.flatnonzero(column)) for column in self.allowed.T]

    @cached_property
    def required_sets(self) -> list[int]:
        return [bitset(np.flatnonzero(column)) for column in self.required.T]

    def orient(self, pdag: Pdag) -> bool:
        """Direct the edges that may point only one way, required ones first, and say if there were any."""
        allowed = self.allowed_sets
        one_way = [
            (source, target)
            for a, b in pdag.lines()
            for source, target in ((a, b), (b, a))
            if not allowed[source] >> target & 1
        ]
        for source, target in sorted(one_way, key=lambda arrow: not self.required[arrow]):
            if pdag.may_orient(source, target):
                pdag.orient(source, target)
            else:
                pdag.remove(source, target)
        return bool(one_way)

    def class_of(self, dag: Pdag) -> Pdag:
        """An edge is directed if the data or the knowledge settle it."""
        pattern = dag.equivalence_class()
        if self.orient(pattern):
            pattern.close()
        return pattern


def constraints_of(
    names: Sequence[str], knowledge: Knowledge, assumptions: Mapping[str, Assumption], sink: str | None = None
) -> Constraints:
    """The `sink` causes nothing, except by a required edge or in a later tier than its own."""
    in_force = knowledge.assumed(assumptions)
    assumed = [in_force.get(name, Assumption()) for name in names]
    tier_of = knowledge.tier_of()
    tiers = np.array([tier_of.get(name, np.nan) for name in names])
    is_sink = np.array([name == sink for name in names])
    is_exogenous = np.array([assumption.stage == Stage.EXOGENOUS for assumption in assumed])
    is_computed = np.array([assumption.is_computed for assumption in assumed]) & ~is_sink
    required, forbidden = _matrix(names, knowledge.required), _matrix(names, knowledge.forbidden)
    parts = _matrix(names, [(part, name) for name in in_force for part in in_force[name].parts])

    order = KnownOrder(len(names))
    order.extend(required, "knowledge")
    order.extend(tiers[:, None] < tiers, "knowledge")
    order.extend(np.outer(is_exogenous, ~is_exogenous), "exogenous")
    order.extend(np.outer(~is_sink, is_sink), "outcome last")
    order.extend(parts, "formula")
    if knowledge.assumptions:
        for pairs in _by_time(assumed):  # the tiers alone order the columns that they place
            order.extend(
                pairs & ~is_computed[:, None] & ~is_computed & (tiers[:, None] != tiers), "time order"
            )
    # A computed column is settled the moment that its parts are.
    after_parts = parts.T.astype(np.float32) @ ~order.before == 0
    order.extend(after_parts & is_computed[:, None] & ~is_computed & (tiers[:, None] != tiers), "time order")

    allowed = ~order.before.T & ~(tiers[:, None] > tiers) & ~is_exogenous & (parts | ~is_computed)
    if np.any(is_sink & is_exogenous):
        # To predict age, the search must find what goes with it. Those edges are published the other way.
        allowed = (allowed | is_sink) & ~is_sink[:, None]
    allowed &= ~forbidden & ~np.eye(len(names), dtype=bool) & (not knowledge.complete)
    required |= parts & is_computed & allowed
    required |= _oriented(_matrix(names, knowledge.undirected), order.before | required, forbidden)
    return Constraints((allowed & ~required.T) | required, required, order)


def _matrix(names: Sequence[str], arrows: Sequence[Arrow]) -> Mask:
    index = {name: index for index, name in enumerate(names)}
    matrix = np.zeros((len(names), len(names)), bool)
    for source, target in arrows:
        if source in index and target in index:
            matrix[index[source], index[target]] = True
    return matrix


def _by_time(assumed: Sequence[Assumption]) -> tuple[Mask, Mask]:
    """The pairs that visits order, and then all that are ordered."""
    timings = [assumption.model_copy(update={"parts": ()}) for assumption in assumed]
    distinct = {timing: index for index, timing in enumerate(dict.fromkeys(timings))}
    indices = [distinct[timing] for timing in timings]
    pairs = np.array([[a.precedes(b) for b in distinct] for a in distinct])[np.ix_(indices, indices)]
    has_visit = np.array([timing.visit is not None for timing in timings])
    return pairs & has_visit[:, None] & has_visit, pairs


def _oriented(lines: Mask, before: Mask, forbidden: Mask) -> Mask:
    """A direction for each, with no cycle. A search needs one, though it is not published."""
    if not lines.any():
        return lines
    order = KnownOrder(len(lines))
    for pairs in (before, (lines | lines.T) & forbidden.T, lines):
        order.extend(pairs, "knowledge")
    return np.asarray((lines | lines.T) & order.before)
