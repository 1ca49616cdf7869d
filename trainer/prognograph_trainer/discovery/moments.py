"""Sums and products of series, from which the scores take their correlations."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats

# Keeps an exact relation, such as a level that another column decides, from scoring infinity.
_RIDGE = 1e-4


class Moments(NamedTuple):
    rows: int
    sums: Floats  # [k]
    products: Floats  # [k, k]

    @classmethod
    def of(cls, series: Floats) -> "Moments":
        """series: [k, n]"""
        return cls(series.shape[1], series.sum(1), series @ series.T)

    def on(self, series: Floats, kept: NDArray[np.bool_]) -> "Moments":
        """The same series' moments on some rows. Few are missing as a rule, so those are taken away."""
        gone = Moments.of(series.compress(~kept, 1))
        return Moments(self.rows - gone.rows, self.sums - gone.sums, self.products - gone.products)

    def correlations(self) -> Floats:
        """[k, k], positive definite. A series that does not vary correlates with nothing."""
        gram = self.products - np.outer(self.sums, self.sums) / max(self.rows, 1)
        varies = np.diagonal(gram) > 1e-6
        scale = varies / np.sqrt(np.where(varies, np.diagonal(gram), 1))
        return np.asarray(gram * np.outer(scale, scale) + _RIDGE * np.eye(len(gram)))
