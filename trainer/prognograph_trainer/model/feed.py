"""Batches for a stack. What a member is fed depends on its split and the seed, not on its company."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from prognograph_trainer.cohort.splits import Rows, Split
from prognograph_trainer.model.scaler import Features
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.model.views import View

_SCORING_ROWS = 512


class Batch(NamedTuple):
    features: Features
    visible: Tensor  # [m, d, b] the observed cells, less those hidden at random
    weight: Tensor  # [m, b] each row's share of a mean; 0 for padding


class Feed:
    """Members are each split repeated `copies` times, one copy for each κ."""

    def __init__(
        self, splits: Sequence[Split], views: Sequence[View], copies: int, seed: int, device: str
    ) -> None:
        self.splits = splits
        self.copies = copies
        self.device = device
        self._generators = [np.random.default_rng([seed, split.number, 1]) for split in splits]
        distinct = list(dict.fromkeys(views))
        rows = views[0].features.target.shape[-1]
        self._shapes = [(part.shape[1:-1], part.dtype) for part in views[0].features]
        self._starts = torch.tensor([[rows * distinct.index(view)] for view in views], device=device)
        # Row-major, so that fetching a patient reads one run of memory.
        self._widths = [shape.numel() for shape, _ in self._shapes]
        self._table = torch.empty(len(distinct) * rows, sum(self._widths), device=device)
        for block, view in zip(self._table.split(rows), distinct, strict=True):
            for columns, part in zip(block.split(self._widths, dim=1), view.features, strict=True):
                columns.copy_(part.flatten(0, -2).T)

    def round(self, schedule: Schedule) -> Iterator[Batch]:
        """One round of training batches."""
        draws = [
            _draw_rows(generator, split.train, schedule)
            for generator, split in zip(self._generators, self.splits, strict=True)
        ]
        rows, weight = self._padded(draws)
        shown = self._draw_shown(draws, schedule.hiding) if schedule.hiding else None
        for step in range(schedule.steps):
            batch = self._batch(rows[:, step], weight[:, step])
            if shown is not None:
                batch = batch._replace(visible=batch.visible * self._copied(shown[:, step]))
            yield batch

    def scoring(self, rows: Sequence[Rows]) -> Iterator[Batch]:
        """Each split's given rows in order, with nothing hidden."""
        padded, weight = self._padded(rows)
        for parts in zip(padded.split(_SCORING_ROWS, -1), weight.split(_SCORING_ROWS, -1), strict=True):
            yield self._batch(*parts)

    def _batch(self, rows: Tensor, weight: Tensor) -> Batch:
        """rows, weight: [splits, b]"""
        fetched = self._table.index_select(0, (rows + self._starts).flatten()).unflatten(0, rows.shape)
        parts = fetched.transpose(1, 2).split(self._widths, dim=1)
        features = Features(
            *(
                self._copied(part.to(dtype).contiguous()).view(len(rows) * self.copies, *shape, rows.shape[1])
                for part, (shape, dtype) in zip(parts, self._shapes, strict=True)
            )
        )
        return Batch(features, features.observed, self._copied(weight))

    def _copied(self, by_split: Tensor) -> Tensor:
        return by_split[:, None].expand(-1, self.copies, *by_split.shape[1:]).flatten(0, 1)

    def _padded(self, rows: Sequence[Rows]) -> tuple[Tensor, Tensor]:
        shares = [np.full(part.shape, 1 / part.shape[-1], np.float32) for part in rows]
        return self._stacked(rows), self._stacked(shares)

    def _stacked(self, parts: Sequence[np.ndarray]) -> Tensor:
        longest = max(part.shape[-1] for part in parts)
        stacked = np.zeros((len(parts), *parts[0].shape[:-1], longest), parts[0].dtype)
        for target, part in zip(stacked, parts, strict=True):
            target[..., : part.shape[-1]] = part
        return torch.from_numpy(stacked).to(self.device)

    def _draw_shown(self, draws: Sequence[Rows], hiding: float) -> Tensor:
        """[splits, steps, d, b]. Half of the rows stay whole, and the rest lose few cells or many."""
        shown = []
        for generator, (steps, rows) in zip(self._generators, (d.shape for d in draws), strict=True):
            rate = generator.uniform(-hiding, hiding, (steps, 1, rows))
            shown.append(generator.random((steps, self._widths[0], rows), np.float32) >= rate)
        return self._stacked(shown).float()


def _draw_rows(generator: np.random.Generator, train: Rows, schedule: Schedule) -> Rows:
    """[steps, b]: shuffled passes over the training rows, or all of them if they fit a batch."""
    if len(train) <= schedule.batch_rows:
        return np.tile(train, (schedule.steps, 1))
    needed = schedule.steps * schedule.batch_rows
    passes = [generator.permutation(train) for _ in range(-(-needed // len(train)))]
    return np.concatenate(passes)[:needed].reshape(schedule.steps, -1)
