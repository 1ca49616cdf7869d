"""The arm, the outcome and the covariates of each patient who has the first two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import MIN_LEVEL_ROWS, NUMBER, Values
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort import ColumnChoices, TypedTable, type_table
from prognograph_trainer.cohort.column_types import in_order, level_counts
from prognograph_trainer.cohort.outcome import Outcome, levels_named, read_outcome
from prognograph_trainer.cohort.roles import check_columns, group_column, names_control_arm
from prognograph_trainer.effects.design import Design
from prognograph_trainer.statistics.basis import Regressor
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.imputation import impute
from prognograph_trainer.statistics.sampling import Mask, Rows

Covariates: TypeAlias = list[tuple[str, Regressor]]
IMPUTATIONS = 5
_SWEEPS = 4
_MAX_ARMS = 12
_MIN_GROUPS = 10


@dataclass(frozen=True)
class Patients:
    """Arm 0 is the control, and arm 1 the main treatment. The arrays have the rows that `used` marks."""

    frame: pd.DataFrame
    design: Design
    used: Mask
    levels: tuple[str, ...]
    arms: Rows
    outcome: Outcome
    event: tuple[str, ...]  # the values whose risk is wanted, if any

    @classmethod
    def of(cls, frame: pd.DataFrame, design: Design, notes: list[str]) -> "Patients":
        named = [design.treatment, design.outcome]
        study = Study(event=tuple(design.event), group=design.group or group_column(frame, named))
        check_columns([*named, *study.columns, *design.covariates], [str(name) for name in frame.columns])
        columns = frame_values(frame, only=[*named, *study.columns])
        levels = _arms(design, columns[design.treatment])
        arms = Column(name=design.treatment, kind="category", levels=levels).encode(columns[design.treatment])
        kind: Any = "number" if design.outcome in design.numeric else "event or number"
        outcome, used, study, _ = read_outcome(design.outcome, columns, study, kind)
        outcome = outcome.take(~np.isnan(arms[used]))
        used &= ~np.isnan(arms)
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
        if study.group:
            if outcome.sample.group_count < _MIN_GROUPS:
                raise InputError(
                    f"`group=` needs {_MIN_GROUPS} groups: adjust for {quoted(study.group)} instead"
                )
            notes.append(
                f"Rows that share {quoted(study.group)} are kept together, and the intervals allow for it."
            )
        return cls(frame, design, used, levels, arms[used].astype(np.intp), outcome, study.event)

    def typed(self, names: Sequence[str]) -> TypedTable:
        choices = ColumnChoices(tuple(names), (), tuple(self.design.numeric), tuple(self.design.categorical))
        table = type_table(self.frame, choices, self.used)
        for name in set(names).intersection(table.unused):
            if not table.notes[name].startswith(("constant", "the same as")):
                raise InputError(f"column {quoted(name)} cannot be adjusted for: {table.notes[name]}")
        return table

    def completions(self, table: TypedTable, generator: np.random.Generator) -> Iterator[Covariates]:
        """Multiple imputation, with a flag for each column's blanks, as being measured can confound too.

        A flag alone would leave the confounding in those rows, and so would filling them without the outcome.
        """
        by_name = sorted(table, key=lambda pair: pair[0].name)
        encoders = [ColumnEncoder(column, cells) for column, cells in by_name]
        cells = np.array([cells for _, cells in by_name])
        names = [column.name for column, _ in by_name]
        flags = [
            (name, Regressor(blank * 1.0, 2))
            for name, blank in zip(names, np.isnan(cells), strict=True)
            if blank.any()
        ]
        arms = self.arms == np.arange(len(self.levels))[:, None]
        values = self.outcome.values
        auxiliary = [arms[1:], arms * (values - values.mean()) / (values.std() or 1)]
        for _ in range(IMPUTATIONS if flags else 1):
            completed = impute(encoders, cells, generator, _SWEEPS, auxiliary)
            yield [*zip(names, map(Regressor.of, encoders, completed), strict=True), *flags]


def _arms(design: Design, values: Values) -> tuple[str, ...]:
    levels = sorted(
        in_order(level_counts(values)), key=lambda level: "" if NUMBER.fullmatch(level) else level.casefold()
    )
    if not 2 <= len(levels) <= _MAX_ARMS:
        raise InputError(
            f"the treatment {quoted(design.treatment)} has {len(levels):,} values, but needs 2 to {_MAX_ARMS}"
            + (": put a dose into bands" if len(levels) > 2 else "")
        )
    what = f"the treatment {quoted(design.treatment)}"
    treated = design.treated and levels_named(what, [design.treated], levels)[0]
    others = [level for level in levels if level != treated]
    usual = next(filter(names_control_arm, others), others[0])
    control = levels_named(what, [design.control], levels)[0] if design.control else usual
    if control == treated:
        raise InputError("`treated=` and `control=` name the same arm")
    levels.remove(control)
    treated = treated or levels[-1]
    return (control, treated, *(level for level in levels if level != treated))
