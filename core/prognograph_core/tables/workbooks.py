"""A sheet of an Excel or OpenDocument workbook."""

import zipfile
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from prognograph_core.columns.cells import is_missing, level_name, plain_cell
from prognograph_core.errors import InputError, LimitError, listed, unknown_name
from prognograph_core.tables.layout import MAX_CELLS, ROWS_SEARCHED, Reading, check_table_size, header_index


def read_workbook(path: Path, reading: Reading) -> pa.Table:
    check_table_size(size=path.stat().st_size)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_table_size(size=sum(part.file_size for part in archive.infolist()))
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = workbook.get_sheet_by_name(_sheet_name(workbook, reading.sheet), load_merged_cells=False)
            check_table_size(sheet.height, sheet.width)
            rows = sheet.to_python()
            first_row = (sheet.start or (0, 0))[0]
    except PasswordError:
        raise InputError("it has a password: save a copy without one") from None
    except CalamineError as error:
        if "limit" in str(error):
            raise LimitError(
                f"a sheet spans more than {MAX_CELLS:,} cells: delete any far from the table"
            ) from None
        raise InputError("it cannot be read as a workbook") from None
    if reading.header_row:
        index = reading.header_row - 1 - first_row
        if not 0 <= index < len(rows):
            raise InputError(f"row {reading.header_row} of the sheet is empty")
    else:
        index = header_index([[*map(_text, row)] for row in rows[:ROWS_SEARCHED]])
    columns = list(zip(*rows[index:], strict=True))
    return pa.table([_array(column[1:]) for column in columns], [_text(column[0]) for column in columns])


def _sheet_name(workbook: CalamineWorkbook, wanted: str | None) -> str:
    if wanted is not None:
        if wanted not in workbook.sheet_names:
            raise InputError(
                f"{unknown_name('sheet', wanted, workbook.sheet_names)}; "
                f"it has {listed(workbook.sheet_names)}"
            )
        return wanted
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    names = [sheet.name for sheet in workbook.sheets_metadata if (sheet.typ, sheet.visible) == shown]
    if len(names) > 1:
        names = [name for name in names if workbook.get_sheet_by_name(name, load_merged_cells=False).height]
    if len(names) != 1:
        raise InputError(
            f"it has the sheets {listed(names)}: choose one with `sheet=`" if names else "it is empty"
        )
    return names[0]


def _array(cells: Sequence[object]) -> pa.Array:
    if any(isinstance(cell, timedelta) for cell in cells):
        cells = [plain_cell(cell) for cell in cells]
    # By type, as True equals 1.0.
    others = {(type(cell), cell) for cell in cells if type(cell) is not float}
    if all(kind is int or (isinstance(cell, str) and is_missing(cell)) for kind, cell in others):
        return pa.array([None if isinstance(cell, str) else cell for cell in cells], pa.float64())
    return pa.array([cell if isinstance(cell, str) else _text(cell) for cell in cells], pa.string())


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else level_name(plain_cell(cell))
