"""The one imputer: chained predictive mean matching, which fills a blank from a patient who is alike."""

from collections.abc import Sequence

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.sampling import Mask, sample_levels

_DONORS = 10  # on each side of a patient's predicted value
_MAX_FITTED_ROWS = 10_000


def impute(
    encoders: Sequence[ColumnEncoder],
    cells: Floats,
    generator: np.random.Generator,
    sweeps: int,
    auxiliary: Sequence[np.ndarray] = (),
) -> Floats:
    """One random completion of `cells`, [columns, n]. Each of `auxiliary` is [k, n] more to match on."""
    cells = cells.copy()
    blanks = {index: blank for index, blank in enumerate(np.isnan(cells)) if blank.any() and not blank.all()}
    if not blanks:
        return cells
    for index, blank in blanks.items():
        cells[index, blank] = generator.choice(cells[index, ~blank], blank.sum())
    terms = [encoder.linear_terms(column) for encoder, column in zip(encoders, cells, strict=True)]
    constant = np.ones((1, cells.shape[1]))
    for index, blank in list(blanks.items()) * (sweeps if len(blanks) > 1 else 1):
        design = np.vstack([constant, *auxiliary, *terms[:index], *terms[index + 1 :]], dtype=np.float32)
        cells[index, blank] = _matched(encoders[index], cells[index], blank, design, generator)
        terms[index] = encoders[index].linear_terms(cells[index])
    return cells


def _matched(
    encoder: ColumnEncoder, cells: Floats, blank: Mask, design: np.ndarray, generator: np.random.Generator
) -> Floats:
    """The fit is to a bootstrap sample, so that repeated draws differ by its uncertainty too."""
    rows = generator.choice(np.flatnonzero(~blank), min(int(np.sum(~blank)), _MAX_FITTED_ROWS))
    is_nominal = bool(encoder.column.levels) and len(encoder.distinct) > 2
    targets = cells[rows, None] == encoder.distinct if is_nominal else encoder.linear_terms(cells[rows]).T
    fitted = design[:, rows].astype(np.float64)
    weights = np.linalg.solve(fitted @ fitted.T + 1e-3 * np.eye(len(fitted)), fitted @ targets)
    predicted = weights.T.astype(np.float32) @ design
    if is_nominal:
        return encoder.distinct[sample_levels(predicted[:, blank].clip(1e-6), generator)]
    predicted = predicted[0] + generator.normal(0, 1e-6, len(blank))  # or all who tie would share donors
    order = np.argsort(predicted[~blank])
    donors = np.searchsorted(predicted[~blank][order], predicted[blank]).clip(_DONORS, len(order) - _DONORS)
    donors += generator.integers(-_DONORS, _DONORS, len(donors))
    ranks = donors.clip(0, len(order) - 1)
    ranked = cells[~blank][order]
    return np.asarray(ranked[ranks])
