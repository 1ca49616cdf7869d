"""Each patient's chance of still being followed, from Kaplan-Meier or, if predictors bear on it, Cox."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.typed_table import TypedTable

_MAX_TERMS = 8
_MAX_LEVELS = 8


class Followed(NamedTuple):
    to_own_time: Floats  # [rows] until just before the patient's time
    to_horizon: Floats  # [rows]
    depends_on: tuple[str, ...]  # the strongest first


class Censoring:
    """`time` is cut off at the horizon. Each period has a baseline of its own.

    Where an event and a loss share a time, the event comes first.
    """

    def __init__(self, time: Floats, lost: NDArray[np.bool_], periods: NDArray[np.intp]) -> None:
        self._lost = lost
        self._periods = []
        for period in np.unique(periods):
            rows = np.flatnonzero(periods == period)
            times, losses = np.unique(time[rows][lost[rows]], return_counts=True)
            before = np.searchsorted(times, time[rows])
            # How many of the times of loss each patient was at risk for.
            self._periods.append((rows, losses, before, before + lost[rows]))

    def followed(self, predictors: TypedTable | None = None) -> Followed:
        log_risk, names = self._cox(predictors) if predictors else (np.zeros(len(self._lost)), ())
        risk = np.exp(log_risk)
        own, whole = np.empty((2, len(risk)))
        for rows, losses, before, exposed in self._periods:
            hazard = losses / _at_risk(risk[rows], exposed, len(losses))
            # With no predictors, the product limit.
            steps = -hazard if names else np.log(np.maximum(1 - hazard, 1e-300))
            log_followed = np.append(0, steps.cumsum())
            own[rows] = np.exp(log_followed[before] * risk[rows])
            whole[rows] = np.exp(log_followed[-1] * risk[rows])
        return Followed(own, whole, names)

    def partial_likelihood(self, log_risk: Floats) -> tuple[float, Floats]:
        """Breslow's, and each patient's expected number of losses."""
        risk, likelihood, expected = np.exp(log_risk), log_risk[self._lost].sum(), np.empty(len(log_risk))
        for rows, losses, _, exposed in self._periods:
            at_risk = _at_risk(risk[rows], exposed, len(losses))
            likelihood -= losses @ np.log(at_risk)
            expected[rows] = risk[rows] * np.append(0, (losses / at_risk).cumsum())[exposed]
        return float(likelihood), expected

    def _cox(self, predictors: TypedTable) -> tuple[Floats, tuple[str, ...]]:
        """Add terms while a score test beats BIC's price and that of the choice among them."""
        names, terms = _terms(predictors)
        price = np.log(max(self._lost.sum(), 2)) + 2 * np.log(len(terms) + 1) + 4
        chosen: list[int] = []
        log_risk = np.zeros(len(self._lost))

        def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
            likelihood, expected = self.partial_likelihood((coefficients @ terms[chosen]).clip(-50, 50))
            return float(coefficients @ coefficients) / 2 - likelihood, terms[chosen] @ (
                expected - self._lost
            ) + coefficients

        while len(chosen) < _MAX_TERMS:
            expected = self.partial_likelihood(log_risk)[1].astype(np.float32)
            variance = np.einsum("tn,tn,n->t", terms, terms, expected) + 1
            evidence = (terms @ (self._lost - expected)) ** 2 / variance
            evidence[chosen] = 0
            if evidence.max() < price:
                break
            chosen.append(int(evidence.argmax()))
            log_risk = (
                minimize(loss_and_gradient, np.zeros(len(chosen)), jac=True, method="L-BFGS-B").x
                @ terms[chosen]
            )
        return log_risk, tuple(dict.fromkeys(names[term] for term in chosen))


def _at_risk(risk: Floats, exposed: NDArray[np.intp], times: int) -> Floats:
    return np.asarray(np.bincount(exposed, risk, times + 1)[:0:-1].cumsum()[::-1])


def _terms(predictors: TypedTable) -> tuple[list[str], NDArray[np.float32]]:
    """[terms, rows], standardised: numbers, the commonest levels, and being blank."""
    names, terms = [], []
    for column, cells in zip(predictors.columns, predictors.cells.T, strict=True):
        blank = np.isnan(cells)
        if column.levels:
            commonest = np.argsort(-np.bincount(cells[~blank].astype(int)), kind="stable")[:_MAX_LEVELS]
            own = [cells == code for code in commonest]
        else:
            tamed = cells.clip(*np.nanquantile(cells, [0.002, 0.998]))
            own = [np.where(blank, np.nanmean(tamed), tamed)]
        for term in [*own, blank] if blank.any() else own:
            names.append(column.name)
            terms.append(((term - term.mean()) / (term.std() or 1)).astype(np.float32))
    return names, np.array(terms)
