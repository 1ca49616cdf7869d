"""Each patient's chance of still being followed, from Kaplan-Meier or, if predictors bear on it, Cox."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.glm import Likelihood
from prognograph_trainer.statistics.sampling import Mask, Rows

_MAX_COX_TERMS = 8
_MAX_TERMS_OF_A_COLUMN = 8


class CensoringSurvival(NamedTuple):
    at_own_time: Floats  # [rows] just before the patient's time
    at_horizon: Floats  # [rows]
    depends_on: tuple[str, ...]  # the strongest first


class _RiskSets(NamedTuple):
    """Of one period."""

    rows: Rows
    losses: Rows  # at each time of loss
    times_before: Rows  # for each patient, how many of those came before their own time
    times_at_risk: Rows

    def sums(self, values: Floats) -> Floats:
        """[all rows] -> at each time of loss, the sum over the patients still at risk."""
        return np.bincount(self.times_at_risk, values[self.rows], len(self.losses) + 1)[:0:-1].cumsum()[::-1]


class Censoring(Likelihood):
    """Breslow's partial likelihood of being lost, on `design`, [terms, rows]. Each period is a stratum.

    `time` is cut off at the horizon. Where an event and a loss share a time, the event comes first.
    """

    def __init__(self, time: Floats, lost: Mask, periods: Rows) -> None:
        self._lost = lost
        self.design = np.empty((0, len(lost)))
        self._strata = []
        for period in np.unique(periods):
            rows = np.flatnonzero(periods == period)
            times, losses = np.unique(time[rows][lost[rows]], return_counts=True)
            before = np.searchsorted(times, time[rows])
            self._strata.append(_RiskSets(rows, losses, before, before + lost[rows]))

    def survival(self, predictors: TypedTable | None = None) -> CensoringSurvival:
        coefficients, names = self._select(predictors) if predictors else (np.empty(0), ())
        risk = self._risk(coefficients)
        at_own_time, at_horizon = np.empty((2, len(risk)))
        for stratum in self._strata:
            hazard = stratum.losses / stratum.sums(risk)
            # With no predictors, the product limit.
            steps = -hazard if names else np.log(np.maximum(1 - hazard, 1e-300))
            log_survival = np.append(0, steps.cumsum())
            at_own_time[stratum.rows] = np.exp(log_survival[stratum.times_before] * risk[stratum.rows])
            at_horizon[stratum.rows] = np.exp(log_survival[-1] * risk[stratum.rows])
        return CensoringSurvival(at_own_time, at_horizon, names)

    def loss(self, coefficients: Floats) -> float:
        risk = self._risk(coefficients)
        of_risk_sets = sum(stratum.losses @ np.log(stratum.sums(risk)) for stratum in self._strata)
        return float(of_risk_sets - np.log(risk[self._lost]).sum())

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        risk = self._risk(coefficients)
        expected = self._expected_losses(risk)
        information = (self.design * expected) @ self.design.T
        for stratum in self._strata:
            means = np.array([stratum.sums(risk * term) for term in self.design]) / stratum.sums(risk)
            information -= (means * stratum.losses) @ means.T
        return self.design @ (self._lost - expected), information

    def _risk(self, coefficients: Floats) -> Floats:
        return np.asarray(np.exp((coefficients @ self.design).clip(-50, 50)))

    def _expected_losses(self, risk: Floats) -> Floats:
        expected = risk.copy()
        for stratum in self._strata:
            cumulative_hazard = np.append(0, (stratum.losses / stratum.sums(risk)).cumsum())
            expected[stratum.rows] *= cumulative_hazard[stratum.times_at_risk]
        return expected

    def _select(self, predictors: TypedTable) -> tuple[Floats, tuple[str, ...]]:
        """Add terms while a score test beats BIC's penalty and that of the choice among them."""
        names, terms = _candidate_terms(predictors)
        threshold = np.log(max(self._lost.sum(), 2)) + 2 * np.log(len(terms) + 1) + 4
        chosen: list[int] = []
        coefficients = np.empty(0)
        while len(chosen) < min(_MAX_COX_TERMS, len(terms)):
            expected = self._expected_losses(self._risk(coefficients)).astype(np.float32)
            variance = np.einsum("tn,tn,n->t", terms, terms, expected) + 1
            chi_squared = (terms @ (self._lost - expected)) ** 2 / variance
            chi_squared[chosen] = 0
            if chi_squared.max() < threshold:
                break
            chosen.append(int(chi_squared.argmax()))
            self.design = terms[chosen].astype(np.float64)
            coefficients, _ = self.fit(np.ones(len(chosen)), tolerance=1e-4)
        return coefficients, tuple(dict.fromkeys(names[term] for term in chosen))


def _candidate_terms(predictors: TypedTable) -> tuple[list[str], NDArray[np.float32]]:
    """[terms, rows], standardised: numbers, the commonest levels, and being blank."""
    names, terms = [], []
    for column, cells in predictors:
        encoder = ColumnEncoder(column, cells)
        plain = encoder.indicators(cells) if column.levels else encoder.linear_terms(cells)
        for term in [*plain[:_MAX_TERMS_OF_A_COLUMN], np.isnan(cells)]:
            if deviation := term.std():
                names.append(column.name)
                terms.append(((term - term.mean()) / deviation).astype(np.float32))
    return names, np.array(terms, np.float32).reshape(len(terms), len(predictors.cells))
