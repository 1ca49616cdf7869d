"""Uno's concordance: of two patients, how often the one who has the event first had the higher risk."""

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.sampling import Rows
from prognograph_trainer.statistics.survival import EVENT, FollowUp
from prognograph_trainer.statistics.uncertainty import Statistic


def concordance(follow_up: FollowUp, risks: Floats, horizon: float) -> Statistic | None:
    """Of events before the horizon. A patient with a competing event outlasts every case (Wolbers's)."""
    time, weights = follow_up.time, follow_up.weights
    ranks = np.unique(risks, return_inverse=True)[1]
    ipcw = (time < horizon) / follow_up.chance_observed(time).clip(1e-9)
    cases = weights * (follow_up.cause == EVENT) * ipcw
    # Being lost at the time of an event is outlasting it.
    end = np.where(follow_up.cause == EVENT, time, np.nextafter(time, np.inf))
    pairs = _pairs(time, cases * ipcw, end, weights, ranks)
    if follow_up.has_late_entry:
        pairs -= _pairs(time, cases * ipcw, np.nextafter(follow_up.entry, np.inf), weights, ranks)
    if np.any(follow_up.cause > EVENT):
        pairs += _pairs(-time, cases, -time, weights * (follow_up.cause > EVENT) * ipcw, ranks)
    concordant, comparable = pairs
    if comparable.sum() < 1e-6:
        return None
    value = float(concordant.sum() / comparable.sum())
    return Statistic(value, 2 * (concordant - value * comparable) / comparable.sum())


def _pairs(case_keys: Floats, cases: Floats, control_keys: Floats, controls: Floats, ranks: Rows) -> Floats:
    """[2, rows] the weight of each row's concordant pairs and of all its pairs, in either part.

    A pair is a case, and a control with a higher key.
    """
    rows = np.concatenate([np.flatnonzero(cases), np.flatnonzero(controls)])
    is_case = np.arange(len(rows)) < np.count_nonzero(cases)
    order = np.argsort(np.where(is_case, case_keys[rows], control_keys[rows])[::-1], kind="stable")
    rows, is_case = rows[::-1][order], is_case[::-1][order]  # at one key, the controls come first
    cases, controls = cases[rows] * is_case, controls[rows] * ~is_case
    higher_before = _lower_before(ranks.max() - ranks[rows], cases)
    lower_after = _lower_before(ranks[rows][::-1], controls[::-1])[::-1]
    concordant = controls * higher_before + cases * lower_after
    comparable = controls * cases.cumsum() + cases * controls[::-1].cumsum()[::-1]
    return np.array([np.bincount(rows, part, len(ranks)) for part in (concordant, comparable)], float)


def _lower_before(ranks: Rows, weights: Floats) -> Floats:
    """At each position, the weight of the earlier ones with a lower rank. A tie counts a half.

    Two ranks are told apart at the first bit in which they differ, so it takes one sort for each bit.
    """
    found = _earlier_in_group(ranks, weights) / 2
    for bit in range(int(ranks.max(initial=0)).bit_length()):
        is_high = (ranks >> bit) & 1
        found += is_high * _earlier_in_group(ranks >> (bit + 1), weights * (1 - is_high))
    return found


def _earlier_in_group(groups: Rows, weights: Floats) -> Floats:
    order = np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")
    earlier = weights[order].cumsum() - weights[order]
    starts = np.diff(groups[order], prepend=-1) > 0
    found = np.empty(len(groups))
    found[order] = earlier - earlier[starts][starts.cumsum() - 1]
    return found
