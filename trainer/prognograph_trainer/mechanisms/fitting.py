"""Regress each column on its parents in the published graph."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from prognograph_core.cells import Floats
from prognograph_core.graph import CausalGraph
from prognograph_core.schema import Schema
from prognograph_core.whatif.mechanisms import MEMBERS, Mechanism
from prognograph_trainer.cohort.sampling import Rows, thinned
from prognograph_trainer.cohort.scaling import MOST_DEVIATIONS, normal_scores
from prognograph_trainer.mechanisms.donors import with_donors
from prognograph_trainer.regression.basis import Basis, BasisBuilder, by_relevance
from prognograph_trainer.regression.choices import regress_turns
from prognograph_trainer.regression.coding import coding_of, input_of
from prognograph_trainer.regression.posterior import Posterior, regress

_MOST_ROWS = 20_000
_MOST_ROWS_OF_MANY_LEVELS = 5000
_MOST_TURNS = 24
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
        generator, columns = (
            np.random.default_rng(list(self.schema.node_names[node].encode())),
            self.schema.columns,
        )
        names = sorted(self.graph.related("parents", columns[node].name))
        parents = tuple(map(self.schema.node_names.index, names))
        codings = {own: coding_of(columns[own], self._column(own)) for own in (node, *parents)}
        weights = self.outcome_weights if node == len(columns) - 1 else np.ones(len(self.cells))
        rows = np.flatnonzero(~np.isnan(self._column(node)) & (weights > 0))
        coding, weights = codings[node], weights[rows]
        target = coding.states(self._column(node)[rows])
        target = target if coding.levels else target.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)

        states = np.reshape(
            [codings[p].as_parent(codings[p].states(self._column(p)[rows])) for p in parents], (-1, len(rows))
        )
        is_complete, states = ~np.isnan(states).any(axis=0), with_donors(states, generator)
        inputs = [input_of(columns[p], codings[p], own) for p, own in zip(parents, states, strict=True)]

        lacking = max(_ENOUGH_ROWS - is_complete.sum(), 0) / max(np.sum(~is_complete), 1)
        trust = weights * np.where(is_complete, 1, min(lacking, 1)) * weights.sum() / (weights @ weights or 1)
        used = thinned(
            np.flatnonzero(trust), _MOST_ROWS_OF_MANY_LEVELS if len(coding.levels) > 8 else _MOST_ROWS
        )
        some = [own._replace(values=own.values[used]) for own in inputs]
        builder = BasisBuilder(some)
        if len(used):
            ranked = by_relevance(some, target[used])
            builder.add_effects(ranked)
            builder.add_table(ranked)
        basis = builder.basis()
        values = basis([own.values for own in some], len(used))

        counts = (
            np.bincount(target.astype(int), weights, len(coding.levels)) if coding.levels else np.empty(0)
        )
        order = np.argsort(-counts, kind="stable")
        turns, rest = np.split(order, [min(max(len(order) - 1, 1), _MOST_TURNS)])
        if coding.levels:
            posteriors = list(regress_turns(values, basis.groups, target[used], turns.tolist(), trust[used]))
        else:
            posteriors = [regress(values, basis.groups, target[used], False, trust[used])]
        terms, drawn = _members(posteriors, generator)
        basis = basis.only(terms)
        fitted = drawn[0] @ basis([own.values for own in inputs], len(rows))
        if coding.levels:
            drawn[:, :, 0] += _logit_shifts(fitted, np.argsort(order)[target.astype(int)], weights)
            shares = (counts[rest] + 0.5) / (counts[rest] + 0.5).sum()
            mechanism = Mechanism(coding=coding, parents=parents, turns=tuple(order), rest=tuple(shares))
        else:
            residuals = target - fitted[0]
            drawn[:, :, 0] += np.average(residuals, weights=weights)
            scores, noise = _quantiles(residuals[used])
            mechanism = Mechanism(coding=coding, parents=parents, noise_scores=scores, noise_values=noise)
        return Fitted(mechanism, basis, drawn, states[:, :50])

    def _column(self, node: int) -> Floats:
        """An unseen level is a blank."""
        levels, cells = self.schema.columns[node].levels, self.cells[:, node]
        return np.where(cells < len(levels), cells, np.nan) if levels else cells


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
