"""What follow-up adds to a contrast: adjusted curves, restricted mean survival and the competing endings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prognograph_core.intervals import Interval
from prognograph_trainer.cohort.outcome import Number, TimeToEvent
from prognograph_trainer.effects.aipw import Aipw, compare, pooled_mean
from prognograph_trainer.effects.censored import CURVE_POINTS, PseudoValues, curve_times
from prognograph_trainer.effects.outcomes import PseudoRisk
from prognograph_trainer.effects.results import CurvePoint


def over_time(
    outcome: TimeToEvent, imputations: Sequence[tuple[Aipw, PseudoValues]], arm: int
) -> dict[str, Any]:
    """Fields of a `Contrast`."""

    def of(quantity: int, kind: type[PseudoRisk | Number] = PseudoRisk) -> list[Aipw]:
        return [
            replace(
                aipw,
                outcome=kind(outcome.column, found.values[quantity], aipw.outcome.sample),
                expected=found.expected[quantity],
            )
            for aipw, found in imputations
        ]

    points = [*map(of, range(CURVE_POINTS))]
    means = [[(aipw.outcome, aipw.means(arm)) for aipw in point] for point in points]
    treated, control = (
        _never_falling([pooled_mean([(risks, pair[side]) for risks, pair in point]) for point in means])
        for side in (0, 1)
    )
    curve = (
        CurvePoint(
            time=time,
            treated=a,
            control=b,
            difference=_centred(compare(point, arm).difference, a.estimate - b.estimate),
        )
        for time, point, a, b in zip(curve_times(outcome.horizon), points, treated, control, strict=True)
    )
    return {
        "curve": tuple(curve),
        "restricted_mean": compare(of(-1, Number), arm),
        "competing": {
            name: compare(of(index), arm) for index, name in enumerate(outcome.competing, CURVE_POINTS)
        },
    }


def _never_falling(risks: Sequence[Interval]) -> list[Interval]:
    """Each time is estimated alone, so a curve can dip by chance. Its end stays."""
    ordered = np.minimum.accumulate([risk.estimate for risk in reversed(risks)])[::-1]
    return [*map(_centred, risks, ordered, strict=True)]


def _centred(interval: Interval, estimate: float) -> Interval:
    return Interval.of(estimate, min(interval.low, estimate), max(interval.high, estimate))
