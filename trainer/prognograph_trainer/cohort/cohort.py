"""Predictors and an outcome, checked and encoded."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.missing_codes import stored_declarations
from prognograph_core.columns.schema import Column, Schema
from prognograph_core.columns.study import Study
from prognograph_core.timing.assumptions import Assumption
from prognograph_trainer.cohort.outcome import Incidence, Outcome
from prognograph_trainer.cohort.timing import assumptions_of
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.sampling import Rows


@dataclass(frozen=True)
class Cohort:
    """`notes` tells the user how the outcome was read, and which rows were left out."""

    predictors: TypedTable
    outcome: Outcome
    table_rows: Rows  # [rows] indices in the table that it was built from
    study: Study = field(default_factory=Study)
    years: Floats | None = None
    subgroups: tuple[tuple[Column, Floats], ...] = ()  # columns to break results down by
    leaks: tuple[str, ...] = ()  # that the user has vouched for
    notes: tuple[str, ...] = ()

    @cached_property
    def schema(self) -> Schema:
        table = self.predictors
        return Schema(
            predictors=table.columns,
            outcome=self.outcome.column,
            unused=table.unused,
            declared_missing=stored_declarations(table.choices.missing, [*table.roles, *table.parts]),
            allowed=table.choices.allow,
            bounds_risks=True,
        )

    @cached_property
    def assumptions(self) -> dict[str, Assumption]:
        """The outcome is judged alone, so that its values tell a fold's graph nothing."""
        of_outcome = assumptions_of([self.outcome.column], self.outcome.known_values[:, None])
        return self.predictors.assumptions | of_outcome

    @property
    def inputs(self) -> Floats:
        return self.predictors.cells

    @property
    def rows(self) -> int:
        return len(self.outcome)

    def cells(self) -> Floats:
        """[rows, the schema's columns], with the outcome blank where it is not known."""
        return np.column_stack([self.inputs, self.outcome.known_values])

    def take(self, rows: Rows) -> Cohort:
        return replace(
            self,
            predictors=replace(self.predictors, cells=self.inputs[rows]),
            outcome=self.outcome.take(rows),
            table_rows=self.table_rows[rows],
            years=None if self.years is None else self.years[rows],
            subgroups=tuple((column, cells[rows]) for column, cells in self.subgroups),
        )

    def without_extremes(self) -> Cohort:
        """To describe in a bundle. Its ends are means of a few rows, and those could all be one patient's."""
        patients = self.outcome.sample.patients
        if patients is None:
            return self
        cells = self.cells()
        for index, column in enumerate(self.schema.columns):
            if column.kind == "number":
                rows = pd.Series(cells[:, index]).groupby(patients)
                ends = rows.min().nsmallest(MIN_PATIENTS).mean(), rows.max().nlargest(MIN_PATIENTS).mean()
                cells[:, index] = cells[:, index].clip(*ends)
        outcome = self.outcome if self.outcome.column.levels else replace(self.outcome, values=cells[:, -1])
        return replace(self, predictors=replace(self.predictors, cells=cells[:, :-1]), outcome=outcome)

    def as_classes(self) -> Cohort:
        """For a model that gives no curve."""
        return replace(self, outcome=self.outcome.as_classes()) if self.outcome.curve else self

    def summary(self, assumed: Mapping[str, Assumption]) -> pd.DataFrame:
        """The predictors' summary, with the outcome's type and distribution."""
        summary = self.predictors.summary(assumed)
        column = self.outcome.column
        notes = [self.predictors.notes.get(column.name), *self.outcome.summary()]
        summary.loc[column.name, ["type", "note"]] = [column.kind, "; ".join(filter(None, notes))]
        return summary

    def data_hash(self) -> str:
        weights = self.outcome.weights if self.study.time or self.study.weight else None
        extras = [part for part in (weights, self.years, self.outcome.sample.groups) if part is not None]
        if isinstance(outcome := self.outcome, Incidence):
            extras += [
                outcome.episodes.time,
                outcome.episodes.cause,
                outcome.episodes.entry,
                np.array(outcome.curve.times),
            ]
        return data_hash(self.schema, self.inputs, self.outcome.values, *extras)


def data_hash(schema: Schema, *arrays: np.ndarray) -> str:
    """The same for the same values, however their cells were written."""
    typed = {"name", "kind", "levels"}
    digest = hashlib.sha256(
        schema.model_dump_json(include={"predictors": {"__all__": typed}, "outcome": typed}).encode()
    )
    for array in arrays:
        digest.update(array.tobytes())
    return "sha256:" + digest.hexdigest()
