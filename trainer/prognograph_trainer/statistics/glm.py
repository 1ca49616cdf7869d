"""Penalised maximum likelihood by Newton's method, and the generalised linear models that it fits.

Shapes: p coefficients, n rows, c classes. `precision` is that of each coefficient's normal prior.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import expit, log_softmax, logit

from prognograph_core.columns.cells import Floats

_MAX_STEPS = 50


class Likelihood(ABC):
    @abstractmethod
    def loss(self, coefficients: Floats) -> float:
        """The negative log likelihood."""

    @abstractmethod
    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The score, [p], and the information, [p, p]."""

    def may_overshoot(self, step: Floats) -> bool:
        return True

    def newton_step(self, start: Floats, precision: Floats) -> tuple[Floats, Floats, float]:
        """The next coefficients, their covariance, and about twice the log likelihood that was to gain."""
        score, information = self.derivatives(start)
        covariance = np.linalg.inv(information + np.diag(precision))
        gradient = score - precision * start
        step = covariance @ gradient
        decrement = float(step @ gradient)
        if self.may_overshoot(step):
            before = self.loss(start) + precision @ start**2 / 2
            while self.loss(start + step) + precision @ (start + step) ** 2 / 2 > before + 1e-6:
                step = step / 2
        return start + step, np.asarray(covariance), decrement

    def fit(self, precision: Floats, tolerance: float = 1e-10) -> tuple[Floats, Floats]:
        """The coefficients and their covariance."""
        coefficients = np.zeros(len(precision))
        for _ in range(_MAX_STEPS):
            coefficients, covariance, decrement = self.newton_step(coefficients, precision)
            if decrement < tolerance:
                break
        return coefficients, covariance


@dataclass(eq=False)
class Glm(Likelihood):
    """A subclass is a family, with its canonical link."""

    design: Floats  # [p, n]
    target: Floats
    weights: Floats
    offset: Floats | float = 0
    dispersion: float = 1

    # For a standardised target: the prior variance that a term's coefficient starts from.
    term_variance: ClassVar[float]

    @staticmethod
    @abstractmethod
    def link(mean: Floats) -> Floats: ...

    @staticmethod
    @abstractmethod
    def inverse_link(linear: Floats) -> Floats: ...

    @staticmethod
    @abstractmethod
    def variance(mean: Floats) -> Floats:
        """Which is also the slope of the inverse link."""

    def linear(self, coefficients: Floats) -> Floats:
        return np.asarray(self.offset + coefficients @ self.design)

    def curvature_and_residuals(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each row's part in the information and in the score."""
        mean = self.inverse_link(self.linear(coefficients))
        weights = self.weights / self.dispersion
        return weights * self.variance(mean), weights * (self.target - mean)

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        curvature, residuals = self.curvature_and_residuals(coefficients)
        return self.design @ residuals, self._information(curvature)

    def learn_dispersion(self, coefficients: Floats, parameters: float) -> None:
        """From the residuals of a fit with so many effective parameters, if the family has one."""

    def _information(self, curvature: Floats) -> Floats:
        rooted = self.design * np.sqrt(curvature)
        return np.asarray(rooted @ rooted.T)


class Logistic(Glm):
    term_variance = 1.0
    inverse_link = staticmethod(expit)

    @staticmethod
    def link(mean: Floats) -> Floats:
        return np.asarray(logit(np.clip(mean, 1e-9, 1 - 1e-9)))

    @staticmethod
    def variance(mean: Floats) -> Floats:
        return mean * (1 - mean)

    def loss(self, coefficients: Floats) -> float:
        logits = self.linear(coefficients)
        softplus = np.log1p(np.exp(-np.abs(logits))) + logits.clip(0)
        return float(self.weights @ (softplus - self.target * logits))

    def may_overshoot(self, step: Floats) -> bool:
        return bool(np.abs(step @ self.design).max() > 1)


class Poisson(Glm):
    term_variance = 1.0

    @staticmethod
    def link(mean: Floats) -> Floats:
        return np.asarray(np.log(mean))

    @staticmethod
    def inverse_link(linear: Floats) -> Floats:
        return np.asarray(np.exp(linear.clip(max=50)))

    @staticmethod
    def variance(mean: Floats) -> Floats:
        return mean

    def loss(self, coefficients: Floats) -> float:
        linear = self.linear(coefficients)
        return float(self.weights @ (self.inverse_link(linear) - self.target * linear))


class Linear(Glm):
    term_variance = 0.25

    @staticmethod
    def link(mean: Floats) -> Floats:
        return mean

    @staticmethod
    def inverse_link(linear: Floats) -> Floats:
        return linear

    @staticmethod
    def variance(mean: Floats) -> Floats:
        return np.ones_like(mean)

    def loss(self, coefficients: Floats) -> float:
        return float(self.weights @ (self.target - self.linear(coefficients)) ** 2) / (2 * self.dispersion)

    def may_overshoot(self, step: Floats) -> bool:
        return False

    def learn_dispersion(self, coefficients: Floats, parameters: float) -> None:
        squares = 2 * self.dispersion * self.loss(coefficients)
        self.dispersion = squares / max(self.weights.sum() - parameters, 1) + 1e-5

    @cached_property
    def _gram(self) -> Floats:
        return super()._information(self.weights)

    def _information(self, curvature: Floats) -> Floats:
        return self._gram / self.dispersion


@dataclass(eq=False)
class Softmax(Likelihood):
    """Logits are an offset, plus one slope on `scores`, plus an intercept for each class."""

    scores: Floats  # [n, c]
    targets: Floats  # [n, c]
    weights: Floats
    offset: Floats

    def loss(self, coefficients: Floats) -> float:
        return -float(self.weights @ (self.targets * self._log_probabilities(coefficients)).sum(axis=1))

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        probabilities = np.exp(self._log_probabilities(coefficients))
        expected = self.weights[:, None] * probabilities
        centred = self.scores - (probabilities * self.scores).sum(axis=1, keepdims=True)
        residuals = self.weights[:, None] * self.targets - expected
        information = np.pad(np.diag(expected.sum(axis=0)) - expected.T @ probabilities, (1, 0))
        information[0] = information[:, 0] = np.sum(expected * centred**2), *(expected * centred).sum(axis=0)
        return np.append(np.sum(residuals * self.scores), residuals.sum(axis=0)), information

    def _log_probabilities(self, coefficients: Floats) -> Floats:
        return np.asarray(log_softmax(self.offset + coefficients[0] * self.scores + coefficients[1:], axis=1))
