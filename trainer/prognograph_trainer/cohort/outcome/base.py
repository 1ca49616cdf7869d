"""What every kind of outcome must say. Predictions are [rows, c]: each class's probability, or a number."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.curve import RiskCurve
from prognograph_core.columns.schema import Column, Outputs
from prognograph_core.intervals import Interval, Metrics
from prognograph_trainer.cohort.outcome.leaks import Finding
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.glm import Glm, Likelihood
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.uncertainty import Estimate, Sample, Statistic, kish_size

# The prior deviation of a recalibration's slope, so that a few patients move a model little.
_SLOPE_PRIOR = 0.25
_MIN_SLOPE = 0.05


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """What happened to some patients. A row of weight 0 was lost, and its value means nothing."""

    column: Column
    values: Floats  # [rows] a class's code, or the number itself
    sample: Sample
    # A number that is never negative and has a long tail, as a cost or a stay is. Of the whole table.
    is_amount: bool = field(default=False, kw_only=True)

    problem: ClassVar[str]  # picks the network's head, and scikit-learn's estimators
    family: ClassVar[type[Glm]]  # for a regression of one of the `targets`
    loss_name: ClassVar[str]
    effect_scale: ClassVar[str]
    # For the report.
    curves: ClassVar[tuple[str, ...]]
    subgroup_metrics: ClassVar[tuple[str, ...]]
    in_percent: ClassVar[bool]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows | Mask) -> Self:
        return replace(self, values=self.values[rows], sample=self.sample.take(rows))

    def with_sample(self, **changes: Any) -> Self:
        return replace(self, sample=replace(self.sample, **changes))

    @property
    def weights(self) -> Floats:
        return self.sample.weights

    @property
    def sampling_weights(self) -> Floats:
        """Those that hold for the predictors too."""
        return self.weights

    @property
    def population_weights(self) -> Floats:
        """Of the patients whom the results stand for, the lost among them."""
        return self.weights

    def reweighted(self) -> Self:
        """For a subgroup, whose own losses to follow-up need not be like everyone's."""
        return self

    @property
    def curve(self) -> RiskCurve | None:
        """What follows the c predictions, if a model gives more."""
        return None

    def predictions_among(self, outputs: Floats) -> Floats:
        """From all that a bundle's model gives."""
        if not self.curve:
            return outputs[:, : self.width]
        return np.delete(outputs, np.s_[self.width : -self.curve.causes * self.curve.intervals], axis=1)

    def outputs_with(self, predictions: Floats) -> Floats:
        """In the form that a bundle's model gives, with a spread of 0 and no interval."""
        return np.insert(predictions, self.width, 0, axis=1)

    def as_classes(self) -> Outcome:
        """For a model that gives no curve."""
        return self

    @property
    def fit_weights(self) -> Floats:
        """Of each row in a network's loss."""
        return self.weights

    @property
    def informative_size(self) -> float:
        """The number of unweighted rows that would say as much of what moves the outcome."""
        squares = ((self.targets - np.average(self.targets, axis=0, weights=self.weights)) ** 2).sum(
            axis=1
        ) + 1e-12
        return float(self.weights.sum() * (self.weights @ squares) / (self.weights**2 @ squares))

    @property
    def grades(self) -> Rows | None:
        """Each class's rank, if the classes have an order."""
        return None

    @property
    def is_weighted(self) -> bool:
        return bool(np.any(self.weights != 1))

    @property
    def known_values(self) -> Floats:
        """NaN for a patient who was lost."""
        return np.where(self.weights > 0, self.values, np.nan)

    @property
    def width(self) -> int:
        """c"""
        return len(Outputs.of(self.column).predictions)

    @property
    def reported_outputs(self) -> dict[str, int]:
        """The index of each output, by name. Of two, the event's says it all."""
        names = enumerate(Outputs.of(self.column).predictions)
        return {name: index for index, name in names if self.width != 2 or index == self.main_output}

    @property
    def reported_slice(self) -> slice:
        """Where the `reported_outputs` lie, which are also those that get an interval."""
        indices = list(self.reported_outputs.values())
        return slice(indices[0], indices[-1] + 1)

    @property
    def main_output(self) -> int:
        return Outputs.of(self.column).main

    @property
    @abstractmethod
    def targets(self) -> Floats:
        """[rows, c] what perfect predictions would be."""

    @property
    @abstractmethod
    def effective_size(self) -> int:
        """The number of patients that precision rests on."""

    @property
    @abstractmethod
    def counted(self) -> str:
        """What those patients are, in words."""

    @abstractmethod
    def summary(self) -> list[str]:
        """Its distribution, in words."""

    def notes(self) -> list[str]:
        """What the user should know of how it was made."""
        return []

    def crude_means(self) -> Floats | None:
        """[c] with no model of the predictors, if these rows can tell it."""
        return np.asarray(np.average(self.targets, axis=0, weights=self.weights))

    def class_counts(self) -> dict[str, int]:
        return {}

    def durations(self) -> dict[str, Floats]:
        """Any columns of follow-up, by name."""
        return {}

    # Building a cohort

    def check_learnable(self) -> None:
        """Refuse an outcome that is too rare to fit a model to."""
        return

    def weighted_for_losses(self, predictors: TypedTable) -> Self:
        return self

    def values_for_search(self) -> Floats:
        """For the graph search, which takes no weights."""
        return self.known_values

    def telling_stubs(self, predictors: TypedTable) -> Mask:
        """Nearly empty rows, from whose blanks a model would learn the outcome."""
        return np.zeros(len(self), bool)

    @abstractmethod
    def leaks(self, predictors: TypedTable) -> dict[str, Finding]: ...

    @abstractmethod
    def strata(self) -> tuple[Rows, int]:
        """[rows] codes to spread evenly over folds, and the most folds that the rows can fill."""

    # Scoring predictions

    @abstractmethod
    def row_losses(self, predictions: Floats) -> Floats: ...

    def mean_loss(self, predictions: Floats) -> float:
        return self.sample.mean(self.row_losses(predictions)).value

    def fit_loss(self, predictions: Floats) -> float:
        """What a model's settings are chosen by."""
        return self.mean_loss(predictions)

    def deviance(self, predictions: Floats) -> float:
        """Twice the negative log likelihood of all these patients, less a constant."""
        return 2 * self.independent_size * self.fit_loss(predictions)

    @property
    def independent_size(self) -> float:
        """A patient's rows count as one, and uneven weights as fewer."""
        patients = self.sample.patients
        weights = self.fit_weights if patients is None else np.bincount(patients, self.fit_weights)
        return float(kish_size(weights))

    def statistics(self, predictions: Floats) -> dict[str, Statistic]:
        """Each metric."""
        return {self.loss_name: self.sample.mean(self.row_losses(predictions))}

    def metrics(self, predictions: Floats) -> Metrics:
        return self.intervals(self.statistics(predictions))

    def intervals(self, statistics: Mapping[str, Statistic]) -> Metrics:
        return {name: self._metric(name, statistic) for name, statistic in statistics.items()}

    def differences(self, predictions: Floats, others: Floats) -> Metrics:
        """The first model's metrics less the other's, paired by row."""
        return self.paired_differences(self.statistics(predictions), self.statistics(others))

    def paired_differences(self, ours: Mapping[str, Statistic], theirs: Mapping[str, Statistic]) -> Metrics:
        return {name: self.interval(ours[name].minus(theirs[name])) for name in ours if name in theirs}

    def interval(self, statistic: Statistic) -> Interval:
        return self.sample.estimate(statistic, self.effective_size).interval()

    @abstractmethod
    def discrimination(self, predictions: Floats) -> Interval | None:
        """An AUC, unless there are too few rows."""

    @abstractmethod
    def observed_mean(self, output: int) -> Interval: ...

    def expected_mean(self, predictions: Floats, output: int) -> float:
        return self.sample.mean(predictions[:, output], self.population_weights).value

    @abstractmethod
    def shortfall(self, rows: int, events: int) -> str | None:
        """What it lacks to have so many rows, and so many in each of two classes, if it has classes."""

    @property
    def unit(self) -> float:
        """The size of an ordinary difference, on the scale of the family's link."""
        return 1.0

    def recalibration(self, predictions: Floats, keeps_slope: bool = False) -> tuple[float, Floats]:
        """A slope and [c] shifts that fit the predictions' scores to these patients."""
        scores = self._scores(predictions)
        centre = np.average(scores, axis=0, weights=self.weights + 1e-12)

        def fitted(prior_slope: float, deviation: float) -> tuple[float, Floats]:
            likelihood, shift_precision = self._shifted(
                centre + prior_slope * (scores - centre), scores - centre
            )
            changes, _ = likelihood.fit(np.array([deviation**-2] + [shift_precision] * scores.shape[-1]))
            slope = prior_slope + float(changes[0])
            return slope, changes[1:] + (1 - slope) * centre

        slope, shifts = fitted(1, 1e-9 if keeps_slope else _SLOPE_PRIOR)
        return (slope, shifts) if slope >= _MIN_SLOPE else fitted(_MIN_SLOPE, 1e-9)

    # Comparing treatments

    @abstractmethod
    def contrasts(self, treated: Statistic, control: Statistic, arm_weights: Floats) -> dict[str, Estimate]:
        """The `difference` of two arms' means, and perhaps their `log_ratio`. `arm_weights` is [2, rows]."""

    @abstractmethod
    def standardised(self, rows: Rows) -> tuple[Floats, float, float]:
        """Those rows' values as the family's target, with the centre and scale that undo that."""

    @abstractmethod
    def effect_warnings(self, arms: Rows, table_rows: Rows) -> list[str]: ...

    @abstractmethod
    def _scores(self, predictions: Floats) -> Floats:
        """On the scale that recalibration is linear on."""

    @abstractmethod
    def _shifted(self, offset: Floats, scores: Floats) -> tuple[Likelihood, float]:
        """The likelihood of a slope on the scores and of a shift for each output, and a shift's precision."""

    def _metric(self, name: str, statistic: Statistic) -> Interval:
        """On the log scale, since losses are positive and skewed."""
        loss, influence = statistic
        factor = self.sample.estimate(Statistic(0, influence / (loss or 1))).exp_interval().high
        return Interval.of(loss, loss / factor, loss * factor)
