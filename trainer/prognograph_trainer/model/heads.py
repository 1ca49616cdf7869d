"""How a network's outputs, [m, c, b], stand for each kind of outcome."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.outcome import Outcome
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
        # Members that differ by as much in log odds now differ by this much more, or less, in risk.
        steep_after, steep_before = ((p * (1 - p)).amax(1, keepdim=True) for p in (after, before))
        return after, spread * slope * steep_after / (steep_before + MIN_PROBABILITY)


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
        return np.asarray(np.maximum(outcome.unit, np.abs(predictions[:, :1] - outcome.values.mean())))


HEADS: dict[str, type[Head]] = {"classification": ClassesHead, "regression": NumberHead}
