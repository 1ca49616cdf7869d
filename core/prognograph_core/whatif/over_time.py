"""From answers at a few horizons to those at any time. Arrays are [centre, low and high; rows; times].

An intervention gives three rows: with it, without, and the difference.
"""

import numpy as np

from prognograph_core.columns.cells import Floats


def never_falling(risks: Floats, fixed: int) -> Floats:
    """Each horizon has a regression of its own, so their answers can cross. That at `fixed` stays."""
    ordered = risks.copy()
    ordered[0, :2, fixed:] = np.maximum.accumulate(risks[0, :2, fixed:], axis=1)
    ordered[0, :2, fixed::-1] = np.minimum.accumulate(risks[0, :2, fixed::-1], axis=1)
    return _around_centres(ordered)


def between(risks: Floats, known: Floats, wanted: Floats) -> Floats:
    """`known` and `wanted` are the risks of some curve at the answers' times, and at the wanted ones.

    Cumulative hazards are in step with that curve's between the answers, and in proportion to it beyond them.
    """
    scale, at = (_cumulative_hazard(np.append(0, known)), _cumulative_hazard(wanted))
    scale += 1e-12 * np.arange(len(scale))
    weights = np.array([np.interp(at, scale, unit) for unit in np.eye(len(scale))[1:]])
    weights *= np.maximum(at / scale[-1], 1)
    # Before the first answer there are fewer events to go by, so an interval narrows only by their root.
    margin_weights = weights * np.sqrt(np.maximum(scale[1] / at.clip(1e-12), 1))
    hazards = _cumulative_hazard(risks[:, :2])
    found = -np.expm1(-(hazards[0] @ weights + (hazards - hazards[0]) @ margin_weights).clip(0))
    if risks.shape[1] > 2:
        difference = found[0, 0] - found[0, 1] + (risks[:, 2] - risks[0, 2]) @ margin_weights
        found = np.concatenate([found, difference.clip(-1, 1)[:, None]], axis=1)
    return _around_centres(found)


def _cumulative_hazard(risks: Floats) -> Floats:
    return np.asarray(-np.log1p(-risks.clip(0, 1 - 1e-12)))


def _around_centres(risks: Floats) -> Floats:
    if risks.shape[1] > 2:
        risks[0, 2] = risks[0, 0] - risks[0, 1]
    return np.array([risks[0], risks.min(axis=0), risks.max(axis=0)])
