"""Bayesian linear or logistic regression, whose groups of terms are chosen and shrunk by their evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.basis import TermGroup
from prognograph_trainer.statistics.glm import Glm, Logistic
from prognograph_trainer.statistics.sampling import Rows

MAX_REGRESSION_ROWS = 20_000  # more add time, and little precision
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
    groups: Sequence[TermGroup],
    target: Floats,
    family: type[Glm],
    weights: Floats | None = None,
) -> Posterior:
    """values: [terms, n]. A number's `target` should be standardised."""
    fit = _Selection(values, target, np.ones(len(target)) if weights is None else weights, family)
    start = family.term_variance
    fit.add(
        [
            (group, _FREE_VARIANCE if group.is_free else start * group.prior_share)
            for group in groups
            if group.penalty is None
        ]
    )
    waiting = [group for group in groups if group.penalty is not None]
    for _ in range(_ROUNDS):
        if not (worth_adding := fit.worth_adding(waiting)[:_MAX_ADDED]):
            break
        waiting = [group for group in waiting if all(group is not added for added, _ in worth_adding)]
        fit.add(worth_adding)
        fit.drop_idle()
    return fit.posterior()


class _Selection:
    """Terms are centred, but for the constant. Heavy products are in float32."""

    def __init__(self, values: np.ndarray, target: Floats, weights: Floats, family: type[Glm]) -> None:
        self._centres = values @ (weights / weights.sum()).astype(np.float32)
        self._centres[0] = 0
        self._values = values - self._centres[:, None]
        self._glm = family(self._values[:1], target, weights)
        self._terms = np.zeros(1, np.intp)
        self._group_of = np.zeros(1, np.intp)
        self._mean = family.link(np.array([weights @ target + 0.5]) / (weights.sum() + 1))
        self._starts, self._variances = np.full((2, 1), _FREE_VARIANCE)
        self._groups = [TermGroup([0], is_free=True)]

    def add(self, groups: Sequence[tuple[TermGroup, float]]) -> None:
        for group, variance in groups:
            self._terms = np.append(self._terms, group.terms)
            self._group_of = np.append(self._group_of, [len(self._groups)] * len(group.terms))
            self._starts = np.append(self._starts, variance)
            self._variances = np.append(self._variances, variance)
            self._groups.append(group)
        self._mean = np.pad(self._mean, (0, len(self._terms) - len(self._mean)))
        self._solve()

    def drop_idle(self) -> None:
        """Groups that came in together can do one job, so drop the least needed while it does not pay."""
        while True:
            optional = np.unique(
                [index for index in self._group_of if self._groups[index].penalty is not None]
            )
            surplus, idlest = min(((self._surplus(index), index) for index in optional), default=(0, 0))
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

    def worth_adding(self, groups: Sequence[TermGroup]) -> list[tuple[TermGroup, float]]:
        """Those that would gain more than their penalty, the best first, with their best prior variances."""
        if not groups:
            return []
        curvature, errors = self._glm.curvature_and_residuals(self._mean)
        cross = self._values @ (self._glm.design * curvature).T.astype(np.float32)
        slopes, known = self._values @ errors.astype(np.float32), cross @ self._covariance
        found = []
        curvature = curvature.astype(np.float32)
        for size in {len(group.terms) for group in groups}:
            alike = [group for group in groups if len(group.terms) == size]
            terms = np.array([group.terms for group in alike])
            information = np.array(
                [(part * curvature) @ part.T for part in map(self._values.__getitem__, terms)]
            )
            # What each group knows that the terms already in do not.
            strengths, axes = np.linalg.eigh(information - known[terms] @ cross[terms].mT)
            along = (slopes[terms][:, None] @ axes) ** 2
            shrunk = (
                _VARIANCES[:, None] * strengths.clip(1e-5 * information.max(axis=(1, 2))[:, None])[:, None]
            )
            gains = (along * _VARIANCES[:, None] / (1 + shrunk) - np.log1p(shrunk)).sum(axis=2) / 2
            found += [
                (gain.max() - group.penalty, group, float(_VARIANCES[gain.argmax()]))
                for group, gain in zip(alike, gains, strict=True)
            ]
        return [
            (group, variance)
            for gain, group, variance in sorted(found, key=lambda entry: -entry[0])
            if gain > 0
        ]

    def posterior(self) -> Posterior:
        """Over the terms as they were given, and with each only once."""
        terms, indices = np.unique(self._terms, return_inverse=True)
        change = (indices == np.arange(len(terms))[:, None]).astype(float)
        change[0] -= self._centres[self._terms]
        return Posterior(terms, change @ self._mean, change @ self._covariance @ change.T)

    def _surplus(self, group: int) -> float:
        """Savage and Dickey's ratio gives the log evidence for a group, from the fit that has it."""
        terms = self._group_of == group
        mean, covariance = self._mean[terms], self._covariance[np.ix_(terms, terms)]
        shrinkage = np.linalg.slogdet(covariance / self._variances[group])[1]
        evidence = float(mean @ np.linalg.solve(covariance, mean) + shrinkage) / 2
        return evidence - (self._groups[group].penalty or 0)

    def _solve(self) -> None:
        """Newton's steps on the weights, in turn with MacKay's on the priors' variances and the noise."""
        self._glm = replace(self._glm, design=self._values[self._terms].astype(np.float64))
        for _ in range(_MAX_STEPS):
            precision = 1 / self._variances[self._group_of]
            self._mean, self._covariance, decrement = self._glm.newton_step(self._mean, precision)
            if self._learn_variances(precision) and decrement < 0.05:
                break

    def _learn_variances(self, precision: Floats) -> bool:
        """Returns whether they have settled."""
        determined = 1 - precision * np.diagonal(self._covariance)
        squares = np.bincount(self._group_of, self._mean**2, len(self._groups)) + _PRIOR_WEIGHT * self._starts
        learnt = squares / (np.bincount(self._group_of, determined, len(self._groups)) + _PRIOR_WEIGHT)
        before = np.append(self._variances, self._glm.dispersion)
        self._variances = np.where([group.is_free for group in self._groups], self._variances, learnt)
        self._glm.learn_dispersion(self._mean, determined.sum())
        return bool(np.allclose(np.append(self._variances, self._glm.dispersion), before, rtol=0.1, atol=0))


def fit_continuation_ratio(
    values: np.ndarray, groups: Sequence[TermGroup], chosen: np.ndarray, turns: Sequence[int], weights: Floats
) -> Iterator[Posterior]:
    """A choice among levels as a series of binary ones: for each of `turns`, that level or a later one."""
    for level in turns:
        if not weights.sum():  # nobody is left, so only the prior speaks
            yield Posterior(np.zeros(1, np.intp), np.zeros(1), np.ones((1, 1)))
            continue
        yield regress(values, groups, (chosen == level).astype(float), Logistic, weights)
        left = chosen != level
        values, chosen, weights = values[:, left], chosen[left], weights[left]
