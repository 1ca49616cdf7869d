"""An estimate with its interval, as every result reports it."""

from typing import TypeAlias

from pydantic import BaseModel


class Interval(BaseModel, frozen=True, allow_inf_nan=False):
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        size = max(abs(self.low), abs(self.high))
        style = ".3f" if 0.01 < size < 100 or not size else ".4f" if 0.001 < size < 100 else ".4g"
        return f"{self.estimate:{style}} ({self.low:{style}} to {self.high:{style}})"


Metrics: TypeAlias = dict[str, Interval]
