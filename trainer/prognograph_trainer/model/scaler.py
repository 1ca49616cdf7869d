"""How a cohort's columns reach a network: their order, and their encoders as tensors that can be exported."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.model.heads import HEADS, HazardHead, Hazards, Head
from prognograph_trainer.statistics.encoding import (
    BEND_FREQUENCIES,
    BEND_PHASES,
    KNOTS,
    MAX_DEVIATIONS,
    SMOOTH_TERMS,
    ColumnEncoder,
    canonical_order,
    soft_clip,
)
from prognograph_trainer.statistics.sampling import subsample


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
    hazards: Hazards | None = None

    @classmethod
    def of(cls, cohort: Cohort, head: type[Head] | None = None) -> Nodes:
        order = canonical_order(cohort.schema.columns)
        columns = tuple(cohort.schema.columns[index] for index in order)
        numbers = sum(not column.levels for column in columns)
        hazards = Hazards.of(cohort.outcome)
        head = HazardHead if hazards else head or HEADS[cohort.outcome.problem]
        outputs = hazards.causes * hazards.intervals if hazards else cohort.outcome.width
        return cls(columns, tuple(order), numbers, order.index(len(order) - 1), head, outputs, hazards)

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


class Features(NamedTuple):
    """Scaled rows. All is 0 for a missing cell, and for a level too rare to learn from."""

    value: Tensor  # [m, d, b] each node as one standardised number
    observed: Tensor  # [m, d, b]
    terms: Tensor  # [m, numbers, SMOOTH_TERMS, b] a centred basis for smooth functions of a number
    slot: Tensor  # [m, categories, b] the level's rank by frequency, from 1
    target: Tensor  # [m, b] the outcome's class, or its scaled value; or `HazardHead.targets`


class Scaler(nn.Module):
    """Turns encoded rows into `Features`, with statistics taken from `rows` alone."""

    indices: Tensor
    centre: Tensor
    scale: Tensor
    knots: Tensor
    widths: Tensor
    first_score: Tensor
    rises: Tensor
    term_mean: Tensor
    term_used: Tensor
    level_start: Tensor
    unseen: Tensor
    level_slot: Tensor
    level_value: Tensor

    def __init__(self, nodes: Nodes, rows: Floats) -> None:
        """rows: [n, d] in schema order, the outcome last."""
        super().__init__()
        self.nodes = nodes
        encoders = [
            ColumnEncoder.of_common_levels(column, rows[:, index])
            for column, index in zip(nodes.columns, nodes.indices, strict=True)
        ]
        self.of_outcome = of_outcome = encoders[nodes.outcome]
        self.head = HazardHead(of_outcome, nodes.hazards) if nodes.hazards else nodes.head(of_outcome)
        self._keep("indices", nodes.indices, torch.long)

        numbers = encoders[: nodes.numbers]
        self._keep("centre", np.reshape([encoder.centre for encoder in numbers], (-1, 1)), torch.double)
        self._keep("scale", np.reshape([encoder.scale for encoder in numbers], (-1, 1)), torch.double)
        knots, scores = np.reshape([encoder.knots for encoder in numbers], (-1, 2, KNOTS)).transpose(1, 0, 2)
        self._keep("knots", knots[:, :-1, None])
        self._keep("widths", np.diff(knots).clip(1e-3)[:, :, None])
        self._keep("first_score", scores[:, :1, None])
        self._keep("rises", np.diff(scores)[:, None, :])
        distinct = np.array([len(encoder.distinct) for encoder in numbers])
        self._keep("term_used", (np.arange(SMOOTH_TERMS) < distinct[:, None] - 1)[:, :, None])

        sizes = [len(column.levels) + 1 for column in nodes.categories]
        slots, values = np.hstack([np.empty((2, 0)), *map(_level_table, encoders[nodes.numbers :])])
        self._keep("level_start", np.cumsum([0, *sizes])[:-1, None], torch.long)
        self._keep("unseen", np.subtract(sizes, 1)[:, None], torch.double)
        self._keep("level_slot", slots, torch.long)
        self._keep("level_value", values)

        self._keep("term_mean", np.zeros((nodes.numbers, SMOOTH_TERMS, 1)))
        sample = self(torch.from_numpy(rows[subsample(np.arange(len(rows)), 5000)]))
        counts = sample.observed[0, : nodes.numbers].sum(-1).clamp(min=1)
        self.term_mean = (sample.terms[0].sum(-1) / counts[:, None])[:, :, None]

    def forward(self, rows: Tensor) -> Features:
        """[b, d] float64 in schema order -> features with m = 1."""
        nodes = self.nodes
        cells = rows.T.index_select(0, self.indices)
        missing = cells.isnan()
        dtype = self.knots.dtype
        observed = (~missing).to(dtype)
        cells = cells.masked_fill(missing, 0)
        values = []
        terms = observed[:0, None].expand(-1, SMOOTH_TERMS, -1)
        slot = observed[:0].long()
        if nodes.numbers:
            # In float64, since a large offset or one absurd cell would swamp a float32.
            z = (cells[: nodes.numbers] - self.centre) / self.scale
            z = z.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS).to(dtype)
            terms = self._terms(z[:, None]) * observed[: nodes.numbers, None]
            values.append(z)
        if nodes.categories:
            codes = cells[nodes.numbers :]
            # A code out of range would read another column's table, so it counts as unseen.
            level = (
                torch.where((codes >= 0) & (codes < self.unseen), codes, self.unseen).long()
                + self.level_start
            )
            slot = self.level_slot[level] * observed[nodes.numbers :].long()
            values.append(self.level_value[level])
            observed = torch.cat([observed[: nodes.numbers], (slot > 0).to(dtype)])
        value = torch.cat(values) * observed
        target = self.head.target(cells[nodes.outcome]).to(dtype)
        return Features(value[None], observed[None], terms[None], slot[None], target[None])

    def _terms(self, z: Tensor) -> Tensor:
        """[numbers, 1, b] -> [numbers, SMOOTH_TERMS, b]"""
        terms = torch.cat([soft_clip(z), *self.bent_terms(z, slice(None))], dim=1)
        return (terms - self.term_mean) * self.term_used

    def bent_terms(self, z: Tensor, nodes: Tensor | slice) -> list[Tensor]:
        """The normal score and its sines, from some numbers' [nodes, 1, b]."""
        ramps = ((z - self.knots[nodes]) / self.widths[nodes]).clamp(0, 1)
        score = self.first_score[nodes] + self.rises[nodes] @ ramps
        frequency, phase = torch.tensor([BEND_FREQUENCIES, BEND_PHASES], dtype=z.dtype)[:, :, None]
        return [score, torch.sin(frequency * score + phase)]

    def _keep(self, name: str, values: object, dtype: torch.dtype = torch.float) -> None:
        self.register_buffer(name, torch.tensor(np.array(values), dtype=dtype))


def _level_table(encoder: ColumnEncoder) -> Floats:
    """[2, levels + 1]: each code's slot, and its standardised position. Levels too rare here get 0 and 0."""
    table = np.zeros((2, len(encoder.column.levels) + 1))
    table[0] = encoder.ranks(np.arange(table.shape[1], dtype=float))
    if len(encoder.distinct) > 1:
        positions = np.arange(len(encoder.distinct))
        by_row = positions.repeat(encoder.counts)
        table[1, encoder.distinct.astype(int)] = (positions - by_row.mean()) / by_row.std()
    return table
