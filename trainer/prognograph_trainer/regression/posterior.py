"""Linear or logistic regression, whose groups of terms are chosen and shrunk by their evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.regression.basis import Group

_ROUNDS = 4
_MAX_ADDED = 6  # groups, in one round
_MAX_STEPS = 25
_VARIANCES = np.geomspace(1e-4, 30, 12)
_FREE_VARIANCE = 25.0
# A group's variance has this many observations' worth of prior, at the value that it starts from.
_PRIOR_WEIGHT = 0.5


@dataclass(frozen=True)
class Posterior:
    """A normal approximation, over the chosen terms of a basis. The first is the constant."""

    terms: Rows
    mean: Floats
    covariance: Floats

    def draws(self, count: int, generator: np.random.Generator) -> Floats:
        """[count, terms]"""
        return generator.multivariate_normal(self.mean, self.covariance, count, "ignore", method="eigh")


def regress(
    values: np.ndarray,
    groups: Sequence[Group],
    target: Floats,
    is_binary: bool,
    weights: Floats | None = None,
) -> Posterior:
    """values: [terms, n]. A number's `target` should be standardised."""
    fit = _Fit(values, target, np.ones(len(target)) if weights is None else weights, is_binary)
    start = 1 if is_binary else 0.25
    fit.add([(group, _FREE_VARIANCE if group.is_free else start) for group in groups if group.price is None])
    waiting = [group for group in groups if group.price is not None]
    for _ in range(_ROUNDS):
        if not (paying := fit.paying(waiting)[:_MAX_ADDED]):
            break
        waiting = [group for group in waiting if all(group is not added for added, _ in paying)]
        fit.add(paying)
        fit.drop_idle()
    return fit.posterior()


class _Fit:
    """Terms are centred, but for the constant. Heavy products are in float32."""

    def __init__(self, values: np.ndarray, target: Floats, weights: Floats, is_binary: bool) -> None:
        self._centres = values @ (weights / weights.sum()).astype(np.float32)
        self._centres[0] = 0
        self._values = values - self._centres[:, None]
        self._target, self._weights, self._is_binary = target, weights, is_binary
        share = (weights @ target + 0.5) / (weights.sum() + 1)
        self._terms, self._group_of = np.zeros(1, np.intp), np.zeros(1, np.intp)
        self._mean = np.array([np.log(share / (1 - share)) if is_binary else 0])
        self._starts, self._variances = np.full((2, 1), _FREE_VARIANCE)
        self._groups, self._noise = [Group([0], is_free=True)], 1.0

    def add(self, groups: Sequence[tuple[Group, float]]) -> None:
        for group, variance in groups:
            self._terms = np.append(self._terms, group.terms)
            self._group_of = np.append(self._group_of, [len(self._groups)] * len(group.terms))
            self._starts, self._variances = (
                np.append(own, variance) for own in (self._starts, self._variances)
            )
            self._groups.append(group)
        self._mean = np.pad(self._mean, (0, len(self._terms) - len(self._mean)))
        self._solve()

    def drop_idle(self) -> None:
        """Groups that came in together can do one job, so drop the least needed while it does not pay."""
        while True:
            optional = np.unique([own for own in self._group_of if self._groups[own].price is not None])
            surplus, idlest = min(((self._surplus(own), own) for own in optional), default=(0, 0))
            if surplus >= 0:
                return
            kept, gone = self._group_of != idlest, self._group_of == idlest
            moved = self._covariance[:, gone] @ np.linalg.solve(
                self._covariance[np.ix_(gone, gone)], self._mean[gone]
            )
            self._terms = self._terms[kept]
            self._group_of = self._group_of[kept]
            self._mean = (self._mean - moved)[kept]
            self._solve()

    def paying(self, groups: Sequence[Group]) -> list[tuple[Group, float]]:
        """Those that would gain more than their price, the best first, each with its best prior variance."""
        if not groups:
            return []
        curvature, errors = self._curvature_and_errors()
        cross = self._values @ (self._design * curvature).T.astype(np.float32)
        slopes, known = self._values @ errors.astype(np.float32), cross @ self._covariance
        found, curvature = [], curvature.astype(np.float32)
        for size in {len(group.terms) for group in groups}:
            alike = [group for group in groups if len(group.terms) == size]
            terms = np.array([group.terms for group in alike])
            own = np.array([(part * curvature) @ part.T for part in map(self._values.__getitem__, terms)])
            # What each group knows that the terms already in do not.
            strengths, axes = np.linalg.eigh(own - known[terms] @ cross[terms].mT)
            along = (slopes[terms][:, None] @ axes) ** 2
            shrunk = _VARIANCES[:, None] * strengths.clip(1e-5 * own.max(axis=(1, 2))[:, None])[:, None]
            gains = (along * _VARIANCES[:, None] / (1 + shrunk) - np.log1p(shrunk)).sum(axis=2) / 2
            found += [
                (gain.max() - group.price, group, float(_VARIANCES[gain.argmax()]))
                for group, gain in zip(alike, gains, strict=True)
            ]
        return [
            (group, variance) for gain, group, variance in sorted(found, key=lambda own: -own[0]) if gain > 0
        ]

    def posterior(self) -> Posterior:
        """Over the terms as they were given, and with each only once."""
        terms, places = np.unique(self._terms, return_inverse=True)
        change = (places == np.arange(len(terms))[:, None]).astype(float)
        change[0] -= self._centres[self._terms]
        return Posterior(terms, change @ self._mean, change @ self._covariance @ change.T)

    def _surplus(self, group: int) -> float:
        """Savage and Dickey's ratio gives the log evidence for a group, from the fit that has it."""
        own = self._group_of == group
        mean, covariance = self._mean[own], self._covariance[np.ix_(own, own)]
        shrinkage = np.linalg.slogdet(covariance / self._variances[group])[1]
        return float(mean @ np.linalg.solve(covariance, mean) + shrinkage) / 2 - (
            self._groups[group].price or 0
        )

    def _curvature_and_errors(self) -> tuple[Floats, Floats]:
        fitted = self._mean @ self._design
        if not self._is_binary:
            return self._weights / self._noise, self._weights * (self._target - fitted) / self._noise
        chance = expit(fitted)
        return self._weights * chance * (1 - chance), self._weights * (self._target - chance)

    def _solve(self) -> None:
        """Newton's steps on the weights, in turn with MacKay's on the priors' variances and the noise."""
        self._design = self._values[self._terms].astype(np.float64)
        gram = None if self._is_binary else (self._design * self._weights) @ self._design.T
        for _ in range(_MAX_STEPS):
            curvature, errors = self._curvature_and_errors()
            if gram is None:
                rooted = self._design * np.sqrt(curvature)
            information = rooted @ rooted.T if gram is None else gram / self._noise
            precision = 1 / self._variances[self._group_of]
            self._covariance = np.linalg.inv(information + np.diag(precision))
            slope = self._design @ errors - precision * self._mean
            step = self._covariance @ slope
            self._mean = self._mean + (self._damped(step, precision) if self._is_binary else step)
            settled = self._learn_variances(precision)
            if settled and step @ slope < 0.05:
                break

    def _damped(self, step: Floats, precision: Floats) -> Floats:
        def loss(mean: Floats) -> float:
            logits = mean @ self._design
            softplus = np.log1p(np.exp(-np.abs(logits))) + logits.clip(0)
            return float(self._weights @ (softplus - self._target * logits) + precision @ mean**2 / 2)

        if np.abs(step @ self._design).max() > 1:
            before = loss(self._mean)
            while loss(self._mean + step) > before + 1e-6:
                step = step / 2
        return step

    def _learn_variances(self, precision: Floats) -> bool:
        determined = 1 - precision * np.diagonal(self._covariance)
        squares = np.bincount(self._group_of, self._mean**2, len(self._groups)) + _PRIOR_WEIGHT * self._starts
        learnt = squares / (np.bincount(self._group_of, determined, len(self._groups)) + _PRIOR_WEIGHT)
        before = np.append(self._variances, self._noise)
        self._variances = np.where([group.is_free for group in self._groups], self._variances, learnt)
        if not self._is_binary:
            residuals = self._target - self._mean @ self._design
            self._noise = self._weights @ residuals**2 / max(self._weights.sum() - determined.sum(), 1) + 1e-5
        return bool(np.allclose(np.append(self._variances, self._noise), before, rtol=0.1, atol=0))
