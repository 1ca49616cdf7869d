"""What the user knows about the graph before seeing the data, and the files that say it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import permutations, product
from pathlib import Path
from typing import Annotated, Self

import networkx as nx
import yaml
from pydantic import BeforeValidator, model_validator

from prognograph_core.documents import document, named
from prognograph_core.errors import InputError, listed, quoted, unknown_name
from prognograph_core.graph_reading import read_graph
from prognograph_core.graphs.graph import CausalGraph, check_acyclic
from prognograph_core.timing.assumptions import Assumption, Stage
from prognograph_trainer.cohort.answers import Answers

MAX_KNOWLEDGE_BYTES = 256 * 2**10
_MAX_NESTING = 3


def _split_arrow(edge: object) -> object:
    ends = [name.strip() for name in edge.split("->")] if isinstance(edge, str) else edge
    if not (isinstance(ends, list | tuple) and len(ends) == 2 and all(isinstance(end, str) for end in ends)):
        raise ValueError("write an edge as cause -> effect")
    return ends


_WrittenArrow = Annotated[tuple[str, str], BeforeValidator(_split_arrow)]


class Knowledge(Answers, frozen=True, extra="forbid"):
    """What is known of a table beforehand. An edge is a pair of columns, or is written `cause -> effect`.

    It also takes the keywords of `fit` that say how to read the table, and columns' `labels` and `units`.

    Args:
        tiers: Lists of columns in time order. Nothing causes a column of an earlier tier.
        exogenous: Columns that nothing causes, such as a randomised arm.
        required: Edges that the graph must have.
        forbidden: Edges that it must not.
        undirected: Pairs that it must join, in whichever direction.
        complete: Whether the required and undirected edges are the whole graph.
        assumptions: Whether to assume, where the above is silent, what the columns' names and values suggest.

    >>> Knowledge(tiers=[["age"], ["bmi"]], required=["age -> bmi"]).required
    (('age', 'bmi'),)
    """

    tiers: tuple[tuple[str, ...], ...] = ()
    exogenous: tuple[str, ...] = ()
    required: tuple[_WrittenArrow, ...] = ()
    forbidden: tuple[_WrittenArrow, ...] = ()
    undirected: tuple[tuple[str, str], ...] = ()
    complete: bool = False
    assumptions: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        tier_of = self.tier_of()
        if twice := {
            name for tier, names in enumerate(self.tiers) for name in names if tier_of[name] != tier
        }:
            raise ValueError(f"{listed(sorted(twice))} is in two tiers")
        check_acyclic(nx.DiGraph(self.required), "the required edges")
        forbidden = set(self.forbidden)
        for source, target in self.required:
            if (source, target) in forbidden:
                raise ValueError(f"{source} -> {target} is both required and forbidden")
            if target in self.exogenous:
                raise ValueError(f"{source} -> {target} is required, but {target} is exogenous")
            if tier_of.get(source, -1) > tier_of.get(target, len(self.tiers)):
                raise ValueError(
                    f"{source} -> {target} is required, but runs from a later tier to an earlier"
                )
        return self

    def check_names(self, used: Collection[str], unused: Collection[str]) -> None:
        """A column that is left out may be in a tier or a forbidden edge, so one file serves many models."""
        known = {*used, *unused}
        for group in (*self.tiers, self.exogenous, *self.forbidden, *self.required, *self.undirected):
            for name in group:
                if name not in known:
                    raise InputError(f"{unknown_name('column', name, known)} in the knowledge or graph")
        if left_out := {name for edge in self.required + self.undirected for name in edge}.difference(used):
            raise InputError(f"a required edge needs column {quoted(min(left_out))}, which is left out")

    def assumed(self, assumptions: Mapping[str, Assumption]) -> dict[str, Assumption]:
        """Those that stay in force. A column that the knowledge shows to be misjudged loses its own."""
        declared = dict.fromkeys(self.exogenous, Assumption(stage=Stage.EXOGENOUS))
        if not self.assumptions:
            return declared
        tier_of = self.tier_of()
        placed = [name for name in tier_of if name in assumptions]
        # Of the columns that nothing is assumed of, the first and the last can stand for all.
        others = [name for name in tier_of if name not in assumptions]
        placed += [*others[:1], *others[-1:], *(part for name in placed for part in assumptions[name].parts)]
        pairs = permutations({name for name in placed if name in tier_of}, 2)
        stated = [(a, b) for a, b in pairs if tier_of[a] < tier_of[b]] + list(self.required)
        known = defaultdict(Assumption, {**assumptions, **declared})
        misjudged = {b for a, b in self.forbidden if known[b].is_computed and a in known[b].parts}
        for earlier, later in stated:
            first, second = known[earlier], known[later]
            if later in first.parts:
                misjudged.add(earlier)
            elif second.stage == Stage.EXOGENOUS:
                if first.stage != Stage.EXOGENOUS and not first.is_computed:
                    misjudged.add(later)
            elif second.precedes(first):
                misjudged |= {earlier, later}
        return {name: kept for name, kept in assumptions.items() if name not in misjudged} | declared

    def with_parts(self, parts: Mapping[str, Sequence[str]]) -> Self:
        """What is known of a column of pressures is known of both its sides."""

        def expanded(*names: str) -> tuple[str, ...]:
            return tuple(part for name in names for part in parts.get(name, [name]))

        edges = {
            kind: tuple(pair for a, b in getattr(self, kind) for pair in product(expanded(a), expanded(b)))
            for kind in ("required", "forbidden", "undirected")
        }
        tiers = tuple(expanded(*tier) for tier in self.tiers)
        return self.model_copy(update=edges | {"tiers": tiers, "exogenous": expanded(*self.exogenous)})

    def later_than(self, name: str) -> set[str]:
        tier_of = self.tier_of()
        return {other for other, tier in tier_of.items() if tier > tier_of.get(name, len(self.tiers))}

    def tier_of(self) -> dict[str, int]:
        return {name: tier for tier, names in enumerate(self.tiers) for name in names}


def read_knowledge(
    knowledge: Knowledge | Path | str | None,
    graph: CausalGraph | Path | str | None = None,
    assumptions: bool = True,
) -> Knowledge:
    """Each may be a file. A graph fixes every edge, and must agree with the knowledge if there is any."""
    if isinstance(knowledge, Path | str):
        with document(Path(knowledge), MAX_KNOWLEDGE_BYTES) as content:
            knowledge = Knowledge.model_validate(_fields(content))
    knowledge = knowledge or Knowledge()
    if not assumptions:
        knowledge = knowledge.model_copy(update={"assumptions": False})
    if graph:
        edges = (graph if isinstance(graph, CausalGraph) else read_graph(graph)).edges
        with named("the graph" if isinstance(graph, CausalGraph) else graph):
            arrows = tuple((edge.source, edge.target) for edge in edges if edge.directed)
            lines = tuple((edge.source, edge.target) for edge in edges if not edge.directed)
            if absent := set(knowledge.required).difference(arrows):
                raise InputError(f"it lacks the required edge {' -> '.join(min(absent))}")
            fixed = {"required": arrows, "undirected": lines, "complete": True}
            knowledge = Knowledge.model_validate(dict(knowledge) | fixed)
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
