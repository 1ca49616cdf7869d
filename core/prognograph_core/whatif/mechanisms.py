"""`mechanisms.onnx`: how each column follows from its parents in the graph."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from pydantic import BaseModel, TypeAdapter

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.coding import Coding
from prognograph_core.scoring.runner import onnx_session
from prognograph_core.whatif.distributions import AdditiveNoise, Categorical, Distribution, Noise

METADATA_KEY = "mechanisms"
# Member 0 has the likeliest weights. The others are drawn from their posterior.
MEMBERS = 21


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

    @cached_property
    def _noise(self) -> Noise:
        return Noise(np.array(self.noise_scores), np.array(self.noise_values))

    def distribution(self, outputs: np.ndarray) -> Distribution:
        """outputs: [members, k, n]"""
        if not self.coding.levels:
            return AdditiveNoise(outputs[:, 0], self._noise)
        return Categorical(continuation_probabilities(outputs, self.rest)[:, np.argsort(self.turns)])


def continuation_probabilities(logits: np.ndarray, rest: Sequence[float]) -> Floats:
    """[m, turns, n] -> [m, turns + rest, n]"""
    odds = np.exp(logits.clip(-30, 30))
    going_on = np.cumprod(1 / (1 + odds), axis=1)
    return np.concatenate([going_on * odds, going_on[:, -1:] * np.array(rest, odds.dtype)[:, None]], axis=1)


DESCRIPTION = TypeAdapter(tuple[Mechanism, ...])


class Mechanisms:
    """Nodes are indices in the schema. Threads may share it."""

    def __init__(self, onnx_model: bytes) -> None:
        self._session = onnx_session(onnx_model)
        self.nodes = DESCRIPTION.validate_json(
            self._session.get_modelmeta().custom_metadata_map[METADATA_KEY]
        )

    def outputs(self, node: int, parents: Sequence[Floats], members: int) -> np.ndarray:
        """Each parent's states, [members or 1, n or 1] -> [members, k, n]"""
        stacked, rows = np.broadcast_shapes((1, 1), *(states.shape for states in parents))
        inputs = np.ones((stacked, 1 + len(parents), rows), np.float32)
        for index, (parent, states) in enumerate(zip(self.nodes[node].parents, parents, strict=True), 1):
            inputs[:, index] = self.nodes[parent].coding.as_parent(states)
        feed = {"node": np.array(node, np.int64), "members": np.array([members], np.int64), "parents": inputs}
        outputs: np.ndarray = self._session.run(["outputs"], feed)[0]
        return outputs

    def distribution(self, node: int, parents: Sequence[Floats], members: int) -> Distribution:
        return self.nodes[node].distribution(self.outputs(node, parents, members))
