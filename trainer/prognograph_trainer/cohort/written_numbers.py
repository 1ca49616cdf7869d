"""Whether a column of text is a measurement, and its numbers if so."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import MIN_PATIENTS, Cell, Coded, Floats, level_name, means_unknown
from prognograph_core.columns.quantities import Quantity, is_known_unit, pressures_of, quantity_of, unit_key
from prognograph_core.errors import OpenQuestion, OpenQuestionsError, quoted

MAX_BANDS = 10  # with no more values than this, each can be learnt as a level
_NUMBER_LIKE = re.compile(r"[<>≤≥~=$€£(+−\- ]*[0-9][0-9.,' ]*[%)\-]?|[<>]?\d+,\d[\d.,]* ?[^\d\s,]\S*")
# As in ICD-9, where some codes are numbers and others start with a letter.
_CODE = re.compile(r"[A-Za-z]\d+(\.\d+)?")
_MIN_CODES = 3
_NEARLY_ALL = 0.9
_MAX_CELLS_SHOWN = 5
_GLANCE = 200


class WrittenNumbers(NamedTuple):
    values: Floats
    unit: str
    note: str


def are_pressures(cells: Coded) -> bool:
    glance = [cell for cell in cells.cells[:_GLANCE] if not means_unknown(cell, True)]
    pairs = np.array([pair for pair in map(pressures_of, glance) if pair[1] is not None], float)
    if len(pairs) <= max(MAX_BANDS, len(glance) / 2):
        return False
    systolic, diastolic = np.median(pairs, axis=0)
    return bool(np.mean(pairs[:, 0] > pairs[:, 1]) > _NEARLY_ALL and 25 < diastolic < systolic < 250)


def written_numbers(
    name: str, cells: Coded, is_declared: bool, keeps_labels: bool, is_altered: bool
) -> WrittenNumbers | None:
    """None for a category.

    Args:
        name, cells: The column.
        is_declared: The user says that it is a number.
        keeps_labels: Its few values name classes or arms, which keep any unit.
        is_altered: Words for missing have been taken out, which explains why it is text.
    """
    if not is_declared and not any(
        _quantity(cell) or _NUMBER_LIKE.fullmatch(str(cell)) for cell in cells.cells[:_GLANCE]
    ):
        return None
    counts = np.bincount(cells.codes, minlength=len(cells.cells))
    filled = [i for i, cell in enumerate(cells.cells) if counts[i] and not means_unknown(cell, True)]
    quantities = {i: found for i in filled if (found := _quantity(cells.cells[i]))}
    is_few = len(filled) <= MAX_BANDS and not is_declared
    units = _units(quantities, counts, is_few)
    quantities = {
        i: found for i, found in quantities.items() if not found.unit or unit_key(found.unit) in units
    }
    is_fine = sum(found.value % 1 != 0 for found in quantities.values()) > 1
    if words := [i for i in filled if i not in quantities]:
        if is_declared or _is_measurement(cells, counts, words, list(quantities), is_fine):
            raise _stray(name, cells, words, keeps_labels)
        return None
    limits = [i for i, found in quantities.items() if found.is_limit]
    is_plain = not (units or limits)
    if is_plain and not (is_declared or is_altered or counts[filled].sum() < _present(cells, counts)):
        if is_few or not filled:  # text is how a frame says that codes are no quantity
            return None
        text = f"column {quoted(name)} holds numbers stored as text: pass it to `numeric=` or `categorical=`"
        raise OpenQuestionsError(OpenQuestion(name, text, {"numeric": (name,)}))
    are_bands = bool(limits) and counts[limits].max() >= MIN_PATIENTS and not is_fine
    if is_few and not is_plain and (keeps_labels or are_bands or len(units) > 1):
        return None

    values = np.full(len(counts), np.nan)
    values[list(quantities)] = [found.value for found in quantities.values()]
    _check_units(name, cells, quantities, values[cells.codes], list(units))
    unit = next(iter(units.values()), "")
    notes = [f"in {unit}"] if unit else []
    if limits:
        notes.append(f"{counts[limits].sum():,} beyond a limit, read as the limit")
    return WrittenNumbers(values[cells.codes], unit, "; ".join(notes))


def _quantity(cell: Cell) -> Quantity | None:
    return Quantity(cell, "", False) if isinstance(cell, float) else quantity_of(str(cell))


def _present(cells: Coded, counts: np.ndarray) -> int:
    return sum(
        count for cell, count in zip(cells.cells, counts, strict=True) if isinstance(cell, str) and cell
    )


def _units(quantities: dict[int, Quantity], counts: np.ndarray, is_few: bool) -> dict[str, str]:
    """Each one's commonest spelling, commonest first. A strange one counts if nearly every cell has it."""
    spellings: Counter[str] = Counter()
    for index, found in quantities.items():
        spellings[found.unit] += counts[index]
    units: dict[str, str] = {}
    for unit, rows in spellings.most_common():
        if unit and (is_known_unit(unit) or (not is_few and rows > _NEARLY_ALL * spellings.total())):
            units.setdefault(unit_key(unit), unit)
    return units


def _is_measurement(
    cells: Coded, counts: np.ndarray, words: list[int], numbers: list[int], is_fine: bool
) -> bool:
    """With stray text. A few bands such as 0, 1, 2-5 are a category, and so are codes."""
    texts = {index: level_name(cells.cells[index]) for index in words}
    if 2 * sum(map(bool, map(_CODE.fullmatch, texts.values()))) > max(len(words), 2 * _MIN_CODES - 1):
        return False
    if len(numbers) > max(MAX_BANDS, len(words)):
        return True
    alike = [*numbers, *(index for index, text in texts.items() if _NUMBER_LIKE.fullmatch(text))]
    if len(alike) <= 2 or 2 * counts[alike].sum() <= counts[numbers + words].sum():
        return False
    is_stray = counts[words].max() < MIN_PATIENTS
    return len(numbers + words) > MAX_BANDS or (len(numbers) > 2 and (is_stray or is_fine))


def _check_units(
    name: str, cells: Coded, quantities: dict[int, Quantity], values: Floats, units: list[str]
) -> None:
    if not units:
        return
    others = [i for i, found in quantities.items() if found.unit and unit_key(found.unit) != units[0]]
    bare = [i for i, found in quantities.items() if not found.unit]
    is_bare = np.isin(cells.codes, bare)
    if not others and min(is_bare.sum(), np.sum(~is_bare & ~np.isnan(values))) >= MIN_PATIENTS:
        lows, highs = np.transpose([np.nanquantile(values[rows], [0.1, 0.9]) for rows in (is_bare, ~is_bare)])
        others = bare if lows.max() > highs.min() and np.any(values[is_bare] != 0) else []
    if others:
        row = int(np.isin(cells.codes, others).argmax())
        text = (
            f"column {quoted(name)} mixes units, as row {row + 1} has another than most: convert them to "
            "one, or pass the column to `ignore=`"
        )
        raise OpenQuestionsError(OpenQuestion(name, text, {"ignore": (name,)}, level_name(cells[row])))


def _stray(name: str, cells: Coded, words: list[int], is_needed: bool) -> OpenQuestionsError:
    row = int(np.isin(cells.codes, words).argmax())
    texts = tuple(level_name(cells.cells[index]) for index in words)
    text = (
        f"column {quoted(name)} holds numbers but row {row + 1} is not a plain number: correct it, or pass "
        "the cell to `missing=` if it means unknown. Or pass the column to `categorical=` if these are "
        "codes, or to `ignore=`"
    )
    guess = {"missing": tuple(f"{name}={text}" for text in texts)} if is_needed else {"ignore": (name,)}
    return OpenQuestionsError(OpenQuestion(name, text, guess, " | ".join(texts[:_MAX_CELLS_SHOWN])))
