"""From simulated states back to a column's cells."""

from typing import Any

import numpy as np

from prognograph_core.cells import Coded, Floats, Values
from prognograph_core.schema import Column
from prognograph_core.whatif.mechanisms import Coding


def cells_of(column: Column, coding: Coding, states: Floats, as_recorded: bool = True) -> Values:
    """`as_recorded` keeps a number whole, or from going negative, if it was so in training."""
    if column.kind != "number":
        return Coded(column.levels or (False, True), states.astype(np.intp))
    cells = coding.cells(states)
    if coding.levels or not as_recorded:
        return cells
    cells = cells.clip(0 if coding.low >= 0 else -np.inf)
    return cells.round() if coding.is_whole else cells


def summaries_of(column: Column, coding: Coding, draws: Floats, weights: Floats) -> list[tuple[Any, ...]]:
    """[rows, draws] of each -> for each row, a `FilledCell`'s fields from `value` on."""
    if column.kind == "number":
        values = np.asarray(cells_of(column, coding, draws))
        low, high = np.quantile(values, [0.025, 0.975], axis=1, weights=weights, method="inverted_cdf")
        return list(zip((values * weights).sum(axis=1).tolist(), low.tolist(), high.tolist(), strict=True))
    chances = np.array([np.bincount(*own, len(coding.levels)) for own in zip(draws, weights, strict=True)])
    likeliest = cells_of(column, coding, chances.argmax(axis=1))
    return [(level, None, None, p) for level, p in zip(likeliest, chances.max(axis=1).tolist(), strict=True)]
