"""Read the outcome: as it stands, as an event, or as an event before a horizon."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats, Values, is_missing
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort.column_types import MIN_CLASS_ROWS, Declared, type_outcome
from prognograph_trainer.cohort.events import endings_of
from prognograph_trainer.cohort.follow_up import FollowUp, Weighting, times_of
from prognograph_trainer.cohort.leaks import Finding, copies_of_time, screen
from prognograph_trainer.cohort.typed_table import TypedTable


@dataclass(frozen=True)
class Outcome:
    """`used` marks rows of the table, and `values` has one for each that is marked."""

    column: Column
    used: NDArray[np.bool_]
    values: Floats
    study: Study  # with its event and horizon settled
    notes: tuple[str, ...] = ()

    def weighting(self, predictors: TypedTable) -> Weighting:
        return Weighting(np.ones(len(self.values)), ())

    def findings(self, predictors: TypedTable, weights: Floats) -> dict[str, Finding]:
        return screen(predictors, np.where(weights > 0, self.values, np.nan), len(self.column.levels))


@dataclass(frozen=True, kw_only=True)
class _ByHorizon(Outcome):
    follow_up: FollowUp
    periods: NDArray[np.intp]
    ripe: NDArray[np.bool_]
    ever: NDArray[np.bool_]  # whether there was an event at any time

    def weighting(self, predictors: TypedTable) -> Weighting:
        return self.follow_up.weighting(self.periods, self.ripe, predictors)

    def findings(self, predictors: TypedTable, weights: Floats) -> dict[str, Finding]:
        found = [
            *super().findings(predictors, weights).items(),
            *screen(predictors, self.ever[self.ripe].astype(float), 2).items(),
            *copies_of_time(predictors, self.follow_up.time[self.ripe]).items(),
        ]
        return dict(sorted(found, key=lambda pair: pair[1].is_leak))


def has_outcome(name: str, columns: Mapping[str, Values], study: Study) -> NDArray[np.bool_]:
    needed = [columns[name], columns[study.time]] if study.time else [columns[name]]
    return np.asarray(np.all([[not is_missing(cell) for cell in values] for values in needed], axis=0))


def read_outcome(
    name: str, columns: Mapping[str, Values], study: Study, declared: Declared, periods: NDArray[np.intp]
) -> Outcome:
    known = has_outcome(name, columns, study)
    notes = [] if known.all() else [f"{np.sum(~known):,} rows have no outcome and are left out."]
    if not (study.time or study.event):
        column = type_outcome(name, columns[name], declared)
        return Outcome(column, known, column.encode(columns[name])[known], study, tuple(notes))

    column = Column(name=name, kind="category", levels=("0", "1"))
    endings = endings_of(name, columns[name], known, study)
    study = study.model_copy(update={"event": endings.event_levels})
    meaning = f"Class 1 is {quoted(name)} = {listed(endings.event_levels)}"
    if not study.time:
        _check_counts(endings.event, ~endings.event, "")
        return Outcome(column, known, endings.event.astype(float), study, (*notes, f"{meaning}."))

    follow_up = FollowUp.of(study, times_of(study.time, columns[study.time])[known], endings)
    ripe, used = follow_up.ripe(study, periods[known]), known.copy()
    used[known] = ripe
    event, lost = follow_up.had_event[ripe], follow_up.lost[ripe]
    _check_counts(event, ~event & ~lost, f" before the horizon {follow_up.horizon:g}")
    notes.append(f"{meaning} before {quoted(study.time)} reaches {follow_up.horizon:g}.")
    if follow_up.events_at_horizon:
        notes.append(f"{follow_up.events_at_horizon:,} events at exactly {follow_up.horizon:g} do not count.")
    if not ripe.all():
        notes.append(
            f"{np.sum(~ripe):,} patients are left out, as their year has not been followed that long."
        )
    if lost.any():
        notes.append(
            f"{lost.sum():,} patients were lost before the horizon, and the others are weighted for them."
        )
    if competed := np.sum((~endings.event & ~endings.censored & (follow_up.time < follow_up.horizon))[ripe]):
        notes.append(f"{competed:,} patients left in a way that rules the event out, and are in class 0.")
    study = study.model_copy(update={"horizon": follow_up.horizon})
    return _ByHorizon(
        column,
        used,
        event.astype(float),
        study,
        tuple(notes),
        follow_up=follow_up,
        periods=periods[known],
        ripe=ripe,
        ever=endings.event,
    )


def _check_counts(event: NDArray[np.bool_], none: NDArray[np.bool_], when: str) -> None:
    if min(event.sum(), none.sum()) < MIN_CLASS_ROWS:
        raise InputError(
            f"{event.sum():,} patients had the event{when} and {none.sum():,} are known not to have: "
            f"learning needs {MIN_CLASS_ROWS} of each"
        )
