"""Simulate the mechanisms' own population, and store how it varies and how it differs from the table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import private_quantile
from prognograph_core.whatif.mechanisms import AtHorizon, Band, Mechanism, Mechanisms, summary_of
from prognograph_core.whatif.open_orders import linear_terms
from prognograph_core.whatif.simulation import Simulator
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.statistics.encoding import MAX_DEVIATIONS
from prognograph_trainer.statistics.sampling import Mask, chunked, sample_levels

_FOR_EACH_PATIENT = 10
_ROWS = (10_000, 60_000)
_MAX_CELLS = 3_000_000
_ROWS_AT_ONCE = 2048
_BANDS_OF_A_NUMBER = 10
# A smaller group's rate is not stored. In any, the simulation's counts for a few patients more.
_MIN_BAND_ROWS, _PRIOR_ROWS = 30, 10


def with_population(
    onnx_model: bytes, cohort: Cohort, others: Sequence[Outcome]
) -> tuple[list[Mechanism], list[AtHorizon]]:
    """`others` has the outcome at each of the file's horizons."""
    mechanisms = Mechanisms(onnx_model)
    nodes = mechanisms.nodes
    rows = int(min(np.clip(_FOR_EACH_PATIENT * cohort.rows, *_ROWS), _MAX_CELLS // len(nodes)))
    states = Simulator(mechanisms).sample(rows, np.random.default_rng(0), {}, ())
    # Of simulated patients, as a table's own covariances would give away its cells of one patient.
    described = []
    population = _Population(mechanisms, cohort, states)
    by_node = [linear_terms(nodes, node, of_node) for node, of_node in enumerate(states)]
    centred = np.vstack(by_node)
    centred -= centred.mean(axis=1, keepdims=True)
    ends = np.cumsum([0, *map(len, by_node)])
    for node, terms in enumerate(by_node):
        described.append(_described(nodes[node], terms, centred[: ends[node]], population.bands(node)))
    horizons = []
    for index, outcome in enumerate(others):
        then = mechanisms.at_horizon(index)
        population = _Population(then, replace(cohort, outcome=outcome), states)
        drawn = sample_levels(population.outputs, np.random.default_rng(0)).astype(float)
        last = len(nodes) - 1
        mechanism = _described(
            then.nodes[-1],
            linear_terms(then.nodes, last, drawn),
            centred[: ends[last]],
            population.bands(last),
        )
        bands = tuple(tuple(population.bands(node)) for node in range(last))
        horizons.append(AtHorizon(time=mechanisms.horizons[index].time, outcome=mechanism, bands=bands))
    return described, horizons


def _described(mechanism: Mechanism, terms: Floats, earlier: Floats, bands: Iterable[Band]) -> Mechanism:
    """`earlier` has the centred terms of the nodes before it."""
    centred = terms - terms.mean(axis=1, keepdims=True)
    covariances = (np.hstack([centred @ earlier.T, centred @ centred.T]) / (terms.shape[1] - 1)).round(9)
    fields = {
        "term_means": tuple(terms.mean(axis=1).tolist()),
        "term_covariances": tuple(
            covariances[np.tri(len(terms), covariances.shape[1], len(earlier), bool)].tolist()
        ),
        "bands": tuple(bands),
    }
    return mechanism.model_copy(update=fields)


class _Population:
    """`states` is [nodes, simulated patients]."""

    def __init__(self, mechanisms: Mechanisms, cohort: Cohort, states: Floats) -> None:
        self.nodes = mechanisms.nodes
        self._cohort = cohort
        self.states = states
        outcome = self.nodes[-1]
        self._outcome = cohort.outcome
        if not outcome.coding.levels:  # one absurd value must not decide a mean
            bounds = outcome.coding.cells(np.array([-MAX_DEVIATIONS, MAX_DEVIATIONS]))
            self._outcome = replace(cohort.outcome, values=cohort.outcome.values.clip(*bounds))
        expected = []
        for part in chunked(np.arange(states.shape[1]), _ROWS_AT_ONCE):
            parents = [states[None, parent, part] for parent in outcome.parents]
            means = mechanisms.distribution(len(self.nodes) - 1, parents, members=1).expected()[0]
            expected.append(np.broadcast_to(means, (len(means), len(part))))
        self.outputs = summary_of(cohort.outcome.column, outcome.coding) @ np.hstack(expected)

    def bands(self, node: int) -> Iterator[Band]:
        """A predictor's levels or tenths. The outcome has one, of everyone."""
        cohort, coding, simulated = self._cohort, self.nodes[node].coding, self.states[node]
        if node == len(self.nodes) - 1:
            yield self._band(0, 0, np.ones(cohort.rows, bool), np.ones(len(simulated), bool))
            return
        states = coding.states(cohort.schema.predictors[node].blank_unseen(cohort.inputs[:, node]))
        for level in range(len(coding.levels)):
            if np.any(states == level) and np.any(simulated == level):
                yield self._band(level, level, states == level, simulated == level)
        ordered = np.sort(states[~np.isnan(states)])
        count = min(_BANDS_OF_A_NUMBER, len(ordered) // (2 * _MIN_BAND_ROWS))
        if coding.levels or count < 2:
            return
        edges = coding.cells(np.array([private_quantile(ordered, k / count) for k in range(count + 1)]))
        if coding.is_whole:  # between values, where a range of whole numbers ends
            edges = np.append(np.round(edges[0]) - 0.5, np.floor(edges[1:] + 1e-6) + 0.5)
        edges = np.unique(coding.states(edges))
        own, theirs = (np.searchsorted(edges[1:-1], values) for values in (states, simulated))
        for band, (low, high) in enumerate(pairwise(edges.tolist())):
            if np.any(rows := (own == band) & ~np.isnan(states)) and np.any(theirs == band):
                yield self._band(low, high, rows, theirs == band)

    def _band(self, low: float, high: float, rows: Mask, simulated_rows: Mask) -> Band:
        outcome = self._outcome
        coding = self.nodes[-1].coding
        observed = simulated = self.outputs[:, simulated_rows].mean(axis=1)
        count = np.count_nonzero(outcome.sampling_weights[rows])
        if count >= _MIN_BAND_ROWS and (seen := outcome.take(rows).crude_means()) is not None:
            observed = simulated + ((seen - coding.centre) / coding.scale - simulated) * count / (
                count + _PRIOR_ROWS
            )
        share = outcome.sampling_weights[rows].sum() / outcome.sampling_weights.sum()
        return Band(low, high, share, _rounded(observed), _rounded(simulated))


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(values.round(9).tolist())
