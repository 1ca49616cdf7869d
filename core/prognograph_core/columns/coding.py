"""From encoded cells to the states that regressions read, and back."""

import numpy as np
from pydantic import BaseModel

from prognograph_core.columns.cells import Floats

# In standard deviations, so that one absurd cell cannot decide a slope.
REGRESSOR_BOUND = 6.0


class Coding(BaseModel, frozen=True):
    """From a column's encoded cells to its states: an index among `levels`, or else a standardised number."""

    levels: tuple[float, ...] = ()
    centre: float = 0
    scale: float = 1
    # Of a number in training: its ends, each a mean of a few rows, and whether it was always whole.
    low: float = 0
    high: float = 0
    is_whole: bool = False

    def states(self, cells: Floats) -> Floats:
        """A number between levels takes the nearest."""
        if not self.levels:
            return ((cells - self.centre) / self.scale).clip(-1e4, 1e4)
        levels = np.array(self.levels)
        return np.where(np.isnan(cells), np.nan, np.searchsorted((levels[1:] + levels[:-1]) / 2, cells))

    def cells(self, states: Floats) -> Floats:
        return np.array(self.levels)[states.astype(int)] if self.levels else self.centre + self.scale * states

    def as_parent(self, states: Floats) -> Floats:
        return states if self.levels else states.clip(-REGRESSOR_BOUND, REGRESSOR_BOUND)
