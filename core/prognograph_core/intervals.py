"""An estimate with its interval, as every result reports it."""

from typing import Self

from pydantic import BaseModel


class Interval(BaseModel, frozen=True, allow_inf_nan=False):
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: float, low: float, high: float) -> Self:
        return cls(estimate=estimate, low=low, high=high)

    def side_of(self, value: float) -> int:
        """1 if it lies wholly above the value, −1 if wholly below, and otherwise 0."""
        return int(self.low > value) - int(self.high < value)

    def __str__(self) -> str:
        return self.written()

    def written(self, style: str | None = None) -> str:
        """In a format such as ".2f", or by default one that suits its size."""
        size = max(abs(self.low), abs(self.high))
        style = style or (".5f" if 0.0001 < size <= 0.001 else None)
        style = style or (".3f" if 0.01 < size < 100 or not size else ".4f" if 0.001 < size < 100 else ".4g")
        return f"{self.estimate:{style}} ({self.low:{style}} to {self.high:{style}})"


type Metrics = dict[str, Interval]
METRIC_NAMES = {
    "auc": "AUC",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "mse": "Mean squared error",
    "c_index": "Uno's C",
    "integrated_brier": "Integrated Brier score",
}


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
