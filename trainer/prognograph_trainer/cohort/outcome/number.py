"""An outcome that is a quantity."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_core.intervals import Interval, rounded
from prognograph_trainer.cohort.outcome.base import Outcome
from prognograph_trainer.cohort.outcome.leaks import Finding, against_number, screen
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.encoding import MAX_DEVIATIONS, ColumnEncoder, sane_range
from prognograph_trainer.statistics.glm import Likelihood, Linear, Poisson
from prognograph_trainer.statistics.sampling import Rows
from prognograph_trainer.statistics.uncertainty import Estimate, Sample, Statistic, kish_size

_MIN_SKEWNESS = 1.0  # of an amount
_LEAST_AMOUNT = 0.05  # of the mean


@dataclass(frozen=True, eq=False)
class Number(Outcome):
    problem = "regression"
    family = Linear
    loss_name = "mse"
    effect_scale = "difference of means"
    curves = ("calibration",)
    subgroup_metrics = ("mse",)
    in_percent = False
    counted = "patients"

    @classmethod
    def of(cls, column: Column, values: Floats, sample: Sample) -> Number:
        plain = cls(column, values, sample)
        if not len(values) or values.min() < 0:
            return plain
        deviations = plain.tamed - plain.tamed.mean()
        return replace(plain, is_amount=bool(np.mean(deviations**3) > _MIN_SKEWNESS * deviations.std() ** 3))

    @property
    def targets(self) -> Floats:
        return self.values[:, None]

    @property
    def effective_size(self) -> int:
        return self.sample.patients_among()

    @property
    def unit(self) -> float:
        return float(self.values.std()) or 1.0

    @cached_property
    def tamed(self) -> Floats:
        """The values, with any that can only be a mistake, such as 1e12, moved to the nearest other."""
        return self.values.clip(*sane_range(self.values))

    def summary(self) -> list[str]:
        mean = self.sample.mean(self.values).value
        deviation = math.sqrt(self.sample.mean((self.values - mean) ** 2).value)
        return [f"A number with mean {rounded(mean)} and standard deviation {rounded(deviation)}"]

    def leaks(self, predictors: TypedTable) -> dict[str, Finding]:
        return screen(predictors, self.known_values, against_number)

    def strata(self) -> tuple[Rows, int]:
        return np.zeros(len(self), np.intp), len(self) // 2

    def row_losses(self, predictions: Floats) -> Floats:
        return (predictions[:, 0] - self.values) ** 2

    def deviance(self, predictions: Floats) -> float:
        """Tweedie's for an amount, or else Laplace's. A few patients would decide a squared error."""
        means, values = predictions[:, 0], self.tamed
        if not self.is_amount:
            return (
                2 * self.independent_size * math.log(self.sample.mean(np.abs(means - values)).value + 1e-300)
            )
        roots = np.sqrt(means.clip(0) + self.least_prediction)
        deviances = (roots - np.sqrt(values + self.least_prediction)) ** 2 / roots
        return self.independent_size * math.log(self.sample.mean(deviances).value + 1e-300)

    def discrimination(self, predictions: Floats) -> Interval | None:
        """That of telling the upper half from the lower."""
        upper = self.values > np.median(self.values)
        upper = upper if upper.sum() >= 2 else self.values >= np.median(self.values)
        if (size := min(upper.sum(), np.sum(~upper))) < 2:
            return None
        return self.sample.wilson_interval(self.sample.auc(upper, predictions[:, 0]), int(size))

    def observed_mean(self, output: int) -> Interval:
        return self.interval(self.sample.mean(self.values))

    def shortfall(self, rows: int, events: int) -> str | None:
        return None if self.sample.size >= rows else f"it takes {rows}"

    def contrasts(self, treated: Statistic, control: Statistic, arm_weights: Floats) -> dict[str, Estimate]:
        return {"difference": self.sample.estimate(treated.minus(control), int(kish_size(arm_weights).min()))}

    def standardised(self, rows: Rows) -> tuple[Floats, float, float]:
        encoder = ColumnEncoder(self.column, self.values[rows])
        return encoder.standardised(self.values[rows], MAX_DEVIATIONS), encoder.centre, encoder.scale

    def effect_warnings(self, arms: Rows, table_rows: Rows) -> list[str]:
        distances = np.abs(ColumnEncoder(self.column, self.values).standardised(self.values, np.inf))
        if distances.max() <= MAX_DEVIATIONS:
            return []
        row = table_rows[distances.argmax()] + 1
        return [f"The outcome in row {row} lies far from the rest, and can decide a mean: check it."]

    def _scores(self, predictions: Floats) -> Floats:
        if not self.is_amount:
            return predictions
        return np.asarray(np.log(predictions.clip(self.least_prediction)))

    @property
    def least_prediction(self) -> float:
        """Of an amount, so that it has a logarithm."""
        return _LEAST_AMOUNT * float(self.tamed.mean())

    def _shifted(self, offset: Floats, scores: Floats) -> tuple[Likelihood, float]:
        design = np.vstack([scores[:, 0], np.ones(len(self))])
        if self.is_amount:
            means = np.exp(offset[:, 0])
            dispersion = float(np.sum((self.tamed - means) ** 2) / means.sum()) or 1.0
            return Poisson(design, self.tamed, self.weights / dispersion, offset[:, 0]), 0
        noise = float(np.var(self.values - offset[:, 0])) or 1.0
        return Linear(design, self.values, self.weights, offset[:, 0], noise), 0
