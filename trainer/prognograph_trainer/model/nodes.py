"""The order in which the networks hold a cohort's columns."""

from dataclasses import dataclass

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.model.heads import HEADS, Head
from prognograph_trainer.statistics.encoding import canonical_order


@dataclass(frozen=True)
class Nodes:
    """Predictors and outcome: the first `numbers` are numbers or booleans, the rest categories.

    `indices` has each node's index in the schema, where the outcome comes last.
    """

    columns: tuple[Column, ...]
    indices: tuple[int, ...]
    numbers: int
    outcome: int
    head: type[Head]
    outputs: int  # c

    @classmethod
    def of(cls, cohort: Cohort) -> "Nodes":
        order = canonical_order(cohort.schema.columns)
        columns = tuple(cohort.schema.columns[index] for index in order)
        numbers = sum(not column.levels for column in columns)
        head = HEADS[cohort.outcome.task]
        return cls(columns, tuple(order), numbers, order.index(len(order) - 1), head, cohort.outcome.width)

    def __len__(self) -> int:
        return len(self.columns)

    def in_table_order(self, adjacency: Floats) -> Floats:
        """[..., d, d] in the schema's order."""
        order = np.argsort(self.indices)
        return adjacency[..., order, :][..., order]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def booleans(self) -> list[int]:
        return [node for node, column in enumerate(self.columns) if column.kind == "boolean"]

    @property
    def categories(self) -> tuple[Column, ...]:
        return self.columns[self.numbers :]
