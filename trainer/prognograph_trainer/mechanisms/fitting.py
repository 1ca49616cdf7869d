"""Regress each column on those that its plan allows: shrunk, but never cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_core.whatif.mechanisms import MEMBERS, Mechanism
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.mechanisms.completion import completed
from prognograph_trainer.mechanisms.plan import NodePlan
from prognograph_trainer.statistics.basis import Basis, BasisBuilder, Regressor, by_relevance
from prognograph_trainer.statistics.encoding import MAX_DEVIATIONS, MAX_LEVELS, ColumnEncoder, normal_scores
from prognograph_trainer.statistics.glm import Linear, Logistic
from prognograph_trainer.statistics.regression import Posterior, fit_continuation_ratio, regress
from prognograph_trainer.statistics.sampling import Rows, subsample
from prognograph_trainer.statistics.uncertainty import as_equal_rows

# Plain terms have their usual prior while there are this many rows, or events, for each.
_ROWS_A_TERM = 10


class _Effort(NamedTuple):
    plain_terms: int  # past these, the least related columns are left out
    flexible: int  # columns tried for curves and pairs
    cells: int  # terms by rows by turns


_OF_OUTCOME = _Effort(plain_terms=600, flexible=40, cells=40_000_000)
_OF_PREDICTOR = _Effort(plain_terms=60, flexible=4, cells=4_000_000)
_MIN_ROWS_USED = 2000


class FittedMechanism(NamedTuple):
    mechanism: Mechanism
    basis: Basis
    weights: Floats  # [MEMBERS, outputs, terms]
    probes: Floats  # [parents, n] a few rows' states, to check an export with


class MechanismFitter:
    def __init__(self, cohort: Cohort, plans: Sequence[NodePlan]) -> None:
        self._cohort = cohort
        self._plans = plans
        columns = cohort.schema.columns
        self._cells = np.array([*map(Column.blank_unseen, columns, cohort.cells().T, strict=True)])
        self._encoders = [*map(ColumnEncoder, columns, self._cells, strict=True)]
        self._regressors = completed(self._encoders, self._cells, plans[-1].neighbours)

    def fit(self, node: int, other: Outcome | None = None) -> FittedMechanism:
        """An `other` outcome takes the place of the cohort's."""
        names = self._cohort.schema.node_names
        outcome = self._cohort.outcome if other is None else other
        cells = self._cells[node] if other is None else other.known_values
        generator = np.random.default_rng(list(names[node].encode()))  # so the columns' order plays no part
        plan = self._plans[node]
        effort = _OF_OUTCOME if node == len(names) - 1 else _OF_PREDICTOR
        coding = self._encoders[node].coding
        rows = np.flatnonzero(~np.isnan(cells))
        weights = (outcome.weights if node == len(names) - 1 else outcome.sampling_weights)[rows]
        target = coding.states(cells[rows])
        target = target if coding.levels else target.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)

        parents = self._parents(plan, rows, target, effort)
        regressors = [self._regressors[parent].take(rows) for parent in parents]
        trust = as_equal_rows(weights)
        basis = _basis(regressors, target, trust, bool(coding.levels), len(plan.neighbours), effort)
        most = effort.cells // (len(basis.left) * max(len(coding.levels) - 1, 1))
        used = subsample(np.flatnonzero(trust), max(most, _MIN_ROWS_USED))
        trust = trust[used]
        fields = {"coding": coding, "parents": parents, "is_computed": plan.is_computed}
        fields |= {"followers": plan.followers, "rows": np.sum(weights) ** 2 / (weights @ weights)}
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
            fields |= {"turns": tuple(order), "rest": tuple(shares)}
        else:
            residuals = target - fitted[0]
            drawn[:, :, 0] += np.average(residuals, weights=weights)
            scores, noise = _quantiles(residuals[used])
            fields |= {"noise_scores": scores, "noise_values": noise}
        probes = np.reshape([regressor.values[:50] for regressor in regressors], (-1, len(target[:50])))
        return FittedMechanism(Mechanism.model_validate(fields), basis, drawn, probes)

    def _parents(self, plan: NodePlan, rows: Rows, target: Floats, effort: _Effort) -> list[int]:
        """Its neighbours in the graph, and then the others, each with the most telling first."""
        sampled = subsample(np.arange(len(rows)), _MIN_ROWS_USED * 5)
        regressors = [self._regressors[other].take(rows[sampled]) for other in plan.candidates]
        ranked = [plan.candidates[index] for index in by_relevance(regressors, target[sampled])]
        ranked.sort(key=lambda other: other not in plan.neighbours)
        terms = np.cumsum([self._regressors[other].plain_terms for other in ranked])
        return ranked[: max(int(np.sum(terms <= effort.plain_terms)), len(plan.neighbours))]


def _basis(
    regressors: Sequence[Regressor],
    target: Floats,
    trust: Floats,
    has_levels: bool,
    neighbours: int,
    effort: _Effort,
) -> Basis:
    """Each column has a prior of its own, so that many idle ones do not shrink the one asked about."""
    events = trust.sum() - np.bincount(target.astype(int), trust).max() if has_levels else trust.sum()
    plain_terms = sum(regressor.plain_terms for regressor in regressors)
    builder = BasisBuilder(regressors)
    builder.add_separately(
        range(len(regressors)), min(1, max(events, 1) / (_ROWS_A_TERM * max(plain_terms, 1)))
    )
    builder.add_curves_and_pairs(range(min(max(neighbours, effort.flexible), len(regressors))))
    builder.add_table(range(neighbours))
    return builder.basis()


def _members(posteriors: list[Posterior], generator: np.random.Generator) -> tuple[Rows, Floats]:
    terms = np.unique(np.concatenate([posterior.terms for posterior in posteriors]))
    drawn = np.zeros((MEMBERS, len(posteriors), len(terms)))
    for output, posterior in enumerate(posteriors):
        members = np.vstack([posterior.mean, _balanced_draws(posterior, MEMBERS - 1, generator)])
        drawn[:, output, np.searchsorted(terms, posterior.terms)] = members
    return terms, drawn


def _balanced_draws(posterior: Posterior, count: int, generator: np.random.Generator) -> Floats:
    """[count, terms]. Neighbouring terms get exactly their variances, where so few random draws would not."""
    frames = np.linalg.qr(generator.normal(size=(-(-len(posterior.terms) // count), count, count)))[0]
    scores = np.hstack(list(frames))[:, : len(posterior.terms)] * np.sqrt(count)
    deviations = np.sqrt(np.diagonal(posterior.covariance))
    sizes, axes = np.linalg.eigh(posterior.covariance / np.outer(deviations, deviations))
    return np.asarray(posterior.mean + scores @ (axes * np.sqrt(sizes.clip(0))) @ axes.T * deviations)


def _quantiles(residuals: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Some normal scores, and the residuals there."""
    values, scores = normal_scores(np.sort(residuals))
    scores, first = np.unique(scores, return_index=True)
    if len(scores) < 2:
        return (-1, 1), (-residuals.std(), residuals.std())
    return tuple(scores), tuple(values[first])
