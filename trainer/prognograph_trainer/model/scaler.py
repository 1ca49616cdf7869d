"""Scaling, missing values and levels: learnt inside a fold, and exported with the model."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.column_types import MIN_LEVEL_ROWS
from prognograph_trainer.cohort.sampling import subsample
from prognograph_trainer.cohort.scaling import KNOTS, MAX_DEVIATIONS, distinct_of, normal_scores, robust_scale
from prognograph_trainer.model.nodes import Nodes

TERMS = 6
# Terms 2 to 5 are sin(frequency × normal score + phase): ever finer bends.
_FREQUENCIES = (1.0, 1.5, 2.2, 3.0)
_PHASES = (np.pi / 2, 0.0, np.pi / 2, 0.0)


class Features(NamedTuple):
    """Scaled rows. All is 0 for a missing cell, and for a level too rare to learn from."""

    value: Tensor  # [m, d, b] each node as one standardised number
    observed: Tensor  # [m, d, b]
    terms: Tensor  # [m, numbers, TERMS, b] a centred basis for smooth functions of a number
    slot: Tensor  # [m, categories, b] the level's rank by frequency, from 1
    target: Tensor  # [m, b] the outcome's class, or its standardised value


class Scaler(nn.Module):
    """Turns encoded rows into `Features`, with statistics taken from `rows` alone."""

    places: Tensor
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
        columns = (rows[:, place] for place in nodes.places)
        present = [np.sort(column[~np.isnan(column)]) for column in columns]
        numbers, categories = present[: nodes.numbers], present[nodes.numbers :]
        self._keep("places", nodes.places, torch.long)

        centre, scale = np.reshape([robust_scale(values) for values in numbers], (-1, 2)).T
        self._keep("centre", centre[:, None], torch.double)
        self._keep("scale", scale[:, None], torch.double)
        curves = [normal_scores((v - c) / s) for v, c, s in zip(numbers, centre, scale, strict=True)]
        knots, scores = np.reshape(curves, (-1, 2, KNOTS)).transpose(1, 0, 2)
        self._keep("knots", knots[:, :-1, None])
        self._keep("widths", np.diff(knots).clip(1e-3)[:, :, None])
        self._keep("first_score", scores[:, :1, None])
        self._keep("rises", np.diff(scores)[:, None, :])
        distinct = np.array([len(distinct_of(values)) for values in numbers])
        self._keep("term_used", (np.arange(TERMS) < distinct[:, None] - 1)[:, :, None])

        sizes = [len(column.levels) + 1 for column in nodes.categories]
        tables = [_level_table(codes, size) for codes, size in zip(categories, sizes, strict=True)]
        slots, values = np.concatenate([np.empty((2, 0)), *tables], axis=1)
        self._keep("level_start", np.cumsum([0, *sizes])[:-1, None], torch.long)
        self._keep("unseen", np.subtract(sizes, 1)[:, None], torch.double)
        self._keep("level_slot", slots, torch.long)
        self._keep("level_value", values)

        self._keep("term_mean", np.zeros((nodes.numbers, TERMS, 1)))
        sample = self(torch.from_numpy(rows[subsample(np.arange(len(rows)), 5000)]))
        counts = sample.observed[0, : nodes.numbers].sum(-1).clamp(min=1)
        self.term_mean = (sample.terms[0].sum(-1) / counts[:, None])[:, :, None]

    def forward(self, rows: Tensor) -> Features:
        """[b, d] float64 in schema order -> features with m = 1."""
        nodes = self.nodes
        cells = rows.T.index_select(0, self.places)
        missing = cells.isnan()
        dtype = self.knots.dtype
        observed = (~missing).to(dtype)
        cells = cells.masked_fill(missing, 0)
        values, terms, slot = [], observed[:0, None].expand(-1, TERMS, -1), observed[:0].long()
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
        target = cells[nodes.outcome].to(dtype) if nodes.classes else value[nodes.outcome]
        return Features(value[None], observed[None], terms[None], slot[None], target[None])

    def to_outcome(self, outputs: Tensor) -> Tensor:
        """[m, c, b] network outputs -> [m, c, b] float64 probabilities, or values in their own units."""
        if self.nodes.classes:
            return outputs.double().softmax(1)
        return outputs.double() * self.scale[self.nodes.outcome] + self.centre[self.nodes.outcome]

    def to_target(self, outcome: Floats) -> Floats:
        """The way back: classes as they are, and a number standardised."""
        if self.nodes.classes:
            return outcome
        z = (outcome - self.centre[self.nodes.outcome].item()) / self.scale[self.nodes.outcome].item()
        return z.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)

    def _terms(self, z: Tensor) -> Tensor:
        """[numbers, 1, b] -> [numbers, TERMS, b]"""
        score = self.first_score + self.rises @ ((z - self.knots) / self.widths).clamp(0, 1)
        frequency, phase = torch.tensor([_FREQUENCIES, _PHASES], dtype=z.dtype)[:, :, None]
        terms = torch.cat([soft_clip(z), score, torch.sin(frequency * score + phase)], dim=1)
        return (terms - self.term_mean) * self.term_used

    def _keep(self, name: str, values: object, dtype: torch.dtype = torch.float) -> None:
        self.register_buffer(name, torch.tensor(np.array(values), dtype=dtype))


def soft_clip(z: Tensor) -> Tensor:
    """Nearly z within two deviations, and never past five."""
    return z / torch.sqrt(1 + (z / 5) ** 2)


def _level_table(codes: Floats, size: int) -> Floats:
    """[2, size]: each code's slot and its standardised rank. Levels too rare here get 0 and 0."""
    counts = np.bincount(codes.astype(int), minlength=size)
    counts[-1] = 0  # the code for unseen levels
    known = np.flatnonzero(counts >= MIN_LEVEL_ROWS)
    table = np.zeros((2, size))
    table[0, known[np.argsort(-counts[known], kind="stable")]] = np.arange(1, len(known) + 1)
    if len(known) > 1:
        ranks = np.repeat(np.arange(len(known)), counts[known])
        table[1, known] = (np.arange(len(known)) - ranks.mean()) / ranks.std()
    return table
