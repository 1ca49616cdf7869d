"""Each input's share in a prediction."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats

# Orders in which the inputs become known. Each comes with its reverse, which makes pairs of inputs exact.
ORDERS = 6
_ROWS_AT_ONCE = 4096


class Contributions(NamedTuple):
    """A row's values add up to its prediction less the baseline. A missing input's is 0."""

    baseline: Floats  # [outputs]
    values: Floats  # [rows, outputs, predictors]


def contributions(run: Callable[[Floats], Floats], inputs: Floats, outputs: int) -> Contributions:
    """Shapley values for the first `outputs` of `run`, starting from a patient of whom nothing is known.

    The orders are fixed, so a patient always gets the same answer.
    """
    columns = inputs.shape[1]
    positions = _positions(columns)
    known = positions[:, None, :] <= np.arange(columns)[:, None]  # [orders, steps, predictors]
    ends = run(np.vstack([np.full((1, columns), np.nan), inputs]))[:, :outputs]
    baseline = ends[0]
    values = np.empty((len(inputs), outputs, columns))
    at_once = max(_ROWS_AT_ONCE // (ORDERS * columns), 1)
    for first in range(0, len(inputs), at_once):
        part = slice(first, first + at_once)
        rows = inputs[part]
        # A step that reveals a blank changes nothing, and the last that reveals a value ends the path.
        reveals = ~np.isnan(rows)[:, positions.argsort(axis=1)]  # [rows, orders, steps]
        revealed = reveals.cumsum(axis=2)
        row, order, step = np.nonzero(reveals & (revealed < revealed[..., -1:]))
        path = np.empty((len(rows), ORDERS, columns + 1, outputs))  # by how many values are known
        path[:] = ends[1:][part, None, None]
        path[:, :, 0] = baseline
        partial = np.where(known[order, step], rows[row], np.nan)
        path[row, order, revealed[row, order, step]] = run(partial)[:, :outputs]
        gains = np.diff(np.take_along_axis(path, revealed[..., None], axis=2) - baseline, axis=2, prepend=0)
        shares = np.take_along_axis(gains, positions[None, :, :, None], axis=2).mean(axis=1)
        values[part] = shares.transpose(0, 2, 1)
    return Contributions(baseline, values)


@cache
def _positions(columns: int) -> NDArray[np.intp]:
    """[orders, predictors] when each becomes known.

    An input counts for more the earlier it comes, so over the orders each comes once in every band of time.
    """
    generator = np.random.default_rng(0)
    shape = (ORDERS // 2, columns)
    bands = generator.permuted(np.broadcast_to(np.arange(ORDERS // 2)[:, None], shape), axis=0)
    times = (bands + generator.random(shape)) / ORDERS
    positions = np.where(generator.integers(2, size=shape), times, 1 - times).argsort(axis=1).argsort(axis=1)
    return np.concatenate([positions, columns - 1 - positions])
