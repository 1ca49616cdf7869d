"""Cox's model of one cause's hazard, and its penalised form on splines."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.encoding import ColumnEncoder, soft_clip
from prognograph_trainer.statistics.glm import Likelihood
from prognograph_trainer.statistics.sampling import Rows
from prognograph_trainer.statistics.survival import EVENT, FollowUp, RiskSets

_MAX_STEPS = 20
_MAX_CURVED_COLUMNS = 80
# For each kind of term, the prior variance that the data start from: lines and levels, bends, modifiers.
_START_VARIANCES = np.array([0.25, 0.02, 0.02])
LINE, BEND, MODIFIER = range(3)
_SPLINE_KNOTS = (0.05, 0.275, 0.5, 0.725, 0.95)  # Harrell's quantiles


class PartialLikelihood(Likelihood):
    """Breslow's, on `design`, [terms, rows]. Each stratum has a baseline hazard of its own."""

    def __init__(
        self, design: Floats, follow_up: FollowUp, cause: int = EVENT, strata: Rows | None = None
    ) -> None:
        self.design = design
        self._weights = follow_up.weights
        self._cases = follow_up.cause == cause
        strata = np.zeros(len(follow_up), np.intp) if strata is None else strata
        by_code = {int(code): np.flatnonzero(strata == code) for code in np.unique(strata)}
        self.strata = {
            code: (rows, RiskSets(follow_up.take(rows), self._cases[rows])) for code, rows in by_code.items()
        }

    def loss(self, coefficients: Floats) -> float:
        risk = relative_risk(coefficients, self.design)
        of_risk_sets = sum(
            sets.events @ np.log(sets.sums(risk[rows]).clip(1e-300)) for rows, sets in self.strata.values()
        )
        return float(of_risk_sets - (self._weights * self._cases) @ np.log(risk))

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        risk = relative_risk(coefficients, self.design)
        expected, residuals = self.curvature_and_residuals(coefficients)
        rooted = self.design * np.sqrt(expected)
        information = rooted @ rooted.T
        for rows, sets in self.strata.values():
            means = np.array([*map(sets.sums, self.design[:, rows] * risk[rows])]) / sets.sums(risk[rows])
            information -= (means * sets.events) @ means.T
        return self.design @ residuals, information

    def may_overshoot(self, step: Floats) -> bool:
        return bool(np.ptp(step @ self.design) > 1)

    def curvature_and_residuals(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each row's expected events, and its martingale residual, both weighted."""
        expected = relative_risk(coefficients, self.design)
        for rows, sets in self.strata.values():
            expected[rows] *= sets.accumulated(sets.hazard(expected[rows])).clip(0)
        return self._weights * expected, self._weights * (self._cases - expected)


def relative_risk(coefficients: Floats, design: Floats) -> Floats:
    return np.asarray(np.exp((coefficients @ design).clip(-20, 20)))


class PenalisedCox:
    """A ridge penalty for each of the terms' `kinds`, chosen by the marginal likelihood (MacKay's steps)."""

    def __init__(
        self, design: Floats, kinds: Rows, follow_up: FollowUp, cause: int = EVENT, strata: Rows | None = None
    ) -> None:
        # Precision rests on the events, so sampling weights add up to the equal events that they are worth.
        of_cases = follow_up.weights[follow_up.cause == cause]
        weights = follow_up.weights * (of_cases.sum() / (of_cases @ of_cases) if of_cases.any() else 1)
        likelihood = PartialLikelihood(design, replace(follow_up, weights=weights), cause, strata)
        self.coefficients = np.zeros(len(design))
        variances = _START_VARIANCES
        for _ in range(_MAX_STEPS):
            precision = 1 / variances[kinds]
            self.coefficients, self.covariance, decrement = likelihood.newton_step(
                self.coefficients, precision
            )
            determined = np.bincount(kinds, 1 - precision * np.diagonal(self.covariance), len(variances))
            squares = np.bincount(kinds, self.coefficients**2, len(variances))
            before, variances = variances, (squares + _START_VARIANCES / 2) / (determined + 1 / 2)
            if decrement < 0.5 and np.allclose(variances, before, rtol=0.2, atol=0):
                break
        risk = relative_risk(self.coefficients, design)
        self._baselines = {
            code: (sets, sets.continuous_hazard(risk[rows]))
            for code, (rows, sets) in likelihood.strata.items()
        }

    def cumulative_hazard(self, design: Floats, times: Floats, stratum: int = 0) -> Floats:
        """[terms, rows] -> [rows, times], just before each time."""
        if stratum not in self._baselines:
            return np.zeros((design.shape[1], len(times)))
        sets, steps = self._baselines[stratum]
        return np.outer(relative_risk(self.coefficients, design), sets.cumulative_before(steps, times))


class Splines:
    """A column's terms: a number's line and restricted cubic spline, or indicators; and being blank."""

    def __init__(self, encoder: ColumnEncoder, cells: Floats, may_bend: bool) -> None:
        self._encoder = encoder
        observed = encoder.observed(cells)
        self._has_blanks = not observed.all()
        values = soft_clip(encoder.standardised(cells[observed]))
        is_curved = may_bend and not encoder.column.levels and len(encoder.distinct) > 2
        self._knots = np.unique(np.quantile(values, _SPLINE_KNOTS)) if is_curved else np.empty(0)
        # The bends are made orthogonal to the line and each other, so that one penalty suits them all.
        raw = self._spline(values)
        self._mix = np.eye(len(raw))
        if len(raw) > 2:
            self._mix = np.linalg.inv(np.linalg.cholesky(raw @ raw.T / len(values) + 1e-9 * self._mix))
        bends = len(raw) - 2
        self.kinds = [LINE] * (len(self(cells[:1])) - bends) + [BEND] * bends

    def __call__(self, cells: Floats) -> Floats:
        """[n] -> [terms, n]"""
        encoder = self._encoder
        observed = encoder.observed(cells)
        if encoder.column.levels:
            terms = (encoder.indicators(cells) * observed).astype(float)
        else:
            terms = (self._mix @ self._spline(soft_clip(encoder.standardised(cells))))[1:] * observed
        return np.vstack([~observed, terms] if self._has_blanks else [terms], dtype=np.float64)

    def _spline(self, values: Floats) -> Floats:
        """A constant, the line, and cubics that are straight beyond the outer knots."""
        plain = np.array([np.ones(len(values)), values])
        if len(self._knots) < 3:
            return plain
        cubes = (values - self._knots[:, None]).clip(0) ** 3
        rises = cubes[:-1] - cubes[-1]
        spans = self._knots[-1] - self._knots[:-1]
        slopes = rises / spans[:, None]
        return np.vstack([plain, slopes[:-1] - slopes[-1]])


def splines_of(encoders: Sequence[ColumnEncoder], columns: Floats) -> list[Splines]:
    """A wide table gets only lines, as a fit takes the cube of its terms in time."""
    may_bend = len(encoders) <= _MAX_CURVED_COLUMNS
    return [Splines(encoder, cells, may_bend) for encoder, cells in zip(encoders, columns, strict=True)]


def spline_design(splines: Sequence[Splines], columns: Floats) -> tuple[Floats, Rows]:
    """[columns, n] -> [terms, n], and each term's kind."""
    terms = [spline(cells) for spline, cells in zip(splines, columns, strict=True)]
    return np.vstack(terms), np.concatenate([spline.kinds for spline in splines]).astype(np.intp)
