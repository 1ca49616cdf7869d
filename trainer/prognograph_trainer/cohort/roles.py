"""What a column is for, by the user's word or by its cells."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import (
    NUMBER,
    Cell,
    Coded,
    Floats,
    Values,
    level_key,
    level_name,
    means_unknown,
)
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.missing_codes import column_named
from prognograph_core.columns.quantities import pressure_names
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, listed, quoted, unknown_name
from prognograph_core.tables.headers import shared_name
from prognograph_trainer.cohort.names import names_date, names_identifier, names_person
from prognograph_trainer.statistics.sampling import Rows

type Declared = Literal["number", "category"] | None

_YEAR_IN_DATE = re.compile(
    r"(?<![\d:.])(1[89]\d\d|2[01]\d\d)(?![\d:])|(?<=\d\.)(1[89]\d\d|2[01]\d\d)(?![\d:])"
)
_LAST_YEAR = 2200
_MAX_YEARS = 150
MIN_IDENTIFIERS = 20
MAX_ROWS_A_PATIENT = 50
# In days since 1900 or 1960, or written as 20240131.
_MIN_DATE_NUMBER = 3000


class Role(StrEnum):
    """Only a predictor is an input to a model, or a node of a graph beside the outcome."""

    PREDICTOR = "predictor"
    OUTCOME = "outcome"
    TREATMENT = "treatment"
    FOLLOW_UP = "follow-up"
    YEAR = "year"
    GROUP = "group"
    WEIGHT = "weight"
    IDENTIFIER = "identifier"
    DATE = "date"
    LATER_VISIT = "later visit"
    UNINFORMATIVE = "uninformative"
    IGNORED = "ignored"


@dataclass(frozen=True)
class ColumnChoices:
    """The user's word on columns, which overrules every guess.

    Args:
        features: Use only these, even if they look like identifiers, dates or leaks.
        ignore: Leave these out.
        numeric: Read these as quantities.
        categorical: Read these as categories, even if they are coded as numbers.
        allow: Keep these as they are, in spite of a doubt such as that they give the outcome away.
        missing: Cells that mean unknown, in any column or as COLUMN=CODE.
        labels, units: Of some columns, for a reader.
        asks: Whether a doubt about a predictor stops the run. If not, its choice was made before.
    """

    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    asks: bool = True

    @property
    def named(self) -> tuple[str, ...]:
        """The columns that the user means to be used."""
        return (*self.features, *self.numeric, *self.categorical, *self.allow)

    def with_parts(self, name: str, parts: Sequence[str]) -> ColumnChoices:
        """What is said of a name is said of the columns that it stands for."""
        lists: dict[str, Any] = {
            key: tuple(part for given in getattr(self, key) for part in (parts if given == name else [given]))
            for key in ("features", "ignore", "numeric", "categorical", "allow")
        }
        return replace(self, **lists)

    def for_columns(self, names: Sequence[str]) -> ColumnChoices:
        """A name that several columns had means them all."""
        choices = self
        for shared in {shared_name(name) for name in names} - {None, *names}:
            choices = choices.with_parts(str(shared), [name for name in names if shared_name(name) == shared])
        return choices

    def declared(self, name: str) -> Declared:
        return "number" if name in self.numeric else "category" if name in self.categorical else None

    def roles(self, names: list[str], outcome: str | None, study: Study) -> dict[str, Role]:
        """Each column's, as far as the user has said. Its cells may yet show that a predictor is none."""
        named = [outcome] if outcome is not None else []
        sources = {part: name for name in names for part in pressure_names(name) if part not in names}
        declared = [column for item in self.missing if (column := column_named(item)).isidentifier()]
        check_columns([*named, *study.columns], names)
        check_columns([sources.get(name, name) for name in (*self.named, *self.ignore, *declared)], names)
        if self.features and self.ignore:
            raise InputError("pass `features=` or `ignore=`, not both")
        if both := set(self.numeric) & set(self.categorical):
            raise InputError(f"{listed(sorted(both))} cannot be both numeric and categorical")
        if outcome in self.features + self.ignore:
            raise InputError(f"the outcome {outcome!r} cannot be in `features=` or `ignore=`")
        if outcome in study.columns:
            raise InputError(f"the outcome {outcome!r} cannot also be the time, year, group or a subgroup")
        # A patient's origin is known from the start, but where a later row of theirs starts is not.
        follow_up = [name for name in study.follow_up_columns if name != study.origin or study.patient]
        if parts := [name for name in follow_up if name in self.features]:
            raise InputError(f"the time {parts[0]!r} is part of the outcome, and cannot be in `features=`")
        chosen = {sources.get(name, name) for name in self.features or names}.difference(self.ignore)
        roles = {
            study.patient: Role.GROUP,
            study.group: Role.GROUP,
            study.year: Role.YEAR,
            study.weight: Role.WEIGHT,
        }
        roles |= dict.fromkeys(follow_up, Role.FOLLOW_UP)
        roles[outcome] = Role.OUTCOME
        roles |= dict.fromkeys(self.features, Role.PREDICTOR)
        return {name: roles.get(name, Role.PREDICTOR if name in chosen else Role.IGNORED) for name in names}


def check_columns(wanted: Iterable[str], names: Sequence[str]) -> None:
    for name in wanted:
        if name not in names:
            if name in map(shared_name, names):
                raise InputError(f"more than one column is named {quoted(name)}: rename all but one")
            raise InputError(f"{unknown_name('column', name, names)}; the table has {listed(names)}")


def years_of(name: str, values: Values) -> Floats:
    """A year, a wave's number or a date. Only the year is read, so day and month may be in any order."""
    index, distinct = pd.factorize(np.asarray(values, object))
    years = [_year(cell) for cell in distinct]
    if None in years:
        raise InputError(
            f"`year=` takes years, or dates with a year of four digits, but column {quoted(name)} "
            f"has neither in row {np.argmax(index == years.index(None)) + 1}"
        )
    if not 0 < len({year for year in years if year == year}) <= _MAX_YEARS:
        raise InputError(f"column {quoted(name)} does not hold years: it needs 1 to {_MAX_YEARS} of them")
    return np.array([*years, np.nan], np.float64)[index]


def groups_of(values: Values) -> Rows:
    """A code from 0 up for each row. A blank cell is a group of its own."""
    if isinstance(values, np.ndarray):
        codes = pd.factorize(values)[0]
    else:
        coded = Coded.of(values)
        keys = [None if means_unknown(cell) else level_key(cell) for cell in coded.cells]
        # In the order of the rows, whatever that of the cells.
        codes = pd.factorize(np.array(keys, object)[coded.codes])[0]
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    return np.unique(codes, return_inverse=True)[1]


def group_column(frame: pd.DataFrame, taken: Collection[str]) -> str | None:
    """Of the identifiers that repeat, the one with the fewest values: a patient's, and not a visit's."""
    # Strangers share a name or a street, so those are judged by their cells, as any text is.
    names = [
        name
        for name in map(str, frame.columns)
        if names_identifier(name) and not names_person(name) and name not in taken
    ]
    columns = frame_values(frame, only=names)
    counts = {
        name: groups_of(values).max() + 1 for name, values in columns.items() if is_identifier(name, values)
    }
    repeated = [name for name, count in counts.items() if count < len(frame)]
    return min(repeated, key=counts.__getitem__, default=None)


def _year(cell: Cell) -> float | None:
    if means_unknown(cell):
        return np.nan
    text = level_name(cell)
    if not NUMBER.fullmatch(text):
        found = _YEAR_IN_DATE.search(text)
        return float(found[0]) if found else None
    number = float(text)
    if 1800 * 10_000 < number < _LAST_YEAR * 10_000:  # 20240131
        return number // 10_000
    return number // 1 if 0 <= number < _LAST_YEAR else None


def is_identifier(name: str, values: Values) -> bool:
    """By its name and its many values. A code such as `admission_type_id` has few."""
    if not names_identifier(name):
        return False
    if isinstance(values, np.ndarray):
        values = values[~np.isnan(values)]
        if not _are_whole(values):
            return False
    count = len(np.unique(values if isinstance(values, np.ndarray) else Coded.of(values).codes))
    return count >= max(MIN_IDENTIFIERS, len(values) / MAX_ROWS_A_PATIENT)


def is_serial(present: Floats) -> bool:
    """Whether these are distinct whole numbers that rise, or lie too close never to repeat by chance."""
    if not _are_whole(present) or len(np.unique(present)) < len(present):
        return False
    expected_repeats = len(present) ** 2 / (2 * np.ptp(present))
    return bool(expected_repeats > 7 or (len(present) >= MIN_IDENTIFIERS and np.all(np.diff(present) > 0)))


def are_dates(name: str, present: Floats) -> bool:
    if names_date(name):
        return bool(np.median(np.abs(present)) > _MIN_DATE_NUMBER)
    return are_packed_dates(present)


def are_packed_dates(present: Floats) -> bool:
    """Such as 20240131."""
    if not (len(present) and _are_whole(present)):
        return False
    year, month, day = present // 10_000, present // 100 % 100, present % 100
    return bool(
        np.all((year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31))
    )


def _are_whole(present: Floats) -> bool:
    return bool(np.isfinite(present).all() and not np.any(present % 1))
