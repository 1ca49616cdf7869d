"""A model's columns, and the one place where cells become the numbers it reads."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from prognograph_core.columns.cells import (
    BOOLEAN_KEYS,
    NUMBER,
    Cell,
    Coded,
    Floats,
    Values,
    is_missing,
    key_aliases,
    level_key,
    level_name,
)
from prognograph_core.errors import InputError, listed, quoted, unknown_name

type Kind = Literal["number", "boolean", "category"]
# The level of a tick box that was left empty. A column that has it is never missing.
UNTICKED = "(blank)"
_RISK_BUCKETS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Column(BaseModel, frozen=True):
    """A typed column. A category's code is its index in `levels`; an unseen level comes next."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()

    @cached_property
    def _codes(self) -> dict[str, int]:
        if self.kind == "boolean":
            return BOOLEAN_KEYS
        codes = {level_key(level): code for code, level in enumerate(self.levels)}
        if UNTICKED in self.levels:
            unticked = self.levels.index(UNTICKED)
            codes = {key: 0 if yes else unticked for key, yes in BOOLEAN_KEYS.items()} | codes
        aliases = key_aliases(codes)
        return {alias: codes[key] for key in aliases.keys() & codes.keys() for alias in aliases} | codes

    @cached_property
    def _usual_codes(self) -> dict[tuple[type, Cell], float]:
        """The spellings that callers send most, worked out once. By type, since True equals 1.0."""
        cells: list[Cell] = [
            None,
            "",
            *self.levels,
            *(float(level) for level in self.levels if NUMBER.fullmatch(level)),
        ]
        cells += [True, False, 0.0, 1.0] if self.kind == "boolean" else []
        return {
            (type(cell), cell): self._encode_unusual(cell)
            for cell in cells
            if cell not in (math.inf, -math.inf)
        }

    @cached_property
    def _takes_only_words(self) -> bool:
        return not any(NUMBER.fullmatch(key) or key in ("true", "false") for key in self._codes)

    def encode_cell(self, cell: Cell) -> float:
        """Return the number that the model reads for a cell: NaN when it is missing."""
        if type(cell) is float and self.kind == "number" and not math.isinf(cell):
            return cell
        code = self._usual_codes.get((type(cell), cell))
        return self._encode_unusual(cell) if code is None else code

    def _encode_unusual(self, cell: Cell) -> float:
        if is_missing(cell) and not (isinstance(cell, str) and cell in self.levels):
            return self.levels.index(UNTICKED) if UNTICKED in self.levels else math.nan
        if isinstance(cell, float) and math.isinf(cell):
            raise self._refusal("holds an infinity")
        if self.kind == "number":
            if isinstance(cell, str | bool | None):
                found = "text" if isinstance(cell, str) else "a boolean"
                raise self._refusal(f"takes numbers but holds {found}")
            return cell
        # A level's own spelling comes first, as a stored model may have two with one key.
        name = level_name(cell)
        code = self.levels.index(name) if name in self.levels else self._codes.get(level_key(cell))
        if code is not None:
            return code
        if self.kind == "boolean":
            raise self._refusal("takes true/false, yes/no or 1/0 but holds another value")
        if isinstance(cell, bool) or (not isinstance(cell, str) and self._takes_only_words):
            found = "a boolean" if isinstance(cell, bool) else "a number"
            raise self._refusal(f"takes one of {listed(self.levels)} but holds {found}")
        return len(self.levels)

    def encode(self, values: Values) -> Floats:
        """Encode a whole column. An error names the first bad row, counting from 1."""
        if isinstance(values, np.ndarray):
            if self.kind == "number" and not np.count_nonzero(np.isinf(values)):
                return values
            # Neither comparison holds for NaN.
            if self.kind == "boolean" and not np.count_nonzero((np.abs(values) > 0) & (values != 1)):
                return values
            distinct, codes = np.unique(values, return_inverse=True)
            values = Coded(distinct.tolist(), codes)
        coded = Coded.of(values)
        try:
            return np.array([*map(self.encode_cell, coded.cells)], np.float64)[coded.codes]
        except InputError:
            return self._encode_or_blame(coded[:])

    def blank_unseen(self, codes: Floats) -> Floats:
        """Encoded cells, with NaN for a level that is not among the column's."""
        return np.where(codes < len(self.levels), codes, np.nan) if self.levels else codes

    def _encode_or_blame(self, coded: Coded) -> Floats:
        codes = np.empty(len(coded.cells))
        # One stray word makes a file's whole column text: blame the word, not the numbers.
        for index in sorted(range(len(codes)), key=lambda p: bool(NUMBER.fullmatch(str(coded.cells[p])))):
            try:
                codes[index] = self.encode_cell(coded.cells[index])
            except InputError as error:
                raise InputError(f"{error} in row {np.argmax(coded.codes == index) + 1}") from None
        return codes[coded.codes]

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"column {quoted(self.name)} {problem}")


class Outputs(NamedTuple):
    """What a model answers with, which is all that serving knows of the kind of outcome.

    `spread` is how much the members disagree. `low` and `high` bound a 95% prediction interval.
    """

    predictions: tuple[str, ...]
    extras: tuple[str, ...]
    buckets: tuple[float, ...] = ()  # for a histogram of predictions, where their range is known

    @classmethod
    def of(cls, outcome: Column) -> Outputs:
        if outcome.levels:
            return cls(tuple(f"p_{level}" for level in outcome.levels), ("spread",), _RISK_BUCKETS)
        return cls(("prediction",), ("spread", "low", "high"))


class Schema(BaseModel, frozen=True):
    """The predictors in the order that `model.onnx` reads them, and the outcome.

    `unused` names the training table's other columns. Those and the outcome may come with a
    request and are not read; any other name is taken for a misspelling.
    """

    predictors: tuple[Column, ...]
    outcome: Column
    unused: tuple[str, ...] = ()

    @cached_property
    def predictor_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.predictors)

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.predictors, self.outcome)

    @property
    def node_names(self) -> tuple[str, ...]:
        return (*self.predictor_names, self.outcome.name)

    @cached_property
    def outputs(self) -> Outputs:
        return Outputs.of(self.outcome)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return (*self.outputs.predictions, *self.outputs.extras)

    @cached_property
    def _required(self) -> frozenset[str]:
        return frozenset(self.predictor_names)

    @cached_property
    def _allowed(self) -> frozenset[str]:
        return self._required | {self.outcome.name, *self.unused}

    def _check_names(self, names: Collection[str]) -> None:
        if self._allowed.issuperset(names) and self._required.issubset(names):
            return
        problems = []
        if strangers := [name for name in names if name not in self._allowed]:
            problems.append(unknown_name("column", strangers[0], self.predictor_names))
        if absent := [name for name in self.predictor_names if name not in names]:
            problems.append(
                f"no column {listed(absent)} (a value that is not known must be given, as missing)"
            )
        raise InputError("; ".join(problems))

    def encode_row(self, row: Mapping[str, Cell]) -> Floats:
        """Encode one patient as [1, predictors]."""
        self._check_names(row)
        codes = [column.encode_cell(row[column.name]) for column in self.predictors]
        return np.array([codes], np.float64)

    def encode(self, table: Mapping[str, Values]) -> Floats:
        """Encode columns of equal length as [rows, predictors]."""
        self._check_names(table)
        first = self.predictor_names[0]
        inputs = np.empty((len(self.predictors), len(table[first])))
        for codes, column in zip(inputs, self.predictors, strict=True):
            values = table[column.name]
            if len(values) != len(codes):
                raise InputError(
                    f"column {quoted(column.name)} has {len(values)} rows "
                    f"but {quoted(first)} has {len(codes)}"
                )
            codes[:] = column.encode(values)
        return inputs.T
