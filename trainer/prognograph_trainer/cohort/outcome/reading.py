"""The one reader of outcomes, for training, retraining, validation and effects."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from prognograph_core.columns.cells import NUMBER, Coded, Floats, Values, blanks_of, level_meaning, level_name
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import BLANK, Study
from prognograph_core.errors import InputError, OpenQuestion, OpenQuestionsError, listed, quoted
from prognograph_trainer.cohort.column_types import level_counts, type_outcome
from prognograph_trainer.cohort.grouping import Grouping
from prognograph_trainer.cohort.outcome.base import Outcome
from prognograph_trainer.cohort.outcome.causes import read_causes
from prognograph_trainer.cohort.outcome.censoring import MIN_FOLLOWED, Censoring
from prognograph_trainer.cohort.outcome.classes import Classes
from prognograph_trainer.cohort.outcome.episodes import read_episodes
from prognograph_trainer.cohort.outcome.knots import default_horizon, followed_until
from prognograph_trainer.cohort.outcome.number import Number
from prognograph_trainer.cohort.outcome.time_to_event import TimeToEvent
from prognograph_trainer.cohort.roles import Declared
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.survival import EVENT
from prognograph_trainer.statistics.uncertainty import Sample

_MAX_SHARE_BLANK = 0.05  # of the outcomes of patients who have a time


class BeyondFollowUpError(InputError):
    """`reach` is a time that the patients are followed to, if one is known."""

    def __init__(self, horizon: float, study: Study, reach: float | None = None) -> None:
        super().__init__(horizon, study, reach)
        self.reach = reach

    def __str__(self) -> str:
        horizon, study, _ = self.args
        return (
            f"the horizon {horizon:g} is beyond follow-up: under {MIN_FOLLOWED:.0%} of patients are followed "
            f"that long. Give a shorter one, in the units of {quoted(study.clock)}"
        )


class ReadOutcome(NamedTuple):
    outcome: Outcome  # of the rows that are `used`
    used: Mask
    study: Study  # with its event and horizon settled
    notes: list[str]


def has_outcome(name: str, columns: Mapping[str, Values], study: Study) -> Mask:
    blank = blanks_of(columns[name]) & (BLANK not in study.censored)
    for alternatives in ((study.time, study.event_time), (study.origin,), (study.entry,)):
        if any(alternatives):
            blank |= np.all([blanks_of(columns[column]) for column in alternatives if column], axis=0)
    return ~blank


def read_outcome(
    name: str,
    columns: Mapping[str, Values],
    study: Study,
    kind: Declared | Literal["event or number"] | Column = None,
    periods: Rows | None = None,
    excluded: Mask | None = None,
    grouping: Grouping | None = None,
    is_vouched: bool = False,
) -> ReadOutcome:
    """`kind` is what the user declared, what an effect needs, or the column of a model that is to be tested.

    Follow-up is weighed within each of `periods`, which has a code for each row. `excluded` rows go unused.
    If the user has vouched for the outcome, every value but the event's may be no event.
    """
    wanted = np.ones(len(columns[name]), bool) if excluded is None else ~excluded
    used = wanted & (~blanks_of(columns[name]) | (BLANK in study.censored))
    lacking = np.sum(wanted & ~used)
    notes = [f"{lacking:,} rows have no outcome and are left out."] if lacking else []
    weights = (
        _sampling_weights(study.weight, columns[study.weight], wanted) if study.weight else np.ones(len(used))
    )
    used &= weights > 0
    grouping = grouping or Grouping()
    weights = weights * used / (weights[used].mean() if used.any() else 1)
    sample = _sample(weights, grouping, used)

    cells = columns[name]
    if kind == "event or number":
        levels = level_counts(cells)
        kind = "number" if len(levels) > 2 and any(map(NUMBER.fullmatch, levels)) else kind
    if not study.derives_outcome and kind != "event or number":
        column = kind if isinstance(kind, Column) else type_outcome(name, cells, kind)
        values = _encoded(column, cells)
        if column.levels and len(column.levels) in values:
            row = int(np.argmax(values == len(column.levels)))
            text = (
                f"the outcome {quoted(name)} has a class other than {listed(column.levels)} in row {row + 1}"
            )
            raise OpenQuestionsError(OpenQuestion(name, text, cell=level_name(cells[row])))
        return ReadOutcome(
            (Classes if column.levels else Number.of)(column, values[used], sample), used, study, notes
        )

    event, competing, cause = read_causes(name, cells, study, grouping.patients, is_vouched)
    column = Column(name=name, kind="category", levels=("0", "1"))
    study = study.model_copy(update={"event": event})
    meaning = f"Class 1 is {quoted(name)} = {listed(event)}"
    if not study.time:
        return ReadOutcome(
            Classes(column, (cause[used] == EVENT) * 1.0, sample), used, study, [*notes, f"{meaning}."]
        )

    timed = has_outcome(name, columns, study.model_copy(update={"censored": (BLANK,)}))
    if (
        BLANK not in study.censored
        and (blanks := np.sum(blanks_of(cells) & timed)) > _MAX_SHARE_BLANK * timed.sum()
    ):
        raise InputError(
            f"{blanks:,} rows have a time but no outcome {quoted(name)}. If they were lost or had no event, "
            "leaving them out would make every risk too high: pass `censored='blank'`. If not, fill them "
            "in or delete them"
        )

    rows, patients, study, of_times = read_episodes(columns, study, cause, weights)
    used = rows.weights > 0
    if not used.any():
        raise InputError(f"no row has both the outcome {quoted(name)} and a time of follow-up")
    study = study.model_copy(update={"horizon": _horizon(study, patients.time[patients.weights > 0])})
    horizon, *others = study.horizons
    censoring = Censoring((np.zeros(len(used), np.intp) if periods is None else periods)[used])
    outcome = TimeToEvent(
        column,
        np.zeros(used.sum()),
        _sample(weights, grouping, used),
        str(study.time),
        horizon,
        patients.take(used),
        rows.take(used),
        competing,
        censoring,
        tuple(others),
        np.ones(used.sum(), bool),
    ).labelled()
    followed = censoring.reaches(outcome.follow_up, horizon) & (outcome.follow_up.time.max() >= horizon)
    if not followed.any():
        raise BeyondFollowUpError(horizon, study, followed_until(outcome.follow_up, study.start or 0))
    used[used] = followed
    notes += [*of_times, f"Class 1 is {study.question(quoted(name))}."]
    if not followed.all():
        notes.append(
            f"{np.sum(~followed):,} patients are left out, as their year has not been followed that long."
        )
    return ReadOutcome(outcome.take(followed), used, study, notes)


def _encoded(column: Column, cells: Values) -> Floats:
    """Another table may say TRUE or yes where the model's had 1."""
    levels = {level_meaning(level): level for level in column.levels}
    if levels.keys() == {0, 1}:
        coded = Coded.of(cells)
        cells = Coded([levels.get(level_meaning(cell), cell) for cell in coded.cells], coded.codes)
    return column.encode(cells)


def _horizon(study: Study, time: Floats) -> float:
    start = study.start or 0
    horizon = (
        float(np.median(time)) if study.horizon == "median" else study.horizon or default_horizon(time, start)
    )
    if (earliest := min([horizon, *study.other_horizons])) <= start:
        raise InputError(
            f"the horizon {earliest:g} is not after the start of follow-up, at {start:g}: "
            f"give `horizon=` a later one, on the scale of {quoted(study.clock)}"
        )
    return horizon


def _sample(weights: Floats, grouping: Grouping, used: Mask) -> Sample:
    groups, patients = (
        None if codes is None else np.unique(codes[used], return_inverse=True)[1]
        for codes in (grouping.groups, grouping.patients)
    )
    return Sample(weights[used], groups, patients=patients)


def _sampling_weights(name: str, cells: Values, wanted: Mask) -> Floats:
    weights = np.where(wanted, Column(name=name, kind="number").encode(cells), 0)
    if not np.all(weights >= 0):
        raise InputError(
            f"the weight {quoted(name)} is blank or negative in row {np.argmin(weights >= 0) + 1}"
        )
    if not weights.any():
        raise InputError(f"every weight in {quoted(name)} is zero")
    return weights
