"""How a network's outputs, [m, c, b], stand for each kind of outcome."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.outcome import Incidence, Outcome
from prognograph_trainer.statistics.encoding import ColumnEncoder, sane_range


class Head(ABC):
    """`encoder` is that of the outcome's column, in the rows that the network learns from."""

    is_continuous: ClassVar[bool]

    def __init__(self, encoder: ColumnEncoder) -> None:
        self.centre = float(encoder.centre)
        self.scale = float(encoder.scale)

    def target(self, cells: Any) -> Any:
        """What a model is fitted to, from an array or a tensor."""
        return cells

    @staticmethod
    @abstractmethod
    def losses(outputs: Tensor, target: Tensor) -> Tensor:
        """[m, c, b], [m, b] -> [m, b]"""

    @classmethod
    def event_losses(cls, outputs: Tensor, target: Tensor) -> Tensor:
        """What importance is told in: a squared error, or the part of `losses` that is about the event."""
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
    def error_unit(outcome: Outcome, predictions: Floats) -> Floats | float:
        """What an export's rounding is measured against."""
        return 1


class ClassesHead(Head):
    """Logits."""

    is_continuous = False

    @staticmethod
    def losses(outputs: Tensor, target: Tensor) -> Tensor:
        return -outputs.log_softmax(1).gather(1, target.long()[:, None])[:, 0]

    @staticmethod
    def start(outcome: Outcome, unexplained: float) -> tuple[Floats, float]:
        return np.log((outcome.weights @ outcome.targets + 0.5) / len(outcome)), 1

    def predictions(self, outputs: Tensor) -> Tensor:
        return outputs.double().softmax(1)


class NumberHead(Head):
    """The standardised value."""

    is_continuous = True

    def __init__(self, encoder: ColumnEncoder) -> None:
        super().__init__(encoder)
        self._sane = sane_range(encoder.distinct.repeat(encoder.counts))

    def target(self, cells: Any) -> Any:
        return (cells.clip(*self._sane) - self.centre) / self.scale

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
    def error_unit(outcome: Outcome, predictions: Floats) -> Floats:
        deviations = predictions - outcome.values.mean()
        units: Floats = np.abs(deviations).clip(outcome.unit)
        return units


class AmountHead(NumberHead):
    """The log of an amount's mean, in units of the cohort's.

    Its likelihood is Tweedie's with a power of 1.5, halfway from a count's to a cost's: zeros are
    allowed, and the variance grows with the mean.
    """

    def __init__(self, encoder: ColumnEncoder) -> None:
        super().__init__(encoder)
        self.centre = 0
        self.scale = float(np.average(encoder.distinct.clip(*self._sane), weights=encoder.counts)) or 1

    @staticmethod
    def losses(outputs: Tensor, target: Tensor) -> Tensor:
        """Half the deviance."""
        root = (outputs[:, 0] / 2).exp()
        return 2 * (root - target.sqrt()) ** 2 / root

    @classmethod
    def event_losses(cls, outputs: Tensor, target: Tensor) -> Tensor:
        return NumberHead.losses(outputs.exp(), target)

    @staticmethod
    def start(outcome: Outcome, unexplained: float) -> tuple[Floats, float]:
        # The dispersion of such amounts is about 1, and a log is taken to move less than a logit.
        return np.zeros(1), 2 * unexplained

    def predictions(self, outputs: Tensor) -> Tensor:
        return super().predictions(outputs.double().exp())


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

    def through(self, curves: Tensor, risk: Tensor) -> Tensor:
        """[2 + causes × intervals, b] with the event's hazard scaled to give `risk`, [b], by the horizon."""
        wanted, found = ((-(1 - p.clamp(1e-9, 1 - 1e-9)).log()).log() for p in (risk, curves[1]))
        is_event = (torch.arange(self.causes * self.intervals) < self.intervals).double()
        shifted = self.log_hazards(curves[2:].T).T + is_event[:, None] * (wanted - found)
        return self.predictions(shifted[None])[0]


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


def fitting_head(outcome: Outcome) -> type[Head]:
    """For a learner that is not bound to a published method's squared error."""
    return AmountHead if outcome.is_amount else HEADS[outcome.problem]
