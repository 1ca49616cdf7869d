"""A table's columns, typed and encoded."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import MIN_PATIENTS, Floats, Values, blanks_of, rows_of
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError
from prognograph_core.timing.assumptions import Assumption
from prognograph_trainer.cohort.column_types import CONSTANT, rests_on_few, type_predictor
from prognograph_trainer.cohort.roles import ColumnChoices, Role
from prognograph_trainer.cohort.tidying import Tidy
from prognograph_trainer.cohort.timing import assumptions_of
from prognograph_trainer.statistics.sampling import Mask, Rows

MIN_ROWS = 10
SAME_AS = "the same as"


@dataclass(frozen=True)
class TypedTable:
    """`cells` is [rows, columns], of the predictors. `roles` has every column of the table.

    `notes` says how a column was typed, or why it was left out.
    """

    columns: tuple[Column, ...]
    cells: Floats
    roles: dict[str, Role] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    choices: ColumnChoices = field(default_factory=ColumnChoices)

    def __iter__(self) -> Iterator[tuple[Column, Floats]]:
        return zip(self.columns, self.cells.T, strict=True)

    @property
    def unused(self) -> tuple[str, ...]:
        return tuple(name for name, role in self.roles.items() if role not in (Role.PREDICTOR, Role.OUTCOME))

    @property
    def parts(self) -> dict[str, list[str]]:
        """The predictors that each column of pressures became."""
        sources = dict.fromkeys(column.source for column in self.columns if column.source)
        return {name: [column.name for column in self.columns if column.source == name] for name in sources}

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


def type_columns(tidy: Tidy, rows: Mask, patients: Rows | None = None, is_stored: bool = True) -> TypedTable:
    """Type and encode the predictors in the marked rows, for a model that `is_stored` or is not.

    `patients` has a code for every row.
    """
    frame, choices, roles = tidy.frame, tidy.choices, dict(tidy.roles)
    chosen = [name for name, role in roles.items() if role == Role.PREDICTOR]
    if rows.sum() < MIN_ROWS:
        raise InputError(f"learning needs {MIN_ROWS} rows or more, but there are {rows.sum()} to use")

    encoded: dict[Column, Floats] = {}
    shapes: dict[bytes, str] = {}
    notes = dict(tidy.notes)
    patients = None if patients is None else patients[rows]
    for name, whole in frame_values(frame, only=set(chosen)).items():
        values = rows_of(whole, rows)
        column, note, roles[name] = type_predictor(
            name, values, choices.declared(name), name in choices.features, patients
        )
        if note == CONSTANT and blanks_of(values).any():
            note = "one value, and blanks"
        if column:
            codes = _encoded(column, values, whole)
            if np.all(codes == codes[0]):
                column, note, roles[name] = None, CONSTANT, Role.UNINFORMATIVE
            elif is_stored and column.kind == "number" and rests_on_few(codes, patients):
                column, note, roles[name] = (
                    None,
                    f"under {MIN_PATIENTS} patients differ from the rest",
                    Role.UNINFORMATIVE,
                )
            elif (twin := shapes.setdefault(_shape(codes), name)) != name and not (
                choices.asks and name in choices.features
            ):
                column, note, roles[name] = None, f"{SAME_AS} {twin}, but for units", Role.UNINFORMATIVE
            else:
                encoded[column.changed(**tidy.notations[name])] = codes
        notes[name] = "; ".join(filter(None, [notes.get(name) if column else "", note]))
    if not encoded:
        reasons = "".join(f"; {name}: {notes[name]}" for name in chosen[:8])
        raise InputError(f"no column is left to learn from{reasons}")
    return TypedTable(tuple(encoded), np.column_stack(list(encoded.values())), roles, notes, choices)


def _encoded(column: Column, values: Values, whole: Values) -> Floats:
    try:
        return column.encode(values)
    except InputError:
        column.encode(whole)  # which counts rows as the user's table does
        raise


def _shape(codes: Floats) -> bytes:
    """A fingerprint that two columns share when one is a + b × the other."""
    shifted = codes - codes[np.argmax(~np.isnan(codes))]
    unit = shifted[np.nanargmax(np.abs(shifted))] or 1.0
    # Rounded in binary, and so to the same precision beside an outlier as anywhere else.
    return hashlib.sha256((np.nan_to_num(shifted / unit, nan=2) + 0.0).astype(np.float32).tobytes()).digest()
