"""How good predictions are, wherever they came from: metrics, calibration and curves.

Curves are coarse, so that no point is one patient.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prognograph_core.bundles.manifest import HorizonScores, Scores
from prognograph_core.columns.cells import Floats, level_name
from prognograph_core.intervals import Interval, Metrics
from prognograph_trainer.cohort.outcome import Incidence, Outcome
from prognograph_trainer.curve_evaluation import CurveScorer
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.uncertainty import Statistic

# Keeps a calibration finite when the predictions separate the classes, or are all the same.
_RIDGE = 1e-3
_MAX_BINS = 10
_MIN_BIN_ROWS = 10
_ROC_POINTS = 101


class Bin(NamedTuple):
    predicted: float
    observed: Interval


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Made by `evaluate`. `rows` has the index that each row had there."""

    outcome: Outcome
    predictions: Floats
    others: Mapping[str, Floats]
    rows: Rows

    def among(self, marked: Mask) -> Evaluation:
        """For some of the rows that `evaluate` was given."""
        kept = marked[self.rows]
        others = {name: predictions[kept] for name, predictions in self.others.items()}
        return Evaluation(self.outcome.take(kept), self.predictions[kept], others, self.rows[kept])

    @cached_property
    def metrics(self) -> Metrics:
        return self.outcome.metrics(self.predictions)

    @cached_property
    def scores(self) -> Scores:
        outcome = self.outcome
        ours = self._statistics(self.predictions)
        others = {name: self._statistics(predictions) for name, predictions in self.others.items()}
        return Scores(
            metrics=outcome.intervals(ours),
            baselines={name: outcome.intervals(theirs) for name, theirs in others.items()},
            differences={name: outcome.paired_differences(ours, theirs) for name, theirs in others.items()},
        )

    @cached_property
    def curves(self) -> CurveScorer | None:
        return CurveScorer(self.outcome) if isinstance(self.outcome, Incidence) else None

    @cached_property
    def by_horizon(self) -> dict[str, Evaluation]:
        """Of the models that give curves, at each horizon that these patients are followed to."""
        outcome = self.outcome
        if not (isinstance(outcome, Incidence) and self.curves):
            return {}

        def at(horizon: float) -> Evaluation:
            ours, *others = (
                np.column_stack([1 - risk, risk])
                for predictions in (self.predictions, *with_curves.values())
                for risk in outcome.risks(predictions, np.array([horizon])).T
            )
            return Evaluation(
                outcome.at(horizon), ours, dict(zip(with_curves, others, strict=True)), self.rows
            )

        with_curves = {
            name: theirs for name, theirs in self.others.items() if theirs.shape[1] > outcome.width
        }
        evaluations = {level_name(horizon): at(horizon) for horizon in self.curves.horizons}
        return {name: part for name, part in evaluations.items() if part.outcome.effective_size >= 2}

    @property
    def horizon_scores(self) -> dict[str, HorizonScores]:
        return {
            name: HorizonScores(
                **dict(part.scores),
                calibration=part.calibration["p_1"],
                events=part.outcome.class_counts()["1"],
            )
            for name, part in self.by_horizon.items()
        }

    @cached_property
    def calibration(self) -> dict[str, Metrics]:
        """For each output, on the log odds of a class. Ideally the slope is 1 and the intercept 0.

        The intercept is fitted with the slope held at 1, so it is positive when predictions are too low.
        """
        return {name: self._calibration(output) for name, output in self.outcome.reported_outputs.items()}

    def predicted_and_observed(self, output: int, rows: Rows | None = None) -> Bin:
        rows = np.arange(len(self.outcome)) if rows is None else rows
        outcome = self.outcome.take(rows).with_sample(folds=None)  # what happened does not depend on them
        return Bin(outcome.sample.mean(self.predictions[rows, output]).value, outcome.observed_mean(output))

    def calibration_bins(self, output: int) -> list[Bin]:
        """Patients in equal groups by prediction. Smaller cohorts get fewer groups."""
        known = np.flatnonzero(self.outcome.weights)
        count = min(_MAX_BINS, len(known) // _MIN_BIN_ROWS, max(self.outcome.effective_size // 5, 3))
        ordered = known[np.argsort(self.predictions[known, output], kind="stable")]
        return [self.predicted_and_observed(output, rows) for rows in np.array_split(ordered, max(count, 1))]

    def _statistics(self, predictions: Floats) -> dict[str, Statistic]:
        found = self.outcome.statistics(predictions)
        if self.curves and predictions.shape[1] > self.outcome.width:
            found |= self.curves.statistics(predictions)
        return found

    def _calibration(self, output: int) -> Metrics:
        outcome, unit = self.outcome, self.outcome.unit
        target = outcome.targets[:, output] / unit
        score = outcome.family.link(self.predictions[:, output]) / unit

        def last_coefficient(*design: Floats) -> Statistic:
            """With the influences of the sandwich estimate."""
            glm = outcome.family(np.array(design), target, outcome.weights, offset=score)
            coefficients, covariance = glm.fit(np.full(len(design), _RIDGE))
            _, residuals = glm.curvature_and_residuals(coefficients)
            return Statistic(coefficients[-1], covariance[-1] @ glm.design * residuals)

        shift = last_coefficient(np.ones_like(score))
        stretch = last_coefficient(np.ones_like(score), score - score.mean())
        return {
            "slope": outcome.interval(Statistic(1 + stretch.value, stretch.influence)),
            "intercept": outcome.interval(Statistic(unit * shift.value, unit * shift.influence)),
        }


def evaluate(outcome: Outcome, predictions: Floats, others: Mapping[str, Floats] | None = None) -> Evaluation:
    """Score [rows, c] predictions, beside other models' by name. A row of NaN was not tested."""
    return Evaluation(outcome, predictions, others or {}, np.arange(len(outcome))).among(
        ~np.isnan(predictions[:, 0])
    )


def roc_curve(outcome: Outcome, predictions: Floats, output: int) -> tuple[Floats, Floats]:
    """1 − specificity, and sensitivity."""
    ranks = np.unique(-predictions[:, output], return_inverse=True)[1]
    is_case = outcome.targets[:, output]
    false, true = (
        np.append(0, np.bincount(ranks, outcome.weights * side).cumsum()) for side in (1 - is_case, is_case)
    )
    grid = np.linspace(0, 1, _ROC_POINTS) ** 2  # the curve bends most near 0
    return np.append(0, grid), np.append(0, np.interp(grid, false / false[-1], true / true[-1]))


def net_benefit(outcome: Outcome, risks: Floats, output: int, thresholds: Floats) -> Floats:
    """Vickers and Elkin's: true positives, less false ones at the threshold's odds, for each patient."""
    is_case = outcome.targets[:, output] > 0
    gains = (
        np.where(is_case, 1, -threshold / (1 - threshold)) * (risks >= threshold) for threshold in thresholds
    )
    return np.array([np.average(gain, weights=outcome.weights) for gain in gains])
