"""How a network's outputs, [m, c, b], stand for each kind of outcome."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.outcome import Incidence, Outcome
from prognograph_trainer.cohort.outcome.classes import MIN_PROBABILITY
from prognograph_trainer.statistics.encoding import ColumnEncoder


class Head(ABC):
    """`encoder` is that of the outcome's column, in the rows that the network learns from."""

    is_continuous: ClassVar[bool]

    def __init__(self, encoder: ColumnEncoder) -> None:
        self.centre = float(encoder.centre)
        self.scale = float(encoder.scale)

    @staticmethod
    @abstractmethod
    def target(cells: Any, standardised: Any) -> Any:
        """Which of the two a model is fitted to. They are arrays or tensors."""

    @staticmethod
    @abstractmethod
    def losses(outputs: Tensor, target: Tensor) -> Tensor:
        """[m, c, b], [m, b] -> [m, b]"""

    @classmethod
    def event_losses(cls, outputs: Tensor, target: Tensor) -> Tensor:
        """The part of `losses` that is not about competing endings."""
        return cls.losses(outputs, target)

    @staticmethod
    @abstractmethod
    def start(outcome: Outcome, unexplained: float) -> tuple[Floats, float]:
        """The best constant outputs, [c], and the factor from a prior on logits to this loss."""

    @abstractmethod
    def predictions(self, outputs: Tensor) -> Tensor:
        """In float64: probabilities, or values in the outcome's units."""

    def in_units(self, predictions: Any) -> Any:
        """From the target's scale."""
        return predictions * self.scale + self.centre

    @staticmethod
    def interval(mean: Tensor, margin: float) -> list[Tensor]:
        """The outputs that follow the spread."""
        return []

    @staticmethod
    @abstractmethod
    def recalibrated(before: Tensor, spread: Tensor, slope: float, shifts: Tensor) -> tuple[Tensor, Tensor]:
        """[b, c] predictions and their [b, 1] spread, after `Outcome.recalibration`."""

    @staticmethod
    def error_unit(outcome: Outcome, predictions: Floats) -> Floats | float:
        """What an export's rounding is measured against."""
        return 1


class ClassesHead(Head):
    """Logits."""

    is_continuous = False

    @staticmethod
    def target(cells: Any, standardised: Any) -> Any:
        return cells

    @staticmethod
    def losses(outputs: Tensor, target: Tensor) -> Tensor:
        return -outputs.log_softmax(1).gather(1, target.long()[:, None])[:, 0]

    @staticmethod
    def start(outcome: Outcome, unexplained: float) -> tuple[Floats, float]:
        return np.log((outcome.weights @ outcome.targets + 0.5) / len(outcome)), 1

    def predictions(self, outputs: Tensor) -> Tensor:
        return outputs.double().softmax(1)

    @staticmethod
    def recalibrated(before: Tensor, spread: Tensor, slope: float, shifts: Tensor) -> tuple[Tensor, Tensor]:
        before = before + MIN_PROBABILITY
        after = (slope * before.log() + shifts).softmax(1)
        return after, rescaled_spread(spread * slope, before, after)


def rescaled_spread(spread: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Members that differ by as much in log odds now differ by this much more, or less, in risk."""
    steep_after, steep_before = ((p * (1 - p)).amax(1, keepdim=True) for p in (after, before))
    return spread * steep_after / (steep_before + MIN_PROBABILITY)


class NumberHead(Head):
    """The standardised value."""

    is_continuous = True

    @staticmethod
    def target(cells: Any, standardised: Any) -> Any:
        return standardised

    @staticmethod
    def losses(outputs: Tensor, target: Tensor) -> Tensor:
        return (outputs[:, 0] - target) ** 2

    @staticmethod
    def start(outcome: Outcome, unexplained: float) -> tuple[Floats, float]:
        # A squared error is 2σ² log likelihoods, and a standard deviation is about two logits.
        return np.zeros(1), 2 * unexplained * 2**2

    def predictions(self, outputs: Tensor) -> Tensor:
        values: Tensor = self.in_units(outputs.double())
        return values

    @staticmethod
    def interval(mean: Tensor, margin: float) -> list[Tensor]:
        return [mean - margin, mean + margin]

    @staticmethod
    def recalibrated(before: Tensor, spread: Tensor, slope: float, shifts: Tensor) -> tuple[Tensor, Tensor]:
        return slope * before + shifts, slope * spread

    @staticmethod
    def error_unit(outcome: Outcome, predictions: Floats) -> Floats:
        deviations = predictions[:, :1] - outcome.values.mean()
        units: Floats = np.abs(deviations).clip(outcome.unit)
        return units


class Hazards(NamedTuple):
    """The shape of a risk curve. `horizon` is the interval that ends at the first horizon."""

    causes: int
    intervals: int
    horizon: int

    @classmethod
    def of(cls, outcome: Outcome) -> Hazards | None:
        if not isinstance(outcome, Incidence):
            return None
        return cls(
            outcome.curve.causes, outcome.curve.intervals, outcome.curve.times.index(outcome.horizon) - 1
        )

    def predictions(self, log_hazards: Tensor) -> Tensor:
        """[m, causes × intervals, b] -> p_0, p_1 and each cause's incidence at the end of each interval."""
        hazards = log_hazards.double().clamp(-25, 10).exp().unflatten(1, (self.causes, self.intervals))
        total = hazards.sum(1, keepdim=True)
        ended = (total - total.cumsum(2)).exp() * (1 - (-total).exp())
        # Just under the whole, so that rounding never takes the causes' sum past 1.
        incidence = (ended * hazards / total).cumsum(2).flatten(1, 2) * torch.tensor(
            1 - 1e-12, dtype=torch.double
        )
        risk = incidence[:, self.horizon : self.horizon + 1]
        return torch.cat([1 - risk, risk, incidence], dim=1)

    def log_hazards(self, incidence: Tensor) -> Tensor:
        """[b, causes × intervals] -> the same, as `RiskCurve.hazards` gives them."""
        after = incidence.unflatten(1, (self.causes, self.intervals))
        before = torch.cat([0 * after[:, :, :1], after[:, :, :-1]], dim=2)
        free_before, free_after = (
            (1 - risks.sum(1, keepdim=True)).clamp(min=1e-12) for risks in (before, after)
        )
        rises = (after - before).clamp(min=1e-12)
        total = (free_before / free_after).log().clamp(min=1e-12)
        return torch.log(total * rises / rises.sum(1, keepdim=True)).flatten(1)


class HazardHead(ClassesHead):
    """For each cause and interval, the log of the hazard over the whole interval."""

    def __init__(self, encoder: ColumnEncoder, shape: Hazards) -> None:
        super().__init__(encoder)
        self.shape = shape

    @staticmethod
    def targets(outcome: Incidence) -> Floats:
        """[rows, intervals + 1] the share of each that a row is at risk for, and its event's output or −1."""
        shares, interval, cause = outcome.exposure
        return np.column_stack([shares, np.where(cause, (cause - 1) * shares.shape[1] + interval, -1)])

    @staticmethod
    def losses(outputs: Tensor, target: Tensor) -> Tensor:
        """The negative log likelihood of piecewise constant hazards. `target` is [m, intervals + 1, b]."""
        shares, event = target[:, :-1], target[:, -1:]
        hazards = outputs.clamp(max=10).exp().unflatten(1, (-1, shares.shape[1]))
        of_event = outputs.gather(1, event.clamp(min=0).long()) * (event >= 0)
        return torch.sum(hazards * shares[:, None], (1, 2)) - of_event[:, 0]

    @classmethod
    def event_losses(cls, outputs: Tensor, target: Tensor) -> Tensor:
        shares, event = target[:, :-1], target[:, -1:]
        own = torch.cat([shares, torch.where(event < shares.shape[1], event, -1)], dim=1)
        return cls.losses(outputs[:, : shares.shape[1]], own)

    @staticmethod
    def start(outcome: Outcome, unexplained: float) -> tuple[Floats, float]:
        assert isinstance(outcome, Incidence)
        weights, exposure = outcome.fit_weights, outcome.exposure
        events = np.tensordot(weights, exposure.events(outcome.curve.causes), 1)
        prior = 0.1 * weights[exposure.cause > 0].min(initial=1)
        return np.log((events + prior) / (weights @ exposure.shares + 10 * prior)).ravel(), 1

    def predictions(self, outputs: Tensor) -> Tensor:
        return self.shape.predictions(outputs)


HEADS: dict[str, type[Head]] = {"classification": ClassesHead, "regression": NumberHead}
