"""A cohort's penalised Cox models on splines, one for each cause, with their risks and hazard ratios."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.curve import incidence_of
from prognograph_core.columns.profile import private_quantile
from prognograph_core.intervals import Interval
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Incidence, TimeToEvent
from prognograph_trainer.statistics.cox import PenalisedCox, spline_design, splines_of
from prognograph_trainer.statistics.encoding import ColumnEncoder, canonical_order
from prognograph_trainer.statistics.sampling import chunked, subsample
from prognograph_trainer.statistics.survival import EVENT
from prognograph_trainer.statistics.uncertainty import Estimate

_STEPS = 8  # in each of a curve's intervals, within which causes compete
_MAX_CELLS = 1_000_000  # rows by predictors
_ROWS_AT_ONCE = 5000
_MAX_LEVELS_COMPARED = 8


class HazardRatio(NamedTuple):
    column: str
    contrast: str
    by_cause: list[Interval]


class CauseSpecificCox:
    def __init__(self, cohort: Cohort) -> None:
        cohort = cohort.take(
            subsample(np.arange(cohort.rows), max(_MAX_CELLS // cohort.inputs.shape[1], 10_000))
        )
        outcome = cohort.outcome
        assert isinstance(outcome, TimeToEvent)
        self._outcome = outcome
        self._order = canonical_order(cohort.predictors.columns)
        self._columns = cohort.inputs.T[self._order]
        self._encoders = [
            ColumnEncoder.of_common_levels(cohort.predictors.columns[index], cohort.inputs[:, index])
            for index in self._order
        ]
        self._splines = splines_of(self._encoders, self._columns)
        design, kinds = spline_design(self._splines, self._columns)
        causes = range(EVENT, EVENT + 1 + len(outcome.competing))
        self._models = [PenalisedCox(design, kinds, outcome.episodes, cause) for cause in causes]

    def predict(self, inputs: Floats) -> Floats:
        """As the cohort's outcome takes predictions."""
        outcome = self._outcome
        knots = outcome.curve.times if outcome.curve else (outcome.episodes.time.min(), outcome.horizon)
        times = np.interp(np.arange(0, len(knots) - 1 + 1e-9, 1 / _STEPS), np.arange(len(knots)), knots)
        incidence = np.empty((len(inputs), len(self._models), len(knots) - 1))
        for rows in chunked(np.arange(len(inputs)), _ROWS_AT_ONCE):
            design, _ = spline_design(self._splines, inputs[rows].T[self._order])
            hazards = np.stack([np.diff(model.cumulative_hazard(design, times)) for model in self._models], 1)
            incidence[rows] = incidence_of(hazards)[:, :, _STEPS - 1 :: _STEPS]
        if isinstance(outcome, Incidence):
            return outcome.predictions_of(incidence)
        return np.hstack([1 - incidence[:, 0], incidence[:, 0]])

    def log_relative_hazards(self, inputs: Floats) -> Floats:
        """[rows, causes]"""
        design, _ = spline_design(self._splines, inputs.T[self._order])
        return np.column_stack([model.coefficients @ design for model in self._models])

    def baseline_hazards(self, times: Floats) -> Floats:
        """[causes, intervals] between the times, where the log relative hazard is 0."""
        return np.vstack(
            [np.diff(m.cumulative_hazard(np.zeros((len(m.coefficients), 1)), times)) for m in self._models]
        )

    def hazard_ratios(self) -> Iterator[HazardRatio]:
        """A number's upper quartile against its lower, and levels against the commonest."""
        ends = np.cumsum([0, *(len(spline.kinds) for spline in self._splines)])
        for index in np.argsort(self._order):
            terms = slice(ends[index], ends[index + 1])
            for words, pair in _contrasts(self._encoders[index], self._columns[index]):
                change = self._splines[index](np.array(pair, float)) @ [1, -1]
                estimates = (
                    Estimate(
                        change @ model.coefficients[terms], change @ model.covariance[terms, terms] @ change
                    )
                    for model in self._models
                )
                yield HazardRatio(
                    self._encoders[index].column.name, words, [*map(Estimate.exp_interval, estimates)]
                )


def _contrasts(encoder: ColumnEncoder, cells: Floats) -> Iterator[tuple[str, tuple[float, float]]]:
    column = encoder.column
    if column.levels:
        commonest = encoder.distinct[
            np.argsort(-encoder.counts, kind="stable")[:_MAX_LEVELS_COMPARED]
        ].astype(int)
        for code in sorted(commonest[1:]):
            yield f"{column.levels[code]} against {column.levels[commonest[0]]}", (code, commonest[0])
    elif column.kind == "boolean":
        yield "yes against no", (1, 0)
    elif len(ordered := np.sort(cells[~np.isnan(cells)])) >= 2 * MIN_PATIENTS:
        for share in (0.25, 0.05, 0):  # further out, if most patients have one value
            high, low = (float(f"{private_quantile(ordered, end):.4g}") for end in (1 - share, share))
            if high > low:
                yield f"{high:g} against {low:g}", (high, low)
                return
