"""The joint model as an estimator that takes scikit-survival's target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError
from prognograph_core.scoring.horizons import WHOLE_CURVE, checked_horizons, horizons_of
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.estimators import JointEstimator
from prognograph_trainer.execution.dispatch import Device
from prognograph_trainer.statistics.concordance import concordance
from prognograph_trainer.statistics.survival import CENSORED, EVENT, FollowUp
from prognograph_trainer.tuning.settings import TrainSettings

_MAX_CAUSES = 10


@dataclass(frozen=True)
class TimeFunction:
    """One patient's curve, to call with times as scikit-survival's `StepFunction`. It is `y` at `x`."""

    x: Floats
    y: Floats
    _at: Callable[[Floats], Floats]

    def __call__(self, times: Any) -> Any:
        values = self._at(np.atleast_1d(times))
        return values if np.ndim(times) else values[0]


class JointSurvival(JointEstimator):
    """Predicts the risk of an event at any time within follow-up, and learns a causal graph.

    `horizon` has the times to validate at, by default about the median follow-up. For the other settings
    and attributes, see `JointClassifier`. After `fit`, `unique_times_` has the knots of its curves.

    >>> from prognograph_trainer.simulate import simulate_years
    >>> table = simulate_years(rows=300, years=1, drift=0, seed=0).table
    >>> y = np.rec.fromarrays([table["died"] == 1, table["days"]])
    >>> model = JointSurvival(folds=3).fit(table[["age", "smoker"]], y)
    >>> model.predict_cumulative_incidence(table[["age", "smoker"]], [90, 365]).shape
    (300, 1, 2)
    """

    def __init__(
        self,
        *,
        horizon: float | Sequence[float] | None = None,
        kappas: Sequence[float] = TrainSettings.kappas,
        folds: int = TrainSettings.folds,
        baselines: Sequence[str] = ("cox", *TrainSettings.baselines),
        categorical: Sequence[str] = (),
        knowledge: Knowledge | Path | str | None = None,
        device: Device = "auto",
        ray: str | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            kappas=kappas,
            folds=folds,
            baselines=baselines,
            categorical=categorical,
            knowledge=knowledge,
            device=device,
            ray=ray,
            random_state=random_state,
        )
        self.horizon = horizon

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, entry: Any = None) -> Self:
        """Learn from the predictors `X` and the follow-up `y`.

        Args:
            X, sample_weight, groups: As for `JointClassifier.fit`.
            y: A structured array, or a frame, of two fields: the event and then the time. The event is
                true or false, or a code: 0 for lost, 1 for the event, and higher for competing ones.
            entry: The time at which each row's follow-up began, if that is not 0.
        """
        cause, time = _fields(y)
        if not isinstance(y, pd.DataFrame) and isinstance(X, pd.DataFrame) and len(X) == len(time):
            cause.index = time.index = X.index  # an array goes by position
        columns = {"groups": groups, "sample_weight": sample_weight, "time": time, "entry": entry}
        settings = {
            "horizons": [] if self.horizon is None else np.atleast_1d(self.horizon).tolist(),
            "event": [str(EVENT)],
            "censored": [str(CENSORED)] if np.any(cause == CENSORED) else [],
            "competing": bool(np.all(cause != CENSORED)),
        }
        self._fit(self._cohort(X, cause, cause.to_numpy(int), "categorical", columns, **settings))
        curve = self.bundle_.manifest.curve
        assert curve
        self._curve = curve
        self.unique_times_ = np.array(curve.times[1:])
        self.competing_ = curve.competing
        return self

    def predict(self, X: Any) -> Floats:
        """The risk before the first horizon, so that a higher score means an earlier event."""
        return np.array(self.predict_frame(X)["p_1"])

    def predict_cumulative_incidence(self, X: Any, times: Any = None) -> Floats:
        """[rows, causes, times]: the event's, then each of `competing_`. By default at `unique_times_`."""
        check_is_fitted(self)
        return self._at(self._incidence(X), self.unique_times_ if times is None else np.atleast_1d(times))

    def predict_survival_function(self, X: Any, return_array: bool = False) -> Any:
        """The chance of being free of every event: a function for each row, or [rows, `unique_times_`]."""
        return self._functions(X, lambda risk: 1 - risk, return_array)

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> Any:
        """Of every event together, as `predict_survival_function` gives it."""
        return self._functions(X, lambda risk: -np.log1p(-risk), return_array)

    def score(self, X: Any, y: Any) -> float:
        """Uno's C of `predict`, over the model's follow-up."""
        cause, time = _fields(y)
        found = concordance(
            FollowUp.of(time.to_numpy(float), cause.to_numpy(int)), self.predict(X), self._curve.times[-1]
        )
        if found is None:
            raise InputError("y has no event with a patient who outlasts it")
        return found.value

    def _incidence(self, X: Any) -> Floats:
        return self.predict_frame(X, WHOLE_CURVE).to_numpy()[:, len(self._scorer.schema.output_names) :]

    def _at(self, incidence: Floats, times: Floats) -> Floats:
        checked_horizons(self.bundle_.manifest, horizons_of([np.min(times), np.max(times)]))
        return self._curve.at(incidence, times)

    def _functions(self, X: Any, of_risk: Callable[[Floats], Floats], return_array: bool) -> Any:
        incidence = self._incidence(X)

        def values(rows: Floats, times: Floats) -> Floats:
            return of_risk(self._at(rows, times).sum(axis=1))

        def of_row(row: Floats, times: Floats) -> Floats:
            return np.asarray(values(row[None], times)[0])

        at_knots = values(incidence, self.unique_times_)
        if return_array:
            return at_knots
        return np.array(
            [
                TimeFunction(self.unique_times_, y, partial(of_row, row))
                for row, y in zip(incidence, at_knots, strict=True)
            ]
        )


def _fields(y: Any) -> tuple[pd.Series[Any], pd.Series[Any]]:
    if (
        not (isinstance(y, pd.DataFrame) or getattr(getattr(y, "dtype", None), "names", None))
        or len((frame := pd.DataFrame(y)).columns) != 2
    ):
        raise InputError(
            "y must be a structured array or a frame of two fields: the event, and then the time"
        )
    cause, time = (column for _, column in frame.items())
    if not cause.isin(range(_MAX_CAUSES)).all() and cause.dtype != bool:
        raise InputError(
            "the first field of y must be the event: true or false, or a code from 0 up. The time is the "
            "second"
        )
    return cause, time
