"""Whether a cohort was large enough for its predictors, by the criteria of Riley and others.

They were derived for a regression with no penalty, and so are a guide here.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Schema
from prognograph_trainer.cohort.outcome import Outcome

_SHRINKAGE = 0.9
_OPTIMISM = 0.05
_RISK_MARGIN = 0.05
_ROWS_FOR_A_DEVIATION = 234  # to know the residuals' within 10%
# Of the most that could be, where the model shows less. Riley suggests 0.15 before any data are seen.
_MIN_EXPLAINED = 0.01
_LITTLE_SHRINKAGE = "Coefficients shrink by no more than 10%"
_LITTLE_OPTIMISM = "The apparent R² is optimistic by no more than 0.05"


class SampleSize(NamedTuple):
    patients: int
    parameters: int
    r_squared: float  # Cox and Snell's, in cross-validation
    needed: dict[str, int]  # patients, for each criterion

    @property
    def is_enough(self) -> bool:
        return self.patients >= max(self.needed.values())


def sample_size(schema: Schema, outcome: Outcome, held_out: Floats) -> SampleSize:
    parameters = sum(max(len(column.levels) - 1, 1) for column in schema.predictors)
    means = np.average(outcome.targets, axis=0, weights=outcome.weights)
    loss, null_loss = outcome.mean_loss(held_out), outcome.mean_loss(np.tile(means, (len(outcome), 1)))
    if outcome.column.levels:
        parameters *= outcome.width - 1
        most = -math.expm1(-2 * null_loss)
        r_squared = max(-math.expm1(2 * (loss - null_loss)), _MIN_EXPLAINED * most)
        needed = needed_for_classes(parameters, r_squared, means)
    else:
        r_squared = max(1 - loss / (null_loss or 1), _MIN_EXPLAINED)
        needed = needed_for_a_number(parameters, min(r_squared, 0.999))
    return SampleSize(outcome.sample.patients_among(), parameters, r_squared, needed)


def needed_for_classes(parameters: int, r_squared: float, shares: Floats) -> dict[str, int]:
    def for_shrinkage(shrinkage: float) -> int:
        return math.ceil(parameters / ((shrinkage - 1) * math.log(max(1 - r_squared / shrinkage, 1e-9))))

    most = 1 - float(np.prod(shares ** (2 * shares)))
    variance = float(np.max(shares * (1 - shares)))
    return {
        _LITTLE_SHRINKAGE: for_shrinkage(_SHRINKAGE),
        _LITTLE_OPTIMISM: for_shrinkage(r_squared / (r_squared + _OPTIMISM * most)),
        "The overall risk is known to within 5 points": math.ceil((1.96 / _RISK_MARGIN) ** 2 * variance),
    }


def needed_for_a_number(parameters: int, r_squared: float) -> dict[str, int]:
    def shrinkage(rows: int) -> float:
        """Copas's, from the apparent R² that the adjusted one implies."""
        unexplained = (1 - r_squared) * (rows - parameters - 1) / (rows - 1)
        return 1 + (parameters - 2) / (rows * math.log(unexplained))

    candidates = range(parameters + 2, 10**9)
    return {
        _LITTLE_SHRINKAGE: candidates[bisect_left(candidates, _SHRINKAGE, key=shrinkage)],
        _LITTLE_OPTIMISM: math.ceil(1 + parameters * (1 - r_squared) / _OPTIMISM),
        "The residual standard deviation is known to within 10%": _ROWS_FOR_A_DEVIATION + parameters,
    }
