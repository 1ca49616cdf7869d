"""The time to an event, which is modelled as the risk of that event before a horizon."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort.outcome.censoring import Censoring
from prognograph_trainer.cohort.outcome.classes import MIN_CLASS_ROWS, Classes
from prognograph_trainer.cohort.outcome.leaks import Finding, against_classes, copies_of_time, screen
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.sampling import Mask, Rows

# What ended a patient's follow-up. Higher codes are competing events.
CENSORED, EVENT = 0, 1
# With a smaller share followed to the horizon, a few patients would stand for everyone.
MIN_FOLLOWED = 0.1
_MAX_WEIGHT = 30
_MAX_UNREPRESENTED = 0.025
# A column's values are bands of their own if it has this few, such as years or sites.
_MAX_VALUE_BANDS, _MIN_VALUE_ROWS = 40, 30
_MAX_RANGE_BANDS, _MIN_RANGE_ROWS = 6, 250


@dataclass(frozen=True, eq=False)
class TimeToEvent(Classes):
    """`values` is 1 for the event before the horizon. `time` and `cause` are as they were recorded."""

    time_name: str
    horizon: float
    time: Floats
    cause: Rows
    competing: tuple[str, ...]  # the levels of the causes after EVENT
    periods: Rows  # such as years, within each of which follow-up is weighed
    losses_depend_on: tuple[str, ...] = ()

    def take(self, rows: Rows | Mask) -> Self:
        taken = super().take(rows)
        return replace(taken, time=self.time[rows], cause=self.cause[rows], periods=self.periods[rows])

    @property
    def lost(self) -> Mask:
        return np.asarray((self.cause == CENSORED) & (self.time < self.horizon))

    @property
    def sampling_weights(self) -> Floats:
        return np.ones(len(self))

    def durations(self) -> dict[str, Floats]:
        return {self.time_name: self.time}

    def followed_long_enough(self) -> Mask:
        """The patients of those periods in which enough have reached the horizon."""
        if not np.any(self.time >= self.horizon):
            return np.zeros(len(self), bool)
        return self._censoring(self.periods).survival().at_horizon >= MIN_FOLLOWED

    def crude_means(self) -> Floats | None:
        """Kaplan-Meier's, or with competing events, Aalen-Johansen's."""
        survival = self._censoring(np.zeros(len(self), np.intp)).survival()
        if survival.at_horizon[0] < MIN_FOLLOWED:
            return None
        return np.asarray(np.average(self.targets, axis=0, weights=~self.lost / survival.at_own_time))

    def check_learnable(self) -> None:
        if self.effective_size < MIN_CLASS_ROWS:
            raise InputError(
                f"{self.counts[1]:,} patients had the event before the horizon {self.horizon:g} and "
                f"{self.counts[0]:,} are known not to have: learning needs {MIN_CLASS_ROWS} of each"
            )

    def weighted_for_losses(self, predictors: TypedTable) -> Self:
        """A patient whose outcome is known also stands for like ones who were lost."""
        if not self.lost.any():
            return self
        survival = self._censoring(self.periods).survival(predictors)
        for column, cells in predictors:
            if column.name in survival.depends_on and self._unrepresented(cells) > _MAX_UNREPRESENTED:
                raise InputError(
                    f"for some values of {quoted(column.name)}, nobody is followed to the horizon, "
                    "so their risk is not known: pass a year or date of entry to `year=`, "
                    "leave the column out with `ignore=`, or shorten `horizon=`"
                )
        ipcw = ~self.lost / np.maximum(survival.at_own_time, 1 / _MAX_WEIGHT)
        return replace(self.with_sample(weights=ipcw), losses_depend_on=survival.depends_on)

    def values_for_search(self) -> Floats:
        """Kept with a chance in step with the weights, or what decides who is lost would seem a cause."""
        if not self.losses_depend_on:
            return self.known_values
        ceiling = np.quantile(self.weights[self.weights > 0], 0.95)
        kept = np.random.default_rng(0).random(len(self)) * ceiling < self.weights
        return np.where(kept, self.values, np.nan)

    def telling_stubs(self, predictors: TypedTable) -> Mask:
        return np.zeros(len(self), bool)

    def leaks(self, predictors: TypedTable) -> dict[str, Finding]:
        found = [
            *super().leaks(predictors).items(),
            *screen(predictors, (self.cause == EVENT).astype(float), against_classes).items(),
            *copies_of_time(predictors, self.time).items(),
        ]
        return dict(sorted(found, key=lambda pair: pair[1].is_leak))

    def notes(self) -> list[str]:
        at_horizon = (self.cause == EVENT) & (self.time == self.horizon)
        competed = (self.cause > EVENT) & (self.time < self.horizon)
        counted = {
            f"events at exactly {self.horizon:g} do not count": at_horizon,
            "patients were lost before the horizon, and the others are weighted for them": self.lost,
            "patients left in a way that rules the event out, and are in class 0": competed,
        }
        notes = [f"{rows.sum():,} {what}." for what, rows in counted.items() if rows.any()]
        if self.losses_depend_on:
            notes.append(
                f"Being lost depends on {listed(self.losses_depend_on)}, which the weights allow for."
            )
        return notes

    def _unrepresented(self, cells: Floats) -> float:
        """The share of patients who were lost with nobody of their band of a column left to stand for them.

        Only a band's events would then have any weight, and the model would learn a risk of 100% for it.
        """
        _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if len(counts) <= _MAX_VALUE_BANDS:
            bands = np.where(counts[codes] >= _MIN_VALUE_ROWS, codes, -1)
        else:
            # Wide, since chance alone can leave nobody at the far end of a measurement.
            count = np.clip(len(cells) // _MIN_RANGE_ROWS, 2, _MAX_RANGE_BANDS)
            bands = counts.cumsum()[codes] * count // (len(cells) + 1)
        return float(1 - np.mean(~self.lost / self._censoring(bands).survival().at_own_time.clip(1e-9)))

    def _censoring(self, periods: Rows) -> Censoring:
        return Censoring(self.time.clip(max=self.horizon), self.lost, periods)
