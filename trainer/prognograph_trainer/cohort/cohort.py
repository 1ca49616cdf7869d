"""Predictors and an outcome, checked and encoded for training."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from prognograph_core.cells import Floats, is_missing
from prognograph_core.errors import InputError
from prognograph_core.frames import frame_values
from prognograph_core.schema import Column, Schema
from prognograph_trainer.cohort.column_types import type_outcome
from prognograph_trainer.cohort.typed_table import ColumnChoices, TypedTable, check_column, type_table


@dataclass(frozen=True)
class Cohort:
    predictors: TypedTable
    outcome_column: Column
    outcome: Floats  # [rows] a class's code, or the number itself
    rows_without_outcome: int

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

    def class_counts(self) -> dict[str, int]:
        return {
            level: int(np.sum(self.outcome == code)) for code, level in enumerate(self.outcome_column.levels)
        }

    def data_hash(self) -> str:
        digest = hashlib.sha256(self.schema.model_dump_json(exclude={"unused"}).encode())
        digest.update(self.inputs.tobytes())
        digest.update(self.outcome.tobytes())
        return "sha256:" + digest.hexdigest()


def build_cohort(frame: pd.DataFrame, outcome: str, choices: ColumnChoices | None = None) -> Cohort:
    """Type and encode a table. Rows with no outcome are set aside; all others are kept.

    >>> frame = pd.DataFrame({"age": [50.5, 61.0] * 10, "died": ["no", "yes"] * 10})
    >>> build_cohort(frame, "died").schema.outcome.levels
    ('no', 'yes')
    """
    choices = choices or ColumnChoices()
    check_column(outcome, [str(name) for name in frame.columns])
    if outcome in choices.features + choices.ignore:
        raise InputError(f"the outcome {outcome!r} cannot be in --features or --ignore")
    values = frame_values(frame, only=[outcome])[outcome]
    column = type_outcome(outcome, values, choices.declared(outcome))
    known = np.array([not is_missing(cell) for cell in values])
    others = frame.loc[:, [str(name) != outcome for name in frame.columns]]
    predictors = type_table(others, choices.without(outcome), known)
    return Cohort(predictors, column, column.encode(values)[known], int((~known).sum()))
