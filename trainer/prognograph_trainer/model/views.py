"""A cohort as each split sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.sampling import Rows, chunked
from prognograph_trainer.cohort.splits import Split, by_rows_seen
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.scaler import Features, Scaler

_CHUNK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class View:
    """A table, and the scaling that was learnt from some of its rows."""

    scaler: Scaler
    cells: Floats

    @classmethod
    def learnt_on(cls, nodes: Nodes, cells: Floats, rows: Rows) -> "View":
        return cls(Scaler(nodes, cells[rows]), cells)

    @property
    def rows(self) -> Rows:
        return np.arange(len(self.cells))

    def chunks(self, rows: Rows) -> Iterator[Features]:
        """The rows scaled, with m = 1, a few at a time."""
        for part in chunked(rows, _CHUNK_ROWS):
            yield self.scaler.forward(torch.from_numpy(self.cells[part]))

    def features(self, rows: Rows) -> Features:
        return Features(*(torch.cat(parts, dim=-1) for parts in zip(*self.chunks(rows), strict=True)))


def views_of(cohort: Cohort, splits: Sequence[Split]) -> list[View]:
    """One view for each split. Splits that see the same rows share one."""
    nodes = Nodes.of(cohort.schema.columns)
    cells = np.column_stack([cohort.inputs, cohort.known_outcome])
    distinct, places = by_rows_seen(splits)
    views = [View.learnt_on(nodes, cells, split.seen) for split in distinct]
    return [views[place] for place in places]
