"""What the training loop needs from a stack of networks, and the joint model that both presets build on."""

import sys
from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.layers import fixed, member_sum
from prognograph_trainer.model.scaler import Nodes


class StackedNetwork(nn.Module, ABC):
    """Networks that predict an outcome and learn an adjacency matrix, side by side.

    Every parameter has a leading axis of members, and no buffer has.
    """

    is_predictor: Tensor

    reads_terms = False  # or only each column's one value, which makes for smaller batches

    def __init__(self, nodes: Nodes) -> None:
        super().__init__()
        self.nodes = nodes
        self.register_buffer("is_predictor", (torch.arange(len(nodes)) != nodes.outcome).float())

    @abstractmethod
    def predict(self, batch: Batch) -> Tensor:
        """[m, c, b] logits, or the standardised outcome. The batch's outcome has no effect."""

    @abstractmethod
    def objective(self, batch: Batch) -> Tensor:
        """[m] the loss to minimise, but for acyclicity and decay."""

    @abstractmethod
    def adjacency(self) -> Tensor:
        """[m, d, d] row causes column."""

    def decays(self) -> dict[Tensor, Tensor]:
        """What the squares of some parameters add to the loss. The optimiser applies these."""
        return {}

    def keep(self, members: Tensor) -> None:
        """Drop the other members from the stack."""
        for parameter in self.parameters():
            parameter.data = parameter.data[members]

    def outcome_loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        """[m, c, b] -> [m] averaged over rows."""
        return (self.nodes.head.losses(outputs, batch.features.target) * batch.outcome_weight).sum(-1)

    def table_adjacency(self) -> Floats:
        """[m, d, d] with nodes in the schema's order, the outcome last."""
        return self.nodes.in_table_order(self.adjacency().detach().cpu().double().numpy())


class Encoded(NamedTuple):
    latent: Tensor  # H, [m, d, l, b]
    losses: Tensor | float = 0  # [m, d, rebuilt] the encoder's own share of the reconstruction loss


class JointNetwork(StackedNetwork):
    """H = g1(X), Ĥ = WᵀH, X̂ = g2(Ĥ), Ŷ = g3(·). A preset supplies g1, g2 and g3."""

    column_weight = 1.0  # of each column in the reconstruction loss
    most_rebuilt_rows = sys.maxsize  # of a batch

    def __init__(self, nodes: Nodes, kappa: Tensor, weights: Tensor, allowed: Tensor) -> None:
        """kappa: [m]; weights: [m, d, d] the start of W; allowed: [m, d, d] 1 where an edge may be."""
        super().__init__(nodes)
        self.weights = nn.Parameter(weights)
        self.kappa = fixed(kappa)
        self.allowed = fixed(allowed)

    @abstractmethod
    def encode(self, batch: Batch, rebuilt: int = 0) -> Encoded:
        """g1. The first `rebuilt` rows go on to be reconstructed."""

    @abstractmethod
    def cell_losses(self, messages: Tensor, batch: Batch) -> Tensor:
        """g2: Ĥ -> the loss of reconstructing each cell, [m, d, b]"""

    @abstractmethod
    def head(self, latent: Tensor, batch: Batch) -> Tensor:
        """g3: H, and through W also Ĥ -> [m, c, b]. It may read the batch, but never its outcome."""

    @abstractmethod
    def penalty(self) -> Tensor:
        """[m] sparsity of W."""

    def adjacency(self) -> Tensor:
        return self.weights * self.allowed

    def propagate(self, latent: Tensor) -> Tensor:
        """Ĥ = WᵀH: [m, d, l, b] -> [m, d, l, b]"""
        return (self.adjacency().transpose(1, 2) @ latent.flatten(2)).view(latent.shape)

    def without_outcome(self, latent: Tensor) -> Tensor:
        """Left in, the outcome would reach the head through each of its children."""
        return latent * self.is_predictor[:, None, None]

    def predict(self, batch: Batch) -> Tensor:
        return self.head(self.without_outcome(self.encode(batch).latent), batch)

    def objective(self, batch: Batch) -> Tensor:
        return self.error(batch) + self.penalty()

    def error(self, batch: Batch) -> Tensor:
        """[m] the κ-weighted losses: over observed cells, averaged over rows."""
        some = batch.first(self.most_rebuilt_rows)
        rebuilt = some.weight.shape[1]
        latent, filling = self.encode(batch, rebuilt)
        outcome = self.outcome_loss(self.head(self.without_outcome(latent), batch), batch)
        cells = self.cell_losses(self.propagate(latent[..., :rebuilt]), some) + filling
        reconstruction = self.column_weight * member_sum(
            cells * (some.features.observed * some.weight[:, None])
        )
        return (1 - self.kappa) * reconstruction + self.kappa * outcome
