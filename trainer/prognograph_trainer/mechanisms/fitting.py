"""Regress each column on its parents in the published graph."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Schema
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.whatif.mechanisms import MEMBERS, Coding, Mechanism
from prognograph_trainer.cohort.sampling import Rows, subsample
from prognograph_trainer.cohort.scaling import MAX_DEVIATIONS, normal_scores
from prognograph_trainer.regression.basis import Basis, BasisBuilder, Input, by_relevance
from prognograph_trainer.regression.choices import fit_continuation_ratio
from prognograph_trainer.regression.coding import coding_of, input_of
from prognograph_trainer.regression.donors import donated
from prognograph_trainer.regression.posterior import Posterior, regress

_MAX_ROWS = 20_000
_MAX_ROWS_OF_MANY_LEVELS = 5000
_MAX_TURNS = 24
# Rows with a blank parent would blur the slopes, so they only make up this many where complete ones lack.
_ENOUGH_ROWS = 100


class Fitted(NamedTuple):
    mechanism: Mechanism
    basis: Basis
    weights: Floats  # [MEMBERS, outputs, terms]
    probes: Floats  # [parents, n] a few rows' states, to check an export with


@dataclass(frozen=True)
class MechanismFitter:
    """`cells` is [rows, nodes], encoded. `outcome_weights` stand for the patients lost to follow-up."""

    schema: Schema
    graph: CausalGraph
    cells: Floats
    outcome_weights: Floats

    def fit(self, node: int) -> Fitted:
        name = self.schema.node_names[node]
        generator = np.random.default_rng(list(name.encode()))  # by name, so the columns' order plays no part
        parents = tuple(map(self.schema.node_names.index, sorted(self.graph.related("parents", name))))
        family = self._family(node, parents, generator)
        coding, target, weights, used = family.coding, family.target, family.weights, family.used
        basis = _basis(family)
        values = basis([own.values[used] for own in family.inputs], len(used))

        counts = (
            np.bincount(target.astype(int), weights, len(coding.levels)) if coding.levels else np.empty(0)
        )
        order = np.argsort(-counts, kind="stable")
        turns, rest = np.split(order, [min(max(len(order) - 1, 1), _MAX_TURNS)])
        if coding.levels:
            posteriors = list(
                fit_continuation_ratio(values, basis.groups, target[used], turns.tolist(), family.trust)
            )
        else:
            posteriors = [regress(values, basis.groups, target[used], False, family.trust)]
        terms, drawn = _members(posteriors, generator)
        basis = basis.only(terms)

        fitted = drawn[0] @ basis([own.values for own in family.inputs], len(target))
        if coding.levels:
            drawn[:, :, 0] += _logit_shifts(fitted, np.argsort(order)[target.astype(int)], weights)
            shares = (counts[rest] + 0.5) / (counts[rest] + 0.5).sum()
            mechanism = Mechanism(coding=coding, parents=parents, turns=tuple(order), rest=tuple(shares))
        else:
            residuals = target - fitted[0]
            drawn[:, :, 0] += np.average(residuals, weights=weights)
            scores, noise = _quantiles(residuals[used])
            mechanism = Mechanism(coding=coding, parents=parents, noise_scores=scores, noise_values=noise)
        probes = np.reshape([own.values[:50] for own in family.inputs], (-1, len(target[:50])))
        return Fitted(mechanism, basis, drawn, probes)

    def _family(self, node: int, parents: tuple[int, ...], generator: np.random.Generator) -> "_Family":
        columns = self.schema.columns
        coding, *codings = (coding_of(columns[own], self._column(own)) for own in (node, *parents))
        weights = self.outcome_weights if node == len(columns) - 1 else np.ones(len(self.cells))
        rows = np.flatnonzero(~np.isnan(self._column(node)) & (weights > 0))
        target, weights = coding.states(self._column(node)[rows]), weights[rows]
        target = target if coding.levels else target.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        inputs = [
            input_of(columns[p], own, own.states(self._column(p)[rows]))
            for p, own in zip(parents, codings, strict=True)
        ]
        is_complete = _fill_blanks(inputs, len(rows), generator)
        lacking = max(_ENOUGH_ROWS - is_complete.sum(), 0) / max(np.sum(~is_complete), 1)
        trust = weights * np.where(is_complete, 1, min(lacking, 1)) * weights.sum() / (weights @ weights)
        used = subsample(
            np.flatnonzero(trust), _MAX_ROWS_OF_MANY_LEVELS if len(coding.levels) > 8 else _MAX_ROWS
        )
        return _Family(coding, target, weights, inputs, used, trust[used])

    def _column(self, node: int) -> Floats:
        """An unseen level is a blank."""
        levels, cells = self.schema.columns[node].levels, self.cells[:, node]
        return np.where(cells < len(levels), cells, np.nan) if levels else cells


class _Family(NamedTuple):
    """A node and its parents, in the rows that have the node. `trust` weighs those `used` for slopes."""

    coding: Coding
    target: Floats
    weights: Floats
    inputs: list[Input]
    used: Rows
    trust: Floats


def _fill_blanks(inputs: list[Input], rows: int, generator: np.random.Generator) -> np.ndarray:
    """In place, from the other parents. Returns which rows had none."""
    states = np.reshape([own.values for own in inputs], (-1, rows))
    is_blank = np.isnan(states)
    for place, (own, blank) in enumerate(zip(inputs, is_blank, strict=True)):
        if blank.any():
            others = np.vstack([np.delete(part, place, axis=0) for part in (np.nan_to_num(states), is_blank)])
            own.values[blank] = 0 if blank.all() else donated(own.values, blank, others, generator)
    return np.asarray(~is_blank.any(axis=0))


def _basis(family: _Family) -> Basis:
    some = [own.take(family.used) for own in family.inputs]
    builder, ranked = BasisBuilder(some), by_relevance(some, family.target[family.used])
    builder.add_effects(ranked)
    builder.add_table(ranked)
    return builder.basis()


def _members(posteriors: list[Posterior], generator: np.random.Generator) -> tuple[Rows, Floats]:
    terms = np.unique(np.concatenate([posterior.terms for posterior in posteriors]))
    drawn = np.zeros((MEMBERS, len(posteriors), len(terms)))
    for output, posterior in enumerate(posteriors):
        own = np.vstack([posterior.mean, posterior.draws(MEMBERS - 1, generator)])
        drawn[:, output, np.searchsorted(terms, posterior.terms)] = own
    return terms, drawn


def _logit_shifts(logits: Floats, turn_taken: Rows, weights: Floats) -> Floats:
    """So that each level is as common as in all the rows, and not only in those that were fitted on."""
    turn = np.arange(len(logits))[:, None]
    offered, shifts = weights * (turn_taken >= turn), np.zeros((len(logits), 1))
    for _ in range(5):
        chance = expit(logits + shifts)
        slope = np.sum(offered * ((turn_taken == turn) - chance), axis=1, keepdims=True) - shifts
        shifts += (slope / (1 + np.sum(offered * chance * (1 - chance), axis=1, keepdims=True))).clip(-1, 1)
    return shifts[:, 0]


def _quantiles(residuals: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Some normal scores, and the residuals there."""
    values, scores = normal_scores(np.sort(residuals))
    scores, first = np.unique(scores, return_index=True)
    if len(scores) < 2:
        return (-1, 1), (-residuals.std(), residuals.std())
    return tuple(scores), tuple(values[first])
