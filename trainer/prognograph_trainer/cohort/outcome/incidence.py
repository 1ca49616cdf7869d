"""The time to an event, as each cause's whole curve of risk. Predictions are p_0, p_1 and the curve."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.curve import RiskCurve
from prognograph_trainer.cohort.outcome.time_to_event import TimeToEvent
from prognograph_trainer.statistics.glm import Likelihood, Poisson
from prognograph_trainer.statistics.survival import CENSORED, EVENT, Exposure, FollowUp
from prognograph_trainer.statistics.uncertainty import Statistic, kish_size

OTHER_ENDING = "other"


@dataclass(frozen=True, eq=False)
class Incidence(TimeToEvent):
    risk_curve: RiskCurve

    @classmethod
    def of(cls, outcome: TimeToEvent, curve: RiskCurve) -> Incidence:
        return cls(**vars(outcome.as_classes()), risk_curve=curve)

    @property
    def curve(self) -> RiskCurve:
        return self.risk_curve

    @property
    def fit_weights(self) -> Floats:
        return self.episodes.weights

    @property
    def informative_size(self) -> float:
        """Precision rests on the events."""
        of_events = self.fit_weights[self.episodes.cause != CENSORED]
        return float(
            self.fit_weights.sum() * (of_events.sum() / (of_events @ of_events) if of_events.any() else 1)
        )

    @cached_property
    def by_cause(self) -> FollowUp:
        """The episodes, with causes as the curve numbers them. One that it does not know has no hazard."""
        known = {name: code for code, name in enumerate(self.curve.competing, EVENT + 1)}
        codes = [
            CENSORED,
            EVENT,
            *(known.get(name, known.get(OTHER_ENDING, CENSORED)) for name in self.competing),
        ]
        return replace(self.episodes, cause=np.array(codes)[self.episodes.cause])

    @cached_property
    def exposure(self) -> Exposure:
        return self.by_cause.exposure(np.array(self.curve.times))

    def values_for_search(self) -> Floats:
        return self._most_telling.values_for_search()

    @cached_property
    def _most_telling(self) -> TimeToEvent:
        """At the knot where both classes are largest. The first horizon may have few events."""

        def size(then: TimeToEvent) -> float:
            return (
                float(1 / np.sum(1 / kish_size(then.targets.T * then.weights))) if then.effective_size else 0
            )

        knots = [time for time in self.curve.times[1:] if self.is_followed_to(time)]
        return max(map(self.at, [self.horizon, *knots]), key=size)

    def predictions_of(self, incidence: Floats) -> Floats:
        """[rows, causes, intervals] -> all that a model gives but its spread."""
        flat = incidence.reshape(len(incidence), self.curve.causes * self.curve.intervals)
        risk = self.curve.at(flat, [self.horizon])[:, 0]
        return np.hstack([1 - risk, risk, flat])

    def risks(self, predictions: Floats, horizons: Floats) -> Floats:
        """[rows, horizons] of the event."""
        return self.curve.at(predictions[:, self.width :], horizons)[:, 0]

    def statistics(self, predictions: Floats) -> dict[str, Statistic]:
        return super().statistics(predictions[:, : self.width])

    def fit_loss(self, predictions: Floats) -> float:
        """The negative log likelihood of the times."""
        hazards = self.curve.hazards(predictions[:, self.width :])
        losses = hazards * self.exposure.shares[:, None] - self.exposure.events(self.curve.causes) * np.log(
            hazards
        )
        return float(np.average(losses.sum(axis=(1, 2)), weights=self.fit_weights))

    def _scores(self, predictions: Floats) -> Floats:
        """[rows, intervals, causes]"""
        return np.log(self.curve.hazards(predictions[:, self.width :])).mT

    def _shifted(self, offset: Floats, scores: Floats) -> tuple[Likelihood, float]:
        shares, events = self.exposure.shares, self.exposure.events(self.curve.causes)
        rows, intervals, causes = cells = np.nonzero((shares > 0)[:, :, None] | events.mT)
        design = np.vstack([scores[cells], causes == np.arange(self.curve.causes)[:, None]])
        log_exposure = np.log(shares[rows, intervals].clip(1e-9))
        return Poisson(
            design, events.mT[cells].astype(float), self.fit_weights[rows], offset[cells] + log_exposure
        ), 1
