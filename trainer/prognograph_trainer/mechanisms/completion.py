"""Fill the blanks of a cohort once, so that a column can be regressed on many others."""

from collections.abc import Sequence

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.basis import BasisBuilder, Regressor
from prognograph_trainer.statistics.encoding import MAX_DEVIATIONS, ColumnEncoder, canonical_order
from prognograph_trainer.statistics.glm import Linear
from prognograph_trainer.statistics.imputation import impute
from prognograph_trainer.statistics.regression import MAX_REGRESSION_ROWS, regress
from prognograph_trainer.statistics.sampling import subsample

_SWEEPS = 3


def completed(encoders: Sequence[ColumnEncoder], cells: Floats, causes: Sequence[int]) -> list[Regressor]:
    """cells: [columns, n], with the outcome last. `causes` are the columns that the graph joins to it.

    The outcome is matched on too, or a blank would hide a confounder's part in it.
    """
    order = canonical_order([encoder.column for encoder in encoders])

    def filled(sweeps: int, auxiliary: Sequence[Floats] = ()) -> list[Regressor]:
        generator = np.random.default_rng(0)
        found = impute([encoders[node] for node in order], cells[order], generator, sweeps, auxiliary)
        return [*map(Regressor.of, encoders, np.nan_to_num(found[np.argsort(order)]), strict=True)]

    if not np.isnan(cells[list(causes)]).any() or len(encoders[-1].column.levels) > 2:
        return filled(_SWEEPS)
    rough = filled(sweeps=1)
    rows = subsample(np.flatnonzero(~np.isnan(cells[-1])), MAX_REGRESSION_ROWS)
    builder = BasisBuilder([rough[node].take(rows) for node in causes])
    builder.add_effects(range(len(causes)))
    basis = builder.basis()
    values = basis([rough[node].values for node in causes], cells.shape[1])
    outcome = rough[-1].values[rows].clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    fit = regress(values[:, rows], basis.groups, (outcome - outcome.mean()) / (outcome.std() or 1), Linear)
    # Matching is linear, so it would put the outcome's curves and interactions into the blanks.
    plain = [term for group in basis.groups if group.penalty is None for term in group.terms]
    is_bend = ~np.isin(fit.terms, [0, *plain])
    return filled(_SWEEPS, [(fit.mean[is_bend] @ values[fit.terms[is_bend]])[None]])
