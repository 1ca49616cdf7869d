"""An outcome that is a quantity."""

import math

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Interval, rounded
from prognograph_trainer.cohort.outcome.base import Outcome
from prognograph_trainer.cohort.outcome.leaks import Finding, against_number, screen
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.encoding import MAX_DEVIATIONS, ColumnEncoder
from prognograph_trainer.statistics.glm import Likelihood, Linear
from prognograph_trainer.statistics.sampling import Rows
from prognograph_trainer.statistics.uncertainty import Estimate, Statistic, kish_size


class Number(Outcome):
    problem = "regression"
    family = Linear
    loss_name = "mse"
    effect_scale = "difference of means"
    curves = ("calibration",)
    subgroup_metrics = ("mse",)
    in_percent = False
    counted = "patients"

    @property
    def targets(self) -> Floats:
        return self.values[:, None]

    @property
    def effective_size(self) -> int:
        return self.sample.patients_among()

    @property
    def unit(self) -> float:
        return float(self.values.std()) or 1.0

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

    def conformal_margin(self, held_out: Floats) -> float:
        """The error that a new patient's stays within 95% of the time. Under 19 rows, the largest seen."""
        share = min(0.95 * (len(self) + 1) / len(self), 1)
        errors = np.abs(held_out[:, 0] - self.values)
        return float(np.quantile(errors, share, weights=self.weights, method="inverted_cdf"))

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
        return predictions

    def _shifted(self, offset: Floats, scores: Floats) -> tuple[Likelihood, float]:
        noise = float(np.var(self.values - offset[:, 0])) or 1.0
        design = np.vstack([scores[:, 0], np.ones(len(self))])
        return Linear(design, self.values, self.weights, offset[:, 0], noise), 0
