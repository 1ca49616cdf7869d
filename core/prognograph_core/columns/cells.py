"""What one cell means, the same in a file, a DataFrame and a request."""

import math
import numbers
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Cell = float | bool | str | None
# One column of a table. In an array, NaN is missing.
type Values = Floats | Sequence[Cell]


# Fewer teach little and may be recognised, so no level or mean in a bundle rests on fewer.
MIN_PATIENTS = 5


class Coded(Sequence[Any]):
    """A column as its distinct cells, and each row's index among them."""

    def __init__(self, cells: Sequence[Any], codes: NDArray[np.intp]) -> None:
        self.cells, self.codes = cells, codes

    @classmethod
    def of(cls, values: Sequence[Any] | Floats) -> Coded:
        if isinstance(values, Coded):
            return values
        if isinstance(values, np.ndarray):
            distinct, index = np.unique(values, return_inverse=True)
            return cls(distinct.tolist(), index)
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(values))}
        return cls(list(codes), np.fromiter(map(codes.__getitem__, values), np.intp, len(values)))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        if not isinstance(rows, slice):
            return self.cells[self.codes[rows]]
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Coded([self.cells[code] for code in used.tolist()], codes)

    def __iter__(self) -> Iterator[Any]:
        return map(self.cells.__getitem__, self.codes.tolist())


# "None" is absent on purpose: it is a real answer to "which drug?".
_MISSING_WORDS = ("NA", "na", "N/A", "n/a", "N/a", "NaN", "nan", "NAN", "NULL", "null", "Null", "<NA>")
_SPREADSHEET_ERRORS = ("#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!")
MISSING_TEXT = frozenset(["", ".", "?", "--", "'--", *_MISSING_WORDS, *_SPREADSHEET_ERRORS])
BOOLEAN_KEYS = {
    key: code
    for pair in ("0 1", "false true", "no yes", "n y", "unchecked checked")
    for code, key in enumerate(pair.split())
}
# Unlike the words above, a stored model may have one of these as a level.
_UNKNOWN = re.compile(
    r"unkn?|unknown(/invalid)?|missing|unavailable|unrecorded|n[./ ]?a|n/k|nask|asku|navu|null|nan|-{2,}"
    r"|not (available|applicable|reported|known|recorded|stated|documented|collected|asked|answered)"
    r"|no (data|information|answer)|(do not|don't|dont) know|discrepancy|not allowed to collect"
)
# Among other words these may be an answer: surgery is done or not done, and a test is + or -.
_UNMEASURED = re.compile(
    r"-|\*+|\?+|nk|nr|ni|nav|np|msk|inv|dk|n/[dr]|refused|declined|pending|unspecified|uncertain|not sure"
    r"|not (done|measured|tested|assessed|evaluated|evaluable|performed|taken|specified|provided|given)"
    r"|prefer not to (say|answer)"
)
_LONGEST_WORD = 40
_DIGIT = re.compile("[0-9]")
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")
NUMBER = re.compile(r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)")


def is_missing(cell: Cell) -> bool:
    if isinstance(cell, str):
        return cell.strip() in MISSING_TEXT
    return cell is None or math.isnan(cell)


def means_unknown(cell: Cell, among_measurements: bool = False) -> bool:
    """Whether a cell is blank, or says so in words. Among numbers, or yes and no, more words mean that.

    >>> means_unknown("[Not Available]"), means_unknown("Not done"), means_unknown("Not done", True)
    (True, False, True)
    """
    if is_missing(cell):
        return True
    if not isinstance(cell, str) or len(cell) > _LONGEST_WORD or _DIGIT.search(cell):
        return False
    text = " ".join(cell.translate(_PLAIN_MARKS).replace("_", " ").casefold().split())
    words = text.strip("[]()<>'. ")
    is_remark = among_measurements or text.startswith("[")
    return bool(_UNKNOWN.fullmatch(words) or (is_remark and _UNMEASURED.fullmatch(words)))


def blanks_of(values: Values) -> NDArray[np.bool_]:
    return _marked(values, is_missing)


def unknowns_of(values: Values) -> NDArray[np.bool_]:
    return _marked(values, means_unknown)


def rows_of(values: Values, rows: NDArray[Any]) -> Values:
    if isinstance(values, np.ndarray):
        return np.asarray(values[rows])
    coded = Coded.of(values)
    return Coded(coded.cells, coded.codes[rows])


def _marked(values: Values, lacks_value: Callable[[Cell], bool]) -> NDArray[np.bool_]:
    if isinstance(values, np.ndarray):
        return np.isnan(values)
    coded = Coded.of(values)
    return np.asarray(np.array([*map(lacks_value, coded.cells)], bool)[coded.codes])


def level_name(cell: Cell) -> str:
    """Spell a cell as a category's level, so that 1, 1.0 and "1" are the same."""
    if isinstance(cell, float | int) and not isinstance(cell, bool):
        return repr(float(cell) + 0.0).removesuffix(".0")
    text = " ".join(str(cell).split())
    return level_name(float(text)) if NUMBER.fullmatch(text) else text


def level_key(cell: Cell) -> str:
    """What two spellings of one level have in common."""
    name = unicodedata.normalize("NFKC", level_name(cell)).translate(_PLAIN_MARKS)
    name = name[:-1] if name.endswith(".") and name[-2:-1].isalpha() else name
    folded = name.casefold()
    is_genotype = len(folded) == 2 and folded[0] == folded[1]  # AA, Aa and aa differ
    return name if is_genotype else folded


def key_aliases(keys: Collection[str]) -> dict[str, str]:
    """Beside other Roman numerals, II is a grade and no genotype."""
    is_roman = any(numeral in keys for numeral in ("i", "iii", "iv"))
    return dict.fromkeys(["II", "Ii", "iI", "ii"], "ii") if is_roman else {}


def level_meaning(cell: Cell) -> str | int:
    """As `level_key`, but 1, yes and true are one value."""
    return BOOLEAN_KEYS.get(level_key(cell), level_key(cell))


def plain_cell(value: object) -> Cell:
    """Turn any scalar of Python, NumPy or pandas into a float, bool, str or None. A duration is in days."""
    if isinstance(value, str | float | bool | None):
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, timedelta | np.timedelta64):
        return float(value / np.timedelta64(1, "D"))
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    return None if str(value) in ("<NA>", "NaT") else str(value)  # pandas's blanks, without importing it
