"""Put filled cells into their table."""

from collections.abc import Sequence

import pandas as pd

from prognograph_core.columns.cells import NUMBER, level_meaning
from prognograph_core.whatif.questions import FilledCell


def with_filled(frame: pd.DataFrame, cells: Sequence[FilledCell]) -> pd.DataFrame:
    """New columns, `COLUMN low` and `COLUMN high` or `COLUMN probability`, are blank where it was not."""
    table = frame.reset_index(drop=True)
    doubts = []
    for name, filled in pd.DataFrame(cells, columns=FilledCell._fields).set_index("row").groupby("column"):
        column = table[name].astype(object)
        # A level is spelt as the table spells it.
        spellings = {level_meaning(cell): cell for cell in column.dropna().unique()}
        is_level = filled["probability"].notna().all()
        column[filled.index] = [
            spellings.get(level_meaning(value), value) if is_level else value for value in filled["value"]
        ]
        is_numeric = all(not isinstance(cell, str) or NUMBER.fullmatch(cell) for cell in column.unique())
        table[name] = column.astype(float if is_numeric else str)
        doubts.append(
            filled[["probability"] if is_level else ["low", "high"]].astype(float).add_prefix(f"{name} ")
        )
    return pd.concat([table, *(filled.reindex(table.index) for filled in doubts)], axis=1).set_axis(
        frame.index
    )
