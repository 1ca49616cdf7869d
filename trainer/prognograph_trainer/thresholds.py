"""What comes of acting for the patients whose risk reaches a threshold."""

import numpy as np

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.intervals import Metrics
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.statistics.sampling import Mask
from prognograph_trainer.statistics.uncertainty import Statistic

_MIN_SHARE_FOLLOWED = 0.9


def at_threshold(outcome: Outcome, risks: Floats, threshold: float) -> Metrics:
    """A measure is left out if its denominator has so few patients that it would describe one."""
    output = outcome.main_output
    flagged, is_case = risks >= threshold, outcome.targets[:, output] > 0
    true_positive, false_positive = _shares(outcome, output, flagged)
    false_negative, true_negative = _shares(outcome, output, ~flagged)
    proportions = {
        "flagged": (
            true_positive.plus(false_positive),
            true_negative.plus(false_negative),
            np.ones_like(flagged),
        ),
        "sensitivity": (true_positive, false_negative, is_case),
        "specificity": (true_negative, false_positive, ~is_case),
        "ppv": (true_positive, false_positive, flagged),
        "npv": (true_negative, false_negative, ~flagged),
    }
    sample = outcome.sample
    found = {
        name: sample.wilson_interval(part.over(part.plus(rest)), size)
        for name, (part, rest, among) in proportions.items()
        if (size := sample.patients_among(among)) >= MIN_PATIENTS and part.value + rest.value > 0
    }
    benefit = _net_benefit(true_positive, false_positive, threshold)
    return found | {"net_benefit": sample.estimate(benefit).interval()}


def net_benefit(outcome: Outcome, risks: Floats, output: int, thresholds: Floats) -> Floats:
    """Vickers and Elkin's: true positives, less false ones at the threshold's odds, for each patient."""
    return np.array([_net_benefit(*_shares(outcome, output, risks >= t), t).value for t in thresholds])


def _net_benefit(true_positive: Statistic, false_positive: Statistic, threshold: float) -> Statistic:
    return true_positive.minus(false_positive.scaled(threshold / (1 - threshold)))


def _shares(outcome: Outcome, output: int, marked: Mask) -> tuple[Statistic, Statistic]:
    """Of all patients, those who are marked and have the event, and those who are marked and do not.

    The event's rate is the marked patients' own Kaplan-Meier or Aalen-Johansen estimate, where they have one.
    """
    share = outcome.sample.mean(marked * 1.0, outcome.population_weights)
    part = outcome.take(marked)
    alone = part.reweighted()
    if alone.population_weights.sum() >= _MIN_SHARE_FOLLOWED * part.population_weights.sum():
        part = alone
    rate = part.sample.mean((part.values == output) * 1.0)
    influence = np.zeros(len(outcome))
    influence[marked] = rate.influence
    cases = share.times(Statistic(rate.value, influence))
    return cases, share.minus(cases)
