"""Each input's share in a prediction: Shapley values, starting from a patient of whom nothing is known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats

# Orders in which the inputs become known. Each comes with its reverse, which makes pairs of inputs exact.
ORDERS = 8
_ROWS_AT_ONCE = 4096


class Contributions(NamedTuple):
    """A row's values add up to its prediction less the baseline. A missing input's is 0."""

    baseline: Floats  # [outputs]
    values: Floats  # [rows, outputs, predictors]


def contributions(run: Callable[[Floats], Floats], inputs: Floats, outputs: int) -> Contributions:
    """For the first `outputs` of `run`. The orders are fixed, so a patient always gets the same answer."""
    columns = inputs.shape[1]
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(columns), (ORDERS // 2, 1)), axis=1)
    turns = np.concatenate([turns, columns - 1 - turns])  # [orders, predictors] when each becomes known
    known = turns[:, None, :] <= np.arange(columns)[:, None]  # [orders, steps, predictors]
    baseline = run(np.full((1, columns), np.nan))[0, :outputs]
    values, at_once = np.empty((len(inputs), outputs, columns)), max(_ROWS_AT_ONCE // (ORDERS * columns), 1)
    for first in range(0, len(inputs), at_once):
        rows = inputs[first : first + at_once]
        partial = np.where(known, rows[:, None, None], np.nan)
        path = run(partial.reshape(-1, columns))[:, :outputs].reshape(*partial.shape[:3], outputs)
        gains = np.diff(path - baseline, axis=2, prepend=0)
        own = np.take_along_axis(gains, turns[None, :, :, None], axis=2).mean(axis=1)
        values[first : first + at_once] = (own * ~np.isnan(rows)[:, :, None]).transpose(0, 2, 1)
    return Contributions(baseline, values)
