"""Stand-ins for blank cells, taken from patients who are otherwise alike."""

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_trainer.regression.choices import drawn_levels

_NEAREST = 10
_MAX_ROWS = 10_000


def donated(
    values: Floats,
    blank: NDArray[np.bool_],
    known: np.ndarray,
    generator: np.random.Generator,
    levels: int = 0,
) -> Floats:
    """For the blanks, by predictive mean matching on `known`, [k, n], or among unordered `levels`.

    The fit is to a bootstrap sample, so that repeated draws differ by its uncertainty too.
    """
    rows = generator.choice(np.flatnonzero(~blank), min(int(np.sum(~blank)), _MAX_ROWS))
    design = np.vstack([np.ones(len(rows)), known[:, rows]])
    targets = values[rows, None] == np.arange(levels) if levels else values[rows, None]
    weights = np.linalg.solve(design @ design.T + 1e-3 * np.eye(len(design)), design @ targets)
    expected = weights[:1].T + weights[1:].T.astype(known.dtype) @ known
    if levels:
        return drawn_levels(expected[:, blank].clip(1e-6), generator).astype(float)
    expected = expected[0] + generator.normal(0, 1e-6, len(blank))  # or all who tie would get the same donors
    order = np.argsort(expected[~blank])
    near = np.searchsorted(expected[~blank][order], expected[blank]).clip(_NEAREST, len(order) - _NEAREST)
    near += generator.integers(-_NEAREST, _NEAREST, len(near))
    return np.asarray(values[~blank][order[near.clip(0, len(order) - 1)]])
