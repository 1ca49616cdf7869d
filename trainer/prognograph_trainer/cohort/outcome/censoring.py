"""Each patient's chance of still being followed, from Kaplan-Meier or, if predictors bear on it, Cox."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.cox import PartialLikelihood, relative_risk
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.survival import CENSORED, EVENT, FollowUp

# With a smaller share followed to the horizon, a few patients would stand for everyone.
MIN_FOLLOWED = 0.1
_MAX_WEIGHT = 30
_MAX_COX_TERMS = 8
_MAX_TERMS_OF_A_COLUMN = 8
# A column's values are bands of their own if it has this few, such as years or sites.
_MAX_VALUE_BANDS, _MIN_VALUE_ROWS = 40, 30
_MAX_RANGE_BANDS, _MIN_RANGE_ROWS = 6, 250


@dataclass(frozen=True, eq=False)
class Censoring:
    """Patients are lost at a rate of their own in each of the `periods`, times their `relative_rate`."""

    periods: Rows
    relative_rate: Floats | None = None
    depends_on: tuple[str, ...] = ()  # the strongest first

    def take(self, rows: Rows | Mask) -> Censoring:
        rate = None if self.relative_rate is None else self.relative_rate[rows]
        return Censoring(self.periods[rows], rate, self.depends_on)

    def given(self, predictors: TypedTable, follow_up: FollowUp, horizon: float) -> Censoring:
        """With the predictors that bear on being lost. Late entry is taken to be unrelated to them."""
        losses = follow_up.losses(horizon)
        if follow_up.has_late_entry or not losses.cause.any():
            return self
        found = self._cox(predictors, losses)
        # Such as the year of entry, where no model of rates can say that nobody gets there.
        for column, cells in predictors:
            if column.name in found.depends_on:
                bands = np.unique(np.c_[self.periods, _bands(cells)], axis=0, return_inverse=True)[1]
                if not Censoring(bands).reaches(follow_up, horizon).all():
                    within = Censoring(bands)._cox(predictors, losses)
                    return replace(within, depends_on=tuple(dict.fromkeys([column.name, *within.depends_on])))
        return found

    def reaches(self, follow_up: FollowUp, horizon: float) -> Mask:
        """The patients of those periods in which enough are followed to the horizon."""
        found = np.zeros(len(follow_up), bool)
        for rows in self._strata():
            found[rows] = is_followed_to(follow_up.take(rows), horizon)
        return found

    def weights(self, follow_up: FollowUp, horizons: Sequence[float]) -> Iterator[tuple[Floats, Mask]]:
        """At each horizon, a patient whose outcome is known also stands for like ones who were not seen.

        Also the patients who have a fair chance of being followed that long. The others get no weight.
        """
        rate = self.relative_rate
        strata = [
            (rows, _Stratum(follow_up.take(rows), None if rate is None else rate[rows]))
            for rows in self._strata()
        ]
        for horizon in horizons:
            chance = np.empty(len(follow_up))
            can_reach = np.empty(len(follow_up), bool)
            for rows, stratum in strata:
                chance[rows], can_reach[rows] = stratum.chance_observed(horizon)
            is_known = (follow_up.entry < horizon) & (
                (follow_up.cause != CENSORED) | (follow_up.time >= horizon)
            )
            yield follow_up.weights * (is_known & can_reach & (chance > 0)) / chance.clip(1e-9), can_reach

    def _strata(self) -> list[Rows]:
        return [
            np.flatnonzero(self.periods == period) for period in np.flatnonzero(np.bincount(self.periods))
        ]

    def _cox(self, predictors: TypedTable, losses: FollowUp) -> Censoring:
        """Add terms while a score test beats BIC's penalty and that of the choice among them."""
        names, terms = _candidate_terms(predictors)
        # As rows, and not as those whom they stand for: that is what the evidence rests on.
        losses = replace(losses, weights=np.sign(losses.weights))
        threshold = np.log(max(int(losses.cause.sum()), 2)) + 2 * np.log(len(terms) + 1) + 4
        model = PartialLikelihood(np.empty((0, len(losses))), losses, EVENT, self.periods)
        chosen: list[int] = []
        coefficients = np.empty(0)
        while len(chosen) < min(_MAX_COX_TERMS, len(terms)):
            expected, residuals = model.curvature_and_residuals(coefficients)
            variance = np.einsum("tn,tn,n->t", terms, terms, expected.astype(np.float32)) + 1
            chi_squared = (terms @ residuals.astype(np.float32)) ** 2 / variance
            chi_squared[chosen] = 0
            if chi_squared.max() < threshold:
                break
            chosen.append(int(chi_squared.argmax()))
            model.design = terms[chosen].astype(np.float64)
            coefficients, _ = model.fit(np.ones(len(chosen)), tolerance=1e-4)
        rate = relative_risk(coefficients, model.design) if chosen else None
        return Censoring(self.periods, rate, tuple(dict.fromkeys(names[term] for term in chosen)))


class _Stratum:
    """Patients who are lost at one rate, times any `relative_rate` of their own."""

    def __init__(self, follow_up: FollowUp, relative_rate: Floats | None) -> None:
        self._follow_up = follow_up
        self._rate = relative_rate
        if relative_rate is not None:
            self._steps = follow_up.all_losses.ends.continuous_hazard(relative_rate)
        self._until_the_end = self._chance(follow_up.time)

    def chance_observed(self, horizon: float) -> tuple[Floats, Mask]:
        """Until each patient's end or the horizon, and whether they may well be followed to that."""
        follow_up = self._follow_up
        until_the_horizon = self._chance(np.array([horizon]))
        can_reach = np.full(len(follow_up), is_followed_to(follow_up, horizon))
        if self._rate is not None:
            can_reach &= until_the_horizon > 1 / _MAX_WEIGHT
        return np.where(follow_up.time < horizon, self._until_the_end, until_the_horizon), can_reach

    def _chance(self, times: Floats) -> Floats:
        if self._rate is None:
            return self._follow_up.chance_observed(times)
        hazard = self._follow_up.all_losses.ends.cumulative_before(self._steps, times)
        return np.exp(-self._rate * hazard)


def is_followed_to(follow_up: FollowUp, horizon: float) -> bool:
    """With late entry, the chance of being followed is set against its usual one."""
    chance = follow_up.chance_observed(np.array([horizon]))[0]
    if not follow_up.has_late_entry:
        return bool(chance >= MIN_FOLLOWED)
    usual = np.median(follow_up.chance_observed(follow_up.time[follow_up.weights > 0]))
    return bool(chance > MIN_FOLLOWED * usual)


def _bands(cells: Floats) -> Rows:
    _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if len(counts) <= _MAX_VALUE_BANDS:
        return np.where(counts[codes] >= _MIN_VALUE_ROWS, codes, -1)
    # Wide, since chance alone can leave nobody at the far end of a measurement.
    count = np.clip(len(cells) // _MIN_RANGE_ROWS, 2, _MAX_RANGE_BANDS)
    return np.asarray(np.where(np.isnan(cells), -1, counts.cumsum()[codes] * count // (len(cells) + 1)))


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
