"""Numbers that were written as text, with a decimal point or a decimal comma."""

from collections.abc import Mapping
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from prognograph_core.columns.cells import MISSING_TEXT, NUMBER
from prognograph_core.errors import InputError, quoted

_MISSING = pa.array(sorted(MISSING_TEXT))
_SPACES = " \u00a0\u202f'\u2019"
_GROUPING = {"point": f"[,{_SPACES}]", "comma": f"[.{_SPACES}]"}
_PLAIN = {"point": NUMBER.pattern, "comma": NUMBER.pattern.replace(r"\.", ",")}
_MARKS = {"point": ".", "comma": ","}
_STYLES = {
    style: rf"^(?:{_PLAIN[style]}|[+-]?[1-9]\d{{0,2}}(?:{_GROUPING[style]}\d{{3}})+(?:[{mark}]\d*)?)$"
    for style, mark in _MARKS.items()
}
_MARKED = r"""^\s*(?:"(.*)"|'([=+@-].*))\s*$"""
_AFFIXED = (
    r"^(?P<before>[<>≤≥=~$€£ ]*)(?P<numeral>[+−-]?\d(?:[\d.,' \x{a0}]*\d)?)(?P<after>\s*[\pL%°/$€£+].*|)$"
)
_GLANCE = 20


def bare(text: pa.Array) -> pa.Array:
    """Without padding, quotes that padding hid from the parser, or the mark that keeps a formula as text."""
    text = pc.utf8_trim_whitespace(text)
    return pc.replace_substring_regex(text, _MARKED, r"\1\2") if _has_marks(text) else text


def _has_marks(text: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, _MARKED)).as_py())


class TextColumn:
    """Work is done on its distinct cells, and only once it is asked for."""

    def __init__(self, cells: pa.ChunkedArray) -> None:
        self._cells = cells

    @cached_property
    def _coded(self) -> pa.DictionaryArray:
        return self._cells.cast(pa.large_string()).combine_chunks().dictionary_encode()

    @cached_property
    def _numerals(self) -> pa.Array:
        text = bare(self._coded.dictionary)
        return pc.replace_substring(pc.if_else(pc.is_in(text, _MISSING), None, text), "−", "-")

    def plain_decimals(self) -> pa.ChunkedArray | None:
        """A short cut for measurements such as 0.25, which are nearly all distinct, and need no settling."""
        if not pc.any(pc.match_substring_regex(self._cells[:_GLANCE], r"\.(\d\d?|\d{4,})$")).as_py():
            return None
        try:
            return pc.if_else(pc.equal(self._cells, ""), None, self._cells).cast(pa.float64())
        except pa.ArrowInvalid:
            return None

    def text(self) -> pa.Array:
        """Padding and words for missing stay, as `cells` reads past them, and stores hold digests of them."""
        distinct = self._coded.dictionary
        return (bare(distinct) if _has_marks(distinct) else distinct).take(self._coded.indices)

    def affixed(self, marks: str) -> tuple[pa.Array, TextColumn, pa.Array] | None:
        """Each cell's number and the text on either side, if any number has one of the marks."""
        distinct = bare(self._coded.dictionary)
        if not pc.any(pc.match_substring_regex(distinct, rf"^[^\pL]*\d[{marks}]\d")).as_py():
            return None
        before, numerals, after = pc.extract_regex(distinct, _AFFIXED).take(self._coded.indices).flatten()
        return before, TextColumn(pa.chunked_array([numerals])), after

    @cached_property
    def styles(self) -> set[str]:
        """Those in which every cell is a number."""
        return {
            style
            for style, pattern in _STYLES.items()
            if all(
                pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py()
                for part in (self._numerals[:_GLANCE], self._numerals)
            )
        }

    def has(self, mark: str) -> bool:
        return bool(pc.any(pc.match_substring(self._numerals, mark)).as_py())

    def is_mostly_hundreds(self) -> bool:
        """Of its whole numbers. Beside 850 and 990, 1,234 is unlikely to be just over 1."""
        whole = self._numerals.filter(pc.match_substring_regex(self._numerals, r"^\d+$"))
        return bool((pc.mean(whole.cast(pa.float64())).as_py() or 0) >= 100)

    def numbers(self, style: str) -> pa.Array:
        plain = pc.replace_substring_regex(self._numerals, _GROUPING[style], "")
        plain = pc.replace_substring(plain, ",", ".") if style == "comma" else plain
        return plain.cast(pa.float64()).take(self._coded.indices)


def read_numerals(
    name: str, columns: Mapping[str, TextColumn], decimal: str | None, separator: str | None
) -> pa.Array:
    """One column, as numbers if it holds only those. The file's other columns settle what 1,234 means."""
    column = columns[name]
    if (plain := column.plain_decimals()) is not None:
        return plain
    if column.styles:
        numbers = _settled(name, column, columns, decimal, separator)
        return column.text() if numbers is None else numbers
    # Beside a unit, a limit or a word, a number stays text, but is written plainly.
    parts = column.affixed(",." if separator == ";" or decimal == "comma" else ",")
    if not parts or not parts[1].styles:
        return column.text()
    before, numerals, after = parts
    if (numbers := _settled(name, numerals, columns, decimal, separator)) is None:
        return column.text()
    pieces = [piece.cast(pa.string()) for piece in (before, numbers, after)]
    return pc.coalesce(pc.binary_join_element_wise(*pieces, ""), column.text().cast(pa.string()))


def _settled(
    name: str,
    column: TextColumn,
    columns: Mapping[str, TextColumn],
    decimal: str | None,
    separator: str | None,
) -> pa.Array | None:
    """None if its commas are more likely to part a list."""
    if decimal in column.styles:
        return column.numbers(decimal)
    mark = "," if column.has(",") else "."
    if column.styles == {"point"} or not column.has(mark):
        return column.numbers("point")
    # Only a file with semicolons or tabs is likely to come from where commas are decimal marks.
    may_be_continental = separator in (";", "\t")
    shown = {"point"}
    if column.styles == {"comma"} and may_be_continental:
        return column.numbers("comma")
    if mark == "," or may_be_continental:
        shown = {style for other in columns.values() if len(other.styles) == 1 for style in other.styles}
    if column.styles == {"comma"}:
        return column.numbers("comma") if "point" not in {*shown, decimal} else None
    if not shown and separator == "\t" and mark == ".":
        shown = {"point"}
    if len(shown) != 1 or (_MARKS[min(shown)] == mark and column.is_mostly_hundreds()):
        raise InputError(
            f"column {quoted(name)} has numbers like 1{mark}234, which may be decimals or thousands: "
            "pass `decimal='point'` or `decimal='comma'`"
        )
    return column.numbers(shown.pop())
