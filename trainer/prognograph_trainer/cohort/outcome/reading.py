"""The one reader of outcomes, for training, retraining, validation and effects."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from prognograph_core.columns.cells import NUMBER, Coded, Floats, Values, is_missing, level_meaning
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort.column_types import MAX_CLASSES, level_counts, type_outcome
from prognograph_trainer.cohort.outcome.base import Outcome
from prognograph_trainer.cohort.outcome.classes import Classes
from prognograph_trainer.cohort.outcome.number import Number
from prognograph_trainer.cohort.outcome.time_to_event import CENSORED, EVENT, MIN_FOLLOWED, TimeToEvent
from prognograph_trainer.cohort.roles import Declared, groups_of, names_being_event_free
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.uncertainty import Sample


class ReadOutcome(NamedTuple):
    outcome: Outcome  # of the rows that are `used`
    used: Mask
    study: Study  # with its event and horizon settled
    notes: list[str]


def has_outcome(name: str, columns: Mapping[str, Values], study: Study) -> Mask:
    needed = [columns[name], columns[study.time]] if study.time else [columns[name]]
    return np.asarray(~np.any([_blanks(values) for values in needed], axis=0))


def read_outcome(
    name: str,
    columns: Mapping[str, Values],
    study: Study,
    kind: Declared | Literal["event or number"] | Column = None,
    periods: Rows | None = None,
    excluded: Mask | None = None,
) -> ReadOutcome:
    """`kind` is what the user declared, what an effect needs, or the column of a model that is to be tested.

    Follow-up is weighed within each of `periods`, which has a code for each row. `excluded` rows go unused.
    """
    used = has_outcome(name, columns, study)
    notes = [] if used.all() else [f"{np.sum(~used):,} rows have no outcome and are left out."]
    weights = _sampling_weights(study.weight, columns[study.weight]) if study.weight else np.ones(len(used))
    used &= weights > 0
    if excluded is not None:
        used &= ~excluded
    groups = groups_of(columns[study.group], used) if study.group else None
    sample = Sample(weights[used] / (weights[used].mean() if used.any() else 1), groups)

    cells = columns[name]
    if kind == "event or number":
        levels = level_counts(cells)
        kind = "number" if len(levels) > 2 and any(map(NUMBER.fullmatch, levels)) else kind
    if not study.derives_outcome and kind != "event or number":
        column = kind if isinstance(kind, Column) else type_outcome(name, cells, kind)
        values = column.encode(cells)
        if column.levels and len(column.levels) in values:
            raise InputError(f"the outcome {quoted(name)} has a class other than {listed(column.levels)}")
        return ReadOutcome(
            (Classes if column.levels else Number)(column, values[used], sample), used, study, notes
        )

    event, competing, cause = _causes(name, cells, used, study)
    column = Column(name=name, kind="category", levels=("0", "1"))
    study = study.model_copy(update={"event": event})
    meaning = f"Class 1 is {quoted(name)} = {listed(event)}"
    if not study.time:
        return ReadOutcome(
            Classes(column, (cause == EVENT) * 1.0, sample), used, study, [*notes, f"{meaning}."]
        )

    time = _times(study.time, columns[study.time])[used]
    horizon = float(np.median(time) if study.horizon == "median" else study.horizon or 0)
    values = ((cause == EVENT) & (time < horizon)) * 1.0
    periods = np.zeros(len(time), np.intp) if periods is None else periods[used]
    outcome = TimeToEvent(column, values, sample, study.time, horizon, time, cause, competing, periods)
    followed = outcome.followed_long_enough()
    if not followed.any():
        raise InputError(
            f"the horizon {horizon:g} is beyond follow-up: under {MIN_FOLLOWED:.0%} of patients are followed "
            f"that long. Give a shorter one, in the units of {quoted(study.time)}"
        )
    used[used] = followed
    outcome = outcome.with_sample(weights=~outcome.lost * 1.0).take(followed)
    notes.append(f"{meaning} before {quoted(study.time)} reaches {horizon:g}.")
    if not followed.all():
        notes.append(
            f"{np.sum(~followed):,} patients are left out, as their year has not been followed that long."
        )
    return ReadOutcome(outcome, used, study.model_copy(update={"horizon": horizon}), notes)


def levels_named(what: str, wanted: Sequence[str], levels: Sequence[str]) -> tuple[str, ...]:
    """The `levels` that the user means by these values, however they are spelt."""
    if absent := [value for value in wanted if level_meaning(value) not in map(level_meaning, levels)]:
        raise InputError(f"{what} has no value {listed(map(str, absent))}; it has {listed(levels)}")
    return tuple(level for level in levels if level_meaning(level) in map(level_meaning, wanted))


def _causes(
    name: str, cells: Values, used: Mask, study: Study
) -> tuple[tuple[str, ...], tuple[str, ...], Rows]:
    """The levels that mean the event, those that compete with it, and each used row's cause."""
    what = f"the outcome {quoted(name)}"
    levels = tuple(sorted(level_counts(cells)))
    if len(levels) > MAX_CLASSES:
        raise InputError(f"{what} has {len(levels)} values, so it does not mark an event")
    if not study.event and (set(map(level_meaning, levels)) - {0, 1} or names_being_event_free(name)):
        raise InputError(
            f"say with `event=` which value of {quoted(name)} is the event: it has {listed(levels)}"
        )
    event = levels_named(what, study.event or ("1",), levels)
    censored = levels_named(what, study.censored, levels)
    if set(event) & set(censored):
        raise InputError("a value cannot be in both `event=` and `censored=`")
    competing = tuple(level for level in levels if level not in event + censored)
    if study.time and not (censored or study.competing):
        if len(set(map(level_meaning, competing))) > 1:
            raise InputError(
                f"besides the event, {quoted(name)} has {listed(competing)}: name those that mean lost to "
                "follow-up with `censored=`, or pass `competing=True` if all of them rule the event out"
            )
        competing = ()
    cause_of = dict.fromkeys(event, EVENT) | {level: code for code, level in enumerate(competing, EVENT + 1)}
    codes = Column(name=name, kind="category", levels=levels).encode(cells)[used]
    return event, competing, np.array([cause_of.get(level, CENSORED) for level in levels])[codes.astype(int)]


def _blanks(values: Values) -> Mask:
    if isinstance(values, np.ndarray):
        return np.isnan(values)
    coded = Coded.of(values)
    return np.array([*map(is_missing, coded.cells)], bool)[coded.codes]


def _times(name: str, cells: Values) -> Floats:
    try:
        time = Column(name=name, kind="number").encode(cells)
    except InputError as error:
        raise InputError(f"`time=` takes the length of follow-up: {error}") from None
    if np.any(time < 0):
        raise InputError(f"the time {quoted(name)} is negative in row {np.argmax(time < 0) + 1}")
    return time


def _sampling_weights(name: str, cells: Values) -> Floats:
    weights = Column(name=name, kind="number").encode(cells)
    if not np.all(weights >= 0):
        raise InputError(
            f"the weight {quoted(name)} is blank or negative in row {np.argmin(weights >= 0) + 1}"
        )
    if not weights.any():
        raise InputError(f"every weight in {quoted(name)} is zero")
    return weights
