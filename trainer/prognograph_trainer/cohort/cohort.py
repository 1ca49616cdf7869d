"""A table, checked and encoded for training."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognograph_core.cells import Floats, Values, is_missing
from prognograph_core.errors import InputError, LimitError, listed, unknown_name
from prognograph_core.frames import frame_values
from prognograph_core.schema import Column, Schema
from prognograph_trainer.cohort.column_types import Declared, type_outcome, type_predictor

MIN_ROWS = 20
MAX_PREDICTORS = 500
MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class ColumnChoices:
    """The user's word on columns: which to use, and how to read them."""

    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()

    def declared(self, name: str) -> Declared:
        return "number" if name in self.numeric else "category" if name in self.categorical else None


@dataclass(frozen=True)
class Cohort:
    """`inputs` [rows, predictors] and `outcome` [rows], encoded by `schema`.

    `notes` says how a column was typed or why it was left out.
    """

    schema: Schema
    inputs: Floats
    outcome: Floats
    notes: dict[str, str]
    rows_without_outcome: int

    @property
    def rows(self) -> int:
        return len(self.outcome)

    @property
    def classes(self) -> int:
        """0 for a numeric outcome."""
        return len(self.schema.outcome.levels)

    def class_counts(self) -> dict[str, int]:
        levels = self.schema.outcome.levels
        return {level: int(np.sum(self.outcome == code)) for code, level in enumerate(levels)}

    def missing_shares(self) -> dict[str, float]:
        shares = np.isnan(self.inputs).mean(axis=0).tolist()
        return dict(zip(self.schema.predictor_names, shares, strict=True))

    def data_hash(self) -> str:
        digest = hashlib.sha256(self.schema.model_dump_json(exclude={"unused"}).encode())
        digest.update(self.inputs.tobytes())
        digest.update(self.outcome.tobytes())
        return "sha256:" + digest.hexdigest()


def build_cohort(frame: pd.DataFrame, outcome: str, choices: ColumnChoices | None = None) -> Cohort:
    """Type and encode a table. Rows with no outcome are set aside; all others are kept.

    >>> frame = pd.DataFrame({"age": [50.5, 61.0] * 10, "died": ["no", "yes"] * 10})
    >>> build_cohort(frame, "died").schema.output_names
    ('p_no', 'p_yes')
    """
    choices = choices or ColumnChoices()
    names = [str(name) for name in frame.columns]
    candidates = _candidates(names, outcome, choices)
    if len(candidates) > MAX_PREDICTORS or len(frame) * len(candidates) > MAX_CELLS:
        raise LimitError(
            f"{len(frame):,} rows of {len(candidates):,} predictors is past the limit of "
            f"{MAX_PREDICTORS} predictors and {MAX_CELLS:,} cells: choose some with --features"
        )
    table = frame_values(frame, only={outcome, *candidates})
    outcome_column = type_outcome(outcome, table[outcome], choices.declared(outcome))
    known = np.array([not is_missing(cell) for cell in table[outcome]])
    if known.sum() < MIN_ROWS:
        raise InputError(f"training needs {MIN_ROWS} rows with an outcome, but there are {known.sum()}")

    notes: dict[str, str] = {}
    encoded: dict[Column, Floats] = {}
    shapes: dict[bytes, str] = {}
    for name in candidates:
        values = _blank_unless(known, table[name])
        typed = type_predictor(name, values, choices.declared(name), name in choices.features)
        notes[name] = typed.note
        if typed.column:
            codes = typed.column.encode(values)[known]
            twin = shapes.setdefault(_shape(codes), name)
            if twin == name:
                encoded[typed.column] = codes
            else:
                notes[name] = f"the same as {twin}, but for units"
    if not encoded:
        raise InputError(f"no column is left to predict from: {notes}")

    used = {outcome, *(column.name for column in encoded)}
    unused = tuple(name for name in names if name not in used)
    return Cohort(
        Schema(predictors=tuple(encoded), outcome=outcome_column, unused=unused),
        np.column_stack(list(encoded.values())),
        outcome_column.encode(table[outcome])[known],
        notes,
        rows_without_outcome=int((~known).sum()),
    )


def _candidates(names: list[str], outcome: str, choices: ColumnChoices) -> list[str]:
    for name in (outcome, *choices.features, *choices.ignore, *choices.numeric, *choices.categorical):
        if name not in names:
            raise InputError(f"{unknown_name('column', name, names)}; the table has {listed(names)}")
    if choices.features and choices.ignore:
        raise InputError("pass --features or --ignore, not both")
    if outcome in choices.features + choices.ignore:
        raise InputError(f"the outcome {outcome!r} cannot be in --features or --ignore")
    if both := set(choices.numeric) & set(choices.categorical):
        raise InputError(f"{listed(sorted(both))} cannot be both numeric and categorical")
    chosen = set(choices.features or names) - {outcome, *choices.ignore}
    return [name for name in names if name in chosen]


def _blank_unless(keep: np.ndarray, values: Values) -> Values:
    """Blank rather than drop, so that an error still counts rows as the user's table does."""
    if isinstance(values, np.ndarray):
        return np.where(keep, values, np.nan)
    return [cell if kept else None for cell, kept in zip(values, keep.tolist(), strict=True)]


def _shape(codes: Floats) -> bytes:
    """A fingerprint that two columns share when one is a + b × the other."""
    shifted = codes - codes[np.argmax(~np.isnan(codes))]
    unit = shifted[np.nanargmax(np.abs(shifted))] or 1.0
    return hashlib.sha256(np.nan_to_num(np.round(shifted / unit, 12) + 0.0, nan=2).tobytes()).digest()
