"""An estimate with its interval, as every result reports it."""

import math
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

    def minus(self, other: Interval) -> Self:
        """Of two independent estimates, by Zou and Donner's recovery of their variances."""
        gap = self.estimate - other.estimate
        below = math.hypot(self.estimate - self.low, other.high - other.estimate)
        above = math.hypot(self.high - self.estimate, other.estimate - other.low)
        return self.of(gap, gap - below, gap + above)

    def side_beyond(self, margin: float, size: float) -> int:
        """1 or −1 if it lies wholly that far to one side of 0, with an estimate at least of that size."""
        return int(self.low > margin and self.estimate >= size) - int(
            self.high < -margin and self.estimate <= -size
        )

    def __str__(self) -> str:
        return self.written()

    def written(self, style: str | None = None) -> str:
        """In a format such as ".2f", or by default one that suits its size."""
        style = style or number_style(max(abs(self.low), abs(self.high)))
        return f"{self.estimate:z{style}} ({self.low:z{style}} to {self.high:z{style}})"

    def in_percent(self) -> str:
        return f"{percent(self.estimate)} ({percent(self.low)} to {percent(self.high)})"

    def shifted(self, change: float) -> Self:
        return self.of(self.estimate + change, self.low + change, self.high + change)

    def scaled(self, factor: float) -> Self:
        return self.of(self.estimate * factor, self.low * factor, self.high * factor)


type Metrics = dict[str, Interval]
METRIC_NAMES = {
    "auc": "AUC",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "mse": "Mean squared error",
    "c_index": "Uno's C",
    "integrated_brier": "Integrated Brier score",
    "flagged": "Flagged",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "net_benefit": "Net benefit",
}


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def number_style(size: float) -> str:
    """A format for a number of that size, with no exponent unless it is extreme."""
    if size and not 1e-6 < size < 1e12:
        return ".3g"
    decimals = 1 - math.floor(math.log10(size or 0.1))
    return f".{max(decimals + 1, 0) if size >= 10 else max(decimals, 3)}f"


def rounded(value: float) -> str:
    """
    >>> rounded(59254.3), rounded(61.0), rounded(0.012345)
    ('59254', '61', '0.0123')
    """
    return f"{value:.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
