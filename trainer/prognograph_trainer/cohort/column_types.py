"""Decide what each column is: a number, a boolean, a category, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import (
    MIN_PATIENTS,
    NUMBER,
    Coded,
    Floats,
    Values,
    blanks_of,
    is_missing,
    key_aliases,
    level_key,
    level_meaning,
    level_name,
)
from prognograph_core.columns.events import event_among
from prognograph_core.columns.schema import UNTICKED, Column
from prognograph_core.errors import InputError, LimitError, listed, quoted
from prognograph_trainer.cohort.names import names_free_text, names_person
from prognograph_trainer.cohort.roles import (
    MIN_IDENTIFIERS,
    Declared,
    Role,
    are_dates,
    is_identifier,
    is_serial,
)
from prognograph_trainer.statistics.sampling import Rows, count_patients

_MAX_STORED_LEVELS = 250
MAX_CLASSES = 50
_MAX_CLASSES_CODED_AS_NUMBERS = 10


_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DATE = re.compile(
    r"([a-z]+day,? |[a-z]{3},? )?"
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d\d(\d\d)?"
    rf"|{_DAY}[-/ ]?[a-z]{{3,9}}\.?,?[-/ ]?\d{{4}}|{_DAY}[-/ ]?{_MONTH}[-/ ]?\d\d"
    rf"|{_MONTH}[-/ ]{_DAY},?[-/ ]\d\d(\d\d)?|\d{{4}}[-/ ]?{_MONTH}[-/ ]?\d\d?)"
    r"(,?[ t:]\d\d?:.*)?"
)
_GLANCE, _MANY_CELLS = 100, 1000
_MIN_SHARE_IN_LEVELS = 0.2  # of text whose other cells are each a few patients' own


class Typed(NamedTuple):
    """A column's type, or None if it is left out, with a line for the user."""

    column: Column | None
    note: str = ""
    role: Role = Role.PREDICTOR


_IDENTIFIER = Typed(None, "an identifier", Role.IDENTIFIER)
_DATES = Typed(None, "dates", Role.DATE)
CONSTANT = "constant"
_FREE_TEXT = Typed(None, "an identifier or free text", Role.IDENTIFIER)
_EMPTY = Typed(None, "empty", Role.UNINFORMATIVE)


def type_predictor(
    name: str, values: Values, declared: Declared, wanted: bool, patients: Rows | None = None
) -> Typed:
    """Type a tidy column. One that the user `wanted` by name is not taken for an identifier or date."""
    is_open = declared is None and not wanted
    if is_open and is_identifier(name, values):
        return _IDENTIFIER
    if declared != "number" and (mark := tick_mark(values, patients)):
        return Typed(Column(name=name, kind="category", levels=(mark, UNTICKED)), "a tick box: a blank is no")
    if isinstance(values, np.ndarray) and declared != "category":
        return _type_numbers(name, values, declared, is_open, patients)
    if is_open and are_written_dates(values):
        return _DATES
    rows = np.bincount(Coded.of(values).codes)
    # Comparing the spellings of so many cells would take most of the time.
    if len(rows) > _MANY_CELLS and rows.max() < MIN_PATIENTS:
        return _FREE_TEXT
    counts = level_counts(values, patients)
    if not counts:
        return _EMPTY
    if _are_no_and_yes(counts):
        return Typed(Column(name=name, kind="boolean"))
    levels = [level for level, count in counts.most_common(_MAX_STORED_LEVELS) if count >= MIN_PATIENTS]
    if not levels:
        return _FREE_TEXT
    is_scattered = sum(counts[level] for level in levels) < _MIN_SHARE_IN_LEVELS * counts.total()
    is_varied = len(counts) >= MIN_IDENTIFIERS and (is_scattered or names_free_text(name))
    if is_open and (is_varied or (names_person(name) and len(counts) > 2)):
        return _FREE_TEXT
    note = f"levels: {len(levels)}"
    if len(counts) > len(levels):
        note += f", and {len(counts) - len(levels)} too rare to learn, read as missing"
    if declared is None and 0 < sum(map(bool, map(NUMBER.fullmatch, counts))) < len(counts):
        note += "; it mixes numbers and text, and all are read as levels"
    return Typed(Column(name=name, kind="category", levels=in_order(levels)), note)


def type_outcome(name: str, values: Values, declared: Declared) -> Column:
    """Of two classes, the event comes last, which is where the report and the metrics look for it."""
    counts = level_counts(values)
    if len(counts) < 2:
        raise InputError(f"the outcome {quoted(name)} needs two classes or values, but has {len(counts)}")
    if isinstance(values, np.ndarray):
        coded = len(counts) <= _MAX_CLASSES_CODED_AS_NUMBERS and not np.any(np.nan_to_num(values) % 1)
        if declared == "number" or (declared is None and len(counts) > 2 and not coded):
            return Column(name=name, kind="number")
    if len(counts) > MAX_CLASSES:
        raise LimitError(f"the outcome {quoted(name)} has {len(counts)} classes; the limit is {MAX_CLASSES}")
    levels = in_order(counts)
    if event_among(levels) == levels[0] or [*map(level_meaning, levels)] == [1, 0]:
        levels = levels[::-1]
    return Column(name=name, kind="category", levels=levels)


def are_written_dates(values: Values) -> bool:
    cells = [cell for cell in Coded.of(values).cells[:_GLANCE] if not is_missing(cell)]
    return 2 * sum(bool(_DATE.fullmatch(level_name(cell).lower())) for cell in cells) > len(cells)


def _type_numbers(
    name: str, values: Floats, declared: Declared, is_open: bool, patients: Rows | None
) -> Typed:
    is_present = ~np.isnan(values)
    present = values[is_present]
    distinct = np.unique(present)
    if not len(present):
        return _EMPTY
    if count_patients(is_present, patients) < MIN_PATIENTS:
        return Typed(None, f"fewer than {MIN_PATIENTS} patients have a value", Role.UNINFORMATIVE)
    if len(distinct) == 1:
        return Typed(None, CONSTANT, Role.UNINFORMATIVE)
    if declared is None and distinct.tolist() == [0, 1]:
        return Typed(Column(name=name, kind="boolean"))
    if is_open and is_serial(present):
        return _IDENTIFIER
    if is_open and are_dates(name, present):
        return _DATES
    return Typed(Column(name=name, kind="number"))


def rests_on_few(values: Floats, patients: Rows | None) -> bool:
    """Whether so few differ from the rest that a number's scale and range would give their values away."""
    present = values[~np.isnan(values)]
    is_other = ~np.isnan(values) & (values != np.quantile(present, 0.5, method="lower"))
    fewest = min(MIN_PATIENTS, len(present) / 10)
    return bool(is_other.sum() < len(present) / 2 and count_patients(is_other, patients) < fewest)


def tick_mark(values: Values, patients: Rows | None = None) -> str | None:
    """The one word, or the 1, in a column that is otherwise blank."""
    if isinstance(values, np.ndarray) and np.any(values[~np.isnan(values)] != 1):
        return None
    if blanks_of(values).sum() < MIN_PATIENTS or len(level_counts(values)) != 1:
        return None
    counts = level_counts(values, patients)
    if counts.total() < MIN_PATIENTS:
        return None
    (mark,) = counts
    return None if level_meaning(mark) == 0 else mark


def _are_no_and_yes(levels: Collection[str]) -> bool:
    return len(levels) == 2 and set(map(level_meaning, levels)) == {0, 1}


def level_counts(values: Values, patients: Rows | None = None) -> Counter[str]:
    """Rows for each level, or patients if they are given, under its most common spelling."""
    coded = Coded.of(values)
    rows = np.bincount(coded.codes, minlength=len(coded.cells))
    keys = {
        index: level_key(coded.cells[index])
        for index in np.argsort(-rows, kind="stable")[: np.count_nonzero(rows)].tolist()
        if not is_missing(coded.cells[index])
    }
    aliases = key_aliases(set(keys.values()))
    commonest: dict[str, int] = {}
    spellings = np.full(len(rows), len(rows))
    for index, key in keys.items():
        spellings[index] = commonest.setdefault(aliases.get(key, key), index)
    levels = spellings[coded.codes]
    if patients is not None:
        levels = pd.unique(patients * (len(rows) + 1) + levels) % (len(rows) + 1)
    counts = np.bincount(levels, minlength=len(rows))
    return Counter({level_name(coded.cells[index]): int(counts[index]) for index in commonest.values()})


def listed_levels(counts: Counter[str]) -> str:
    """For a message, which may be logged: a text that few patients have could be about one of them."""
    shown = [level for level in sorted(counts) if counts[level] >= MIN_PATIENTS or NUMBER.fullmatch(level)]
    rare = len(counts) - len(shown)
    return " and ".join(
        filter(None, [listed(shown), f"{rare:,} value{'s' * (rare > 1)} too rare to show" if rare else ""])
    )


def in_order(levels: Iterable[str]) -> tuple[str, ...]:
    """Numbers by size, and then words by the alphabet."""

    def key(level: str) -> tuple[int, float, str]:
        return (0, float(level), "") if NUMBER.fullmatch(level) else (1, 0, level.casefold() + level)

    return tuple(sorted(levels, key=key))
