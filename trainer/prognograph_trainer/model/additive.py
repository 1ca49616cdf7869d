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
from prognograph_trainer.model.scaler import Features
from prognograph_trainer.statistics.encoding import ColumnEncoder

_REACH = 10  # deviations, past which a function is flat
_STEP = 0.25
DEVIATIONS = np.arange(-_REACH, _REACH + _STEP, _STEP)


class Lookup(NamedTuple):
    """Where some patients' cells lie in a table: each between two entries."""

    entries: Tensor  # [2p, b]
    shares: Tensor  # [2p, b]
    blank: Tensor  # [p, b]


class Grid(nn.Module):
    """Each predictor's entries: a blank, and then even steps along a number, or each level."""

    blanks: Tensor
    lasts: Tensor
    lowest: Tensor
    highest: Tensor
    firsts: Tensor
    steps: Tensor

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
        }
        for name, values in by_name.items():
            self.register_buffer(name, torch.from_numpy(values)[:, None])

    def forward(self, inputs: Tensor) -> Lookup:
        """inputs: [b, p]"""
        cells = inputs.T
        is_blank = ~((cells >= self.lowest) & (cells <= self.highest))  # as an unseen level is too
        position = ((cells - self.firsts) / self.steps + (self.blanks + 1)).maximum(self.blanks + 1)
        position = torch.where(is_blank, self.blanks, position.minimum(self.lasts))
        either = torch.cat([position.floor(), position.ceil()])
        share = position - position.floor()
        return Lookup(either.long(), torch.cat([1 - share, share]), is_blank.double())

    def tabulate(self, scores: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """An additive function, [rows, p] -> [rows, k], as a [k, e] table and [k] constants."""
        probes = np.full((int(self.lasts[-1]) + 1, len(self.cells)), np.nan)
        for index, cells in enumerate(self.cells):
            probes[int(self.blanks[index]) + 1 :][: len(cells), index] = cells
        found = scores(probes)
        return (found - found[0]).T, found[0]


class Additive(nn.Module):
    table: Tensor

    def __init__(self, table: Floats) -> None:
        """table: [k, e]"""
        super().__init__()
        self.register_buffer("table", torch.tensor(table, dtype=torch.double).contiguous())

    def forward(self, lookup: Lookup, features: Features | None = None) -> Tensor:
        """[k, b]. It is called as any part's scores are, and has no use for the features."""
        return (self.table[:, lookup.entries] * lookup.shares).sum(1)
