"""From a table as people write it to one of plain numbers, levels and blanks."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import (
    BOOLEAN_KEYS,
    Coded,
    Floats,
    Values,
    blanks_of,
    is_missing,
    level_key,
    level_meaning,
    level_name,
    means_unknown,
    unknowns_of,
)
from prognograph_core.columns.frames import column_array, frame_values
from prognograph_core.columns.missing_codes import codes_for, without_codes
from prognograph_core.columns.quantities import pressure_names, split_pressures, unit_key
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, OpenQuestion, OpenQuestionsError, quoted
from prognograph_trainer.cohort.column_types import are_written_dates, tick_mark
from prognograph_trainer.cohort.roles import ColumnChoices, Role, check_columns, is_identifier
from prognograph_trainer.cohort.sentinels import Sentinels, has_two_units, sentinels_in
from prognograph_trainer.cohort.written_numbers import MAX_BANDS, are_pressures, written_numbers

# A wrong guess at one of these changes the question itself, so their codes are asked about.
_DECISIVE = (Role.OUTCOME, Role.TREATMENT, Role.FOLLOW_UP)
_UNREAD = (Role.IGNORED, Role.UNINFORMATIVE, Role.LATER_VISIT)


@dataclass
class Tidy:
    """`notations` has the fields of each `Column` that make a later table read in the same way."""

    frame: pd.DataFrame
    roles: dict[str, Role]
    choices: ColumnChoices
    notations: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def labelled(self, column: Column) -> Column:
        notation = self.notations.get(column.name, {})
        return column.changed(label=notation.get("label", ""), unit=notation.get("unit", ""))


def tidied(
    frame: pd.DataFrame, roles: Mapping[str, Role], choices: ColumnChoices, answers: Collection[str] = ()
) -> Tidy:
    """Columns with a use are rewritten. `answers` are the outcome's or arm's values that the user named."""
    tidy = Tidy(frame, {}, choices)
    columns = frame_values(frame, only={name for name, role in roles.items() if role not in _UNREAD})
    # Beside a time, a blank outcome may as well be unknown, which the outcome's reader asks about.
    ticked = [Role.TREATMENT] if Role.FOLLOW_UP in roles.values() else [Role.TREATMENT, Role.OUTCOME]
    plain: dict[str, Values] = {}
    questions: list[OpenQuestion] = []
    for name, role in roles.items():
        if name not in columns:
            tidy.roles[name] = role
            continue
        values = columns[name]
        parts = {name: values}
        if role == Role.PREDICTOR and choices.declared(name) != "category" and _splits(name, values, roles):
            parts = dict(zip(pressure_names(name), split_pressures(values), strict=True))
            tidy.choices = tidy.choices.with_parts(name, tuple(parts))
        for part, cells in parts.items():
            reader = _ColumnReader(part, role, tidy.choices, answers if role in _DECISIVE else ())
            try:
                plain[part] = reader.read(
                    cells, codes_for(name, cells, choices.missing, roles), role in ticked
                )
            except OpenQuestionsError as error:
                questions += error.questions
            is_chosen = part not in tidy.choices.ignore and part in (tidy.choices.features or parts)
            tidy.roles[part] = role if part == name or is_chosen else Role.IGNORED
            side = "" if part == name else f"one side of {name}"
            tidy.notes[part] = "; ".join(filter(None, [side, *reader.notes]))
            tidy.notations[part] = reader.notation | {"source": "" if part == name else name}
    if questions:
        raise OpenQuestionsError(*questions)
    check_columns([*tidy.choices.named, *tidy.choices.ignore], list(tidy.roles))
    given = {str(name): cells.array for name, cells in frame.items()}
    arrays = {name: column_array(plain[name]) if name in plain else given[name] for name in tidy.roles}
    tidy.frame = pd.DataFrame(arrays, pd.RangeIndex(len(frame)), copy=False)
    return tidy


def _splits(name: str, values: Values, names: Collection[str]) -> bool:
    is_free = not any(part in names for part in pressure_names(name))
    return isinstance(values, Coded) and is_free and are_pressures(values)


class _ColumnReader:
    def __init__(self, name: str, role: Role, choices: ColumnChoices, answers: Collection[str]) -> None:
        self._name = name
        self._role = role
        self._choices = choices
        self._declared = choices.declared(name)
        self._answers = {level_meaning(answer) for answer in answers}
        self.notes: list[str] = []
        self._has_no_codes = False
        self.notation: dict[str, Any] = {
            "label": choices.labels.get(name, ""),
            "unit": choices.units.get(name, ""),
        }

    def read(self, given: Values, codes: tuple[str, ...], may_be_ticked: bool) -> Values:
        self.notation["missing"] = tuple(filter(None, codes))
        self._has_no_codes = "" in codes
        codes = self.notation["missing"]
        values = without_codes(given, codes)
        if isinstance(values, Coded):
            values = self._without_unknowns(values, given)
        if isinstance(values, np.ndarray):
            values = without_codes(values, codes)  # those that were written with a unit
        if codes and (count := unknowns_of(values).sum() - unknowns_of(given).sum()):
            self.notes.append(f"{count:,} declared missing")
        if may_be_ticked and not self._answers and _is_ticked(self._name, values):
            self.notes.append("a tick box: a blank is no")
            return np.where(blanks_of(values), 0.0, 1.0)
        is_read = self._role in (Role.PREDICTOR, *_DECISIVE) and self._declared != "category"
        if isinstance(values, np.ndarray) and is_read and not is_identifier(self._name, values):
            return self._without_sentinels(values)
        return values

    def _without_unknowns(self, values: Coded, given: Values) -> Values:
        def blanked(among_measurements: bool) -> list[Any]:
            return [
                None if means_unknown(cell, among_measurements) and not self._is_answer(cell) else cell
                for cell in values.cells
            ]

        cells = blanked(among_measurements=False)
        if len(cells) <= MAX_BANDS and _are_yes_and_no(answers := blanked(among_measurements=True)):
            cells = answers
        values = Coded(cells, values.codes)
        if not self._may_be_numbers(values):
            return values
        before = Coded.of(given).cells
        found = written_numbers(
            self._name,
            values,
            is_declared=self._declared == "number",
            keeps_labels=self._role != Role.PREDICTOR,
            is_altered=any(
                new is None and old not in (None, "") for new, old in zip(cells, before, strict=True)
            )
            or any(isinstance(cell, float) for cell in cells),
        )
        if found is None:
            return values
        if found.unit and (stated := self.notation["unit"]) and unit_key(stated) != unit_key(found.unit):
            raise InputError(
                f"column {quoted(self._name)} is in {found.unit}, but the knowledge says {stated}"
            )
        self.notation["unit"] = found.unit or self.notation["unit"]
        self.notes.append(found.note)
        return found.values

    def _is_answer(self, cell: Any) -> bool:
        return bool(self._answers) and not is_missing(cell) and level_meaning(cell) in self._answers

    def _may_be_numbers(self, values: Coded) -> bool:
        if self._declared:
            return self._declared == "number"
        if self._role not in (Role.PREDICTOR, Role.OUTCOME, Role.TREATMENT):
            return False
        is_label = any(
            isinstance(cell, bool) or self._is_answer(cell) for cell in values.cells[: MAX_BANDS + 1]
        )
        return not (is_label or is_identifier(self._name, values) or are_written_dates(values))

    def _without_sentinels(self, values: Floats) -> Floats:
        name = self._name
        asks = self._choices.asks and name not in self._choices.allow
        present = values[np.isfinite(values)]
        clear, doubtful = Sentinels([], []) if self._has_no_codes else sentinels_in(present)
        doubtful = doubtful if asks else []
        if self._role in _DECISIVE:
            doubtful = [code for code in clear + doubtful if not self._is_answer(code)]
            clear = []
        if doubtful and name not in self._choices.allow:
            codes = [*map(level_name, doubtful)]
            declarations = tuple(f"{name}={code}" for code in codes)
            rows = np.isin(present, doubtful).sum()
            text = (
                f"column {quoted(name)} has {' and '.join(codes)} in {rows:,} rows, apart from its other "
                f"values. If that means unknown, pass {quoted(','.join(declarations))} to `missing=`. If it "
                "is a real value, pass the column to `allow=`"
            )
            raise OpenQuestionsError(OpenQuestion(name, text, {"missing": declarations}))
        if clear:
            codes = [*map(level_name, clear)]
            self.notation["missing"] += tuple(codes)
            self.notes.append(f"{' and '.join(codes)} read as missing ({np.isin(present, clear).sum():,})")
            values = np.where(np.isin(values, clear), np.nan, values)
        if asks and self._role != Role.FOLLOW_UP and has_two_units(values[np.isfinite(values)]):
            text = (
                f"column {quoted(name)} seems to mix two units, as its values lie in two clusters far apart: "
                "convert them to one, or pass the column to `ignore=`. If they are right, pass it to `allow=`"
            )
            raise OpenQuestionsError(OpenQuestion(name, text, {"allow": (name,)}))
        return values


def _is_ticked(name: str, values: Values) -> bool:
    mark = tick_mark(values)
    return mark is not None and level_meaning(mark) in (1, "x", "✓", "✔", level_key(name))


def _are_yes_and_no(cells: Iterable[Any]) -> bool:
    return {BOOLEAN_KEYS.get(level_key(cell)) for cell in cells if cell is not None} == {0, 1}
