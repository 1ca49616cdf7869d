"""A choice among levels, as a series of binary regressions: this level, or one of those after it."""

from collections.abc import Iterator, Sequence

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.whatif.distributions import Categorical
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.regression.basis import Group
from prognograph_trainer.regression.posterior import Posterior, regress


def fit_continuation_ratio(
    values: np.ndarray, groups: Sequence[Group], chosen: np.ndarray, turns: Sequence[int], weights: Floats
) -> Iterator[Posterior]:
    """One for each of the `turns`, on the rows that no earlier one took."""
    for level in turns:
        if not weights.sum():  # nobody is left, so only the prior speaks
            yield Posterior(np.zeros(1, np.intp), np.zeros(1), np.ones((1, 1)))
            continue
        yield regress(values, groups, (chosen == level).astype(float), True, weights)
        left = chosen != level
        values, chosen, weights = values[:, left], chosen[left], weights[left]


def drawn_levels(chances: Floats, generator: np.random.Generator) -> Rows:
    """[levels, n] -> [n]"""
    return np.asarray(Categorical(chances[None]).draw(generator.random((1, chances.shape[1])))[0], np.intp)
