"""Find the row of column names, under any title."""

from collections.abc import Sequence

from prognograph_core.cells import NUMBER
from prognograph_core.errors import InputError

ROWS_SEARCHED = 50


def header_place(rows: Sequence[Sequence[str]]) -> int:
    """A title fills half of the table's width at most."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        raise InputError("it is empty")
    width = sorted(map(len, filter(None, filled)))
    place = next(
        place
        for place, cells in enumerate(filled)
        if 2 * len(cells) > width[len(width) // 2] or _lacks_only_first(rows[place], width[-1])
    )
    if any(filled[:place]) and any(map(NUMBER.fullmatch, filled[place])):
        raise InputError("it is unclear which row has the columns' names: pass its number to --header-row")
    return place


def _lacks_only_first(row: Sequence[str], width: int) -> bool:
    """As pandas and R write a table with its index."""
    return len(row) == width > 1 and not row[0] and all(row[1:])
