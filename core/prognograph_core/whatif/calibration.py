"""Bring a group's simulated outcome to the rate that the training table shows for it.

The chain's model of the predictors is never exact, and in a large table its errors outgrow the table's own.
"""

from collections.abc import Sequence

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.whatif.mechanisms import Band, Mechanism
from prognograph_core.whatif.simulation import Evidence

_TINY = 1e-12


def moved_alike(means: Floats, start: Floats, end: Floats, are_probabilities: bool) -> Floats:
    """`means`, [..., k], by the odds ratio that takes `start` to `end`, or for a number by the difference."""
    if not are_probabilities:
        return means + end - start
    odds = (means + _TINY) * (end + _TINY) / (start + _TINY)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def calibrated(
    simulated: Floats, mechanisms: Sequence[Mechanism], evidence: Evidence, are_probabilities: bool
) -> tuple[Floats, bool]:
    """The outcome's [k] outputs for the patients that `evidence` means, and whether the table has just those.

    Several conditions share the correction, as the more is given, the less is left to simulate.
    """
    given = [*evidence.known, *evidence.within]
    if not given:
        everyone = mechanisms[-1].bands
        return (np.array(everyone[0].observed), True) if everyone else (simulated, False)
    answers = []
    for node in given:
        bands, coding = mechanisms[node].bands, mechanisms[node].coding
        shares = np.array(
            [band.share * _overlap(band, node, evidence, bool(coding.levels)) for band in bands]
        )
        if not shares.sum():
            answers.append(simulated)
            continue
        observed = np.average([band.observed for band in bands], axis=0, weights=shares)
        if coding.levels and len(given) == 1:
            return observed, True
        expected = np.average([band.simulated for band in bands], axis=0, weights=shares)
        answers.append(moved_alike(simulated, expected, observed, are_probabilities))
    return np.mean(answers, axis=0), False


def _overlap(band: Band, node: int, evidence: Evidence, has_levels: bool) -> float:
    """The share of the band that the evidence takes in. One value of a number takes in none."""
    if node in evidence.known:
        return float(has_levels and evidence.known[node].item() == band.low)
    if has_levels:
        return float(evidence.within[node][int(band.low)])
    low, high = evidence.within[node].clip(band.low, band.high)
    return float((high - low) / (band.high - band.low))
