"""The time to an event, as the risk of that event before a horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError, listed
from prognograph_trainer.cohort.outcome.censoring import Censoring, is_followed_to
from prognograph_trainer.cohort.outcome.classes import MIN_CLASS_ROWS, Classes
from prognograph_trainer.cohort.outcome.leaks import Finding, against_classes, screen
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.survival import CENSORED, EVENT, FollowUp


@dataclass(frozen=True, eq=False)
class TimeToEvent(Classes):
    """`values` is 1 for the event before the horizon, and the weights make up for those who were lost.

    `episodes` has each row's own time at risk. `follow_up` has all of a patient's, in their first row.
    """

    time_name: str
    horizon: float
    follow_up: FollowUp
    episodes: FollowUp
    competing: tuple[str, ...]  # the names of the causes after EVENT
    censoring: Censoring
    other_horizons: tuple[float, ...]
    can_reach: Mask  # the patients who had a fair chance of being followed to the horizon

    def take(self, rows: Rows | Mask) -> Self:
        return replace(
            super().take(rows),
            follow_up=self.follow_up.take(rows),
            episodes=self.episodes.take(rows),
            censoring=self.censoring.take(rows),
            can_reach=self.can_reach[rows],
        )

    def at(self, horizon: float) -> TimeToEvent:
        """The same patients' outcome at any horizon, as two classes."""
        plain = TimeToEvent(**{field.name: getattr(self, field.name) for field in fields(TimeToEvent)})
        return plain if horizon == self.horizon else replace(plain, horizon=horizon).labelled()

    def at_each(self, horizons: Sequence[float]) -> Iterator[Self]:
        """With the values and weights that each horizon and the censoring give."""
        follow_up = self.follow_up
        is_event = follow_up.cause == EVENT
        for horizon, (weights, can_reach) in zip(
            horizons, self.censoring.weights(follow_up, horizons), strict=True
        ):
            values = is_event & (follow_up.time < horizon)
            yield replace(self, horizon=horizon, values=values * 1.0, can_reach=can_reach).with_sample(
                weights=weights
            )

    def labelled(self) -> Self:
        return next(self.at_each([self.horizon]))

    def as_classes(self) -> TimeToEvent:
        return self.at(self.horizon)

    def is_followed_to(self, horizon: float) -> bool:
        return bool(np.any(self.follow_up.time >= horizon)) and is_followed_to(self.follow_up, horizon)

    @property
    def sampling_weights(self) -> Floats:
        return self.follow_up.weights

    @property
    def population_weights(self) -> Floats:
        return self.sampling_weights * self.can_reach

    def reweighted(self) -> Self:
        return self.labelled() if self.sampling_weights.any() else self

    def durations(self) -> dict[str, Floats]:
        return {self.time_name: self.episodes.time}

    def crude_means(self) -> Floats | None:
        """Kaplan-Meier's, or with competing events, Aalen-Johansen's."""
        if not (self.sampling_weights.any() and is_followed_to(self.follow_up, self.horizon)):
            return None
        (risk,) = self.follow_up.incidence_before(np.array([self.horizon]))
        return np.array([1 - risk, risk])

    def check_learnable(self) -> None:
        if self.effective_size < MIN_CLASS_ROWS:
            raise InputError(
                f"{self.counts[1]:,} patients had the event before the horizon {self.horizon:g} and "
                f"{self.counts[0]:,} are known not to have: learning needs {MIN_CLASS_ROWS} of each"
            )

    def weighted_for_losses(self, predictors: TypedTable) -> Self:
        censoring = self.censoring.given(
            predictors, self.follow_up, max([self.horizon, *self.other_horizons])
        )
        return replace(self, censoring=censoring).labelled()

    def values_for_search(self) -> Floats:
        """Kept with a chance in step with the weights, or what decides who is seen would seem a cause."""
        if not (self.censoring.depends_on or self.follow_up.has_late_entry):
            return self.known_values
        ipcw = self.weights / self.sampling_weights.clip(1e-12)
        kept = np.random.default_rng(0).random(len(self)) * np.quantile(ipcw[ipcw > 0], 0.95) < ipcw
        return np.where(kept, self.values, np.nan)

    def telling_stubs(self, predictors: TypedTable) -> Mask:
        return np.zeros(len(self), bool)

    def leaks(self, predictors: TypedTable) -> dict[str, Finding]:
        found = [
            *super().leaks(predictors).items(),
            *screen(predictors, (self.episodes.cause == EVENT).astype(float), against_classes).items(),
        ]
        return dict(sorted(found, key=lambda pair: (pair[1].is_leak, not pair[1].is_one_sided)))

    def notes(self) -> list[str]:
        time, cause = self.follow_up.time, self.follow_up.cause
        is_early = time < self.horizon
        counted = {
            f"events at exactly {self.horizon:g} do not count as before it": (cause == EVENT)
            & (time == self.horizon),
            "patients were lost before the horizon, and the others are weighted for them": is_early
            & (cause == CENSORED),
            "patients left in a way that rules the event out, and are in class 0": is_early & (cause > EVENT),
            "patients entered after follow-up's start, and count only from then": np.isfinite(
                self.follow_up.entry
            ),
            "patients could hardly have been followed to the horizon, and are not scored": ~self.can_reach,
        }
        counts = {what: np.sum(rows & (self.sampling_weights > 0)) for what, rows in counted.items()}
        notes = [f"{count:,} {what}." for what, count in counts.items() if count]
        if self.censoring.depends_on:
            notes.append(
                f"Being lost depends on {listed(self.censoring.depends_on)}, which the weights allow for."
            )
        return notes
