"""What must be said before an effect's figure, and when there can be none."""

from collections.abc import Iterator, Sequence

import numpy as np

from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort.scaling import MAX_DEVIATIONS, robust_scale
from prognograph_trainer.effects.patients import Patients
from prognograph_trainer.effects.results import Analysis, Overlap

_NOTABLE_LACK, _FATAL_LACK = 0.05, 1 / 3
_NOTABLE_IMBALANCE = 0.25
_FEW_EVENTS = 10
_PLACEBO_LEEWAY = 1.5  # of its interval's half width, which chance passes 3 times in 1,000


def check_overlap(patients: Patients, arm: int, overlap: Overlap) -> None:
    if overlap.lacking > _FATAL_LACK:
        narrower = "" if patients.design.population == "treated" else "ask for --population treated, or "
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
            yield (
                f"There is {_lack(patients, contrast.treated, contrast.overlap)}. "
                "For them it is extrapolated."
            )
        if uneven := [own.column for own in contrast.balance if own.after > _NOTABLE_IMBALANCE]:
            yield f"Weighting does not balance {listed(uneven)}, so the estimate leans on the outcome model."
        if (sham := contrast.placebo) and abs(sham.estimate) > _PLACEBO_LEEWAY * (sham.high - sham.estimate):
            yield f"A sham treatment shows an effect of {sham}, so the adjustment is not working."
    if patients.event:
        events = np.bincount(patients.arms, patients.outcome)
        if min(*events, *(np.bincount(patients.arms) - events)) < _FEW_EVENTS:
            yield (
                f"An arm has under {_FEW_EVENTS} patients with, or without, the event: the interval is rough."
            )
    else:
        centre, scale = robust_scale(np.sort(patients.outcome))
        if (distances := np.abs(patients.outcome - centre)).max() > MAX_DEVIATIONS * scale:
            row = np.flatnonzero(patients.used)[distances.argmax()] + 1
            yield f"The outcome in row {row} lies far from the rest, and can decide a mean: check it."


def _lack(patients: Patients, treated: str, overlap: Overlap) -> str:
    whom = "the treated" if patients.design.population == "treated" else "the patients"
    return (
        f"poor overlap: {overlap.lacking:.0%} of {whom} had next to no chance of one of "
        f"{quoted(treated)} and {quoted(patients.levels[0])}"
    )
