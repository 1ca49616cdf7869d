"""The arm and the outcome of each patient who has both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prognograph_core.columns.cells import BOOLEAN_KEYS, NUMBER, Floats, Values, level_key
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort import roles
from prognograph_trainer.cohort.column_types import (
    MIN_LEVEL_ROWS,
    are_no_and_yes,
    in_order,
    level_counts,
    type_outcome,
)
from prognograph_trainer.cohort.identifiers import looks_like_identifier
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.cohort.typed_table import check_column
from prognograph_trainer.effects.design import Design

_MAX_ARMS = 12
_MIN_GROUPS = 10
_CONTROL_WORDS = ("control", "placebo", "none", "untreated", "usual care", "standard")


@dataclass(frozen=True)
class Patients:
    """Arm 0 is the control, and arm 1 the main treatment. The arrays have the rows that `used` marks."""

    frame: pd.DataFrame
    design: Design
    used: NDArray[np.bool_]
    levels: tuple[str, ...]
    arms: Rows
    outcome: Floats
    event: tuple[str, ...]  # empty for a number
    groups: Rows | None

    @classmethod
    def of(cls, frame: pd.DataFrame, design: Design, notes: list[str]) -> "Patients":
        names = [str(name) for name in frame.columns]
        roles_given = [design.treatment, design.outcome, *([design.group] if design.group else [])]
        for name in (*roles_given, *(design.adjust or ()), *design.by):
            check_column(name, names)
        identifiers = [name for name in names if looks_like_identifier(name) and name not in roles_given]
        columns = frame_values(frame, only=[*roles_given, *identifiers])
        levels = _arms(design, columns[design.treatment])
        arms = Column(name=design.treatment, kind="category", levels=levels).encode(columns[design.treatment])
        outcome, event = _outcome(design, columns[design.outcome])
        used = ~np.isnan(arms + outcome)
        if not used.all():
            notes.append(
                f"{np.sum(~used):,} rows lack the treatment or the outcome and are left out, "
                "which is fair only if they are like the rest."
            )
        counts = np.bincount(arms[used].astype(int), minlength=len(levels))
        if counts.min() < MIN_LEVEL_ROWS:
            raise InputError(
                f"treatment {quoted(levels[counts.argmin()])} has under {MIN_LEVEL_ROWS} patients with an "
                "outcome: merge it with another, or drop its rows"
            )
        group, groups = design.group or roles.repeated_identifier({n: columns[n] for n in identifiers}), None
        if group:
            groups = np.unique(roles.groups_of(columns[group])[used], return_inverse=True)[1]
            if groups.max() + 1 < _MIN_GROUPS:
                raise InputError(f"--group needs {_MIN_GROUPS} groups: adjust for {quoted(group)} instead")
            notes.append(
                f"Rows that share {quoted(group)} are kept together, and the intervals allow for it."
            )
        return cls(frame, design, used, levels, arms[used].astype(np.intp), outcome[used], event, groups)


def _arms(design: Design, values: Values) -> tuple[str, ...]:
    levels = sorted(
        in_order(list(level_counts(values))), key=lambda own: "" if NUMBER.fullmatch(own) else own.casefold()
    )
    if not 2 <= len(levels) <= _MAX_ARMS:
        raise InputError(
            f"the treatment {quoted(design.treatment)} has {len(levels):,} values, but needs 2 to {_MAX_ARMS}"
            + (": put a dose into bands" if len(levels) > 2 else "")
        )
    treated = design.treated and _level(design.treatment, design.treated, levels)
    others = [level for level in levels if level != treated]
    usual = (
        level
        for level in others
        if level_key(level) in _CONTROL_WORDS or BOOLEAN_KEYS.get(level_key(level)) == 0
    )
    control = _level(design.treatment, design.control, others) if design.control else next(usual, others[0])
    levels.remove(control)
    treated = treated or levels[-1]
    return (control, treated, *(level for level in levels if level != treated))


def _outcome(design: Design, values: Values) -> tuple[Floats, tuple[str, ...]]:
    name, levels = design.outcome, in_order(list(level_counts(values)))
    event = tuple(_level(name, wanted, levels) for wanted in design.event)
    if not event and (len(levels) != 2 or name in design.numeric):
        if len(levels) > 2 and not any(map(NUMBER.fullmatch, levels)):
            raise InputError(
                f"the outcome {quoted(name)} has classes {listed(levels)}: choose some with --event"
            )
        return type_outcome(name, values, "number").encode(values), ()
    if not event:
        is_flag = are_no_and_yes(levels)
        event = (max(levels, key=lambda level: BOOLEAN_KEYS[level_key(level)]) if is_flag else levels[1],)
    codes = Column(name=name, kind="category", levels=levels).encode(values)
    return np.where(np.isnan(codes), np.nan, np.isin(codes, [*map(levels.index, event)])), event


def _level(name: str, wanted: str, levels: Sequence[str]) -> str:
    for level in levels:
        if level_key(level) == level_key(wanted):
            return level
    raise InputError(
        f"{quoted(str(wanted))} is not among the values of {quoted(name)} to choose from: {listed(levels)}"
    )
