"""The joint model: H = g1(X), Ĥ = WᵀH, X̂ = g2(Ĥ), Ŷ = g3(·). A preset supplies g1, g2 and g3."""

from typing import NamedTuple

from torch import Tensor, nn

from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.network import StackedNetwork
from prognograph_trainer.model.nodes import Nodes


class Encoded(NamedTuple):
    latent: Tensor  # H, [m, d, l, b]
    losses: Tensor | float = 0  # [m, d, b] the encoder's own share of the reconstruction loss


class JointNetwork(StackedNetwork):
    kappa: Tensor
    allowed: Tensor
    column_weight = 1.0  # of each column in the reconstruction loss

    def __init__(self, nodes: Nodes, kappa: Tensor, weights: Tensor, allowed: Tensor) -> None:
        """kappa: [m]; weights: [m, d, d] the start of W; allowed: [m, d, d] 1 where an edge may be."""
        super().__init__(nodes)
        self.weights = nn.Parameter(weights)
        self.register_buffer("kappa", kappa)
        self.register_buffer("allowed", allowed)

    def encode(self, batch: Batch) -> Encoded:
        """g1"""
        raise NotImplementedError

    def cell_losses(self, messages: Tensor, batch: Batch) -> Tensor:
        """g2: Ĥ -> the loss of reconstructing each cell, [m, d, b]"""
        raise NotImplementedError

    def head(self, latent: Tensor, messages: Tensor, batch: Batch) -> Tensor:
        """g3: H and Ĥ -> [m, c, b]. It may read the batch's predictors, and never its outcome."""
        raise NotImplementedError

    def penalty(self) -> Tensor:
        """[m] sparsity of W, and any decay of the other weights."""
        raise NotImplementedError

    def adjacency(self) -> Tensor:
        return self.weights * self.allowed

    def propagate(self, latent: Tensor) -> Tensor:
        """Ĥ = WᵀH: [m, d, l, b] -> [m, d, l, b]"""
        return (self.adjacency().transpose(1, 2) @ latent.flatten(2)).view_as(latent)

    def without_outcome(self, latent: Tensor) -> Tensor:
        """Left in, the outcome would reach the head through each of its children."""
        return latent * self.is_predictor[:, None, None]

    def predict(self, batch: Batch) -> Tensor:
        masked = self.without_outcome(self.encode(batch).latent)
        return self.head(masked, self.propagate(masked), batch)

    def objective(self, batch: Batch) -> Tensor:
        return self.error(batch) + self.penalty()

    def error(self, batch: Batch) -> Tensor:
        """[m] the κ-weighted losses: over observed cells, averaged over rows."""
        latent, filling = self.encode(batch)
        masked = self.without_outcome(latent)
        outcome = self.outcome_loss(self.head(masked, self.propagate(masked), batch), batch)
        cells = (self.cell_losses(self.propagate(latent), batch) + filling) * batch.features.observed
        reconstruction = self.column_weight * (cells.sum(1) * batch.weight).sum(-1)
        return (1 - self.kappa) * reconstruction + self.kappa * outcome
