"""A table's columns, typed and encoded."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats, Values
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, LimitError
from prognograph_core.timing.assumptions import Assumption
from prognograph_trainer.cohort.column_types import type_predictor
from prognograph_trainer.cohort.roles import ColumnChoices, Role
from prognograph_trainer.cohort.timing import assumptions_of

MIN_ROWS = 10
MAX_PREDICTORS = 500
MAX_TRAINING_CELLS = 50_000_000


@dataclass(frozen=True)
class TypedTable:
    """`cells` is [rows, columns], of the predictors. `roles` has every column of the table.

    `notes` says how a column was typed, or why it was left out.
    """

    columns: tuple[Column, ...]
    cells: Floats
    roles: dict[str, Role] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def __iter__(self) -> Iterator[tuple[Column, Floats]]:
        return zip(self.columns, self.cells.T, strict=True)

    @property
    def unused(self) -> tuple[str, ...]:
        return tuple(name for name, role in self.roles.items() if role not in (Role.PREDICTOR, Role.OUTCOME))

    @cached_property
    def assumptions(self) -> dict[str, Assumption]:
        """Before any knowledge overrules them."""
        return assumptions_of(self.columns, self.cells)

    def summary(self, assumed: Mapping[str, Assumption]) -> pd.DataFrame:
        """For each column: its role and note, and a predictor's type, share of blanks and assumed time."""
        kinds = {column.name: column.kind for column in self.columns}
        missing = {column.name: np.isnan(cells).mean() for column, cells in self}
        rows = [
            (
                name,
                kinds.get(name, "left out"),
                missing.get(name, np.nan),
                role.value,
                str(assumed.get(name, "")),
                self.notes.get(name, ""),
            )
            for name, role in self.roles.items()
        ]
        header = ["column", "type", "missing", "role", "assumed", "note"]
        return pd.DataFrame(rows, columns=header).set_index("column")


def type_table(
    frame: pd.DataFrame,
    choices: ColumnChoices | None = None,
    rows: NDArray[np.bool_] | None = None,
    roles: Mapping[str, Role] | None = None,
) -> TypedTable:
    """Type and encode a table's predictors.

    Args:
        frame: The table.
        choices: Which columns to use, and how to read them.
        rows: Marks the rows to use. By default, all.
        roles: Each column's role, if more is known than `choices` says.
    """
    choices = choices or ColumnChoices()
    rows = np.ones(len(frame), bool) if rows is None else rows
    roles = dict(roles or choices.roles([str(name) for name in frame.columns], None, Study()))
    chosen = [name for name, role in roles.items() if role == Role.PREDICTOR]
    if len(chosen) > MAX_PREDICTORS or len(frame) * len(chosen) > MAX_TRAINING_CELLS:
        raise LimitError(
            f"{len(frame):,} rows of {len(chosen):,} columns is past the limit of "
            f"{MAX_PREDICTORS} columns and {MAX_TRAINING_CELLS:,} cells: choose some with `features=`"
        )
    if rows.sum() < MIN_ROWS:
        raise InputError(f"learning needs {MIN_ROWS} rows or more, but there are {rows.sum()} to use")

    encoded: dict[Column, Floats] = {}
    shapes: dict[bytes, str] = {}
    notes: dict[str, str] = {}
    for name, whole in frame_values(frame, only=set(chosen)).items():
        values = _blank_unless(rows, whole)
        typed = type_predictor(name, values, choices.declared(name), name in choices.features)
        notes[name], roles[name] = typed.note, typed.role
        if typed.column:
            codes = typed.column.encode(values)[rows]
            twin = shapes.setdefault(_shape(codes), name)
            if np.all(codes == codes[0]):  # its only blanks were in rows that are not used
                notes[name] = "constant"
                roles[name] = Role.UNINFORMATIVE
            elif twin == name:
                encoded[typed.column] = codes
            else:
                notes[name] = f"the same as {twin}, but for units"
                roles[name] = Role.UNINFORMATIVE
    if not encoded:
        reasons = "".join(f"; {name}: {note}" for name, note in list(notes.items())[:8])
        raise InputError(f"no column is left to learn from{reasons}")
    return TypedTable(tuple(encoded), np.column_stack(list(encoded.values())), roles, notes)


def _blank_unless(keep: NDArray[np.bool_], values: Values) -> Values:
    """Blank rather than drop, so that an error still counts rows as the user's table does."""
    if isinstance(values, np.ndarray):
        return np.where(keep, values, np.nan)
    return [cell if kept else None for cell, kept in zip(values, keep.tolist(), strict=True)]


def _shape(codes: Floats) -> bytes:
    """A fingerprint that two columns share when one is a + b × the other."""
    shifted = codes - codes[np.argmax(~np.isnan(codes))]
    unit = shifted[np.nanargmax(np.abs(shifted))] or 1.0
    # Rounded in binary, and so to the same precision beside an outlier as anywhere else.
    return hashlib.sha256((np.nan_to_num(shifted / unit, nan=2) + 0.0).astype(np.float32).tobytes()).digest()
