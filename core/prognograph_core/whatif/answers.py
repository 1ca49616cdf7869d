"""From a simulation to estimates and intervals. Arrays are [rows, k], for k outputs of the target.

An intervention gives three rows: with it, without, and the difference.
"""

from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.whatif.calibration import moved_alike
from prognograph_core.whatif.estimation import Simulated
from prognograph_core.whatif.open_orders import Shifts

_T_95 = 2.086  # for MEMBERS − 1 degrees of freedom
_TINY = 1e-12


class Estimates(NamedTuple):
    centre: Floats
    low: Floats
    high: Floats


def anchored(found: Simulated, baseline: Floats, are_probabilities: bool, is_exact: bool = True) -> Simulated:
    """With this baseline, [k]. An intervention keeps its odds ratio, or for a number its difference."""
    centre, members = (
        moved_alike(means, start, baseline, are_probabilities)
        for means, start in ((found.centre, found.centre[-1]), (found.members, found.members[-1, 0]))
    )
    error = found.error
    if is_exact:  # the simulation errs only in the difference
        error = np.outer([1, 0, 1], error[2]) if len(centre) > 1 else 0 * error
    return found._replace(centre=centre, members=members, error=error)


def estimates_of(found: Simulated, are_probabilities: bool) -> Estimates:
    """The intervals hold the uncertainty of the mechanisms and of the simulation."""
    centre, members = (
        np.concatenate([means, means[:1] - means[1:]]) if len(means) > 1 else means
        for means in (found.centre, found.members)
    )
    low, high = _interval(centre, members, found.signal, found.error)
    if are_probabilities:  # on a scale that keeps them between 0 and 1
        risks = slice(0, 2)
        angle = _angle(centre[risks])
        ends = _interval(
            angle,
            _angle(members[risks]),
            found.signal[risks],
            _angle(centre[risks] + found.error[risks]) - angle,
        )
        low[risks], high[risks] = np.sin(np.clip(ends, 0, np.pi / 2)) ** 2
    return Estimates(centre, np.minimum(low, centre), np.maximum(high, centre))


def shifted(
    estimates: Estimates, shifts: Shifts, are_probabilities: bool, is_one_patient: bool, may_be_none: bool
) -> Estimates:
    """With what the simulation left out. The shifts are of everyone's risk, and are scaled to theirs."""
    after, before = estimates.centre[:2]
    moves = np.array(shifts[:3])
    if are_probabilities:
        if before.max() > 1 - _TINY:  # it was observed
            moves = moves / max(before @ shifts.mean, 0.01)
        elif is_one_patient:
            odds = np.exp((moves / shifts.unexplained).clip(-30, 30))
            moves = after * odds / (1 - after + after * odds) - after
        else:
            moves = moves * before * (1 - before) / (shifts.mean * (1 - shifts.mean) + _TINY)
        chances = (after + moves[0]).clip(0)
        moves[0] = chances / chances.sum() - after
    ends = np.array(estimates)
    ends[:, [0, 2]] += moves[:, None]
    if may_be_none:
        lowest, highest = (np.array([ends[end, 1], 0 * before]) for end in (1, 2))
        ends[1, ::2] = np.minimum(ends[1, ::2], lowest)
        ends[2, ::2] = np.maximum(ends[2, ::2], highest)
    if are_probabilities:
        ends[1:, 0] = ends[1:, 0].clip(0, 1)
        ends[1:, 2] = ends[1:, 2].clip(-ends[2, 1], 1 - ends[1, 1])
    return Estimates(ends[0], ends.min(axis=0), ends.max(axis=0))


def _interval(centre: Floats, members: Floats, signal: Floats, error: Floats) -> tuple[Floats, Floats]:
    half = _T_95 * np.sqrt(signal * ((members[:, 1:] - members[:, :1]) ** 2).mean(axis=1) + error**2)
    return centre - half, centre + half


def _angle(chance: Floats) -> Floats:
    return np.asarray(np.arcsin(np.sqrt(chance.clip(0, 1))))
