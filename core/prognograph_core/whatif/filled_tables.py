"""Put filled cells into their table."""

from collections.abc import Sequence

import pandas as pd

from prognograph_core.columns.cells import BOOLEAN_KEYS, NUMBER, level_key
from prognograph_core.whatif.questions import FilledCell


def with_filled(frame: pd.DataFrame, cells: Sequence[FilledCell]) -> pd.DataFrame:
    """New columns, `COLUMN low` and `COLUMN high` or `COLUMN probability`, are blank where it was not."""
    table, doubts = frame.reset_index(drop=True), []
    for name, own in pd.DataFrame(cells, columns=FilledCell._fields).set_index("row").groupby("column"):
        column = table[name].astype(object)
        # A level is spelt as the table spells it.
        spellings = {
            BOOLEAN_KEYS.get(level_key(cell), level_key(cell)): cell for cell in column.dropna().unique()
        }
        is_level = own["probability"].notna().all()
        column[own.index] = [
            spellings.get(BOOLEAN_KEYS.get(level_key(value), level_key(value)), value) if is_level else value
            for value in own["value"]
        ]
        is_numeric = all(not isinstance(cell, str) or NUMBER.fullmatch(cell) for cell in column.unique())
        table[name] = column.astype(float if is_numeric else str)
        doubts.append(
            own[["probability"] if is_level else ["low", "high"]].astype(float).add_prefix(f"{name} ")
        )
    return pd.concat([table, *(own.reindex(table.index) for own in doubts)], axis=1).set_axis(frame.index)
