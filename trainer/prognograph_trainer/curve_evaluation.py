"""How good whole risk curves are, up to the longest horizon, and what happened to groups by their risk."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.outcome import Incidence, TimeToEvent
from prognograph_trainer.statistics.concordance import concordance
from prognograph_trainer.statistics.sampling import in_order_of
from prognograph_trainer.statistics.uncertainty import Statistic

BRIER_STEPS = 20
_MAX_GROUPS = 4
_GROUP_ROWS, _GROUP_EVENTS = 30, 10
_MIN_AT_RISK = 10


class RiskGroup(NamedTuple):
    """At the curve's knots, for as long as enough of the group are followed."""

    times: Floats
    predicted: Floats
    observed: Floats


class CurveScorer:
    def __init__(self, outcome: Incidence) -> None:
        self._outcome = outcome
        self.horizons = [
            horizon
            for horizon in (outcome.horizon, *outcome.other_horizons)
            if outcome.is_followed_to(horizon)
        ] or [outcome.horizon]
        self._times = np.linspace(outcome.curve.times[0], max(self.horizons), BRIER_STEPS + 1)[1:]

    def statistics(self, predictions: Floats) -> dict[str, Statistic]:
        """Uno's C ranks patients by their risk at the longest horizon, or by the only risk that they have."""
        if predictions.shape[1] == self._outcome.width:
            return self._ranking(predictions[:, 1])
        risks = self._outcome.risks(predictions, self._times)
        values, influences = zip(
            *(
                then.sample.mean((then.values - risk) ** 2)
                for then, risk in zip(self._steps, risks.T, strict=True)
            ),
            strict=True,
        )
        # By trapezoids, from a score of 0 at the start.
        shares = np.append(np.ones(BRIER_STEPS - 1), 0.5) / BRIER_STEPS
        brier = Statistic(float(shares @ values), shares @ influences)
        return self._ranking(risks[:, -1]) | {"integrated_brier": brier}

    def _ranking(self, risks: Floats) -> dict[str, Statistic]:
        found = concordance(self._outcome.follow_up, risks, self._times[-1])
        return {"c_index": found} if found else {}

    def risk_groups(self, predictions: Floats) -> Iterator[RiskGroup]:
        """Equal groups, the lowest risk first."""
        follow_up, times = self._outcome.follow_up, np.array(self._outcome.curve.times)
        patients = np.flatnonzero(follow_up.weights)
        count = min(_MAX_GROUPS, len(patients) // _GROUP_ROWS, self._outcome.effective_size // _GROUP_EVENTS)
        order = in_order_of(self._outcome.risks(predictions[patients], self._times[-1:])[:, 0])
        for rows in map(np.sort, np.array_split(patients[order], max(count, 1))):
            group = follow_up.take(rows)
            shown = times[np.sum(group.time[:, None] >= times, axis=0) >= _MIN_AT_RISK]
            predicted = np.average(
                self._outcome.risks(predictions[rows], shown), axis=0, weights=group.weights
            )
            yield RiskGroup(shown, predicted, group.incidence_before(shown))

    @cached_property
    def _steps(self) -> list[TimeToEvent]:
        return [*self._outcome.as_classes().at_each(self._times.tolist())]
