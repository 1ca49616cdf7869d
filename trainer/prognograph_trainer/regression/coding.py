"""How a column enters a regression: as levels, or as a standardised number."""

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import near
from prognograph_core.columns.schema import Column
from prognograph_core.whatif.mechanisms import Coding
from prognograph_trainer.cohort.column_types import MIN_LEVEL_ROWS
from prognograph_trainer.cohort.scaling import MAX_DEVIATIONS, robust_scale
from prognograph_trainer.regression.basis import Input

_MAX_GRADES = 10
_MAX_SNAPPED = 0.05


def coding_of(column: Column, cells: Floats) -> Coding:
    if column.kind != "number":
        return Coding(levels=tuple(range(len(column.levels) or 2)))
    ordered = np.sort(cells[~np.isnan(cells)])
    centre, scale = robust_scale(ordered)
    distinct, counts = np.unique(ordered, return_counts=True)
    common = counts >= MIN_LEVEL_ROWS
    if (
        len(distinct) <= _MAX_GRADES
        and common.sum() > 1
        and counts[~common].sum() <= _MAX_SNAPPED * len(ordered)
    ):
        return Coding(levels=tuple(distinct[common]), centre=centre, scale=scale)
    sane = ordered[np.abs(ordered - centre) < MAX_DEVIATIONS * scale]
    low, high = (near(sane, 0), near(sane, 1)) if len(sane) >= MIN_LEVEL_ROWS else (centre, centre)
    return Coding(centre=centre, scale=scale, low=low, high=high, is_whole=not np.any(ordered % 1))


def input_of(column: Column, coding: Coding, states: Floats) -> Input:
    return Input(coding.as_parent(states), len(coding.levels), column.kind == "number")
