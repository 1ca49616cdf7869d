"""A cohort as each split sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from prognograph_core.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Rows, Split
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.scaler import Features, Scaler

_CHUNK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class View:
    """All of a table's rows (m = 1), scaled by what was learnt from some of them."""

    scaler: Scaler
    features: Features

    @classmethod
    def learnt_on(cls, nodes: Nodes, cells: Floats, rows: Rows) -> "View":
        scaler = Scaler(nodes, cells[rows])
        chunks = [scaler(chunk) for chunk in torch.from_numpy(cells).split(_CHUNK_ROWS)]
        return cls(scaler, Features(*(torch.cat(parts, dim=-1) for parts in zip(*chunks, strict=True))))


def views_of(cohort: Cohort, splits: Sequence[Split]) -> list[View]:
    """One view for each split. Splits that see the same rows share one."""
    nodes = Nodes.of(cohort.schema.columns)
    cells = np.column_stack([cohort.inputs, cohort.outcome])
    distinct = {split.test.tobytes(): split for split in splits}
    views = {key: View.learnt_on(nodes, cells, split.seen) for key, split in distinct.items()}
    return [views[split.test.tobytes()] for split in splits]
