"""Regress each column on its parents in the published graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.whatif.mechanisms import MEMBERS, Mechanism
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.statistics.basis import Basis, BasisBuilder, Regressor, by_relevance
from prognograph_trainer.statistics.encoding import MAX_DEVIATIONS, MAX_LEVELS, ColumnEncoder, normal_scores
from prognograph_trainer.statistics.glm import Linear, Logistic
from prognograph_trainer.statistics.imputation import impute
from prognograph_trainer.statistics.regression import (
    MAX_REGRESSION_ROWS,
    Posterior,
    fit_continuation_ratio,
    regress,
)
from prognograph_trainer.statistics.sampling import Mask, Rows, subsample

_MAX_ROWS_OF_MANY_LEVELS = 5000
# Rows with a blank parent would blur the slopes, so they only make up this many where complete ones lack.
_ENOUGH_ROWS = 100


class FittedMechanism(NamedTuple):
    mechanism: Mechanism
    basis: Basis
    weights: Floats  # [MEMBERS, outputs, terms]
    probes: Floats  # [parents, n] a few rows' states, to check an export with


class MechanismFitter:
    def __init__(self, cohort: Cohort, graph: CausalGraph) -> None:
        self._cohort = cohort
        self._graph = graph
        columns = cohort.schema.columns
        self._cells = np.array([*map(Column.blank_unseen, columns, cohort.cells().T)])
        self._encoders = [*map(ColumnEncoder, columns, self._cells)]

    def fit(self, node: int) -> FittedMechanism:
        names, outcome = self._cohort.schema.node_names, self._cohort.outcome
        generator = np.random.default_rng(list(names[node].encode()))  # so the columns' order plays no part
        parents = tuple(map(names.index, sorted(self._graph.related("parents", names[node]))))
        coding = self._encoders[node].coding
        rows = np.flatnonzero(~np.isnan(self._cells[node]))
        weights = (outcome.weights if node == len(names) - 1 else outcome.sampling_weights)[rows]
        target = coding.states(self._cells[node, rows])
        target = target if coding.levels else target.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)

        encoders = [self._encoders[parent] for parent in parents]
        cells = self._cells[np.ix_(np.array(parents, np.intp), rows)]
        regressors = [
            *map(Regressor.of, encoders, np.nan_to_num(impute(encoders, cells, generator, sweeps=1)))
        ]
        used, trust = _rows_for_slopes(~np.isnan(cells).any(axis=0), weights, len(coding.levels))
        basis = _basis([regressor.take(used) for regressor in regressors], target[used])
        values = basis([regressor.values[used] for regressor in regressors], len(used))
        if coding.levels:
            counts = np.bincount(target.astype(int), weights, len(coding.levels))
            order = np.argsort(-counts, kind="stable")
            turns, rest = np.split(order, [np.clip(len(order) - 1, 1, MAX_LEVELS)])
            posteriors = list(
                fit_continuation_ratio(values, basis.groups, target[used], turns.tolist(), trust)
            )
        else:
            posteriors = [regress(values, basis.groups, target[used], Linear, trust)]
        terms, drawn = _members(posteriors, generator)
        basis = basis.only(terms)

        # Intercepts come from all the rows, and not only from those that the slopes were fitted on.
        fitted = drawn[0] @ basis([regressor.values for regressor in regressors], len(target))
        if coding.levels:
            taken = np.argsort(order)[target.astype(int)]
            for turn, logits in enumerate(fitted):
                glm = Logistic(
                    np.ones((1, len(rows))), (taken == turn) * 1.0, weights * (taken >= turn), logits
                )
                drawn[:, turn, 0] += glm.fit(np.ones(1), tolerance=0.01)[0]
            shares = (counts[rest] + 0.5) / (counts[rest] + 0.5).sum()
            mechanism = Mechanism(coding=coding, parents=parents, turns=tuple(order), rest=tuple(shares))
        else:
            residuals = target - fitted[0]
            drawn[:, :, 0] += np.average(residuals, weights=weights)
            scores, noise = _quantiles(residuals[used])
            mechanism = Mechanism(coding=coding, parents=parents, noise_scores=scores, noise_values=noise)
        probes = np.reshape([regressor.values[:50] for regressor in regressors], (-1, len(target[:50])))
        return FittedMechanism(mechanism, basis, drawn, probes)


def _rows_for_slopes(is_complete: Mask, weights: Floats, levels: int) -> tuple[Rows, Floats]:
    """With their weights, which add up to the number of equal rows that they are worth."""
    complete = int(is_complete.sum())
    lacking = max(_ENOUGH_ROWS - complete, 0) / max(len(weights) - complete, 1)
    trust = weights * np.where(is_complete, 1, min(lacking, 1)) * weights.sum() / (weights @ weights)
    used = subsample(np.flatnonzero(trust), _MAX_ROWS_OF_MANY_LEVELS if levels > 8 else MAX_REGRESSION_ROWS)
    return used, trust[used]


def _basis(regressors: Sequence[Regressor], target: Floats) -> Basis:
    builder = BasisBuilder(regressors)
    ranked = by_relevance(regressors, target)
    builder.add_effects(ranked)
    builder.add_table(ranked)
    return builder.basis()


def _members(posteriors: list[Posterior], generator: np.random.Generator) -> tuple[Rows, Floats]:
    terms = np.unique(np.concatenate([posterior.terms for posterior in posteriors]))
    drawn = np.zeros((MEMBERS, len(posteriors), len(terms)))
    for output, posterior in enumerate(posteriors):
        members = np.vstack([posterior.mean, posterior.draws(MEMBERS - 1, generator)])
        drawn[:, output, np.searchsorted(terms, posterior.terms)] = members
    return terms, drawn


def _quantiles(residuals: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Some normal scores, and the residuals there."""
    values, scores = normal_scores(np.sort(residuals))
    scores, first = np.unique(scores, return_index=True)
    if len(scores) < 2:
        return (-1, 1), (-residuals.std(), residuals.std())
    return tuple(scores), tuple(values[first])
