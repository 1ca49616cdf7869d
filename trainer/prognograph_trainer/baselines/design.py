"""Matrices for scikit-learn, from the same scaling that the joint model gets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from scipy import sparse

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.evaluation.metrics import row_losses
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.views import View, views_of

Labelled: TypeAlias = tuple[Floats, Floats, Floats | None]

_MAX_INDICATORS = 50


@dataclass(frozen=True)
class Design:
    """`train` and `validation` are (matrix, target, weights or None). A numeric target is standardised."""

    view: View
    train: Labelled
    validation: Labelled
    test: Floats
    is_category: list[bool] | None

    @classmethod
    def of(
        cls, cohort: Cohort, view: View, split: Split, matrix: Floats, is_category: list[bool] | None = None
    ) -> "Design":
        target, weights = view.scaler.to_target(cohort.outcome), cohort.weights

        def labelled(rows: Rows) -> Labelled:
            rows = rows[weights[rows] > 0]
            return matrix[rows], target[rows], None if weights.all() else weights[rows]

        return cls(view, labelled(split.train), labelled(split.validation), matrix[split.test], is_category)

    def validation_loss(self, model: Any) -> float:
        matrix, target, weights = self.validation
        return float(np.average(row_losses(target, self.outputs(model, matrix)), weights=weights))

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
            never_seen = missing[:, split.train[job.cohort.weights[split.train] > 0]].all(
                axis=1, keepdims=True
            )
            matrix = np.where(missing & ~never_seen, np.nan, cells)
            yield Design.of(job.cohort, view, split, matrix.T, is_category.tolist())
        else:
            flags = missing[missing[:, split.train].any(axis=1)]
            yield Design.of(
                job.cohort,
                view,
                split,
                _with_indicators(np.vstack([cells[~is_category], flags]), cells[is_category]),
            )


def _with_indicators(numbers: Floats, slots: Floats) -> Any:
    """[numbers, rows], [categories, rows] -> [rows, numbers and levels], sparse if it is mostly zeros."""
    blocks = [sparse.csr_array(numbers.T)]
    for own in slots:
        rows = np.flatnonzero((own > 0) & (own <= _MAX_INDICATORS))
        shape = (len(own), int(np.clip(own.max(), 1, _MAX_INDICATORS)))
        places = np.int32(rows), np.int32(own[rows] - 1)
        blocks.append(sparse.csr_array((np.ones(len(rows), np.float32), places), shape))
    matrix = sparse.hstack(blocks, format="csr")
    return matrix if matrix.nnz < np.prod(matrix.shape) / 4 else matrix.toarray()
