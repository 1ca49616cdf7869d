"""A column's subgroups: its levels, or the thirds of a number."""

from collections.abc import Iterator, Sequence

import numpy as np

from prognograph_core.columns.cells import Floats, level_name
from prognograph_core.columns.schema import Column
from prognograph_trainer.statistics.sampling import Mask

_MAX_VALUES = 6


def bands_of(
    column: Column, cells: Floats, flag_names: Sequence[str] = ("0", "1")
) -> Iterator[tuple[str, Mask]]:
    """Each one's name and rows. Some may be empty."""
    present = cells[~np.isnan(cells)]
    distinct = np.unique(present)
    if column.kind != "number":
        names = (*column.levels, "rarer levels") if column.levels else flag_names
        yield from ((name, cells == code) for code, name in enumerate(names))
    elif len(distinct) <= _MAX_VALUES:
        yield from ((level_name(value), cells == value) for value in distinct.tolist())
    else:
        thirds = np.quantile(present, [1 / 3, 2 / 3])
        # Rounded to a tenth of the spread, so that a cut is no patient's exact value.
        low, high = thirds.round(1 - int(np.floor(np.log10(np.ptp(thirds) or present.std()))))
        yield f"up to {low:g}", cells <= low
        yield f"over {low:g}, to {high:g}", (cells > low) & (cells <= high)
        yield f"over {high:g}", cells > high
    yield "blank", np.isnan(cells)
