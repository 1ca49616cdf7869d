"""Sets of rows."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_core.whatif.distributions import Categorical

Rows: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


def subsample(rows: Rows, most: int) -> Rows:
    """At most so many of the rows. A stride could pick only the cases from a file of matched pairs."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def chunked(rows: Rows, most: int) -> Iterator[Rows]:
    return (rows[first : first + most] for first in range(0, len(rows), most))


def sample_levels(probabilities: Floats, generator: np.random.Generator) -> Rows:
    """[levels, n] -> [n]"""
    return np.asarray(
        Categorical(probabilities[None]).draw(generator.random((1, probabilities.shape[1])))[0], np.intp
    )
