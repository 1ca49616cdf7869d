"""From a question's names and values to the network's nodes and states."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Cell, Floats
from prognograph_core.errors import InputError, listed, quoted, unknown_name
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.whatif.mechanisms import Mechanisms
from prognograph_core.whatif.questions import Between, Condition, Question
from prognograph_core.whatif.simulation import Evidence, Simulator


@dataclass(frozen=True)
class Query:
    target: int
    evidence: Evidence
    do: dict[int, Floats]
    counterfactual: bool
    warnings: list[str]


class QuestionReader:
    """No message repeats a value."""

    def __init__(
        self, manifest: Manifest, graph: CausalGraph, mechanisms: Mechanisms, simulator: Simulator
    ) -> None:
        self._schema = manifest.columns
        self._graph = graph
        self._simulator = simulator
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
        affected = self._simulator.descendants(do)
        if target in do or (target in given and not question.counterfactual):
            raise InputError(f"the target {quoted(self._names[target])} cannot also be set or given")
        if question.counterfactual and not do:
            raise InputError("a counterfactual needs an intervention")
        if not question.counterfactual:
            record.pop(target, None)
            if both := given & affected & set(do):
                raise InputError(
                    f"{self._listed(both)} is given, set and affected at once: ask a counterfactual"
                )
            if redrawn := affected.intersection(record):
                warnings.append(f"The patient's {self._listed(redrawn)} would change, and is drawn anew.")
            if later := affected & given:
                warnings.append(
                    f"{self._listed(later)} is affected by the intervention. It is taken as seen afterwards, "
                    "so the difference is not the whole effect, and can be biased."
                )
            record = {node: state for node, state in record.items() if node not in affected}
        elif target not in given | set(record):
            warnings.append(
                f"What happened to {quoted(self._names[target])} is not given, so it is averaged over."
            )
        for node in do:
            warnings += self._doubts(node, target)
        known = {node: state for node, state in record.items() if node not in within} | known
        return Query(target, Evidence(known, within), do, question.counterfactual, warnings)

    def intervention(self, do: Mapping[str, Cell], warnings: list[str]) -> dict[int, Floats]:
        return {self._node(name): self._state(self._node(name), cell, warnings) for name, cell in do.items()}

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
        for name, cell in patient.items():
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

    def _doubts(self, node: int, target: int) -> list[str]:
        name = self._names[node]
        doubts = []
        if target not in self._simulator.descendants([node]):
            doubts.append(
                f"The graph has no path from {quoted(name)} to {quoted(self._names[target])}, so setting it "
                "changes nothing here. That is no evidence of no effect: `effect` estimates one."
            )
        return doubts + self._graph.direction_warnings(name)

    def _listed(self, nodes: set[int]) -> str:
        return listed(self._names[node] for node in sorted(nodes))
