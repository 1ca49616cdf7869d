"""A column's distribution given its parents, in many simulated patients at once.

Arrays are [members, n], or have 1 for an axis along which nothing varies. `uniforms` lie between 0 and 1.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from prognograph_core.columns.cells import Floats

_TAIL = np.geomspace(4.25, 1e6, 30)
_SCORES = np.concatenate([-_TAIL[::-1], np.linspace(-4, 4, 129), _TAIL])
_SHARES = np.array([NormalDist().cdf(score) for score in _SCORES])
_MIN_SLOPE = 0.05  # of the mean slope, or a pile of equal values would have an infinite density
_TINY = 1e-30
_RARE_PROBABILITY, _RARE_SHARE = 0.01, 0.002


class Noise:
    """A distribution of mean 0, from its quantiles at some normal scores."""

    def __init__(self, scores: Floats, values: Floats) -> None:
        slopes = np.diff(values) / np.diff(scores)
        slopes = slopes.clip(_MIN_SLOPE * np.ptp(values) / np.ptp(scores) + 1e-6)
        steep = slopes[np.searchsorted(scores[1:-1], _SCORES)]
        self._values = np.concatenate([[0], np.cumsum(np.diff(_SCORES) * (steep[1:] + steep[:-1]) / 2)])
        self._values -= np.diff(_SHARES) @ (self._values[1:] + self._values[:-1]) / 2
        # Past four deviations the tail is heavy, so that one absurd value cannot decide an answer.
        size = np.abs(_SCORES)
        self._log_density = -np.where(size < 4, size**2 / 2, 8 + 8 * np.log(size.clip(4) / 4)) - np.log(steep)

    def quantile(self, share: Floats) -> Floats:
        return np.asarray(np.interp(share.clip(1e-6, 1 - 1e-6), _SHARES, self._values))

    def share_below(self, value: Floats) -> Floats:
        return np.asarray(np.interp(value, self._values, _SHARES))

    def log_density(self, value: Floats) -> Floats:
        return np.asarray(np.interp(value, self._values, self._log_density))


@dataclass(frozen=True)
class AdditiveNoise:
    mean: Floats
    noise: Noise

    def draw(self, uniforms: Floats) -> Floats:
        return self.mean if self.noise is _NO_NOISE else self.mean + self.noise.quantile(uniforms)

    def log_likelihood(self, state: Floats) -> Floats:
        return self.noise.log_density(state - self.mean)

    def draw_within(self, allowed: Floats, uniforms: Floats) -> tuple[Floats, Floats]:
        """`allowed` is the two ends. Returns the states, and the log chance of falling there."""
        below, above = (self.noise.share_below(end - self.mean) for end in allowed)
        return self.draw(below + uniforms * (above - below)).clip(*allowed), np.log(above - below + _TINY)

    def counterfactual(self, before: Self, state: Floats) -> Self:
        """For a patient whose state was drawn from `before`: the same noise."""
        return type(self)(self.mean + state - before.mean, _NO_NOISE)

    def likeliest(self) -> Self:
        return type(self)(self.mean[:1], self.noise)

    def is_rare(self, state: Floats) -> Floats:
        return np.asarray(np.abs(self.noise.share_below(state - self.mean) - 0.5) > 0.5 - _RARE_SHARE, float)

    def expected(self) -> Floats:
        """[members, 1, n]"""
        return self.mean[:, None]

    def point_mass(self, state: Floats) -> Floats:
        return state[:, None]


@dataclass(frozen=True)
class Categorical:
    probabilities: Floats  # [members, levels, n]

    def draw(self, uniforms: Floats) -> Floats:
        if self.probabilities.shape[1] == 2:  # a cumulative sum over so short an axis is slow
            first, second = self.probabilities.swapaxes(0, 1)
            return np.asarray(first < uniforms * (first + second), np.intp)
        cumulative = self.probabilities.cumsum(axis=1)
        return np.asarray((cumulative[:, :-1] < (uniforms * cumulative[:, -1])[:, None]).sum(axis=1))

    def log_likelihood(self, state: Floats) -> Floats:
        return np.log(self._probability(state) + _TINY)

    def draw_within(self, allowed: Floats, uniforms: Floats) -> tuple[Floats, Floats]:
        """`allowed` is 1 or 0 for each level."""
        probabilities = self.probabilities * allowed[:, None]
        return Categorical(probabilities).draw(uniforms), np.log(probabilities.sum(axis=1) + _TINY)

    def counterfactual(self, before: Self, state: Floats) -> Self:
        """The level changes as seldom as the new chances allow, and only to one that became likelier."""
        stays = np.minimum(1, self._probability(state) / (before._probability(state) + _TINY))[:, None]
        if self.probabilities.shape[1] == 2:
            return type(self)(np.where(self.point_mass(state), stays, 1 - stays))
        gained = np.maximum(self.probabilities - before.probabilities, 0)
        return type(self)(
            stays * self.point_mass(state)
            + (1 - stays) * gained / (gained.sum(axis=1, keepdims=True) + _TINY)
        )

    def likeliest(self) -> Self:
        return type(self)(self.probabilities[:1])

    def is_rare(self, state: Floats) -> Floats:
        return np.asarray(self._probability(state) < _RARE_PROBABILITY, float)

    def expected(self) -> Floats:
        return self.probabilities

    def point_mass(self, state: Floats) -> Floats:
        """[members, levels, n]"""
        return np.asarray(state[:, None] == np.arange(self.probabilities.shape[1])[:, None], np.float32)

    def _probability(self, state: Floats) -> Floats:
        if state.size == 1:
            return self.probabilities[:, int(state.item())]
        return np.take_along_axis(self.probabilities, state[:, None].astype(np.intp), axis=1)[:, 0]


type Distribution = AdditiveNoise | Categorical
_NO_NOISE = Noise(np.array([-1.0, 1.0]), np.zeros(2))
