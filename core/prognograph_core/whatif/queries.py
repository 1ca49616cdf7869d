"""From a question's names and values to the network's nodes and states."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Cell, Floats
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, listed, quoted, unknown_name
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.whatif.interventions import Followers, Reach
from prognograph_core.whatif.mechanisms import Mechanisms
from prognograph_core.whatif.questions import Between, Condition, Question
from prognograph_core.whatif.simulation import Evidence


@dataclass(frozen=True)
class Query:
    target: int
    evidence: Evidence
    do: dict[int, Floats]
    reach: Reach
    recorded: set[int]  # the nodes whose evidence is from before the intervention
    is_one_patient: bool
    forecast_inputs: Floats | None  # [1, predictors] if the baseline is the outcome model's to give
    is_of_cohort: bool  # whether it is for the training table to correct
    warnings: list[str]


class QuestionReader:
    """No message repeats a value."""

    def __init__(
        self, manifest: Manifest, graph: CausalGraph, mechanisms: Mechanisms, followers: Followers
    ) -> None:
        self._schema = manifest.columns
        self._graph = graph
        self._followers = followers
        self._names, self._columns = manifest.columns.node_names, manifest.columns.columns
        self._nodes = {name: node for node, name in enumerate(self._names)}
        self._codings = [mechanism.coding for mechanism in mechanisms.nodes]
        self._outcome_is_derived = manifest.study.derives_outcome

    def query(self, question: Question) -> Query:
        target = self._node(question.target or self._schema.outcome.name)
        warnings = list[str]()
        do = self.intervention(question.do, warnings)
        known, within = self._conditions(question.given, warnings)
        given = {*known, *within}
        record = self._record(question.patient, warnings)
        if target in do or (target in given and not question.counterfactual):
            raise InputError(f"the target {quoted(self._names[target])} cannot also be set or given")
        if wholes := [node for node in do if target in self._followers.last_parts(node)]:
            raise InputError(
                f"{self._listed(wholes)} is computed from the target {quoted(self._names[target])}: "
                "set that, and ask what follows"
            )
        if question.counterfactual and not do:
            raise InputError("a counterfactual needs an intervention")
        reach = self._followers.reach(do, target, given)
        outcome = len(self._names) - 1
        if not question.counterfactual:
            record.pop(outcome if do else target, None)
            if both := given & self._followers.of(do) & set(do):
                raise InputError(
                    f"{self._listed(both)} is given, set and affected at once: ask a counterfactual"
                )
            if later := reach.moved & given:
                warnings.append(
                    f"{self._listed(later)} is affected by the intervention. It is taken as seen afterwards, "
                    "so the difference is not the whole effect, and can be biased."
                )
        elif target not in given | set(record):
            warnings.append(
                f"What happened to {quoted(self._names[target])} is not given, so it is averaged over."
            )
        warnings += self._doubts(do, target, reach)
        recorded = {*record, *given} if question.counterfactual else set(record) - given
        inputs = None
        is_forecast = target == outcome and outcome not in {*record, *given}
        if is_forecast and question.patient and not within:
            cells = {**question.patient, **question.given}
            inputs = np.array([[_code(column, cells) for column in self._schema.predictors]], float)
        evidence = Evidence(
            {node: state for node, state in record.items() if node not in within} | known, within
        )
        return Query(
            target,
            evidence,
            do,
            reach,
            recorded,
            bool(question.patient),
            inputs,
            is_forecast and not question.patient,
            warnings,
        )

    def intervention(self, do: Mapping[str, Cell], warnings: list[str]) -> dict[int, Floats]:
        states = {
            self._node(name): self._state(self._node(name), cell, warnings)
            for name, cell in self._schema.split_row(do).items()
        }
        for node in states:
            if (parts := self._followers.last_parts(node)) and states.keys().isdisjoint(parts):
                warnings.append(
                    f"{quoted(self._names[node])} is computed from {self._listed(parts)}, "
                    "so setting that gives a closer answer."
                )
        return states

    def _node(self, name: str) -> int:
        if name not in self._nodes:
            if name in self._schema.unused:
                raise InputError(f"the model does not read column {quoted(name)}")
            raise InputError(unknown_name("column", name, self._names))
        return self._nodes[name]

    def _state(self, node: int, cell: Cell, warnings: list[str]) -> Floats:
        column, coding = self._columns[node], self._codings[node]
        code = column.encode_cell(cell)
        if math.isnan(code):
            raise InputError(f"column {quoted(column.name)} needs a value, not a blank")
        if column.levels and code == len(column.levels):
            raise InputError(f"column {quoted(column.name)} takes one of {listed(column.levels)}")
        if coding.levels and code not in coding.levels:
            warnings.append(
                f"The value of {quoted(column.name)} is outside the training data: the nearest is used."
            )
        elif not coding.levels and not coding.low <= code <= coding.high:
            warnings.append(
                f"The value of {quoted(column.name)} is outside the training data, "
                f"which run from about {coding.low:.4g} to {coding.high:.4g}."
            )
        return coding.states(np.array([[code]], float))

    def _conditions(
        self, given: Mapping[str, Condition], warnings: list[str]
    ) -> tuple[dict[int, Floats], dict[int, Floats]]:
        known, within = {}, {}
        for name, condition in given.items():
            node = self._node(name)
            if isinstance(condition, Between):
                within[node] = self._range(node, condition)
            elif isinstance(condition, str) or not isinstance(condition, Collection):
                known[node] = self._state(node, condition, warnings)
            elif (levels := self._codings[node].levels) and len(condition):
                states = [self._state(node, cell, warnings) for cell in set(condition)]
                within[node] = np.isin(np.arange(len(levels)), states).astype(float)
            else:
                raise InputError(
                    f"column {quoted(name)} takes a value or a range, or if it has levels, a list of them"
                )
        return known, within

    def _range(self, node: int, between: Between) -> Floats:
        name = quoted(self._names[node])
        coding = self._codings[node]
        low, high = between
        if self._columns[node].kind != "number":
            raise InputError(f"column {name} is not a number, and takes no range")
        if coding.levels:
            allowed = np.array([low <= level <= high for level in coding.levels], float)
            if allowed.any():
                return allowed
        else:
            if coding.is_whole:
                low, high = np.ceil(low) - 0.5, np.floor(high) + 0.5
            if low < high and low <= coding.high and high >= coding.low:
                return coding.states(np.array([low, high], float))
        raise InputError(f"the training data have next to nobody in that range of {name}")

    def _record(self, patient: Mapping[str, Cell], warnings: list[str]) -> dict[int, Floats]:
        record = {}
        for name, cell in self._schema.split_row(patient).items():
            if name in self._schema.unused or (
                self._outcome_is_derived and name == self._schema.outcome.name
            ):
                continue
            column = self._columns[self._node(name)]
            code = column.encode_cell(cell)
            if column.levels and code == len(column.levels):
                warnings.append(f"The patient's {quoted(name)} has an unseen level, and is read as missing.")
            elif not math.isnan(code):
                record[self._nodes[name]] = self._state(self._nodes[name], cell, warnings)
        return record

    def _doubts(self, do: Collection[int], target: int, reach: Reach) -> list[str]:
        aim = quoted(self._names[target])
        doubts = []
        for node in do:
            name = self._names[node]
            if node in reach.acting or self._followers.last_parts(node):
                doubts += self._graph.direction_warnings(name)
            elif self._followers.cannot_cause(node, target):
                doubts.append(f"{aim} is fixed before {quoted(name)}, so setting that cannot change it.")
            else:
                remedy = "train the model again" if self._graph.learnt else "`effect` estimates one"
                doubts.append(
                    f"The graph has no path from {quoted(name)} to {aim}, so nothing changes here. "
                    f"That is no evidence of no effect: {remedy}."
                )
        if reach.acting and reach.may_precede:
            doubts.append(
                f"It is not known whether {aim} comes after {self._listed(reach.acting)}. "
                "The estimate assumes that it does, and the interval also allows for no effect."
            )
        if reach.unordered:
            doubts.append(
                f"The estimate holds {self._listed(reach.unordered)} fixed, as it is not known whether they "
                f"follow {self._listed(reach.acting)}. The interval also spans the orders in which they do: "
                "time tiers in a knowledge file narrow it."
            )
        return doubts

    def _listed(self, nodes: Collection[int]) -> str:
        return listed(self._names[node] for node in sorted(nodes))


def _code(column: Column, cells: Mapping[str, Any]) -> float:
    return column.encode_cell(cells[column.name]) if column.name in cells else math.nan
