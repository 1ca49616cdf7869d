"""The one reader of outcomes, for training, retraining, validation and effects."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from prognograph_core.columns.cells import (
    MIN_LEVEL_ROWS,
    NUMBER,
    Coded,
    Floats,
    Values,
    is_missing,
    level_meaning,
)
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import BLANK, Study
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort.column_types import MAX_CLASSES, level_counts, type_outcome
from prognograph_trainer.cohort.outcome.base import Outcome
from prognograph_trainer.cohort.outcome.censoring import MIN_FOLLOWED, Censoring
from prognograph_trainer.cohort.outcome.classes import Classes
from prognograph_trainer.cohort.outcome.episodes import read_episodes
from prognograph_trainer.cohort.outcome.incidence import OTHER_ENDING
from prognograph_trainer.cohort.outcome.knots import default_horizon
from prognograph_trainer.cohort.outcome.number import Number
from prognograph_trainer.cohort.outcome.time_to_event import TimeToEvent
from prognograph_trainer.cohort.roles import Declared, groups_of, names_being_event_free
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.survival import CENSORED, EVENT
from prognograph_trainer.statistics.uncertainty import Sample

_MAX_SHARE_BLANK = 0.05  # of the outcomes of patients who have a time


class ReadOutcome(NamedTuple):
    outcome: Outcome  # of the rows that are `used`
    used: Mask
    study: Study  # with its event and horizon settled
    notes: list[str]


def has_outcome(name: str, columns: Mapping[str, Values], study: Study) -> Mask:
    blank = _blanks(columns[name]) & (BLANK not in study.censored)
    for alternatives in ((study.time, study.event_time), (study.origin,), (study.entry,)):
        if any(alternatives):
            blank |= np.all([_blanks(columns[column]) for column in alternatives if column], axis=0)
    return ~blank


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
    used = ~_blanks(columns[name]) | (BLANK in study.censored)
    notes = [] if used.all() else [f"{np.sum(~used):,} rows have no outcome and are left out."]
    weights = _sampling_weights(study.weight, columns[study.weight]) if study.weight else np.ones(len(used))
    used &= weights > 0
    if excluded is not None:
        used &= ~excluded
    groups = groups_of(columns[study.group]) if study.group else None
    weights = weights * used / (weights[used].mean() if used.any() else 1)
    sample = _sample(weights, groups, used)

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

    event, competing, cause = _causes(name, cells, study)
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
        and (blanks := np.sum(_blanks(cells) & timed)) > _MAX_SHARE_BLANK * timed.sum()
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
        _sample(weights, groups, used),
        str(study.time),
        horizon,
        patients.take(used),
        rows.take(used),
        competing,
        censoring,
        tuple(others),
    ).labelled()
    followed = censoring.reaches(outcome.follow_up, horizon) & (outcome.follow_up.time.max() >= horizon)
    if not followed.any():
        raise beyond_follow_up(horizon, study)
    used[used] = followed
    notes += [*of_times, f"Class 1 is {study.question(quoted(name))}."]
    if not followed.all():
        notes.append(
            f"{np.sum(~followed):,} patients are left out, as their year has not been followed that long."
        )
    return ReadOutcome(outcome.take(followed), used, study, notes)


def beyond_follow_up(horizon: float, study: Study) -> InputError:
    return InputError(
        f"the horizon {horizon:g} is beyond follow-up: under {MIN_FOLLOWED:.0%} of patients are followed "
        f"that long. Give a shorter one, in the units of {quoted(study.clock)}"
    )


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


def _sample(weights: Floats, groups: Rows | None, used: Mask) -> Sample:
    return Sample(weights[used], None if groups is None else np.unique(groups[used], return_inverse=True)[1])


def levels_named(what: str, wanted: Sequence[str], levels: Sequence[str]) -> tuple[str, ...]:
    """The `levels` that the user means by these values, however they are spelt."""
    if absent := [value for value in wanted if level_meaning(value) not in map(level_meaning, levels)]:
        raise InputError(f"{what} has no value {listed(map(str, absent))}; it has {listed(levels)}")
    return tuple(level for level in levels if level_meaning(level) in map(level_meaning, wanted))


def _causes(name: str, cells: Values, study: Study) -> tuple[tuple[str, ...], tuple[str, ...], Rows]:
    """The levels that mean the event, the endings that compete with it, and each row's cause."""
    what = f"the outcome {quoted(name)}"
    counts = level_counts(cells)
    levels = tuple(sorted(counts))
    if len(levels) > MAX_CLASSES:
        raise InputError(f"{what} has {len(levels)} values, so it does not mark an event")
    if not study.event and (set(map(level_meaning, levels)) - {0, 1} or names_being_event_free(name)):
        raise InputError(
            f"say with `event=` which value of {quoted(name)} is the event: it has {listed(levels)}"
        )
    event = levels_named(what, study.event or ("1",), levels)
    censored = levels_named(what, [value for value in study.censored if value != BLANK], levels)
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
    # A rare ending teaches little, and its name could be a patient's.
    names = {level: level if counts[level] >= MIN_LEVEL_ROWS else OTHER_ENDING for level in competing}
    endings = tuple(dict.fromkeys(names.values()))
    cause_of = dict.fromkeys(event, EVENT) | {
        level: EVENT + 1 + endings.index(names[level]) for level in competing
    }
    codes = np.nan_to_num(Column(name=name, kind="category", levels=levels).encode(cells), nan=len(levels))
    causes = np.array([*(cause_of.get(level, CENSORED) for level in levels), CENSORED])
    return event, endings, causes[codes.astype(int)]


def _blanks(values: Values) -> Mask:
    if isinstance(values, np.ndarray):
        return np.isnan(values)
    coded = Coded.of(values)
    return np.asarray(np.array([*map(is_missing, coded.cells)], bool)[coded.codes])


def _sampling_weights(name: str, cells: Values) -> Floats:
    weights = Column(name=name, kind="number").encode(cells)
    if not np.all(weights >= 0):
        raise InputError(
            f"the weight {quoted(name)} is blank or negative in row {np.argmin(weights >= 0) + 1}"
        )
    if not weights.any():
        raise InputError(f"every weight in {quoted(name)} is zero")
    return weights
