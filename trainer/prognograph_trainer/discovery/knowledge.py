"""What the user knows about the graph before seeing the data."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, model_validator

from prognograph_core.errors import InputError, listed, quoted, unknown_name
from prognograph_core.graphs.graph import check_acyclic
from prognograph_core.graphs.pdag import Pdag, bitset


def _split_arrow(edge: object) -> object:
    ends = [name.strip() for name in edge.split("->")] if isinstance(edge, str) else edge
    if not (isinstance(ends, list | tuple) and len(ends) == 2 and all(isinstance(end, str) for end in ends)):
        raise ValueError("write an edge as cause -> effect")
    return ends


_WrittenArrow = Annotated[tuple[str, str], BeforeValidator(_split_arrow)]


@dataclass(frozen=True)
class Constraints:
    """Both are [d, d], row causing column. Required edges are allowed, and form no cycle."""

    allowed: NDArray[np.bool_]
    required: NDArray[np.bool_]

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


class Knowledge(BaseModel, frozen=True, extra="forbid"):
    """Nothing causes a column of an earlier tier. If `complete`, the required edges are the whole graph.

    >>> Knowledge(tiers=[["age"], ["bmi"]], required=["age -> bmi"]).required
    (('age', 'bmi'),)
    """

    tiers: tuple[tuple[str, ...], ...] = ()
    required: tuple[_WrittenArrow, ...] = ()
    forbidden: tuple[_WrittenArrow, ...] = ()
    complete: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        tier_of = self._tier_of()
        if twice := {
            name for tier, names in enumerate(self.tiers) for name in names if tier_of[name] != tier
        }:
            raise ValueError(f"{listed(sorted(twice))} is in two tiers")
        check_acyclic(nx.DiGraph(self.required), "the required edges")
        forbidden = set(self.forbidden)
        for source, target in self.required:
            if (source, target) in forbidden:
                raise ValueError(f"{source} -> {target} is both required and forbidden")
            if tier_of.get(source, -1) > tier_of.get(target, len(self.tiers)):
                raise ValueError(
                    f"{source} -> {target} is required, but runs from a later tier to an earlier"
                )
        return self

    def check_names(self, used: Collection[str], unused: Collection[str]) -> None:
        """A column that is left out may be in a tier or a forbidden edge, so one file serves many models."""
        known = {*used, *unused}
        for group in (*self.tiers, *self.forbidden, *self.required):
            for name in group:
                if name not in known:
                    raise InputError(f"{unknown_name('column', name, known)} in the knowledge or graph")
        if left_out := {name for edge in self.required for name in edge}.difference(used):
            raise InputError(f"a required edge needs column {quoted(min(left_out))}, which is left out")

    def constraints(self, names: Sequence[str], sink: str | None) -> Constraints:
        """The `sink` causes nothing, except by a required edge or in a later tier than its own."""
        place = {name: place for place, name in enumerate(names)}
        tier_of = self._tier_of()
        tier = np.array([tier_of.get(name, np.nan) for name in names])
        allowed = ~(tier[:, None] > tier) & ~np.eye(len(names), dtype=bool) & (not self.complete)
        if sink is not None:
            allowed[place[sink]] &= tier > tier[place[sink]]
        for source, target in self.forbidden:
            if source in place and target in place:
                allowed[place[source], place[target]] = False
        required = np.zeros_like(allowed)
        for source, target in self.required:
            required[place[source], place[target]] = True
        return Constraints((allowed & ~required.T) | required, required)

    def later_than(self, name: str) -> set[str]:
        tier_of = self._tier_of()
        return {other for other, tier in tier_of.items() if tier > tier_of.get(name, len(self.tiers))}

    def _tier_of(self) -> dict[str, int]:
        return {name: tier for tier, names in enumerate(self.tiers) for name in names}
