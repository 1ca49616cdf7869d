"""Predictors as the matrices that other libraries' learners take, on the joint model's encoding."""

from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.statistics.encoding import MAX_DEVIATIONS, ColumnEncoder, canonical_order
from prognograph_trainer.statistics.sampling import Rows

_MAX_INDICATORS = 50
# A number is straight up to here, as the differences between collinear columns need, and then flat.
_LINEAR_BOUND = 4


class Design:
    """Learnt from the `seen` rows. Its methods take any [rows, predictors]."""

    def __init__(self, cohort: Cohort, seen: Rows) -> None:
        self._order = canonical_order(cohort.predictors.columns)
        columns = cohort.inputs[seen].T[self._order]
        self._encoders = [
            ColumnEncoder.of_common_levels(cohort.predictors.columns[index], cells)
            for index, cells in zip(self._order, columns, strict=True)
        ]
        self.categories = [index for index, encoder in enumerate(self._encoders) if encoder.column.levels]
        self._has_blanks = [
            not e.observed(cells).all() for e, cells in zip(self._encoders, columns, strict=True)
        ]

    def for_trees(self, inputs: Floats) -> np.ndarray:
        """Standardised numbers and ranks of levels, with NaN for a blank."""
        matrix = np.empty((len(self._order), len(inputs)), np.float32)
        for values, encoder, cells in zip(matrix, self._encoders, inputs.T[self._order], strict=True):
            known = (
                encoder.ranks(cells) if encoder.column.levels else encoder.standardised(cells, MAX_DEVIATIONS)
            )
            values[:] = np.where(encoder.observed(cells), known, np.nan)
        return matrix.T

    def linear(self, inputs: Floats) -> Any:
        """Numbers, flags of blanks, and indicators. It is sparse if it is mostly zeros."""
        encoded = list(zip(self._encoders, inputs.T[self._order], strict=True))
        numbers = [e.standardised(cells, _LINEAR_BOUND) for e, cells in encoded if not e.column.levels]
        blanks = [~encoder.observed(cells) for encoder, cells in compress(encoded, self._has_blanks)]
        blocks = [sparse.csr_array(np.array([*numbers, *blanks], float).reshape(-1, len(inputs)).T)]
        for encoder, cells in encoded[len(numbers) :]:
            ranks = encoder.ranks(cells)
            rows = np.flatnonzero((ranks > 0) & (ranks <= _MAX_INDICATORS))
            shape = (len(ranks), int(np.clip(len(encoder.distinct), 1, _MAX_INDICATORS)))
            blocks.append(
                sparse.csr_array((np.ones(len(rows)), (np.int32(rows), np.int32(ranks[rows] - 1))), shape)
            )
        matrix = sparse.hstack(blocks, format="csr")
        return matrix if matrix.nnz < np.prod(matrix.shape) / 4 else matrix.toarray()
