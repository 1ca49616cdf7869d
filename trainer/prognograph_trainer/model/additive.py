"""Any sum of one function for each predictor, as a table that the served model looks its cells up in.

Shapes: p predictors, e entries of the table, k channels.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.statistics.encoding import MAX_DEVIATIONS, ColumnEncoder

_REACH = 10  # deviations, past which a function is flat
_STEP = 0.25
DEVIATIONS = np.arange(-_REACH, _REACH + _STEP, _STEP)


class Lookup(NamedTuple):
    """Where some patients' cells lie in a table: each between two entries."""

    entries: Tensor  # [2p, b]
    shares: Tensor  # [2p, b]
    blank: Tensor  # [p, b]
    values: Tensor  # [p, b] float32: a number standardised, a level's rank, or NaN


class Grid(nn.Module):
    """Each predictor's entries: a blank, and then even steps along a number, or each level."""

    blanks: Tensor
    lasts: Tensor
    lowest: Tensor
    highest: Tensor
    firsts: Tensor
    steps: Tensor
    centres: Tensor
    scales: Tensor
    ranks: Tensor

    def __init__(self, cohort: Cohort) -> None:
        super().__init__()
        self.encoders = [ColumnEncoder.of_common_levels(*pair) for pair in cohort.predictors]
        self.cells = [
            np.arange(float(len(e.column.levels))) if e.column.levels else e.centre + e.scale * DEVIATIONS
            for e in self.encoders
        ]
        ends = np.cumsum([1 + len(cells) for cells in self.cells], dtype=float)
        levels = np.array([len(encoder.column.levels) for encoder in self.encoders])
        by_name = {
            "lowest": np.where(levels, 0, -np.inf),
            "highest": np.where(levels, levels - 1, np.inf),
            "blanks": np.append(0, ends[:-1]),
            "lasts": ends - 1,
            "firsts": np.array([cells[0] for cells in self.cells]),
            "steps": np.array([1.0 if e.column.levels else e.scale * _STEP for e in self.encoders]),
            "centres": np.array([e.centre for e in self.encoders]),
            "scales": np.array([np.inf if e.column.levels else e.scale for e in self.encoders]),
        }
        for name, values in by_name.items():
            self.register_buffer(name, torch.from_numpy(values)[:, None])
        ranks = np.concatenate([*map(_ranks, self.encoders, self.cells, strict=True)])
        self.register_buffer("ranks", torch.tensor(ranks, dtype=torch.float))

    def forward(self, inputs: Tensor) -> Lookup:
        """inputs: [b, p]"""
        cells = inputs.T
        is_blank = ~((cells >= self.lowest) & (cells <= self.highest))  # as an unseen level is too
        position = ((cells - self.firsts) / self.steps + (self.blanks + 1)).maximum(self.blanks + 1)
        position = torch.where(is_blank, self.blanks, position.minimum(self.lasts))
        either = torch.cat([position.floor(), position.ceil()]).long()
        share = position - position.floor()
        deviations = ((cells - self.centres) / self.scales).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        values = deviations.float() + self.ranks[position.long()]
        return Lookup(either, torch.cat([1 - share, share]), is_blank.double(), values)

    def tabulate(self, scores: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """An additive function, [rows, p] -> [rows, k], as a [k, e] table and [k] constants."""
        probes = np.full((int(self.lasts[-1]) + 1, len(self.cells)), np.nan)
        for index, cells in enumerate(self.cells):
            probes[int(self.blanks[index]) + 1 :][: len(cells), index] = cells
        found = scores(probes)
        return (found - found[0]).T, found[0]


def _ranks(encoder: ColumnEncoder, cells: Floats) -> Floats:
    """For each entry: 0 for a number, and NaN for a blank or for a level too rare to learn from."""
    if not encoder.column.levels:
        return np.append(np.nan, np.zeros(len(cells)))
    return np.append(np.nan, np.where(encoder.observed(cells), encoder.ranks(cells), np.nan))


class Additive(nn.Module):
    table: Tensor

    def __init__(self, table: Floats) -> None:
        """table: [k, e]"""
        super().__init__()
        self.register_buffer("table", torch.tensor(table, dtype=torch.double).contiguous())

    def forward(self, lookup: Lookup) -> Tensor:
        """[k, b]"""
        return (self.table[:, lookup.entries] * lookup.shares).sum(1)
