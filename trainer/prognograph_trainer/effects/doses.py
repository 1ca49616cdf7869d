"""The mean outcome had everyone had each dose: Kennedy and others' doubly robust curve, on a spline."""

from collections.abc import Sequence

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import private_quantile
from prognograph_core.columns.schema import Column
from prognograph_trainer.cohort.outcome import Outcome, TimeToEvent
from prognograph_trainer.effects import nuisances
from prognograph_trainer.effects.aipw import MIN_RELATIVE_PROPENSITY, comparison_of, pooled_mean
from prognograph_trainer.effects.nuisances import Fold
from prognograph_trainer.effects.outcomes import completed
from prognograph_trainer.effects.patients import Patients
from prognograph_trainer.effects.results import Comparison, DosePoint, Overlap
from prognograph_trainer.statistics.basis import BasisBuilder, Regressor, by_relevance
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.regression import regress
from prognograph_trainer.statistics.sampling import Rows, chunked, subsample
from prognograph_trainer.statistics.uncertainty import Statistic, as_equal_rows

_CURVE_POINTS = 19
_ROWS_AT_ONCE = 10_000
_AVERAGED_ROWS = 2000
_MAX_JOINED_DOSES = 12


class DoseResponse:
    """For one way of filling the blanks. A patient's chance of their dose is that of its band."""

    def __init__(self, patients: Patients, inputs: Sequence[Regressor], folds: Sequence[Fold]) -> None:
        assert patients.doses is not None
        doses, bands = patients.doses, patients.arms
        ordered = np.sort(doses)
        shown = np.linspace(private_quantile(ordered, 0.05), private_quantile(ordered, 0.95), _CURVE_POINTS)
        self.doses = np.array([*map(float, patients.levels), *(float(f"{dose:.4g}") for dose in shown)])
        self._encoder = ColumnEncoder(Column(name="", kind="number"), doses)
        dose = Regressor(self._encoder.standardised(doses))
        self.outcome, self.chance_known = patients.outcome, np.ones(len(doses))
        if isinstance(patients.outcome, TimeToEvent) or not patients.is_known.all():
            whole = completed(patients.outcome, patients.is_known, 0 * bands, [dose, *inputs], folds)
            self.outcome, self.chance_known = whole.outcome, whole.chance_known

        weights = self.outcome.weights
        shares = np.bincount(bands, weights)[:, None] / weights.sum()
        relative = np.ones((len(shares), len(doses)))
        if inputs and not patients.design.randomised:
            relative = nuisances.propensities(inputs, bands, weights, folds) / shares
        compared = bands[np.abs(doses - self.doses[:2, None]).argmin(axis=1)]
        self.overlap = Overlap(lacking=np.mean(relative[compared].min(axis=0) < MIN_RELATIVE_PROPENSITY))
        self._weights = weights / relative[bands, np.arange(len(bands))].clip(MIN_RELATIVE_PROPENSITY)
        self.compared_weights = self._weights * (bands == compared[::-1, None])
        self.means = self._curve(doses, self._by_covariates([dose, *inputs], folds))

    def _by_covariates(self, inputs: Sequence[Regressor], folds: Sequence[Fold]) -> Floats:
        """[1 + doses, n] a patient's expected outcome less the mean: at their own dose, and at each."""
        outcome = self.outcome
        found = np.zeros((1 + len(self.doses), len(outcome)))
        grid = self._encoder.standardised(self.doses)
        for train, test in folds if len(inputs) > 1 else ():
            expected = _DoseModel(inputs, outcome, train)
            at_grid = np.array([expected(test, np.full(len(test), dose)) for dose in grid])
            own = inputs[0].values[test]
            nodes = np.quantile(own, np.linspace(0, 1, 25))
            # Over all patients, for whom the fold's stand only roughly.
            others = subsample(np.arange(len(outcome)), _AVERAGED_ROWS)
            means = [
                np.average(expected(others, np.full(len(others), dose)), weights=outcome.weights[others])
                for dose in (*nodes, *grid)
            ]
            found[0, test] = expected(test, own) - np.interp(own, nodes, means[: len(nodes)])
            found[1:, test] = at_grid - np.array(means[len(nodes) :])[:, None]
        return found

    def _curve(self, doses: Floats, by_covariates: Floats) -> list[Statistic]:
        """What the covariates do not explain is regressed on the dose, weighted as if that were random."""
        outcome, weights = self.outcome, self._weights
        design, wanted = _splines(doses, self.doses)
        projection = np.linalg.pinv((design * weights) @ design.T) @ (design * weights)
        adjusted = outcome.values - by_covariates[0]
        coefficients = projection @ adjusted
        leverage = (design * projection).sum(axis=0).clip(max=0.9)
        errors = wanted.T @ projection * (adjusted - coefficients @ design) / (1 - leverage)
        averages = map(outcome.sample.mean, by_covariates[1:])
        return [
            Statistic(mean + average.value, error + average.influence)
            for mean, error, average in zip(coefficients @ wanted, errors, averages, strict=True)
        ]


class _DoseModel:
    """The first input is the dose."""

    def __init__(self, inputs: Sequence[Regressor], outcome: Outcome, train: Rows) -> None:
        self._covariates = inputs[1:]
        self._family = outcome.family
        target, self._centre, self._scale = outcome.standardised(train)
        training = [regressor.take(train) for regressor in inputs]
        builder = BasisBuilder(training)
        builder.add([(1, 0)], is_free=True)
        builder.add_effects([0, *(index for index in by_relevance(training, target) if index)])
        basis = builder.basis()
        values = basis([regressor.values for regressor in training], len(train))
        self._posterior = regress(
            values, basis.groups, target, self._family, as_equal_rows(outcome.weights[train])
        )
        self._basis = basis.only(self._posterior.terms)

    def __call__(self, rows: Rows, doses: Floats) -> Floats:
        linear = [
            self._posterior.mean
            @ self._basis(
                [doses[part], *(regressor.values[rows[part]] for regressor in self._covariates)], len(part)
            )
            for part in chunked(np.arange(len(rows)), _ROWS_AT_ONCE)
        ]
        return self._centre + self._scale * self._family.inverse_link(np.concatenate([np.empty(0), *linear]))


def _splines(doses: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """[terms, n] of each: cubic B-splines that are finer in larger tables, or lines between a few doses."""
    from scipy.interpolate import BSpline  # slow to import, and only a dose needs it

    knots, degree = np.unique(doses), 1
    if len(knots) > _MAX_JOINED_DOSES:
        shares = np.linspace(0.1, 0.9, int(np.clip(len(doses) ** 0.2, 2, 8)))
        knots, degree = np.unique(np.quantile(doses, [0.002, *shares, 0.998])), 3
    padded = np.pad(knots, degree, "edge")
    first, second = (
        BSpline.design_matrix(values.clip(knots[0], knots[-1]), padded, degree).toarray().T
        for values in (doses, wanted)
    )
    return first, second


def compare_doses(imputations: Sequence[DoseResponse]) -> Comparison:
    return comparison_of(
        [(fit.outcome, fit.means[1], fit.means[0], fit.compared_weights) for fit in imputations]
    )


def dose_curve(imputations: Sequence[DoseResponse]) -> tuple[DosePoint, ...]:
    """Each point has an interval of its own."""
    points = {
        float(dose): pooled_mean([(fit.outcome, fit.means[index]) for fit in imputations])
        for index, dose in enumerate(imputations[0].doses)
    }
    return tuple(DosePoint(dose=dose, mean=points[dose]) for dose in sorted(points))
