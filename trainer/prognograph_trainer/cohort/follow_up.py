"""From an event and a time to the risk of that event before a horizon."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats, Values
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort.censoring import Censoring
from prognograph_trainer.cohort.events import Endings
from prognograph_trainer.cohort.typed_table import TypedTable

# With a smaller share followed to the horizon, a few patients would stand for everyone.
_MIN_FOLLOWED = 0.1
_LARGEST_WEIGHT = 30
_MAX_UNREPRESENTED = 0.025
_MAX_LEVELS = 40
_MIN_LEVEL_ROWS = 30
_MAX_BANDS = 6
_MIN_BAND_ROWS = 250


class Weighting(NamedTuple):
    weights: Floats
    depends_on: tuple[str, ...]


@dataclass(frozen=True)
class FollowUp:
    """Patients with an event before the horizon, and those lost before it. The rest had none."""

    time: Floats
    horizon: float
    had_event: NDArray[np.bool_]
    lost: NDArray[np.bool_]
    events_at_horizon: int

    @classmethod
    def of(cls, study: Study, time: Floats, endings: Endings) -> "FollowUp":
        horizon = float(np.median(time) if study.horizon == "median" else study.horizon or 0)
        if not np.any(time >= horizon):
            raise _beyond_follow_up(study, horizon)
        early = time < horizon
        at_horizon = int(np.sum(endings.event & (time == horizon)))
        return cls(time, horizon, endings.event & early, endings.censored & early, at_horizon)

    def ripe(self, study: Study, periods: NDArray[np.intp]) -> NDArray[np.bool_]:
        """The patients of those periods, such as years, that have been followed for long enough."""
        ripe = self._censoring(periods, slice(None)).followed().to_horizon >= _MIN_FOLLOWED
        if not ripe.any():
            raise _beyond_follow_up(study, self.horizon)
        return ripe

    def weighting(
        self, periods: NDArray[np.intp], ripe: NDArray[np.bool_], predictors: TypedTable
    ) -> Weighting:
        """For the ripe rows. A patient whose outcome is known also stands for like ones who were lost."""
        lost = self.lost[ripe]
        if not lost.any():
            return Weighting(np.ones(len(lost)), ())
        followed = self._censoring(periods, ripe).followed(predictors)
        for column, cells in zip(predictors.columns, predictors.cells.T, strict=True):
            if column.name in followed.depends_on and self._unrepresented(ripe, cells) > _MAX_UNREPRESENTED:
                raise InputError(
                    f"for some values of {quoted(column.name)}, nobody is followed to the horizon, "
                    "so their risk cannot be learnt: pass a year or date of entry to --year, "
                    "leave the column out with --ignore, or shorten --horizon"
                )
        return Weighting(~lost / followed.to_own_time.clip(1 / _LARGEST_WEIGHT), followed.depends_on)

    def _unrepresented(self, ripe: NDArray[np.bool_], cells: Floats) -> float:
        """The share of patients who were lost with nobody of their band of a column left to stand for them.

        Only a band's events would then have any weight, and the model would learn a risk of 100% for it.
        """
        _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
        bands = np.zeros(len(ripe), np.intp)
        if len(counts) <= _MAX_LEVELS:  # such as years or sites
            bands[ripe] = np.where(counts[codes] >= _MIN_LEVEL_ROWS, codes, -1)
        else:
            # Wide, since luck alone can leave nobody at the far end of a measurement.
            count = np.clip(len(cells) // _MIN_BAND_ROWS, 2, _MAX_BANDS)
            bands[ripe] = counts.cumsum()[codes] * count // (len(cells) + 1)
        followed = self._censoring(bands, ripe).followed()
        return float(1 - np.mean(~self.lost[ripe] / followed.to_own_time.clip(1e-9)))

    def _censoring(self, periods: NDArray[np.intp], rows: NDArray[np.bool_] | slice) -> Censoring:
        return Censoring(self.time[rows].clip(max=self.horizon), self.lost[rows], periods[rows])


def times_of(name: str, values: Values) -> Floats:
    try:
        time = Column(name=name, kind="number").encode(values)
    except InputError as error:
        raise InputError(f"--time takes the length of follow-up: {error}") from None
    if np.any(time < 0):
        raise InputError(f"the time {quoted(name)} is negative in row {np.argmax(time < 0) + 1}")
    return time


def _beyond_follow_up(study: Study, horizon: float) -> InputError:
    return InputError(
        f"the horizon {horizon:g} is beyond follow-up: under {_MIN_FOLLOWED:.0%} of patients are followed "
        f"that long. Give a shorter one, in the units of {quoted(study.time or '')}"
    )
