"""Each patient's chance of each treatment, and expected outcome under each, from models of other patients."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.coding import REGRESSOR_BOUND
from prognograph_core.columns.schema import Column
from prognograph_core.whatif.mechanisms import continuation_probabilities
from prognograph_trainer.cohort.outcome import Classes, Outcome
from prognograph_trainer.statistics.basis import BasisBuilder, Regressor, by_relevance
from prognograph_trainer.statistics.glm import Glm
from prognograph_trainer.statistics.regression import MAX_REGRESSION_ROWS, fit_continuation_ratio, regress
from prognograph_trainer.statistics.sampling import Mask, Rows, chunked, subsample
from prognograph_trainer.statistics.uncertainty import Sample, as_equal_rows

FOLDS = 5
_MAX_MODIFIERS = 40
_ROWS_AT_ONCE = 10_000


class Fold(NamedTuple):
    train: Rows
    test: Rows


def folds_of(arms: Rows, groups: Rows | None, count: int, generator: np.random.Generator) -> list[Fold]:
    """Each arm is dealt out evenly, unless groups must stay whole."""
    if groups is None:
        fold = np.argsort(np.lexsort([generator.random(len(arms)), arms])) % count
    else:
        fold = generator.permutation(groups.max() + 1)[groups] % count
    return [
        Fold(subsample(np.flatnonzero(fold != k), MAX_REGRESSION_ROWS), np.flatnonzero(fold == k))
        for k in range(count)
    ]


def propensities(inputs: Sequence[Regressor], arms: Rows, weights: Floats, folds: Sequence[Fold]) -> Floats:
    """[arms, n]"""
    found = np.empty((arms.max() + 1, len(arms)))
    for train, test in folds:
        training = [regressor.take(train) for regressor in inputs]
        builder = BasisBuilder(training)
        builder.add_effects(by_relevance(training, *(arms[train] == np.arange(len(found))[:, None]) * 1.0))
        basis = builder.basis()
        values = basis([regressor.values for regressor in training], len(train))
        turns = list(
            fit_continuation_ratio(
                values, basis.groups, arms[train], range(len(found) - 1), as_equal_rows(weights[train])
            )
        )
        for rows in chunked(test, _ROWS_AT_ONCE):
            cells = [regressor.values[rows] for regressor in inputs]
            logits = [turn.mean @ basis.only(turn.terms)(cells, len(rows)) for turn in turns]
            found[:, rows] = continuation_probabilities(np.array(logits)[None], rest=(1,))[0]
    return found


def chance_known(
    inputs: Sequence[Regressor], arms: Rows, is_known: Mask, weights: Floats, folds: Sequence[Fold]
) -> Floats:
    """[n] that of an outcome not being blank. What decides it may differ between the arms."""
    known = Classes(Column(name="", kind="boolean"), is_known.astype(float), Sample(weights))
    return np.asarray(expectations(inputs, arms, known, folds)[0][arms, np.arange(len(arms))])


class OutcomeModel:
    """Effects may vary with any covariate, and with baseline risk, which a first fit gives to a second."""

    def __init__(self, inputs: Sequence[Regressor], arms: Rows, outcome: Outcome, train: Rows) -> None:
        self._inputs = inputs
        self._family = outcome.family
        self._arms = int(arms.max()) + 1
        target, self._centre, self._scale = outcome.standardised(train)
        weights = as_equal_rows(outcome.weights[train])
        self._shares = np.bincount(arms[train], minlength=self._arms) / len(train)
        training = [regressor.take(train) for regressor in inputs]
        self._stages = list[_Stage]()
        ranked = by_relevance(training, target)
        training.append(Regressor(arms[train].astype(float), self._arms, is_ordered=False))
        self._stages.append(_Stage(training, ranked, target, weights, self._family))
        risk = self._baseline([regressor.values for regressor in training[:-1]], len(train))
        self._risk_centre = risk.mean()
        self._risk_scale = risk.std() or 1
        training.append(Regressor(self._standardised(risk)))
        self._stages.append(_Stage(training, ranked, target, weights, self._family))

    def expected(self, rows: Rows) -> Floats:
        """[arms, n]"""
        return np.hstack([self._fitted(self._terms(part))[0] for part in chunked(rows, _ROWS_AT_ONCE)])

    def effects(self, rows: Rows, arm: int) -> Floats:
        """[2, n] the arm's effect against arm 0, and its posterior variance."""
        parts = []
        for part in chunked(rows, _ROWS_AT_ONCE):
            terms = self._terms(part)
            expected, slopes = self._fitted(terms)
            gradient = terms[arm] * slopes[arm] - terms[0] * slopes[0]
            variance = (self._stages[-1].posterior.covariance @ gradient * gradient).sum(axis=0)
            parts.append([expected[arm] - expected[0], variance])
        return np.hstack(parts)

    def _fitted(self, terms: np.ndarray) -> tuple[Floats, Floats]:
        """The expected outcome, and its slope in the linear predictor."""
        mean = self._family.inverse_link(self._stages[-1].posterior.mean @ terms)
        return self._centre + self._scale * mean, self._scale * self._family.variance(mean)

    def _terms(self, rows: Rows) -> np.ndarray:
        """[arms, terms, n]"""
        cells = [regressor.values[rows] for regressor in self._inputs]
        risk = self._standardised(self._baseline(cells, len(rows)))
        return np.array(
            [
                self._stages[-1].basis([*cells, np.full(len(rows), arm), risk], len(rows))
                for arm in range(self._arms)
            ]
        )

    def _baseline(self, cells: list[Floats], rows: int) -> Floats:
        first = self._stages[0]
        by_arm = [
            first.posterior.mean @ first.basis([*cells, np.full(rows, arm)], rows)
            for arm in range(self._arms)
        ]
        return np.asarray(self._shares @ by_arm)

    def _standardised(self, risk: Floats) -> Floats:
        return np.asarray((risk - self._risk_centre) / self._risk_scale).clip(
            -REGRESSOR_BOUND, REGRESSOR_BOUND
        )


class _Stage:
    """The inputs are the `ranked` covariates, the arm, and perhaps the baseline risk."""

    def __init__(
        self,
        inputs: Sequence[Regressor],
        ranked: Sequence[int],
        target: Floats,
        weights: Floats,
        family: type[Glm],
    ) -> None:
        builder = BasisBuilder(inputs)
        arm = len(ranked)
        arms = builder.levels(arm)
        modifiers = ranked[:_MAX_MODIFIERS]
        builder.add([(factor, 0) for factor in builder.plain(arm)], is_free=True)
        builder.add_effects(ranked)
        slopes = [list(product(builder.plain(index)[:4], arms)) for index in modifiers]
        builder.add([pair for pairs in slopes for pair in pairs], penalty=1)
        for index, pairs in zip(modifiers, slopes, strict=True):
            builder.add(pairs, penalty=1 + math.log(len(modifiers)) / 2)
            builder.add_curve(index, arms, penalty=1 + math.log(len(modifiers)) / 2)
        for risk in range(arm + 1, len(inputs)):
            builder.add([(1 + risk, indicator) for indicator in arms], penalty=1)
            builder.add_curve(risk, [0], penalty=1)
            builder.add_curve(risk, arms, penalty=1)
        basis = builder.basis()
        self.posterior = regress(
            basis([regressor.values for regressor in inputs], len(target)),
            basis.groups,
            target,
            family,
            weights,
        )
        self.basis = basis.only(self.posterior.terms)


def expectations(
    inputs: Sequence[Regressor], arms: Rows, outcome: Outcome, folds: Sequence[Fold]
) -> tuple[Floats, list[OutcomeModel]]:
    """[arms, n], and each fold's model."""
    models = [OutcomeModel(inputs, arms, outcome, fold.train) for fold in folds]
    found = np.empty((arms.max() + 1, len(arms)))
    for fold, model in zip(folds, models, strict=True):
        found[:, fold.test] = model.expected(fold.test)
    return found, models
