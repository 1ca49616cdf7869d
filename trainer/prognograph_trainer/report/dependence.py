"""How the prediction moves with each main input: Friedman's partial dependence, with a 95% band."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import private_quantile
from prognograph_core.intervals import Interval
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.report.breakdowns import MIN_SHOWN_PATIENTS
from prognograph_trainer.report.chart import COLOURS, Axis, Chart, Line, extent
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.sampling import Rows, reading_order, subsample
from prognograph_trainer.statistics.splines import spline_knots, spline_terms
from prognograph_trainer.statistics.uncertainty import Estimate, as_equal_rows

_MAX_INPUTS_ADJUSTED = 20
_MAX_LEVELS = 8
_POINTS = 13
_KNOTS = 4
_ROWS_AVERAGED = 300
_ROWS_FOR_THE_BAND = 10_000


class Dependence:
    """`run` is the model. `ranked` names the inputs, with those that matter most first.

    The band is that of a regression on the same patients, with a spline for the input that is drawn. The
    ensemble's own spread would be too narrow, as its members share their rows.
    """

    def __init__(self, cohort: Cohort, run: Callable[[Floats], Floats], ranked: Sequence[str]) -> None:
        self._run = run
        self._cohort = cohort
        self._output = cohort.outcome.main_output
        names = cohort.schema.predictor_names
        self._encoders = {
            index: ColumnEncoder(cohort.schema.predictors[index], cohort.inputs[:, index])
            for index in map(names.index, ranked[:_MAX_INPUTS_ADJUSTED])
        }

    def charts(self, count: int) -> list[Chart]:
        """Of the first so many inputs, on one scale."""
        outcome = self._cohort.outcome
        curves = {index: dict(self.curve(index)) for index in [*self._encoders][:count]}
        ends = extent(mean for curve in curves.values() for mean in curve.values())
        if not ends:
            return []
        scale = (
            Axis.around("Risk", [0, *ends], percent=True) if outcome.in_percent else Axis.around("Mean", ends)
        )
        charts = []
        for index, curve in curves.items():
            column = self._encoders[index].column
            if column.kind != "number":
                levels = column.levels or ("no", "yes")
                rows = [(levels[code], curve[code]) for code in reading_order(levels) if code in curve]
                charts.append(Chart(column.title, "", scale, None, [], rows))
            elif len(curve) > 1:
                line = Line.banded("", COLOURS[0], [*curve], [*curve.values()])
                charts.append(Chart(column.title, "", Axis.around(column.title, curve), scale, [line]))
        return charts

    def curve(self, index: int) -> Iterator[tuple[float, Interval]]:
        """Some of that input's values, each with the mean prediction were everyone to have it."""
        outcome, inputs = self._cohort.outcome, self._cohort.inputs
        family, unit = outcome.family, outcome.unit
        rows, population = self._rows, outcome.population_weights
        averaged = subsample(np.flatnonzero(population), _ROWS_AVERAGED)
        shares = population[averaged] / population[averaged].sum()
        design_of = self._design(index)
        glm = family(design_of(inputs[rows]), outcome.targets[rows, self._output] / unit, self._weights)
        glm.offset = family.link(self._predictions) / unit
        start = np.zeros(len(glm.design))
        glm.learn_dispersion(start, 0)
        covariance = np.linalg.inv(glm.derivatives(start)[1] + np.eye(len(start)) / family.term_variance)
        for value in self._values(index):
            changed = inputs[averaged]
            changed[:, index] = value
            predicted = self._run(changed)[:, self._output]
            mean = np.array(shares @ predicted)
            gradient = (
                design_of(changed) @ (shares * family.variance(predicted)) / max(family.variance(mean), 1e-12)
            )
            on_link = Estimate(
                float(family.link(mean)), unit**2 * gradient @ covariance @ gradient
            ).interval()
            yield value, Interval.of(*family.inverse_link(np.array([end for _, end in on_link])))

    @cached_property
    def _rows(self) -> Rows:
        return subsample(np.flatnonzero(self._cohort.outcome.weights), _ROWS_FOR_THE_BAND)

    @cached_property
    def _predictions(self) -> Floats:
        return self._run(self._cohort.inputs[self._rows])[:, self._output]

    @cached_property
    def _weights(self) -> Floats:
        """So that those rows say as much as all the patients do."""
        sample = self._cohort.outcome.sample
        return as_equal_rows(sample.weights[self._rows]) * sample.patients_among() / len(self._rows)

    def _design(self, drawn: int) -> Callable[[Floats], Floats]:
        encoder = self._encoders[drawn]
        cells = self._cohort.inputs[:, drawn]
        knots = spline_knots(encoder.standardised(cells), _KNOTS)

        def design_of(inputs: Floats) -> Floats:
            terms = [other.linear_terms(inputs[:, index]) for index, other in self._encoders.items()]
            if encoder.column.kind == "number":
                terms.append(spline_terms(encoder.standardised(inputs[:, drawn]), knots)[1:])
            return np.vstack([np.ones(len(inputs)), np.isnan(inputs[:, drawn]), *terms])

        return design_of

    def _values(self, index: int) -> list[float]:
        encoder = self._encoders[index]
        if encoder.column.kind != "number" or encoder.coding.levels:
            is_shown = (encoder.counts >= MIN_SHOWN_PATIENTS) & ~np.isnan(
                encoder.column.blank_unseen(encoder.distinct)
            )
            commonest = np.argsort(-encoder.counts[is_shown], kind="stable")[:_MAX_LEVELS]
            return sorted(encoder.distinct[is_shown][commonest].tolist())
        ordered = np.repeat(encoder.distinct, encoder.counts)
        if len(ordered) < 2 * MIN_SHOWN_PATIENTS:
            return []
        return sorted({private_quantile(ordered, share) for share in np.linspace(0.03, 0.97, _POINTS)})
