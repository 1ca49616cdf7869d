"""One result from those of several imputations, by Rubin's rules."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from prognograph_core.intervals import Interval
from prognograph_trainer.effects.results import Comparison


def pooled(comparisons: Sequence[Comparison]) -> Comparison:
    ratios = [own.ratio for own in comparisons if own.ratio]
    return Comparison(
        difference=_interval([own.difference for own in comparisons]),
        ratio=_interval(ratios, in_logs=True) if len(ratios) == len(comparisons) else None,
        treated_mean=float(np.mean([own.treated_mean for own in comparisons])),
        control_mean=float(np.mean([own.control_mean for own in comparisons])),
    )


def _interval(intervals: Sequence[Interval], in_logs: bool = False) -> Interval:
    count, ends = len(intervals), np.array([[own.estimate, own.high] for own in intervals])
    if count == 1:
        return intervals[0]
    estimates, highs = (np.log(ends) if in_logs else ends).T
    within, between = np.mean((highs - estimates) ** 2) / 1.96**2, (1 + 1 / count) * estimates.var(ddof=1)
    freedom = (count - 1) * (1 + min(within / (between or 1e-300), 1e6)) ** 2
    found = estimates.mean() + stdtrit(freedom, 0.975) * np.sqrt(within + between) * np.array([0, -1, 1])
    estimate, low, high = np.exp(found.clip(max=50)) if in_logs else found
    return Interval(estimate=estimate, low=low, high=high)
