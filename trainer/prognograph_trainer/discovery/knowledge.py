"""What the user knows about the graph before seeing the data, and the files that say it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import networkx as nx
import numpy as np
import yaml
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, model_validator

from prognograph_core.documents import document, named
from prognograph_core.errors import InputError, listed, quoted, unknown_name
from prognograph_core.graph_reading import read_graph
from prognograph_core.graphs.graph import CausalGraph, check_acyclic
from prognograph_core.graphs.pdag import Pdag, bitset

MAX_KNOWLEDGE_BYTES = 256 * 2**10
_MAX_NESTING = 3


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
    """What is known of a graph beforehand. An edge is a pair of columns, or is written `cause -> effect`.

    Args:
        tiers: Lists of columns in time order. Nothing causes a column of an earlier tier.
        required: Edges that the graph must have.
        forbidden: Edges that it must not.
        complete: Whether the required edges are the whole graph.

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
        index = {name: index for index, name in enumerate(names)}
        tier_of = self._tier_of()
        tier = np.array([tier_of.get(name, np.nan) for name in names])
        allowed = ~(tier[:, None] > tier) & ~np.eye(len(names), dtype=bool) & (not self.complete)
        if sink is not None:
            allowed[index[sink]] &= tier > tier[index[sink]]
        for source, target in self.forbidden:
            if source in index and target in index:
                allowed[index[source], index[target]] = False
        required = np.zeros_like(allowed)
        for source, target in self.required:
            required[index[source], index[target]] = True
        return Constraints((allowed & ~required.T) | required, required)

    def later_than(self, name: str) -> set[str]:
        tier_of = self._tier_of()
        return {other for other, tier in tier_of.items() if tier > tier_of.get(name, len(self.tiers))}

    def _tier_of(self) -> dict[str, int]:
        return {name: tier for tier, names in enumerate(self.tiers) for name in names}


def read_knowledge(
    knowledge: Knowledge | Path | str | None, graph: CausalGraph | Path | str | None = None
) -> Knowledge:
    """Each may be a file. A graph fixes every edge, and must agree with the knowledge if there is any."""
    if isinstance(knowledge, Path | str):
        with document(Path(knowledge), MAX_KNOWLEDGE_BYTES) as content:
            knowledge = Knowledge.model_validate(_fields(content))
    knowledge = knowledge or Knowledge()
    if graph:
        edges = (graph if isinstance(graph, CausalGraph) else read_graph(graph)).edges
        with named("the graph" if isinstance(graph, CausalGraph) else graph):
            if loose := next((edge for edge in edges if not edge.directed), None):
                raise InputError(f"the edge between {loose.source} and {loose.target} needs a direction")
            arrows = tuple((edge.source, edge.target) for edge in edges)
            if absent := set(knowledge.required).difference(arrows):
                raise InputError(f"it lacks the required edge {' -> '.join(min(absent))}")
            knowledge = Knowledge(
                tiers=knowledge.tiers, required=arrows, forbidden=knowledge.forbidden, complete=True
            )
    return knowledge


def _fields(content: bytes) -> object:
    try:
        _check_plain(content)
        # BaseLoader leaves every scalar as text, so that a column may be called "no" or "1971".
        fields = yaml.load(content, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise InputError(str(error)) from None
    return (
        {key: value for key, value in fields.items() if value != ""} if isinstance(fields, dict) else fields
    )


def _check_plain(content: bytes) -> None:
    """Aliases and deep nesting let a small file take any amount of time."""
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_NESTING or isinstance(event, yaml.AliasEvent):
            raise InputError("it must hold plain lists of column names, with no aliases or deeper lists")
    node = yaml.compose(content, yaml.BaseLoader)
    keys = [str(key.value) for key, _ in node.value] if isinstance(node, yaml.MappingNode) else []
    if len(set(keys)) < len(keys):
        raise InputError("a heading is given twice, and the first would be lost")
