"""Batches for a stack. What a member is fed depends on its split and the seed, not on its company."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Incidence
from prognograph_trainer.cohort.splits import Split, by_rows_seen
from prognograph_trainer.model.heads import HazardHead
from prognograph_trainer.model.scaler import Features, Nodes, Scaler
from prognograph_trainer.statistics.sampling import Rows

# Vector code and its scalar tail round differently. With whole vectors, no member gets the tail.
_VECTOR_ROWS = 32
_MAX_SCORING_ROWS = 256
_SCALED_AT_ONCE = 2048


@dataclass(frozen=True)
class Schedule:
    """Adam for `rounds` of `steps`. Stopping and the Lagrangian's updates come between rounds."""

    rounds: int
    steps: int
    batch_rows: int
    learning_rate: float
    anneal: bool = False  # lower the rate along a cosine, to nothing
    hiding: float = 0.0  # the largest share of a row's cells that training hides
    # In the first rounds, one member of each split trains for them all, at this κ.
    shared_rounds: int = 0
    shared_kappa: float = 0.5

    def rate_at(self, done: float) -> float:
        return self.learning_rate * ((1 + math.cos(math.pi * done)) / 2 if self.anneal else 1)


class Batch(NamedTuple):
    features: Features
    visible: Tensor  # [m, d, b] the observed cells, less those hidden at random
    weight: Tensor  # [m, b] each row's share of a mean; 0 for padding
    outcome_weight: Tensor  # [m, b] the same, times its censoring or sampling weight

    def first(self, rows: int) -> Batch:
        """The first rows, weighted to stand for all, for reconstruction."""
        if rows >= self.weight.shape[1]:
            return self
        scale = self.weight[:, :rows].sum(1, keepdim=True)
        features = Features(*(part[..., :rows] for part in self.features))
        weight = self.weight[:, :rows] / scale
        return Batch(features, self.visible[..., :rows], weight, self.outcome_weight[:, :0])


class Feed:
    """The scaled table, on the device. Members are each split repeated `copies` times, one for each κ."""

    def __init__(
        self,
        cohort: Cohort,
        nodes: Nodes,
        splits: Sequence[Split],
        seed: int,
        device: str,
        copies: int = 1,
        with_terms: bool = True,
    ) -> None:
        self.splits = splits
        self.device = device
        self.generators = [np.random.default_rng([seed, split.number, 1]) for split in splits]
        self._row_weights = torch.tensor(cohort.outcome.fit_weights, dtype=torch.float, device=device)
        self._follow_up = None
        if isinstance(cohort.outcome, Incidence):
            self._follow_up = torch.tensor(
                HazardHead.targets(cohort.outcome), dtype=torch.float, device=device
            )
        self._owners = torch.arange(len(splits), device=device).repeat_interleave(copies)
        cells = cohort.cells()
        self.rows, self.columns = cells.shape
        # Splits that see the same rows share a scaler, and so a copy of the table.
        distinct, indices = by_rows_seen(splits)
        scalers = [Scaler(nodes, cells[split.seen]) for split in distinct]
        self.heads = [scalers[index].head for index in indices]
        self._starts = self.rows * torch.tensor(indices, device=device)[:, None]

        def scaled(scaler: Scaler, rows: slice) -> Features:
            features = scaler.forward(torch.from_numpy(cells[rows]))
            return features if with_terms else features._replace(terms=features.terms[:, :0])

        self._shapes = [(part.shape[1:-1], part.dtype) for part in scaled(scalers[0], slice(1))]
        self._widths = [shape.numel() for shape, _ in self._shapes]
        # Row-major, so that fetching a patient reads one run of memory.
        self._table = torch.empty(len(scalers) * self.rows, sum(self._widths), device=device)
        for scaler, table in zip(scalers, self._table.split(self.rows), strict=True):
            for first in range(0, self.rows, _SCALED_AT_ONCE):
                rows = slice(first, first + _SCALED_AT_ONCE)
                table[rows] = torch.cat([part.flatten(0, -2) for part in scaled(scaler, rows)]).T

    @torch.no_grad()
    def outputs(self, read: Callable[[Batch], Tensor], rows: Sequence[Rows]) -> list[Tensor]:
        """For each split, what `read` gives on its rows: [copies, c, rows] on the CPU."""
        by_split = torch.cat([read(batch) for batch in self.scoring(rows)], dim=-1).cpu().chunk(len(rows))
        return [padded[..., : len(wanted)] for padded, wanted in zip(by_split, rows, strict=True)]

    def only(self, members: Tensor) -> Feed:
        """A feed for some of the members, which carries on their draws."""
        fewer = copy.copy(self)
        indices, fewer._owners = self._owners[members].unique(return_inverse=True)
        fewer._starts = self._starts[indices]
        fewer.splits = [self.splits[index] for index in indices.tolist()]
        fewer.heads = [self.heads[index] for index in indices.tolist()]
        fewer.generators = [self.generators[index] for index in indices.tolist()]
        return fewer

    def scoring(self, rows: Sequence[Rows]) -> Iterator[Batch]:
        """Each split's given rows in order, with nothing hidden."""
        size = min(whole_vectors(self.rows // 8 + 1), _MAX_SCORING_ROWS)
        length = size * -(-max(map(len, rows)) // size)
        padded = self.padded(rows, length)
        weight = self.shares([len(wanted) for wanted in rows], length)
        for parts in zip(padded.split(size, -1), weight.split(size, -1), strict=True):
            yield self.batch(*parts)

    def batch(self, rows: Tensor, weight: Tensor, shown: Tensor | None = None) -> Batch:
        """rows, weight: [splits, b]; shown: [splits, d, b]"""
        fetched = self._table.index_select(0, (rows + self._starts).flatten()).unflatten(0, rows.shape)
        parts = fetched.transpose(1, 2).split(self._widths, dim=1)
        features = Features(
            *(
                self._copied(part.to(dtype).contiguous()).view(len(self._owners), *shape, rows.shape[1])
                for part, (shape, dtype) in zip(parts, self._shapes, strict=True)
            )
        )
        if self._follow_up is not None:
            target = self._follow_up.index_select(0, rows.flatten()).unflatten(0, rows.shape).transpose(1, 2)
            features = features._replace(target=self._copied(target.contiguous()))
        visible = features.observed if shown is None else features.observed * self._copied(shown.float())
        return Batch(
            features, visible, self._copied(weight), self._copied(weight * self._row_weights.take(rows))
        )

    def shares(self, counts: Sequence[int], length: int) -> Tensor:
        """[splits, length] equal weights on so many first rows."""
        return self.padded([np.full(count, 1 / count, np.float32) for count in counts], length)

    def padded(self, parts: Sequence[np.ndarray], length: int) -> Tensor:
        """[splits, ..., length] with zeros at the end."""
        stacked = np.zeros((len(parts), *parts[0].shape[:-1], length), parts[0].dtype)
        for target, part in zip(stacked, parts, strict=True):
            target[..., : part.shape[-1]] = part
        return torch.from_numpy(stacked).to(self.device)

    def _copied(self, by_split: Tensor) -> Tensor:
        return by_split if len(by_split) == len(self._owners) else by_split.index_select(0, self._owners)


class Round:
    """A round's training batches. Its tensors stay in place, so that a captured step can read them."""

    def __init__(self, feed: Feed, schedule: Schedule) -> None:
        self._feed, self._schedule = feed, schedule
        self._length = min(schedule.batch_rows, whole_vectors(feed.rows))
        self._weight = feed.shares([min(len(s.train), self._length) for s in feed.splits], self._length)
        shape = (len(feed.splits), schedule.steps)
        self._rows = torch.zeros(*shape, self._length, dtype=torch.long, device=feed.device)
        self._shown = None
        if schedule.hiding:
            self._shown = self._rows.new_zeros(*shape, feed.columns, self._length, dtype=torch.bool)

    def draw(self) -> None:
        feed = self._feed
        rows = [self._draw_rows(g, s.train) for g, s in zip(feed.generators, feed.splits, strict=True)]
        self._rows.copy_(feed.padded(rows, self._length))
        if self._shown is not None:
            self._shown.copy_(feed.padded([*map(self._draw_shown, feed.generators)], self._length))

    def batch(self, step: Tensor) -> Batch:
        """step: [1], on the device."""
        shown = None if self._shown is None else self._shown.index_select(1, step)[:, 0]
        return self._feed.batch(self._rows.index_select(1, step)[:, 0], self._weight, shown)

    def _draw_rows(self, generator: np.random.Generator, train: Rows) -> Rows:
        """[steps, b]: shuffled passes over the training rows, a pass to a batch if they fit."""
        needed = self._schedule.steps * min(len(train), self._length)
        passes = [
            generator.choice(train, min(len(train), needed - first), replace=False)
            for first in range(0, needed, len(train))
        ]
        return np.concatenate(passes).reshape(self._schedule.steps, -1)

    def _draw_shown(self, generator: np.random.Generator) -> np.ndarray:
        """[steps, d, b]. Half of the rows stay whole, and the rest lose few cells or many."""
        steps, hiding = self._schedule.steps, self._schedule.hiding
        rate = (256 * generator.uniform(-hiding, hiding, (steps, 1, self._length)).clip(0)).astype(np.uint8)
        draws = generator.integers(256, size=(steps, self._feed.columns, self._length), dtype=np.uint8)
        return np.asarray(draws >= rate)


def whole_vectors(rows: int) -> int:
    return _VECTOR_ROWS * -(-rows // _VECTOR_ROWS)
