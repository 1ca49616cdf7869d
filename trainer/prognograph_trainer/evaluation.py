"""How good predictions are, wherever they came from: metrics, calibration and curves.

Curves are coarse, so that no point is one patient.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prognograph_core.bundles.manifest import HorizonScores, Scores
from prognograph_core.columns.cells import Floats, level_name
from prognograph_core.intervals import Interval, Metrics
from prognograph_trainer.calibration import calibration_of
from prognograph_trainer.cohort.outcome import Incidence, Outcome
from prognograph_trainer.curve_evaluation import CurveScorer
from prognograph_trainer.statistics.sampling import Mask, Rows, in_order_of
from prognograph_trainer.statistics.uncertainty import Statistic
from prognograph_trainer.thresholds import at_threshold

_MAX_BINS = 10
_MIN_BIN_ROWS = 10
_ROC_POINTS = 101


class Bin(NamedTuple):
    predicted: float
    observed: Interval


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Made by `evaluate`. `rows` has the index that each row had there.

    The `rankings` are those of the `others` that only put patients in order, as a score in points does.
    """

    outcome: Outcome
    predictions: Floats
    others: Mapping[str, Floats]
    rows: Rows
    rankings: frozenset[str] = frozenset()

    def among(self, marked: Mask) -> Evaluation:
        """For some of the rows that `evaluate` was given."""
        kept = marked[self.rows]
        others = {name: predictions[kept] for name, predictions in self.others.items()}
        return replace(
            self,
            outcome=self.outcome.take(kept),
            predictions=self.predictions[kept],
            others=others,
            rows=self.rows[kept],
        )

    def subgroup(self, marked: Mask) -> Evaluation:
        """As `among`, for this model alone and with those patients' own losses to follow-up."""
        kept = marked[self.rows]
        return Evaluation(self.outcome.take(kept).reweighted(), self.predictions[kept], {}, self.rows[kept])

    @cached_property
    def metrics(self) -> Metrics:
        return self.outcome.metrics(self.predictions)

    @cached_property
    def scores(self) -> Scores:
        outcome = self.outcome
        ours = self._statistics(self.predictions)
        others = {name: self._statistics_of_other(name) for name in self.others}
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

    @cached_property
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
        outputs = self.outcome.reported_outputs.items()
        return {name: calibration_of(self.outcome, self.predictions, output) for name, output in outputs}

    def at_thresholds(self, thresholds: Sequence[float]) -> dict[float, Metrics]:
        risks = self.predictions[:, self.outcome.main_output]
        return {threshold: at_threshold(self.outcome, risks, threshold) for threshold in thresholds}

    def predicted_and_observed(self, output: int, rows: Rows | None = None) -> Bin:
        """Of all rows, or of some whose outcome is known."""
        outcome = self.outcome.with_sample(folds=None)  # what happened does not depend on them
        if rows is None:
            return Bin(outcome.expected_mean(self.predictions, output), outcome.observed_mean(output))
        outcome = outcome.take(rows)
        return Bin(outcome.sample.mean(self.predictions[rows, output]).value, outcome.observed_mean(output))

    def calibration_bins(self, output: int) -> list[Bin]:
        """Patients in equal groups by prediction. Smaller cohorts get fewer groups."""
        known = np.flatnonzero(self.outcome.weights)
        count = min(_MAX_BINS, len(known) // _MIN_BIN_ROWS, max(self.outcome.effective_size // 5, 3))
        ordered = known[in_order_of(self.predictions[known, output])]
        return [self.predicted_and_observed(output, rows) for rows in np.array_split(ordered, max(count, 1))]

    def _statistics_of_other(self, name: str) -> dict[str, Statistic]:
        found = self._statistics(self.others[name])
        if name in self.rankings:
            return {metric: found[metric] for metric in found if metric in ("auc", "c_index")}
        return found

    def _statistics(self, predictions: Floats) -> dict[str, Statistic]:
        found = self.outcome.statistics(predictions)
        if self.curves:
            found |= self.curves.statistics(predictions)
        return found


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
