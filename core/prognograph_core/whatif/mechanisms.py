"""`mechanisms.onnx`: how each column follows from those that may come before it."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, TypeAdapter

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.coding import Coding
from prognograph_core.columns.schema import Column
from prognograph_core.scoring.runner import onnx_session
from prognograph_core.whatif.distributions import AdditiveNoise, Categorical, Distribution, Noise

METADATA_KEY = "mechanisms"
HORIZONS_KEY = "horizons"
# Member 0 has the likeliest weights. The others are drawn from their posterior.
MEMBERS = 21


class Band(NamedTuple):
    """The patients with some states of a predictor, and their outcome's outputs."""

    low: float
    high: float
    share: float
    observed: tuple[float, ...]
    simulated: tuple[float, ...]


class Mechanism(BaseModel, frozen=True):
    """A number is its output plus noise. A level is chosen by turns, each output a logit of stopping.

    `turns` has the levels in the order that they are offered. Those left after the last turn share `rest`.
    """

    coding: Coding
    parents: tuple[int, ...]
    turns: tuple[int, ...] = ()
    rest: tuple[float, ...] = ()
    noise_scores: tuple[float, ...] = ()
    noise_values: tuple[float, ...] = ()  # the noise's quantiles, at those normal scores
    is_computed: bool = False  # from its parents, which stand in for it as a parent of others
    # The rest is absent where the graph was taken as the whole truth, and so no order is open.
    followers: tuple[int, ...] | None = None  # the nodes known to come after it
    rows: float = 0  # that its regression is worth
    # Of its linear terms. The covariances are their rows of a lower triangle, over all nodes' terms.
    term_means: tuple[float, ...] = ()
    term_covariances: tuple[float, ...] = ()
    bands: tuple[Band, ...] = ()

    @property
    def usual_state(self) -> float:
        return self.turns[0] if self.turns else 0

    @cached_property
    def _noise(self) -> Noise:
        return Noise(np.array(self.noise_scores), np.array(self.noise_values))

    @cached_property
    def _mean_bounds(self) -> Floats:
        """Columns that move together have slopes that cancel, and a simulated patient can pull them apart."""
        low, high = self.coding.states(np.array([self.coding.low, self.coding.high]))
        margin = max(high - low, 1) / 4
        return np.array([low - margin, high + margin], np.float32)

    @cached_property
    def _signs(self) -> np.ndarray:
        return np.array([[-1], [1]], np.float32)[list(self.turns)]

    def distribution(self, outputs: np.ndarray) -> Distribution:
        """outputs: [members, k, n]"""
        if not self.coding.levels:
            return AdditiveNoise(outputs[:, 0].clip(*self._mean_bounds), self._noise)
        if len(self.turns) == 2:  # the usual case, in a third of the time
            log_odds = np.minimum(outputs * self._signs, 30)
            odds_against = np.exp(log_odds)
            return Categorical(1 / (1 + odds_against))
        return Categorical(continuation_probabilities(outputs, self.rest)[:, np.argsort(self.turns)])


def continuation_probabilities(logits: np.ndarray, rest: Sequence[float]) -> Floats:
    """[m, turns, n] -> [m, turns + rest, n]"""
    odds = np.exp(logits.clip(-30, 30))
    going_on = np.cumprod(1 / (1 + odds), axis=1)
    return np.concatenate([going_on * odds, going_on[:, -1:] * np.array(rest, odds.dtype)[:, None]], axis=1)


def summary_of(column: Column, coding: Coding) -> Floats:
    """[k, levels or 1]: from a node's chances or state to its outputs. A mean is in deviations."""
    if column.kind != "number":
        return np.eye(len(coding.levels))
    return (np.array([coding.levels]) - coding.centre) / coding.scale if coding.levels else np.eye(1)


class AtHorizon(BaseModel, frozen=True):
    """For the event before another `time`: the outcome's mechanism, and the predictors' bands."""

    time: float
    outcome: Mechanism
    bands: tuple[tuple[Band, ...], ...] = ()


DESCRIPTION = TypeAdapter(tuple[Mechanism, ...])
AT_HORIZONS = TypeAdapter(tuple[AtHorizon, ...])


class Mechanisms:
    """Nodes are indices in the schema. Threads may share it."""

    def __init__(self, onnx_model: bytes) -> None:
        self._session = onnx_session(onnx_model)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.horizons = AT_HORIZONS.validate_json(metadata.get(HORIZONS_KEY, "[]"))
        nodes = DESCRIPTION.validate_json(metadata[METADATA_KEY])
        self._use(nodes, len(nodes) - 1)

    def at_horizon(self, index: int) -> Mechanisms:
        """With the outcome of one of the `horizons`, whose weights follow the nodes' in the file."""
        horizon, predictors = self.horizons[index], self.nodes[:-1]
        if horizon.bands:
            predictors = tuple(
                node.model_copy(update={"bands": bands})
                for node, bands in zip(predictors, horizon.bands, strict=True)
            )
        other = copy.copy(self)
        other._use((*predictors, horizon.outcome), len(self.nodes) + index)
        return other

    def _use(self, nodes: tuple[Mechanism, ...], outcome_index: int) -> None:
        self.nodes = nodes
        self._indices = np.array([*range(len(nodes) - 1), outcome_index], np.int64)
        # `as_parent` for all of a node's inputs at once: [2, 1 + parents, 1].
        ends = np.array([-np.inf, np.inf])
        bounds = [node.coding.as_parent(ends) for node in self.nodes]
        self._input_bounds = [
            np.array([ends, *(bounds[parent] for parent in node.parents)], np.float32).T[..., None]
            for node in self.nodes
        ]

    def outputs(self, node: int, parents: Sequence[Floats], members: int) -> np.ndarray:
        """Each parent's states, [members or 1, n or 1] -> [members, k, n]"""
        stacked, rows = map(max, zip((1, 1), *{states.shape for states in parents}, strict=True))
        inputs = np.ones((stacked, 1 + len(parents), rows), np.float32)
        for index, states in enumerate(parents, 1):
            inputs[:, index] = states
        low, high = self._input_bounds[node]
        np.maximum(inputs, low, out=inputs)
        np.minimum(inputs, high, out=inputs)
        feed = {"node": self._indices[node, ...], "members": np.array([members], np.int64), "parents": inputs}
        outputs: np.ndarray = self._session.run(["outputs"], feed)[0]
        return outputs

    def distribution(self, node: int, parents: Sequence[Floats], members: int) -> Distribution:
        return self.nodes[node].distribution(self.outputs(node, parents, members))
