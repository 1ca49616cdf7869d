"""Risks and restricted mean survival that some patients' follow-up leaves unknown, made whole for AIPW.

A patient's pseudo-value is the model's answer, corrected by what was seen of them for as long as they were
followed, over the chance of that. Its mean is right if the hazards of either the events or the losses are.
Arrays of hazards are [causes, rows or 1, cells].
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.curve import incidence_of
from prognograph_trainer.cohort.outcome import TimeToEvent
from prognograph_trainer.effects.nuisances import Fold
from prognograph_trainer.statistics.basis import Regressor
from prognograph_trainer.statistics.cox import LINE, MODIFIER, PenalisedCox, spline_design, splines_of
from prognograph_trainer.statistics.sampling import Rows, chunked
from prognograph_trainer.statistics.survival import CENSORED, EVENT, FollowUp

CURVE_POINTS = 20
MIN_CHANCE = 1 / 30
_MODELLED_CELLS, _PLAIN_CELLS = 50, 400
_CELLS_AT_ONCE = 200_000
_MAX_MODIFIERS = 40


class PseudoValues(NamedTuple):
    """The quantities are the event's risk at each point of a curve that ends at the horizon, each competing
    ending's risk there, and last the mean time that is free of them all.
    """

    values: Floats  # [quantities, n]
    expected: Floats  # [quantities, arms, n]
    chance_followed: Floats  # [n] to the horizon


def curve_times(horizon: float) -> Floats:
    return np.linspace(0, horizon, CURVE_POINTS + 1)[1:]


class _Cells:
    """Stretches of time with about as many events in each. While there are few, each event has its own."""

    def __init__(self, outcome: TimeToEvent, most: int) -> None:
        follow_up, horizon = outcome.follow_up, outcome.horizon
        has_event = (follow_up.cause != CENSORED) & (follow_up.time < horizon)
        events = np.sort(follow_up.time[has_event])
        starts = np.unique(events)
        starts = starts if len(starts) <= most else events[len(events) * np.arange(most) // most]
        self.edges = np.unique([0, *starts, *curve_times(horizon)])
        first = np.searchsorted(events, self.edges)
        middle = np.append(events, horizon)[(first[:-1] + first[1:]) // 2]
        self.times = np.where(np.diff(first) > 0, middle, self.edges[:-1])  # at which a cell's events happen
        self.cause = follow_up.cause * has_event
        # How many cells each patient is at risk in.
        self.reached = np.where(
            has_event,
            np.searchsorted(self.edges, follow_up.time, "right"),
            np.searchsorted(self.times, follow_up.time, "right"),
        )
        self.causes = 1 + len(outcome.competing)
        self._points = np.searchsorted(self.edges, curve_times(horizon)) - 1
        self._horizon = horizon

    def events(self, rows: Rows) -> Floats:
        found = np.zeros((self.causes + 1, len(rows), len(self.times)))
        found[self.cause[rows], np.arange(len(rows)), self.reached[rows] - 1] = 1
        return found[1:]

    def quantities(self, incidence: Floats) -> Floats:
        """[causes, rows, cells] -> [quantities, rows]"""
        time_lost = incidence.sum(axis=0) @ np.diff(self.times, append=self._horizon)
        return np.vstack([incidence[0][:, self._points].T, incidence[1:, :, -1], self._horizon - time_lost])

    def corrected(self, rows: Rows, incidence: Floats, chance: Floats) -> Floats:
        """The rows' pseudo-values, from their model's incidence and their chance of being followed."""
        free = 1 - incidence.sum(axis=0)
        free_before = np.hstack([np.ones((len(free), 1)), free[:, :-1]])
        hazards = np.diff(incidence, prepend=0) / free_before.clip(1e-12)
        at_risk = np.arange(len(self.times)) < self.reached[rows, None]
        surprises = (self.events(rows) - at_risk * hazards) / chance
        # An early ending of any cause takes away the risk that was still to come.
        ended = surprises.sum(axis=0) / free.clip(1e-6)
        return self.quantities(
            incidence * (1 - ended.cumsum(axis=1)) + (surprises + incidence * ended).cumsum(axis=2)
        )


def pseudo_values(
    outcome: TimeToEvent, arms: Rows, inputs: Sequence[Regressor], folds: Sequence[Fold]
) -> PseudoValues:
    """From Cox models of other patients or, with no inputs, from each arm's Aalen-Johansen curve."""
    cells = _Cells(outcome, _MODELLED_CELLS if inputs else _PLAIN_CELLS)
    count = CURVE_POINTS + cells.causes
    found = PseudoValues(
        np.empty((count, len(arms))), np.empty((count, arms.max() + 1, len(arms))), np.empty(len(arms))
    )
    design = _Design(inputs, arms) if inputs else None
    for train, test in folds if design else [Fold(*[np.arange(len(arms))] * 2)]:
        model = design.fitted(outcome, cells, train) if design else _plain(outcome.follow_up, cells, arms)
        for rows in chunked(test, _CELLS_AT_ONCE // len(cells.times)):
            for arm in range(arms.max() + 1):
                incidence, chance = model(rows, arm)
                found.expected[:, arm, rows] = cells.quantities(incidence)
                had = arms[rows] == arm
                own = had if design else slice(None)
                found.values[:, rows[had]] = cells.corrected(
                    rows[had], incidence[:, own], chance[own].clip(MIN_CHANCE)
                )
                found.chance_followed[rows[had]] = chance[own, -1]
    return found


# Some rows' incidence and chance of being followed in each cell, had they had an arm.
_Model = Callable[[Rows, int], tuple[Floats, Floats]]


def _plain(follow_up: FollowUp, cells: _Cells, arms: Rows) -> _Model:
    curves = []
    for arm in range(arms.max() + 1):
        of_arm = follow_up.take(arms == arm)
        in_cells = FollowUp(
            cells.reached[arms == arm] * 1.0, cells.cause[arms == arm], of_arm.entry, of_arm.weights
        )
        ends = np.arange(len(cells.times), dtype=float) + 1.5
        incidence = np.array(
            [in_cells.incidence_before(ends, EVENT + cause) for cause in range(cells.causes)]
        )
        curves.append((incidence[:, None], of_arm.chance_observed(cells.times)[None]))
    return lambda rows, arm: curves[arm]


class _Design:
    """Each arm has a baseline hazard of its own, and may change each covariate's effect."""

    def __init__(self, inputs: Sequence[Regressor], arms: Rows) -> None:
        columns = np.array([regressor.values for regressor in inputs])
        self._terms, kinds = spline_design(
            splines_of([regressor.encoder for regressor in inputs], columns), columns
        )
        self._arms = arms
        self._lines = np.flatnonzero(kinds == LINE)[: _MAX_MODIFIERS // max(int(arms.max()), 1)]
        self._kinds = np.append(kinds, np.full(arms.max() * len(self._lines), MODIFIER))

    def fitted(self, outcome: TimeToEvent, cells: _Cells, train: Rows) -> _Model:
        follow_up, arms = outcome.follow_up.take(train), self._arms[train]
        design = self._of(train, arms)
        until_horizon = FollowUp(follow_up.time, cells.cause[train], follow_up.entry, follow_up.weights)
        events = [
            PenalisedCox(design, self._kinds, until_horizon, EVENT + cause, arms)
            for cause in range(cells.causes)
        ]
        losses = PenalisedCox(design, self._kinds, follow_up.losses(outcome.horizon), EVENT, arms)

        def model(rows: Rows, arm: int) -> tuple[Floats, Floats]:
            terms = self._of(rows, np.full(len(rows), arm))
            hazards = np.stack([np.diff(cox.cumulative_hazard(terms, cells.edges, arm)) for cox in events], 1)
            # No cell may be certain to end in an event, or a survivor's correction would be infinite.
            hazards = np.diff(np.minimum(hazards.cumsum(axis=2), 10 / cells.causes), prepend=0)
            return incidence_of(hazards).swapaxes(0, 1), np.exp(
                -losses.cumulative_hazard(terms, cells.times, arm)
            )

        return model

    def _of(self, rows: Rows, arms: Rows) -> Floats:
        terms = self._terms[:, rows]
        return np.vstack(
            [terms, *(terms[self._lines] * ((arms == arm) - 0.5) for arm in range(1, self._arms.max() + 1))]
        )
