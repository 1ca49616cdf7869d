"""A patient's risk at every time: each cause's cumulative incidence at some knots, and what lies between."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from prognograph_core.columns.cells import Floats

_TINY = 1e-12


class RiskCurve(BaseModel, frozen=True):
    """Risk is 0 at the first of `times`, and hazards are constant between them.

    A model gives [rows, causes × intervals]: the incidence at each later time, of the event and then
    of each `competing` ending. `observed` is the event's in the training table, at every time.
    """

    times: tuple[float, ...]
    competing: tuple[str, ...] = ()
    observed: tuple[float, ...] = ()

    @property
    def causes(self) -> int:
        return 1 + len(self.competing)

    @property
    def intervals(self) -> int:
        return len(self.times) - 1

    def at(self, incidence: Floats, horizons: Sequence[float] | Floats) -> Floats:
        """[rows, causes × intervals] -> [rows, causes, horizons]"""
        curves = self._from_zero(incidence)
        index = np.searchsorted(self.times[1:-1], horizons, "right")
        times = np.array(self.times)
        elapsed = (horizons - times[index]) / (times[index + 1] - times[index])
        before, after = curves[:, :, index], curves[:, :, index + 1]
        hazard = _hazard(before, after)
        return np.asarray(
            np.minimum(before + (after - before) * np.expm1(-hazard * elapsed) / np.expm1(-hazard), after)
        )

    def hazards(self, incidence: Floats) -> Floats:
        """[rows, causes × intervals] -> [rows, causes, intervals], each over its whole interval."""
        curves = self._from_zero(incidence)
        rises = np.diff(curves).clip(_TINY)
        return np.asarray(_hazard(curves[:, :, :-1], curves[:, :, 1:]) * rises / rises.sum(1, keepdims=True))

    def _from_zero(self, incidence: Floats) -> Floats:
        curves = np.zeros((len(incidence), self.causes, len(self.times)))
        curves[:, :, 1:] = incidence.reshape(len(incidence), self.causes, self.intervals)
        return curves


def incidence_of(hazards: Floats) -> Floats:
    """[..., causes, intervals] -> each cause's cumulative incidence at the end of each interval."""
    total = hazards.sum(axis=-2, keepdims=True) + _TINY
    ended = np.exp(total - total.cumsum(axis=-1)) * -np.expm1(-total)
    return np.asarray((ended * hazards / total).cumsum(axis=-1))


def _hazard(before: Floats, after: Floats) -> Floats:
    """Of all causes together."""
    free_before, free_after = ((1 - risks.sum(1, keepdims=True)).clip(_TINY) for risks in (before, after))
    return np.asarray(np.log(free_before / free_after).clip(_TINY))
