"""Predictors and an outcome, checked and encoded for training."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column, Schema
from prognograph_core.columns.study import Study
from prognograph_trainer.cohort.roles import Strata
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.evaluation.truth import Truth


@dataclass(frozen=True)
class Cohort:
    """`notes` tells the user how the outcome was read, and which rows were left out."""

    predictors: TypedTable
    outcome_column: Column
    outcome: Floats  # [rows] a class's code, or the number itself
    weights: Floats  # [rows] 0 for a patient lost before the horizon; 1 for all if none was
    table_rows: NDArray[np.intp]  # [rows] places in the table that it was built from
    study: Study = field(default_factory=Study)
    years: Floats | None = None
    groups: NDArray[np.intp] | None = None
    subgroups: tuple[Strata, ...] = ()
    losses_depend_on: tuple[str, ...] = ()
    leaks: tuple[str, ...] = ()  # that the user has vouched for
    notes: tuple[str, ...] = ()

    @cached_property
    def schema(self) -> Schema:
        return Schema(
            predictors=self.predictors.columns, outcome=self.outcome_column, unused=self.predictors.unused
        )

    @property
    def inputs(self) -> Floats:
        return self.predictors.cells

    @property
    def rows(self) -> int:
        return len(self.outcome)

    @property
    def classes(self) -> int:
        """0 for a numeric outcome."""
        return len(self.outcome_column.levels)

    @property
    def truth(self) -> Truth:
        return Truth(self.outcome, self.weights, self.classes, self.groups)

    @property
    def known_outcome(self) -> Floats:
        """NaN for a patient who was lost."""
        return np.where(self.weights > 0, self.outcome, np.nan)

    def class_counts(self) -> dict[str, int]:
        counts = self.truth.counts.tolist() if self.classes else []
        return dict(zip(self.outcome_column.levels, counts, strict=True))

    def take(self, rows: NDArray[np.intp]) -> "Cohort":
        return replace(
            self,
            predictors=replace(self.predictors, cells=self.inputs[rows]),
            outcome=self.outcome[rows],
            weights=self.weights[rows],
            table_rows=self.table_rows[rows],
            years=None if self.years is None else self.years[rows],
            groups=None if self.groups is None else self.groups[rows],
            subgroups=tuple(Strata(column, cells[rows]) for column, cells in self.subgroups),
        )

    def balanced(self) -> "Cohort":
        """For the graph search, which takes no weights: keep outcomes with a chance in step with those.

        A column that only decides who is lost would otherwise seem to cause the event.
        """
        if not self.losses_depend_on:
            return self
        luck = np.random.default_rng(0).random(self.rows) * np.quantile(self.weights[self.weights > 0], 0.95)
        return replace(self, weights=(luck < self.weights).astype(float))

    def data_hash(self) -> str:
        extras: list[np.ndarray] = [self.weights] if self.study.time else []
        extras += [part for part in (self.years, self.groups) if part is not None]
        return data_hash(self.schema, self.inputs, self.outcome, *extras)


def data_hash(schema: Schema, *arrays: np.ndarray) -> str:
    digest = hashlib.sha256(schema.model_dump_json(exclude={"unused"}).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return "sha256:" + digest.hexdigest()
