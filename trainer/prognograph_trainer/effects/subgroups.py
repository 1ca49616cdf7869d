"""An effect within each level, or each third, of some columns."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats, level_name
from prognograph_core.columns.schema import Column
from prognograph_trainer.cohort import TypedTable
from prognograph_trainer.cohort.column_types import MIN_LEVEL_ROWS
from prognograph_trainer.effects.estimators import Estimator
from prognograph_trainer.effects.pooling import pooled
from prognograph_trainer.effects.results import Subgroup

_MAX_VALUES = 6


def subgroups_of(estimators: Sequence[Estimator], arm: int, table: TypedTable) -> Iterator[Subgroup]:
    """One with too few patients in either arm is left out."""
    for column, cells in zip(table.columns, table.cells.T, strict=True):
        for level, rows in _parts(column, cells):
            if min(np.sum(estimators[0].arms[rows] == own) for own in (arm, 0)) >= MIN_LEVEL_ROWS:
                compared = dict(pooled([own.among(rows).compared(arm) for own in estimators]))
                yield Subgroup(column=column.name, level=level, rows=rows.sum(), **compared)


def _parts(column: Column, cells: Floats) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    distinct = np.unique(cells[~np.isnan(cells)])
    if column.kind != "number":
        yield from ((level, cells == code) for code, level in enumerate(column.levels or ("0", "1")))
    elif len(distinct) <= _MAX_VALUES:
        yield from ((level_name(value), cells == value) for value in distinct.tolist())
    else:
        low, high = (float(f"{cut:.4g}") for cut in np.nanquantile(cells, [1 / 3, 2 / 3]))
        yield f"up to {low:g}", cells <= low
        yield f"over {low:g}, to {high:g}", (cells > low) & (cells <= high)
        yield f"over {high:g}", cells > high
    yield "blank", np.isnan(cells)
