"""A column as every search reads it, and the evidence in a table of its counts."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.encoding import MAX_LEVELS, ColumnEncoder
from prognograph_trainer.statistics.sampling import Rows

# A number with this few values is a code or a grade, and a normal likelihood would misjudge it.
_MAX_CODED_VALUES = 5
_MAX_TARGET_LEVELS = 8
_PRIOR_ROWS = 1.0


class Variable:
    """Each array's last axis is the rows, and is 0 where the cell is missing."""

    def __init__(self, encoder: ColumnEncoder, cells: Floats) -> None:
        self._encoder = encoder
        self._cells = cells
        self.observed = encoder.observed(cells)
        self.is_category = bool(encoder.column.levels)
        self.is_discrete = self.is_category or len(encoder.distinct) <= _MAX_CODED_VALUES
        self.is_countable = self.is_category or len(encoder.distinct) <= MAX_LEVELS

    def take(self, rows: Rows) -> Variable:
        return Variable(self._encoder, self._cells[rows])

    @cached_property
    def codes(self) -> NDArray[np.uint8]:
        """From 0, by frequency. A number with many values has none."""
        ranks = self._encoder.ranks(self._cells) if self.is_countable else np.zeros(len(self._cells))
        return (ranks - 1).clip(0, MAX_LEVELS).astype(np.uint8)

    @cached_property
    def linear_terms(self) -> np.ndarray:
        return self._encoder.linear_terms(self._cells)

    @cached_property
    def smooth_terms(self) -> Floats:
        """[terms, n] centred, for its children to be regressed on."""
        terms = self._encoder.smooth_terms(self._cells).astype(float)
        return np.asarray(
            (terms - terms.sum(axis=1, keepdims=True) / max(self.observed.sum(), 1)) * self.observed
        )

    @property
    def value(self) -> Floats:
        """[n] a number, standardised and centred."""
        return np.asarray(self.smooth_terms[0])

    @cached_property
    def targets(self) -> Floats:
        """[targets, n] what its parents must explain: a number, or the commonest levels less one at least."""
        if not self.is_discrete:
            return self.linear_terms
        counts = np.bincount(self.codes[self.observed])
        count = np.clip(np.count_nonzero(counts) - 1, 0, _MAX_TARGET_LEVELS)
        commonest = np.argsort(-counts, kind="stable")[:count]
        return np.asarray((self.codes == commonest[:, None]) & self.observed, np.float64)


def bdeu_terms(counts: np.ndarray, cells: float) -> Floats:
    """Each count's term in BDeu, in a table of so many cells."""
    return np.asarray(gammaln(counts + _PRIOR_ROWS / cells) - gammaln(_PRIOR_ROWS / cells))
