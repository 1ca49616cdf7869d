"""The rows that a graph is learnt from, in the forms that the scores read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.sampling import Rows, subsample
from prognograph_trainer.discovery.columns import MAX_CODED_VALUES, MAX_LEVELS, REGRESSOR_BOUND
from prognograph_trainer.model.views import View

MAX_ROWS = 10_000
_MAX_TARGET_LEVELS = 8


@dataclass(frozen=True)
class Variable:
    """One node's column. Each array's last axis is the rows, and is 0 where the cell is missing."""

    observed: NDArray[np.bool_]
    terms: Floats  # [terms, n] centred functions of it, for its children to be regressed on
    targets: Floats  # [targets, n] what its parents must explain
    codes: Rows | None  # 1, 2, ... for a discrete variable
    is_category: bool

    @property
    def value(self) -> Floats:
        """[n] a number, standardised."""
        return np.asarray(self.terms[0])


def variables_of(view: View, rows: Rows) -> list[Variable]:
    values, observed, terms, slots, _ = (part[0].numpy() for part in view.features(subsample(rows, MAX_ROWS)))
    numbers = map(_number, values, terms, observed > 0)
    return [*numbers, *map(_category, slots)]


def _number(value: Floats, terms: Floats, observed: NDArray[np.bool_]) -> Variable:
    # The network's soft clip would bend a straight line, and the search would see a direction in it.
    terms = np.vstack([value.clip(-REGRESSOR_BOUND, REGRESSOR_BOUND), terms[1:]], dtype=np.float64)
    distinct = np.unique(value[observed])
    if len(distinct) > MAX_CODED_VALUES:
        return Variable(observed, _centred(terms, observed), terms[:1], None, is_category=False)
    codes = (np.searchsorted(distinct, value) + 1) * observed
    terms = terms[: max(len(distinct) - 1, 1)]
    return Variable(observed, _centred(terms, observed), _targets(codes), codes, is_category=False)


def _category(slot: Rows) -> Variable:
    levels = np.arange(1, np.clip(slot.max(), 1, MAX_LEVELS) + 1)
    terms = _centred((slot == levels[:, None]).astype(float), slot > 0)
    return Variable(slot > 0, terms, _targets(slot), slot.clip(max=MAX_LEVELS + 1), is_category=True)


def _targets(codes: Rows) -> Floats:
    """Indicators of the commonest levels. One level at least is left out, as the reference."""
    counts = np.bincount(codes)[1:]
    commonest = np.argsort(-counts, kind="stable")[
        : np.clip(np.count_nonzero(counts) - 1, 0, _MAX_TARGET_LEVELS)
    ]
    return np.asarray(codes == commonest[:, None] + 1, np.float64)


def _centred(terms: Floats, observed: NDArray[np.bool_]) -> Floats:
    return np.asarray((terms - (terms @ observed)[:, None] / max(observed.sum(), 1)) * observed)
