"""Decide what each column is: a number, a boolean, a category, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import (
    MIN_LEVEL_ROWS,
    NUMBER,
    Cell,
    Floats,
    Values,
    is_missing,
    key_aliases,
    level_key,
    level_meaning,
    level_name,
)
from prognograph_core.columns.schema import UNTICKED, Column
from prognograph_core.errors import InputError, LimitError, quoted
from prognograph_trainer.cohort.roles import Declared, Role, are_dates, is_identifier, is_serial

_MAX_STORED_LEVELS = 250
MAX_CLASSES = 50
_MAX_CLASSES_CODED_AS_NUMBERS = 10


_NUMBER_LIKE = re.compile(r"[<>≤≥~=$€£(+−\- ]*[0-9][0-9.,' ]*[%)\-]?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DATE = re.compile(
    r"([a-z]+day,? |[a-z]{3},? )?"
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d\d(\d\d)?"
    rf"|{_DAY}[-/ ]?[a-z]{{3,9}}\.?,?[-/ ]?\d{{4}}|{_DAY}[-/ ]?{_MONTH}[-/ ]?\d\d"
    rf"|{_MONTH}[-/ ]{_DAY},?[-/ ]\d\d(\d\d)?|\d{{4}}[-/ ]?{_MONTH}[-/ ]?\d\d?)"
    r"(,?[ t:]\d\d?:.*)?"
)
# As in ICD-9, where some codes are numbers and others start with a letter.
_CODE = re.compile(r"[A-Za-z]\d+(\.\d+)?")
_MIN_CODES = 3


class Typed(NamedTuple):
    """A column's type, or None if it is left out, with a line for the user."""

    column: Column | None
    note: str = ""
    role: Role = Role.PREDICTOR


_IDENTIFIER = Typed(None, "an identifier", Role.IDENTIFIER)
_DATES = Typed(None, "dates", Role.DATE)
_CONSTANT = Typed(None, "constant", Role.UNINFORMATIVE)


def type_predictor(name: str, values: Values, declared: Declared, wanted: bool) -> Typed:
    """Type a predictor. One that the user `wanted` by name is not taken for an identifier or date."""
    values = _as_numbers_if_possible(values)
    if declared is None and not wanted and is_identifier(name, values):
        return _IDENTIFIER
    if declared != "number" and (mark := _tick_mark(values)):
        return Typed(Column(name=name, kind="category", levels=(mark, UNTICKED)), "a tick box: a blank is no")
    if isinstance(values, np.ndarray) and declared != "category":
        return _type_numbers(name, values[~np.isnan(values)], declared, wanted)
    counts = level_counts(values)
    if declared is None and not wanted and _mostly_match(counts, _DATE):
        return _DATES
    if _are_no_and_yes(counts):
        return Typed(Column(name=name, kind="boolean"))
    if declared != "category" and (declared == "number" or _mostly_numbers(counts)):
        raise _mixed_column(name, values)
    levels = [level for level, rows in counts.most_common(_MAX_STORED_LEVELS) if rows >= MIN_LEVEL_ROWS]
    if not levels:
        return Typed(
            None, f"no value appears {MIN_LEVEL_ROWS} times: an identifier or free text", Role.IDENTIFIER
        )
    if len(values) == counts[levels[0]]:
        return _CONSTANT
    note = f"levels: {len(levels)}"
    if len(counts) > len(levels):
        note += f", and {len(counts) - len(levels)} too rare to learn, read as missing"
    if declared is None and 0 < sum(map(bool, map(NUMBER.fullmatch, counts))) < len(counts):
        note += "; it mixes numbers and text, and all are read as levels"
    return Typed(Column(name=name, kind="category", levels=in_order(levels)), note)


def type_outcome(name: str, values: Values, declared: Declared) -> Column:
    values = _as_numbers_if_possible(values)
    counts = level_counts(values)
    if len(counts) < 2:
        raise InputError(f"the outcome {quoted(name)} needs two classes or values, but has {len(counts)}")
    if isinstance(values, np.ndarray):
        coded = len(counts) <= _MAX_CLASSES_CODED_AS_NUMBERS and not np.any(np.nan_to_num(values) % 1)
        if declared == "number" or (declared is None and len(counts) > 2 and not coded):
            return Column(name=name, kind="number")
    elif declared == "number" or (declared is None and _mostly_numbers(counts)):
        raise _mixed_column(name, values)
    if len(counts) > MAX_CLASSES:
        raise LimitError(f"the outcome {quoted(name)} has {len(counts)} classes; the limit is {MAX_CLASSES}")
    return Column(name=name, kind="category", levels=in_order(counts))


def _type_numbers(name: str, present: Floats, declared: Declared, wanted: bool) -> Typed:
    distinct = np.unique(present)
    if len(present) < MIN_LEVEL_ROWS:
        return Typed(None, f"fewer than {MIN_LEVEL_ROWS} values", Role.UNINFORMATIVE)
    if len(distinct) == 1:
        return _CONSTANT
    if declared is None and distinct.tolist() == [0, 1]:
        return Typed(Column(name=name, kind="boolean"))
    if declared is None and not wanted and is_serial(present):
        return _IDENTIFIER
    if declared is None and not wanted and are_dates(name, present):
        return _DATES
    return Typed(Column(name=name, kind="number"))


def _as_numbers_if_possible(values: Values) -> Values:
    if isinstance(values, np.ndarray):
        return values
    if any(isinstance(cell, str | bool) and not is_missing(cell) for cell in set(values)):
        return values
    return np.array([None if isinstance(cell, str) else cell for cell in values], np.float64)


def _tick_mark(values: Values) -> str | None:
    """The one word, or the 1, in a column that is otherwise blank."""
    if isinstance(values, np.ndarray) and np.any(values[~np.isnan(values)] != 1):
        return None
    counts = level_counts(values)
    if len(counts) != 1 or not MIN_LEVEL_ROWS <= counts.total() <= len(values) - MIN_LEVEL_ROWS:
        return None
    (mark,) = counts
    return None if level_meaning(mark) == 0 else mark


def _are_no_and_yes(levels: Collection[str]) -> bool:
    return len(levels) == 2 and set(map(level_meaning, levels)) == {0, 1}


def level_counts(values: Values) -> Counter[str]:
    """Rows for each level, under its most common spelling."""
    cells: Counter[Cell] = Counter(
        values[~np.isnan(values)].tolist() if isinstance(values, np.ndarray) else values
    )
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    keys = {cell: level_key(cell) for cell in cells if not is_missing(cell)}
    aliases = key_aliases(set(keys.values()))
    for cell, rows in cells.most_common():
        if cell in keys:
            counts[spellings.setdefault(aliases.get(keys[cell], keys[cell]), level_name(cell))] += rows
    return counts


def _mostly_match(counts: Counter[str], pattern: re.Pattern[str]) -> bool:
    return (
        2 * sum(rows for level, rows in counts.items() if pattern.fullmatch(level.lower())) > counts.total()
    )


def _mostly_numbers(counts: Counter[str]) -> bool:
    """A measurement with stray text. A few bands such as 0, 1, 2, >2 are a category, and so are codes."""
    words = [level for level in counts if not NUMBER.fullmatch(level)]
    if not _mostly_match(counts, _NUMBER_LIKE) or 2 * sum(map(bool, map(_CODE.fullmatch, words))) > max(
        len(words), 2 * _MIN_CODES - 1
    ):
        return False
    numbers = counts.keys() - set(words)
    is_stray = bool(words) and max(counts[word] for word in words) < MIN_LEVEL_ROWS
    is_fine = bool(words) and sum("." in level for level in numbers) > 1
    return len(counts) > _MAX_CLASSES_CODED_AS_NUMBERS or (len(numbers) > 2 and (is_stray or is_fine))


def _mixed_column(name: str, values: Values) -> InputError:
    words = (
        row
        for row, cell in enumerate(values, 1)
        if not (is_missing(cell) or NUMBER.fullmatch(level_name(cell)))
    )
    row = next(words, None)
    problem = f"but row {row} is not a plain number" if row else "stored as text"
    return InputError(
        f"column {quoted(name)} holds numbers {problem}: correct it, "
        "or pass the column to `categorical=` if these are codes, or to `ignore=`"
    )


def in_order(levels: Iterable[str]) -> tuple[str, ...]:
    """Numbers by size, and then words by the alphabet."""

    def key(level: str) -> tuple[int, float, str]:
        return (0, float(level), "") if NUMBER.fullmatch(level) else (1, 0, level.casefold() + level)

    return tuple(sorted(levels, key=key))
