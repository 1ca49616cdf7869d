"""Put filled cells into their table."""

from collections.abc import Sequence

import pandas as pd

from prognograph_core.columns.cells import NUMBER, level_meaning
from prognograph_core.whatif.questions import FilledCell


def with_filled(frame: pd.DataFrame, cells: Sequence[FilledCell]) -> pd.DataFrame:
    """New columns, `COLUMN low` and `COLUMN high` or `COLUMN probability`, are blank where it was not."""
    columns = dict(frame.reset_index(drop=True).items())
    doubts = {}
    for name, filled in pd.DataFrame(cells, columns=FilledCell._fields).set_index("row").groupby("column"):
        column = columns[name].to_numpy(object, copy=True)
        values = filled["value"].tolist()
        is_level = filled["probability"].notna().all()
        if is_level:  # spelt as the table spells it
            spellings = {level_meaning(cell): cell for cell in columns[name].dropna().unique().tolist()}
            values = [spellings.get(level_meaning(value), value) for value in values]
        column[filled.index] = values
        is_numeric = all(not isinstance(cell, str) or NUMBER.fullmatch(cell) for cell in set(column))
        columns[name] = pd.Series(column, dtype=object).astype(float if is_numeric else str)
        for part in ["probability"] if is_level else ["low", "high"]:
            doubts[f"{name} {part}"] = filled[part].astype(float)
    table = pd.DataFrame(columns)
    return pd.concat([table, pd.DataFrame(doubts, table.index)], axis=1).set_axis(frame.index)
