"""A cohort as each split sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.scaler import Features, Scaler

_CHUNK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class View:
    """All of a cohort's rows (m = 1), scaled by what was learnt from some of them."""

    scaler: Scaler
    features: Features


def views_of(cohort: Cohort, splits: Sequence[Split]) -> list[View]:
    """One view for each split. Splits that see the same rows share one."""
    nodes = Nodes.of(cohort.schema)
    rows = np.column_stack([cohort.inputs, cohort.outcome])
    views: dict[bytes, View] = {}
    for split in splits:
        if split.test.tobytes() not in views:
            scaler = Scaler(nodes, rows[split.seen])
            chunks = [scaler(chunk) for chunk in torch.from_numpy(rows).split(_CHUNK_ROWS)]
            features = Features(*(torch.cat(parts, dim=-1) for parts in zip(*chunks, strict=True)))
            views[split.test.tobytes()] = View(scaler, features)
    return [views[split.test.tobytes()] for split in splits]
