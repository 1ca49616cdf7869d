"""A table's columns, typed and encoded."""

import hashlib
from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats, Values
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, LimitError, listed, unknown_name
from prognograph_trainer.cohort.column_types import Declared, type_predictor

MIN_ROWS = 10
MAX_PREDICTORS = 500
MAX_TRAINING_CELLS = 50_000_000


@dataclass(frozen=True)
class ColumnChoices:
    """The user's word on columns: which to use, how to read them, and which to `allow` as no leak."""

    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()

    def declared(self, name: str) -> Declared:
        return "number" if name in self.numeric else "category" if name in self.categorical else None

    def without(self, name: str) -> "ColumnChoices":
        return ColumnChoices(*(tuple(other for other in names if other != name) for names in astuple(self)))

    def chosen(self, names: list[str]) -> list[str]:
        for name in (*self.features, *self.ignore, *self.numeric, *self.categorical, *self.allow):
            check_column(name, names)
        if self.features and self.ignore:
            raise InputError("pass --features or --ignore, not both")
        if both := set(self.numeric) & set(self.categorical):
            raise InputError(f"{listed(sorted(both))} cannot be both numeric and categorical")
        chosen = set(self.features or names).difference(self.ignore)
        return [name for name in names if name in chosen]


@dataclass(frozen=True)
class TypedTable:
    """`cells` is [rows, columns]. `notes` says how a column was typed or why it was left out."""

    columns: tuple[Column, ...]
    cells: Floats
    notes: dict[str, str]
    unused: tuple[str, ...]

    def missing_shares(self) -> dict[str, float]:
        shares = np.isnan(self.cells).mean(axis=0).tolist()
        return {column.name: share for column, share in zip(self.columns, shares, strict=True)}


def type_table(
    frame: pd.DataFrame,
    choices: ColumnChoices | None = None,
    rows: NDArray[np.bool_] | None = None,
    set_aside: Mapping[str, str] | None = None,
) -> TypedTable:
    """Type and encode the chosen columns but those `set_aside`, over all rows or those marked in `rows`."""
    choices = choices or ColumnChoices()
    rows = np.ones(len(frame), bool) if rows is None else rows
    names = [str(name) for name in frame.columns]
    notes = dict(set_aside or {})
    chosen = [name for name in choices.chosen(names) if name not in notes]
    if len(chosen) > MAX_PREDICTORS or len(frame) * len(chosen) > MAX_TRAINING_CELLS:
        raise LimitError(
            f"{len(frame):,} rows of {len(chosen):,} columns is past the limit of "
            f"{MAX_PREDICTORS} columns and {MAX_TRAINING_CELLS:,} cells: choose some with --features"
        )
    if rows.sum() < MIN_ROWS:
        raise InputError(f"learning needs {MIN_ROWS} rows or more, but there are {rows.sum()} to use")

    encoded: dict[Column, Floats] = {}
    shapes: dict[bytes, str] = {}
    for name, whole in frame_values(frame, only=set(chosen)).items():
        values = _blank_unless(rows, whole)
        typed = type_predictor(name, values, choices.declared(name), name in choices.features)
        notes[name] = typed.note
        if typed.column:
            codes = typed.column.encode(values)[rows]
            twin = shapes.setdefault(_shape(codes), name)
            if twin == name:
                encoded[typed.column] = codes
            else:
                notes[name] = f"the same as {twin}, but for units"
    if not encoded:
        reasons = "".join(f"; {name}: {note}" for name, note in list(notes.items())[:8])
        raise InputError(f"no column is left to learn from{reasons}")
    used = {column.name for column in encoded}
    unused = tuple(name for name in names if name not in used)
    return TypedTable(tuple(encoded), np.column_stack(list(encoded.values())), notes, unused)


def check_column(name: str, names: list[str]) -> None:
    if name not in names:
        raise InputError(f"{unknown_name('column', name, names)}; the table has {listed(names)}")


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
