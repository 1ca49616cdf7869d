"""The 95% intervals that are served: of each risk, or of a number itself. `tuning.intervals` fits them.

Shapes: r risks that get an interval, or 1 for a number.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_trainer.model.additive import Additive, Lookup

_Z = 1.959964
_LEAST_RISK = 1e-12
_MOST_LOG_NOISE = 3.0


class ScoreVariance(nn.Module):
    """How little is known of a patient's score: the log odds, the log of an amount, or a plain number."""

    shares: Tensor
    together: Tensor

    def __init__(self, by_cell: Floats, shares: Floats, together: Floats) -> None:
        """by_cell: [r, e] a table. Correlated columns stand in for each other, until they all go blank.

        So `together`, [r], is added by the square of the sum of the blank columns' `shares`, [p].
        """
        super().__init__()
        self.by_cell = Additive(by_cell)
        self.register_buffer("shares", torch.tensor(shares)[None])
        self.register_buffer("together", torch.tensor(together)[:, None])

    def forward(self, lookup: Lookup) -> Tensor:
        """[r, b]"""
        gone = self.shares @ lookup.blank
        return self.by_cell.forward(lookup) + self.together * (gone * gone)


class Intervals(nn.Module, ABC):
    def __init__(self, variance: ScoreVariance) -> None:
        super().__init__()
        self.variance = variance

    def within_range(self, predictions: Tensor) -> Tensor:
        return predictions

    @abstractmethod
    def forward(self, predictions: Tensor, disagreement: Tensor, lookup: Lookup) -> list[Tensor]:
        """The lows and the highs, each [r, b]. `disagreement` is a variance of the [c, b] predictions."""


class RiskIntervals(Intervals):
    """Where the risk of patients with all the same values lies, those that are blank included."""

    def __init__(self, variance: ScoreVariance, outputs: slice) -> None:
        super().__init__(variance)
        self.outputs = outputs

    def forward(self, predictions: Tensor, disagreement: Tensor, lookup: Lookup) -> list[Tensor]:
        risk = predictions[self.outputs]
        rest = 1 - risk
        slope = risk * rest + _LEAST_RISK
        variance = self.variance.forward(lookup) + disagreement[self.outputs] / (slope * slope)
        factor = (_Z * variance.sqrt().clamp(max=20)).exp()
        return [risk / (risk + rest * factor), risk / (risk + rest / factor)]


class Range(NamedTuple):
    """What an outcome can be."""

    low: float
    high: float
    is_whole: bool

    def limit(self, values: Tensor) -> Tensor:
        return values.clamp(self.low, self.high)

    def ends(self, prediction: Tensor, low: Tensor, high: Tensor) -> list[Tensor]:
        """Within the range, and around the prediction."""
        low, high = (self.limit(end.round() if self.is_whole else end) for end in (low, high))
        return [torch.minimum(low, prediction), torch.maximum(high, prediction)]


class Trend(NamedTuple):
    constant: float
    slope: float
    knot: float
    bend: float  # added to the slope past the knot


class Noise(nn.Module):
    """The size of a patient's error: on the log scale, a trend in the prediction plus the inputs' part."""

    def __init__(self, floor: float | None, trend: Trend, by_cell: Floats) -> None:
        """`floor` is the least that an amount is taken for, and None for any other number."""
        super().__init__()
        self.floor = floor
        self.trend = trend
        self.by_cell = Additive(by_cell)

    def size(self, prediction: Tensor, of_inputs: Tensor) -> Tensor:
        score = prediction if self.floor is None else (prediction + self.floor).log()
        of_inputs = of_inputs.clamp(-_MOST_LOG_NOISE, _MOST_LOG_NOISE)
        constant, slope, knot, bend = self.trend
        return (constant + slope * score + bend * (score - knot).clamp(min=0) + of_inputs).exp()


class Quantiles(nn.Module):
    """The lower and upper ends of the held-out errors of like predictions, in units of the noise."""

    knots: Tensor
    widths: Tensor
    first: Tensor
    rises: Tensor

    def __init__(self, knots: Floats, widths: Floats, quantiles: Floats) -> None:
        """knots: [bins] rising predictions; quantiles: [2, bins] the lower and upper at each.

        From each knot, they move to the next one's over its `widths`.
        """
        super().__init__()
        self.register_buffer("knots", torch.tensor(knots)[:, None])
        self.register_buffer("widths", torch.tensor(widths)[:, None])
        self.register_buffer("first", torch.tensor(quantiles[:, :1]))
        self.register_buffer("rises", torch.tensor(np.diff(quantiles, append=quantiles[:, -1:])))

    def forward(self, predictions: Tensor) -> Tensor:
        """[1, b] -> [2, b]"""
        return self.first + self.rises @ ((predictions - self.knots) / self.widths).clamp(0, 1)


class NumberIntervals(Intervals):
    """The held-out errors show the `usual` variance of a score. Any more that a patient has is added."""

    def __init__(
        self, variance: ScoreVariance, usual: float, noise: Noise, quantiles: Quantiles, limits: Range
    ) -> None:
        super().__init__(variance)
        self.usual = usual
        self.noise = noise
        self.quantiles = quantiles
        self.limits = limits

    def within_range(self, predictions: Tensor) -> Tensor:
        return self.limits.limit(predictions)

    def forward(self, predictions: Tensor, disagreement: Tensor, lookup: Lookup) -> list[Tensor]:
        noise = self.noise.size(predictions, self.noise.by_cell.forward(lookup))
        errors = noise * self.quantiles.forward(predictions)
        unknown = _Z**2 * (self.variance.forward(lookup) - self.usual).clamp(min=0)
        if self.noise.floor is not None:
            unknown = unknown * predictions * predictions
        reach = (errors * errors + unknown).sqrt()
        return self.limits.ends(predictions, predictions - reach[:1], predictions + reach[1:])
