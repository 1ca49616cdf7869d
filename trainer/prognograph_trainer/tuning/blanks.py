"""What the served model makes of a blank in each column, measured by blanking some patients' cells."""

from typing import NamedTuple

import numpy as np
import torch

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import RARELY_BLANK
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.statistics.sampling import Mask, Rows, chunked, subsample

_CELLS = 4000
_MIN_ROWS = 24
_ROWS_AT_ONCE = 256


class Blanked(NamedTuple):
    """[1 + predictors, c, rows] predictions as they are, and then with each predictor blank."""

    blend: Floats
    joint: Floats
    observed: Mask  # [predictors, rows] before


def with_each_blank(ensemble: Ensemble, cohort: Cohort) -> Blanked:
    predictors = cohort.inputs.shape[1]
    cells = cohort.inputs[subsample(np.arange(cohort.rows), max(_CELLS // predictors, _MIN_ROWS))]
    is_blanked = np.eye(1 + predictors, predictors, -1, bool)
    inputs = np.where(is_blanked[:, None], np.nan, cells).reshape(-1, predictors)

    def predicted(rows: Rows) -> Floats:
        found = ensemble.mixture(torch.from_numpy(inputs[rows]))
        return torch.stack([found.mean, found.joint])[:, : ensemble.width].numpy()

    both = np.concatenate([*map(predicted, chunked(np.arange(len(inputs)), _ROWS_AT_ONCE))], axis=-1)
    blend, joint = both.reshape(2, ensemble.width, -1, len(cells)).transpose(0, 2, 1, 3)
    return Blanked(blend, joint, ~np.isnan(cells.T))


def least_distrust(inputs: Floats) -> Floats:
    """[predictors] for `Ensemble.distrust`, from the training rows.

    Only the joint model trains with cells hidden. The others take a blank to mean what it did in training,
    which at a site that does not record the column it does not. So the rarer the blank, the less they count,
    down to a tenth of their weight for a patient of whom nothing is known.
    """
    return np.asarray(9 / inputs.shape[1] * (1 - np.isnan(inputs).mean(axis=0)) ** 4)


def distrust_of(ensemble: Ensemble, cohort: Cohort) -> Floats:
    """[predictors]. One that is seldom blank gets more if the others then stray from the joint model.

    A regression on collinear columns is wildly wrong without one of them.
    """
    blanked = with_each_blank(ensemble, cohort)
    gaps = np.mean((blanked.blend - blanked.joint) ** 2, axis=(1, 2)) + 1e-300
    is_seldom_blank = np.isnan(cohort.inputs).mean(axis=0) < RARELY_BLANK
    strays = (gaps[1:] / gaps[0] - 1).clip(max=1e12) * is_seldom_blank
    return np.asarray(np.maximum(least_distrust(cohort.inputs), strays))
