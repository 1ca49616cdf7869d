"""CSV and its kin, plain or compressed."""

import csv as python_csv
import io
from collections import Counter
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from prognograph_core.columns.cells import NUMBER
from prognograph_core.errors import InputError
from prognograph_core.tables.layout import ROWS_SEARCHED, Reading, check_table_size, header_index

_SEPARATORS = "\t;,|"
ROW_NAMES = "row_id"
_BLOCK_BYTES = 4 * 2**20  # no row may be longer


def read_delimited(path: Path, reading: Reading) -> tuple[pa.Table, str]:
    """Every cell as text, and the separator."""
    encoding = reading.encoding or "utf-8"
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
            lines = io.StringIO(text.read(_BLOCK_BYTES // 4).removeprefix("\ufeff"), newline="").readlines()
        skipped = (reading.header_row or 1) - 1
        rows, separator = max(
            ((_first_rows(lines[skipped:], candidate), candidate) for candidate in _SEPARATORS), key=_evenness
        )
        if not _evenness((rows, separator))[0] and _is_from_r(spaced := _first_rows(lines[skipped:], " ")):
            rows, separator = spaced, " "
        index = 0 if reading.header_row and rows else header_index([row for _, row in rows])
        first_line, header = rows[index]
        _check_size(path, len(header))
        if _lacks_row_names(header, [row for _, row in rows[index + 1 :] if row]):
            table = _parsed(path, separator, skipped + first_line, encoding, [ROW_NAMES, *header])
        else:
            table = _parsed(path, separator, skipped + first_line, encoding)
        _check_quotes(table, separator)
        return table, separator
    except UnicodeError:
        raise _wrong_encoding(encoding) from None


def _wrong_encoding(encoding: str) -> InputError:
    return InputError(
        f"it is not {encoding.upper()} text: save it as CSV UTF-8, "
        "or pass its `encoding=`, such as windows-1252 or utf-16"
    )


def _first_rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each with the number of lines before it."""
    reader = python_csv.reader(lines, delimiter=separator)
    rows = []
    before = 0
    try:
        for row in islice(reader, ROWS_SEARCHED):
            rows.append((before, row))
            before = reader.line_num
    except python_csv.Error:  # a cell of over 128 KiB, as when a quotation mark is never closed
        rows.append((before, lines[before].split(separator)))
    return rows


def _evenness(parse: tuple[list[tuple[int, list[str]]], str]) -> tuple[int, bool]:
    """The right separator cuts the most rows into the same number of cells."""
    widths = Counter(len(row) for _, row in parse[0] if len(row) > 1)
    return max(widths.values(), default=0), not widths and parse[1] == ","


def _is_from_r(rows: list[tuple[int, list[str]]]) -> bool:
    """`write.table` puts spaces between cells, so every row has the header's number of them, or one more."""
    header, *others = [row for _, row in rows if row] or [[]]
    return len(header) > 1 and {len(row) - len(header) for row in others} in ({0}, {1})


def _lacks_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R names every column but the first. A separator at the end of each row is not that."""
    if len(rows) < 2 or any(len(row) != len(header) + 1 or not row[0] for row in rows):
        return False
    # Under a title, the first row has the names, and no number.
    has_numbers = [any(map(NUMBER.fullmatch, row)) for row in (header, rows[0], rows[-1])]
    if has_numbers[0] or has_numbers[1] < has_numbers[2]:
        return False
    names, next_cells = ({row[index] for row in rows} for index in (0, 1))
    # If the first name is an identifier's and the second cell is none, it is the last name that is lacking.
    is_shifted = header[0].lower().endswith("id") and len(next_cells) < len(rows)
    return len(names) == len(rows) and any(row[-1] for row in rows) and not is_shifted


def _check_size(path: Path, columns: int) -> None:
    lines = size = 0
    with pa.input_stream(path) as stream:
        while block := stream.read(_BLOCK_BYTES):
            lines, size = lines + (block.count(b"\n") or block.count(b"\r")), size + len(block)
            check_table_size(lines - 1, columns, size)


def _check_quotes(table: pa.Table, separator: str) -> None:
    """A stray quotation mark makes one cell of the rows that follow, and the parser sees nothing wrong."""
    for cells in table.columns:
        for row in pc.indices_nonzero(pc.match_substring(cells, "\n")).to_pylist():
            lines = cells[row].as_py().strip().split("\n")
            if 2 < sum(line.count(separator) for line in lines) == (len(lines) - 1) * (table.num_columns - 1):
                raise InputError(
                    f"a quotation mark in row {row + 1:,} is never closed, and swallows rows after it"
                )


def _parsed(
    path: Path, separator: str, skipped: int, encoding: str, names: list[str] | None = None
) -> pa.Table:
    def note(row: csv.InvalidRow) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    ragged: list[csv.InvalidRow] = []
    try:
        return csv.read_csv(
            path,
            # Threads lose the line numbers.
            csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK_BYTES,
                skip_rows=skipped + bool(names),
                column_names=names,
                encoding=encoding,
            ),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=note),
            csv.ConvertOptions(default_column_type=pa.string()),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            raise InputError(
                f"line {ragged[0].number} has {ragged[0].actual_columns} cells, but the header on line "
                f"{skipped + 1} has {ragged[0].expected_columns}: correct it, or if that line is not the "
                "header, pass the header's number to `header_row=`"
            ) from None
        if "UTF8" in str(error):
            raise _wrong_encoding(encoding) from None
        if "straddl" in str(error):
            raise InputError(
                f"a row is over {_BLOCK_BYTES:,} bytes long, or a quotation mark is never closed"
            ) from None
        if "Empty CSV" in str(error):
            raise InputError("it has no rows") from None
        raise
