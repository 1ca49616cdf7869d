"""Each patient's effect, with an interval that also allows for what the outcome model left out."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.coding import REGRESSOR_BOUND
from prognograph_trainer.effects.aipw import Aipw
from prognograph_trainer.effects.nuisances import OutcomeModel
from prognograph_trainer.statistics.basis import Basis, BasisBuilder, Regressor, by_relevance
from prognograph_trainer.statistics.regression import MAX_REGRESSION_ROWS
from prognograph_trainer.statistics.sampling import chunked, subsample
from prognograph_trainer.statistics.uncertainty import as_equal_rows, critical_value

# The deviation of what is left of the effects, in that of the noise. Each is as likely beforehand.
_MISFITS = np.linspace(0.01, 1, 50) ** 2 * 2
_ROWS_AT_ONCE = 10_000


def individual_effects(aipw: Aipw, inputs: Sequence[Regressor], models: Sequence[OutcomeModel]) -> Floats:
    """[n, effect and its two ends] for the main arm, from the folds' models, which share most of their rows.

    A model keeps only the modifiers that are clear, and would be sure that the rest are 0. So its held-out
    errors are searched for two kinds of misfit: any line, curve or pair; and what grows with its own effect.
    """
    effects, variances = np.stack([model.effects(np.arange(len(aipw.arms)), 1) for model in models], 1)
    general = BasisBuilder(inputs)
    general.add_effects(by_relevance(inputs, aipw.outcome.values, effects.mean(axis=0)))
    missed, doubt = _misfit(aipw, inputs, general.basis())

    held_out = aipw.expected[1] - aipw.expected[0]
    index = (held_out - held_out.mean()) / (held_out.std() + 1e-9 * aipw.outcome.unit)
    with_index = [Regressor(index.clip(-REGRESSOR_BOUND, REGRESSOR_BOUND)), *inputs]
    growing = BasisBuilder(with_index)
    growing.add_curve(0, [0], penalty=0)
    growing.add([(1, factor) for column in range(len(with_index)) for factor in growing.plain(column)[:4]])
    _, more_doubt = _misfit(aipw, with_index, growing.basis())
    half = critical_value() * np.sqrt(variances.mean(axis=0) + effects.var(axis=0) + doubt + more_doubt)
    return np.asarray((effects.mean(axis=0) + missed)[:, None] + half[:, None] * [0, -1, 1])


def _misfit(aipw: Aipw, inputs: Sequence[Regressor], basis: Basis) -> Floats:
    """[2, n] the posterior mean and variance of each patient's effect less the model's.

    The errors are regressed on the basis times the centred treatment (an R-learner), under one prior
    whose size is averaged over.
    """
    rows = subsample(np.flatnonzero(aipw.arms < 2), MAX_REGRESSION_ROWS)
    arms, roots = aipw.arms[rows], np.sqrt(as_equal_rows(aipw.outcome.weights[rows]))
    errors = (aipw.outcome.values[rows] - aipw.expected[arms, rows]) * roots
    centred = (arms - aipw.propensities[1, rows] / aipw.propensities[:2, rows].sum(axis=0)) * roots
    values = basis([regressor.values[rows] for regressor in inputs], len(rows))
    means = values.mean(axis=1, keepdims=True)
    scale = np.sqrt(values.var(axis=1).sum()) or 1
    design = (values - means) / scale * centred
    strengths, axes = np.linalg.eigh(design @ design.T)
    along = axes.T @ (design @ errors)

    shrunk = 1 / (strengths.clip(0) + _MISFITS[:, None] ** -2)  # [misfits, axes]
    noise = (errors @ errors - shrunk @ along**2) / len(rows) + 1e-12
    log_evidence = (np.log(shrunk / _MISFITS[:, None] ** 2).sum(axis=1) - len(rows) * np.log(noise)) / 2
    posterior = softmax(log_evidence)
    found = []
    for part in chunked(np.arange(len(aipw.arms)), _ROWS_AT_ONCE):
        terms = axes.T @ (
            (basis([regressor.values[part] for regressor in inputs], len(part)) - means) / scale
        )
        found.append([(posterior @ shrunk * along) @ terms, (posterior * noise) @ shrunk @ terms**2])
    return np.hstack(found)
