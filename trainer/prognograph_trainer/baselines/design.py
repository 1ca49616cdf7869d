"""Matrices for scikit-learn, from the same scaling that the joint model gets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse

from prognograph_core.cells import Floats
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.views import View, views_of

_MOST_INDICATORS = 50


@dataclass(frozen=True)
class Design:
    """`train` and `validation` are (matrix, target). A numeric target is standardised."""

    view: View
    train: tuple[Floats, Floats]
    validation: tuple[Floats, Floats]
    test: Floats
    is_category: list[bool] | None

    @classmethod
    def of(cls, view: View, split: Split, matrix: Floats, is_category: list[bool] | None = None) -> "Design":
        target = view.scaler.to_target(view.cells[:, -1])
        train, validation = ((matrix[rows], target[rows]) for rows in (split.train, split.validation))
        return cls(view, train, validation, matrix[split.test], is_category)

    @property
    def classes(self) -> int:
        return self.view.scaler.nodes.classes

    def outputs(self, model: Any, matrix: Floats) -> Floats:
        """[rows, outputs] on the target's scale."""
        outputs = model.predict_proba(matrix) if self.classes else model.predict(matrix)[:, None]
        return np.asarray(outputs, np.float64)

    def test_predictions(self, model: Any) -> Floats:
        outputs = self.outputs(model, self.test)
        return outputs if self.classes else self.view.scaler.to_outcome(torch.from_numpy(outputs)).numpy()


def designs(job: Job, for_trees: bool) -> Iterator[Design]:
    """Trees get NaN and category codes. The others get mean-filled numbers, flags and indicators."""
    for split in job.splits:
        (view,) = views_of(job.cohort, [split])
        nodes = view.scaler.nodes
        predictors = np.delete(np.arange(len(nodes)), nodes.outcome)
        parts = [
            (np.concatenate([chunk.terms[0, :, 0], chunk.slot[0]], dtype=np.float32), chunk.observed[0] == 0)
            for chunk in view.chunks(view.rows)
        ]
        cells, missing = (np.hstack(part)[predictors] for part in zip(*parts, strict=True))
        is_category = predictors >= nodes.numbers
        if for_trees:
            never_seen = missing[:, split.train].all(axis=1, keepdims=True)
            matrix = np.where(missing & ~never_seen, np.nan, cells)
            yield Design.of(view, split, matrix.T, is_category.tolist())
        else:
            flags = missing[missing[:, split.train].any(axis=1)]
            yield Design.of(
                view, split, _with_indicators(np.vstack([cells[~is_category], flags]), cells[is_category])
            )


def _with_indicators(numbers: Floats, slots: Floats) -> Any:
    """[numbers, rows], [categories, rows] -> [rows, numbers and levels], sparse if it is mostly zeros."""
    blocks = [sparse.csr_array(numbers.T)]
    for own in slots:
        rows = np.flatnonzero((own > 0) & (own <= _MOST_INDICATORS))
        shape = (len(own), int(np.clip(own.max(), 1, _MOST_INDICATORS)))
        places = np.int32(rows), np.int32(own[rows] - 1)
        blocks.append(sparse.csr_array((np.ones(len(rows), np.float32), places), shape))
    matrix = sparse.hstack(blocks, format="csr")
    return matrix if matrix.nnz < np.prod(matrix.shape) / 4 else matrix.toarray()
