"""A model's columns, and the one place where cells become the numbers it reads."""

import math
from collections.abc import Callable, Collection, Mapping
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
    means_unknown,
)
from prognograph_core.columns.events import event_among
from prognograph_core.columns.missing_codes import code_key, numeric_codes
from prognograph_core.columns.quantities import (
    pressure_names,
    pressures_of,
    quantity_of,
    split_pressures,
    unit_key,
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
    unit: str = ""  # a cell may be written with this one, and no other
    missing: tuple[str, ...] = ()  # codes such as 999
    source: str = ""  # the column of pressures, such as 120/80, that this is one side of
    label: str = ""

    def changed(self, **fields: object) -> Column:
        """Unlike `model_copy`, this leaves behind what was worked out from the old fields."""
        return Column.model_validate(self.model_dump() | fields)

    @property
    def title(self) -> str:
        """For a reader."""
        return (self.label or self.name) + (f" ({self.unit})" if self.unit else "")

    @cached_property
    def _missing_numbers(self) -> list[float]:
        return numeric_codes(self.missing)

    @cached_property
    def _codes(self) -> dict[str, int]:
        if self.kind == "boolean":
            return BOOLEAN_KEYS
        codes = {level_key(level): code for code, level in enumerate(self.levels)}
        if UNTICKED in self.levels:
            unticked = self.levels.index(UNTICKED)
            codes = {key: 0 if yes else unticked for key, yes in BOOLEAN_KEYS.items()} | codes
        # A file's reader writes 1,5 mg with a point.
        codes = {key.replace(",", "."): code for key, code in codes.items()} | codes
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
            return math.nan if self.missing and cell in self._missing_numbers else cell
        code = self._usual_codes.get((type(cell), cell))
        return self._encode_unusual(cell) if code is None else code

    def _encode_unusual(self, cell: Cell) -> float:
        if (is_missing(cell) and cell not in self.levels) or (
            self.missing and code_key(cell) in self.missing
        ):
            return self._blank
        if isinstance(cell, float) and math.isinf(cell):
            raise self._refusal("holds an infinity")
        if self.kind == "number":
            return self._number(cell)
        # A level's own spelling comes first, as a stored model may have two with one key.
        name = level_name(cell)
        code = self.levels.index(name) if name in self.levels else self._codes.get(level_key(cell))
        if code is not None:
            return code
        if means_unknown(cell, self.kind == "boolean"):
            return self._blank
        if self.kind == "boolean":
            raise self._refusal("takes true/false, yes/no or 1/0 but holds another value")
        if isinstance(cell, bool) or (not isinstance(cell, str) and self._takes_only_words):
            found = "a boolean" if isinstance(cell, bool) else "a number"
            raise self._refusal(f"takes one of {listed(self.levels)} but holds {found}")
        return len(self.levels)

    @property
    def _blank(self) -> float:
        return self.levels.index(UNTICKED) if UNTICKED in self.levels else math.nan

    def _number(self, cell: Cell) -> float:
        if isinstance(cell, bool | None):
            raise self._refusal("takes numbers but holds a boolean")
        if not isinstance(cell, str):
            return cell
        if (found := quantity_of(cell)) is None:
            if means_unknown(cell, among_measurements=True):
                return math.nan
            raise self._refusal("takes numbers but holds text")
        if found.unit and unit_key(found.unit) != unit_key(self.unit):
            problem = (
                f"in {self.unit} but holds another unit" if self.unit else "alone but holds text after one"
            )
            raise self._refusal(f"takes numbers {problem}")
        return self.encode_cell(found.value)

    def encode(self, values: Values) -> Floats:
        """Encode a whole column. An error names the first bad row, counting from 1."""
        if isinstance(values, np.ndarray):
            if self.missing:
                values = np.where(np.isin(values, self._missing_numbers), np.nan, values)
            if self.kind == "number" and not np.count_nonzero(np.isinf(values)):
                return values
            # Neither comparison holds for NaN.
            if self.kind == "boolean" and not np.count_nonzero((np.abs(values) > 0) & (values != 1)):
                return values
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

    `spread` is how much the members disagree. `low` and `high` bound a 95% interval: of a number, or of
    the event's risk. Of more than two classes, each has its own.
    """

    predictions: tuple[str, ...]
    extras: tuple[str, ...]
    buckets: tuple[float, ...] = ()  # for a histogram of predictions, where their range is known
    main: int = 0  # the index of the event's risk, or else of the last prediction

    @classmethod
    def of(cls, outcome: Column, bounds_risks: bool = True) -> Outputs:
        if not (levels := outcome.levels):
            return cls(("prediction",), ("spread", "low", "high"))
        # An older bundle has its classes by the alphabet, and so `died` before `survived`.
        main = levels.index(event_among(levels) or levels[-1])
        suffixes = [f"_{level}" for level in levels] if len(levels) > 2 else [""]
        ends = [end + suffix for end in ("low", "high") for suffix in suffixes if bounds_risks]
        return cls(tuple(f"p_{level}" for level in levels), ("spread", *ends), _RISK_BUCKETS, main)


class Schema(BaseModel, frozen=True):
    """The predictors in the order that `model.onnx` reads them, and the outcome.

    `unused` names the training table's other columns. Those and the outcome may come with a
    request and are not read; any other name is taken for a misspelling.
    """

    predictors: tuple[Column, ...]
    outcome: Column
    unused: tuple[str, ...] = ()
    # The user's word in training, which holds for later tables too.
    declared_missing: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    bounds_risks: bool = False  # no bundle of format 1 has intervals for its risks

    @cached_property
    def predictor_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.predictors)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """Columns of pressures, each of which may be given in place of its two predictors."""
        return tuple(dict.fromkeys(column.source for column in self.predictors if column.source))

    @property
    def input_names(self) -> tuple[str, ...]:
        """All that may be read from a table."""
        return (*self.predictor_names, *self.sources)

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.predictors, self.outcome)

    @property
    def node_names(self) -> tuple[str, ...]:
        return (*self.predictor_names, self.outcome.name)

    @cached_property
    def outputs(self) -> Outputs:
        return Outputs.of(self.outcome, self.bounds_risks)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return (*self.outputs.predictions, *self.outputs.extras)

    @cached_property
    def _required(self) -> frozenset[str]:
        return frozenset(self.predictor_names)

    @cached_property
    def _accepted(self) -> frozenset[str]:
        return self._required | {self.outcome.name, *self.unused}

    def check_names(self, names: Collection[str]) -> None:
        if self._accepted.issuperset(names) and self._required.issubset(names):
            return
        problems = []
        if strangers := [name for name in names if name not in self._accepted]:
            problems.append(unknown_name("column", strangers[0], self.predictor_names))
        if absent := [name for name in self.predictor_names if name not in names]:
            problems.append(
                f"no column {listed(absent)} (a value that is not known must be given, as missing)"
            )
        raise InputError("; ".join(problems))

    def split_row(self, row: Mapping[str, Cell]) -> Mapping[str, Cell]:
        return self._split(row, pressures_of) if self.sources else row

    def split_table(self, table: Mapping[str, Values]) -> Mapping[str, Values]:
        return self._split(table, split_pressures) if self.sources else table

    def _split[T](self, given: Mapping[str, T], split: Callable[[T], tuple[T, T]]) -> Mapping[str, T]:
        """With each source's predictors in its place."""
        parts = {name: cells for name, cells in given.items() if name not in self.sources}
        for source in given.keys() & set(self.sources):
            for name, cells in zip(pressure_names(source), split(given[source]), strict=True):
                if name in given:
                    raise InputError(f"give column {quoted(source)} or {quoted(name)}, not both")
                if name in self._required:
                    parts[name] = cells
        return parts

    def encode_row(self, row: Mapping[str, Cell]) -> Floats:
        """Encode one patient as [1, predictors]."""
        row = self.split_row(row)
        self.check_names(row)
        codes = [column.encode_cell(row[column.name]) for column in self.predictors]
        return np.array([codes], np.float64)

    def encode(self, table: Mapping[str, Values]) -> Floats:
        """Encode columns of equal length as [rows, predictors]."""
        table = self.split_table(table)
        self.check_names(table)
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
