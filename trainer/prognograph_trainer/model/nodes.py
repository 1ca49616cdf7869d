"""The order in which the networks hold a cohort's columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column


@dataclass(frozen=True)
class Nodes:
    """Predictors and outcome: the first `numbers` are numbers or booleans, the rest categories.

    `places` has each node's place in the schema, where the outcome comes last. Within a kind the
    order is by name, so the order of a table's columns does not reach the model.
    """

    columns: tuple[Column, ...]
    places: tuple[int, ...]
    numbers: int
    outcome: int

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "Nodes":
        places = sorted(range(len(columns)), key=lambda p: (bool(columns[p].levels), columns[p].name))
        numbers = sum(not column.levels for column in columns)
        return cls(tuple(columns[p] for p in places), tuple(places), numbers, places.index(len(columns) - 1))

    def __len__(self) -> int:
        return len(self.columns)

    def in_table_order(self, adjacency: Floats) -> Floats:
        """[..., d, d] with its nodes put back in their `places`."""
        order = np.argsort(self.places)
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

    @property
    def classes(self) -> int:
        """0 for a numeric outcome."""
        return len(self.columns[self.outcome].levels)

    @property
    def outputs(self) -> int:
        return self.classes or 1
