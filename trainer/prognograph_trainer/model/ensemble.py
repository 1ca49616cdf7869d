"""The model that is served: the mean of the joint model's members, blended with other learners."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_trainer.model.additive import Grid, Lookup
from prognograph_trainer.model.default import DefaultNetwork
from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.folded import Folding
from prognograph_trainer.model.heads import Head
from prognograph_trainer.model.intervals import Intervals
from prognograph_trainer.model.network import StackedNetwork
from prognograph_trainer.model.scaler import Scaler


class Part(nn.Module):
    """Another learner: its head's outputs are `constants`, [c], plus `loadings`, [c, k], on k scores."""

    loadings: Tensor
    constants: Tensor

    def __init__(self, scores: nn.Module, loadings: Floats, constants: Floats, head: Head) -> None:
        super().__init__()
        self.scores = scores
        self.head = head
        self.register_buffer("loadings", torch.tensor(loadings, dtype=torch.double))
        self.register_buffer("constants", torch.tensor(constants, dtype=torch.double)[:, None])

    def forward(self, lookup: Lookup) -> Tensor:
        """[1, c and any curve, b]"""
        return self.head.predictions((self.loadings @ self.scores(lookup) + self.constants)[None])


class Mixture(NamedTuple):
    """The curve follows the c predictions in `mean` and `joint`."""

    mean: Tensor
    joint: Tensor
    among_members: Tensor  # [c, b] the variance of the joint model's members
    disagreement: Tensor  # [c, b] that, and about the variance among the learners, by their weights
    lookup: Lookup


class Ensemble(nn.Module):
    """It starts as the joint model alone, and gets its `parts` and `intervals` once those are fitted."""

    distrust: Tensor

    def __init__(self, scaler: Scaler, grid: Grid, network: StackedNetwork) -> None:
        super().__init__()
        self.scaler = scaler
        self.network = network
        self.grid = grid
        self.folding = Folding(scaler)
        self.width = 2 if network.nodes.hazards else network.nodes.outputs
        self.intervals: Intervals | None = None
        self.blend_with((), ())

    def blend_with(self, parts: Sequence[Part], weights: Sequence[float]) -> None:
        """`distrust`, [1, predictors], is how far each blank moves their weight to the joint model."""
        self.parts = nn.ModuleList(parts)
        self.weights = weights
        self.register_buffer("distrust", torch.zeros(1, len(self.grid.cells), dtype=torch.double))

    def forward(self, inputs: Tensor) -> Tensor:
        """[b, predictors] -> [b, the schema's outputs and any curve], in float64. It takes no outcome."""
        found = self.mixture(inputs)
        predictions = self._predictions(found.mean)
        spread = found.among_members.sqrt().amax(0, keepdim=True)
        ends = []
        if self.intervals:
            predictions = self.intervals.within_range(predictions)
            ends = self.intervals(predictions, found.disagreement, found.lookup)
        curve = [found.mean[self.width :]] if self.network.nodes.hazards else []
        return torch.cat([predictions, spread, *ends, *curve]).T

    def mixture(self, inputs: Tensor) -> Mixture:
        lookup = self.grid.forward(inputs)
        members = self.scaler.head.predictions(self._outputs(inputs, lookup))
        joint = members.mean(0)
        among_members = _squared(self._predictions(members - joint)).mean(0)
        if not self.weights:
            return Mixture(joint, joint, among_members, among_members, lookup)
        hazards = self.network.nodes.hazards
        others = [part(lookup) for part in self.parts]
        if hazards:
            others = [hazards.through(joint, own[0, 1])[None] if own.shape[1] == 2 else own for own in others]
        weights = torch.tensor(self.weights, dtype=torch.double)[:, None, None]
        shares = weights / (1 + self.distrust @ lookup.blank)
        gaps = torch.cat(others) - joint
        shift = (shares * gaps).sum(0)
        among_learners = (shares * (1 - shares) * _squared(self._predictions(gaps))).sum(0)
        return Mixture(joint + shift, joint, among_members, among_members + among_learners, lookup)

    def _outputs(self, inputs: Tensor, lookup: Lookup) -> Tensor:
        """[m, c, b]. Only the export is folded, so its check against torch also checks the folding."""
        if isinstance(self.network, DefaultNetwork) and torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            return self.folding.forward(lookup.values, self.scaler, self.network)
        features = self.scaler.forward(torch.cat([inputs, inputs[:, :1] * torch.nan], dim=1))
        batch = Batch(features, features.observed, weight=inputs[:0], outcome_weight=inputs[:0])
        return self.network.predict(batch)

    def _predictions(self, outputs: Tensor) -> Tensor:
        """[..., c and any curve, b] -> [..., c, b]"""
        return outputs[..., : self.width, :] if self.network.nodes.hazards else outputs


def _squared(x: Tensor) -> Tensor:
    return x * x
