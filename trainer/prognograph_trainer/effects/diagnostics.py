"""How far to trust an estimate: overlap, balance and hidden confounding, and what to say of them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.effects.aipw import Aipw
from prognograph_trainer.effects.censored import MIN_CHANCE
from prognograph_trainer.effects.patients import Covariates, Patients
from prognograph_trainer.effects.results import Analysis, Balance, Comparison, Overlap, Sensitivity

_BINS = 20
_NOTABLE_LACK, _FATAL_LACK = 0.05, 1 / 3
_NOTABLE_IMBALANCE = 0.25
_NOTABLE_BLANKS = 0.1
_PLACEBO_LEEWAY = 1.5  # of its interval's half width, which chance passes 3 times in 1,000


def overlap_of(aipw: Aipw, arm: int) -> Overlap:
    propensities, arms = aipw.propensities, aipw.arms
    no_treatment, no_control = (propensities[side] < aipw.min_propensity(side) for side in (arm, 0))
    lacking = no_control[arms == arm] if aipw.on_treated else no_control | no_treatment
    scores = propensities[arm] / (propensities[arm] + propensities[0])
    treated, control = (
        np.histogram(scores[arms == side], _BINS, (0, 1))[0] / np.sum(arms == side) for side in (arm, 0)
    )
    return Overlap(lacking=lacking.mean(), treated_shares=tuple(treated), control_shares=tuple(control))


def balance_of(aipw: Aipw, arm: int, covariates: Covariates) -> tuple[Balance, ...]:
    """The worst before weighting comes first."""
    plain = [aipw.weights(side, side) for side in (arm, 0)]
    contrasts = np.array([a / a.sum() - b / b.sum() for a, b in (plain, aipw.arm_weights(arm))])
    worst: dict[str, Floats] = {}
    for name, (cells, levels, is_ordered) in covariates:
        for values in [cells] if is_ordered else (cells == level for level in range(levels)):
            spread = math.sqrt(np.mean([values[aipw.arms == side].var() for side in (arm, 0)]))
            gaps = contrasts @ values
            standardised = np.abs(gaps) / (spread or 1)
            worst[name] = np.maximum(worst.get(name, 0), standardised)
    found = (Balance(column=name, before=before, after=after) for name, (before, after) in worst.items())
    return tuple(sorted(found, key=lambda balance: -balance.before))


def sensitivity_of(aipw: Aipw, arm: int, comparison: Comparison) -> Sensitivity:
    """The omitted-variable bound of Chernozhukov and others (2022), and VanderWeele and Ding's E-value."""
    residuals = aipw.outcome.values - aipw.expected[aipw.arms, np.arange(len(aipw.arms))]
    shares, by_arm = (
        w / w.sum(axis=-1, keepdims=True) for w in (aipw.outcome.weights, aipw.arm_weights(arm))
    )
    reach = math.sqrt(shares @ residuals**2 * np.sum(by_arm**2 / shares))

    def share_to_move(distance: float) -> float:
        squared = (distance / (reach or 1e-300)) ** 2
        return (math.sqrt(squared**2 + 4 * squared) - squared) / 2 if squared < 1e6 else 1

    difference, ratio = comparison.difference, comparison.ratio
    larger = ratio and max(ratio.estimate, 1 / ratio.estimate)
    return Sensitivity(
        reach=reach,
        robustness=share_to_move(difference.estimate),
        robustness_of_interval=share_to_move(max(difference.low, -difference.high, 0)),
        e_value=larger + math.sqrt(larger * (larger - 1)) if larger else None,
    )


def check_overlap(patients: Patients, arm: int, overlap: Overlap) -> None:
    if overlap.lacking > _FATAL_LACK:
        narrower = "" if patients.design.population == "treated" else "ask for `population='treated'`, or "
        if patients.doses is not None:
            narrower = "compare doses that are closer, or "
        raise InputError(
            f"{_lack(patients, patients.levels[arm], overlap)}, so the effect cannot be learnt for them: "
            f"{narrower}keep to patients who could have had either"
        )


def cautions(patients: Patients, analyses: Sequence[Analysis]) -> Iterator[str]:
    if graph := patients.design.graph:
        yield from graph.direction_warnings(patients.design.treatment)
    if len(analyses) > 1:
        yield "The answer depends on how the graph's undirected edges point, so it is a range."
    for contrast in (contrast for analysis in analyses for contrast in analysis.contrasts):
        if contrast.overlap and contrast.overlap.lacking > _NOTABLE_LACK:
            lack = _lack(patients, contrast.treated, contrast.overlap)
            yield f"There is {lack}. For them it is extrapolated."
        if uneven := [balance.column for balance in contrast.balance if balance.after > _NOTABLE_IMBALANCE]:
            yield f"Weighting does not balance {listed(uneven)}, so the estimate leans on the outcome model."
        if (sham := contrast.placebo) and abs(sham.estimate) > _PLACEBO_LEEWAY * (sham.high - sham.estimate):
            yield f"A sham treatment shows an effect of {sham}, so the adjustment is not working."
    known = np.flatnonzero(patients.is_known & (patients.outcome.weights > 0))
    arms = patients.arms[known] if patients.doses is None else np.zeros(len(known), np.intp)
    yield from patients.outcome.take(known).effect_warnings(arms, np.flatnonzero(patients.used)[known])
    if (share := np.mean(~patients.is_known)) > _NOTABLE_BLANKS:
        yield (
            f"The outcome is blank for {share:.0%}. If they were lost over follow-up, they had come through "
            "the early risk, which no weights can mend: give each patient's time instead."
        )


def unknown_outcomes(chance_known: Floats) -> Iterator[str]:
    if (share := np.mean(chance_known < MIN_CHANCE)) > _NOTABLE_LACK:
        yield f"{share:.0%} had next to no chance of a known outcome. For them it is extrapolated."


def check_blanks(patients: Patients) -> None:
    """With no columns to weigh by, weighting for blank outcomes is only leaving them out."""
    blank, arms = ~patients.is_known, patients.arms
    shares = np.bincount(arms, blank) / np.bincount(arms)
    error = math.sqrt(blank.var() * np.sum(1 / np.bincount(arms)))
    if np.ptp(shares) > max(_NOTABLE_BLANKS, 3 * error):
        raise InputError(
            f"the outcome {quoted(patients.design.outcome)} is blank for {shares.max():.0%} with one "
            f"treatment and {shares.min():.0%} with another, so those who are left are not alike. If they "
            "were lost over follow-up, give their times with `time=`. Otherwise pass what decides who is "
            "blank to `adjust=`"
        )


def _lack(patients: Patients, treated: str, overlap: Overlap) -> str:
    whom = "the treated" if patients.design.population == "treated" else "the patients"
    arms = f"{quoted(treated)} and {quoted(patients.levels[0])}"
    return f"poor overlap: {overlap.lacking:.0%} of {whom} had next to no chance of one of {arms}"
