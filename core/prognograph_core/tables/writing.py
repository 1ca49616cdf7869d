"""Write a table in the format that a file's name asks for."""

import io
import re
from pathlib import Path

import pandas as pd

from prognograph_core.columns.cells import NUMBER
from prognograph_core.columns.frames import check_distinct
from prognograph_core.documents import replacing
from prognograph_core.errors import InputError, LimitError
from prognograph_core.tables.files import PARQUET, STATISTICAL, WORKBOOKS

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_EXCEL_ROWS = 2**20 - 1


def check_table_file(path: Path) -> None:
    if path.suffix.lower() in (*WORKBOOKS[1:], *STATISTICAL):
        raise InputError(f"cannot write {path}: the name must end in .csv, .tsv, .parquet or .xlsx")


def write_table(frame: pd.DataFrame, path: Path, kept: pd.DataFrame | None = None) -> None:
    """The `kept` columns go first. No text can open in a spreadsheet as a formula."""
    check_table_file(path)
    frame = frame if kept is None else pd.concat([kept, frame], axis=1)
    check_distinct(frame.columns)
    with replacing(path) as draft:
        _write(frame, draft)


def _write(frame: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() in PARQUET:
        frame.to_parquet(path, index=False)
    elif path.suffix.lower() == ".xlsx":
        if len(frame) > _EXCEL_ROWS:
            raise LimitError(f"a sheet holds {_EXCEL_ROWS:,} rows: write CSV or Parquet")
        as_text = {"strings_to_formulas": False, "strings_to_urls": False, "remove_timezone": True}
        # In memory, as the library turns a full disk into an error of its own.
        workbook = io.BytesIO()
        options = {"options": as_text | {"in_memory": True}}
        frame.to_excel(workbook, index=False, engine="xlsxwriter", engine_kwargs=options)
        path.write_bytes(workbook.getvalue())
    else:
        texts = {
            str(name): cells.map(_as_text)
            for name, cells in frame.select_dtypes(exclude=["number", "bool"]).items()
        }
        separator = "\t" if ".tsv" in path.name.lower() else ","
        frame.assign(**texts).rename(columns=_as_text).to_csv(path, sep=separator, index=False)


def _as_text(cell: object) -> object:
    return (
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell
    )
