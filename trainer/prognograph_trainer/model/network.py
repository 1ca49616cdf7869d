"""What the training loop needs from a stack of networks."""

import torch
from torch import Tensor, nn

from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.nodes import Nodes


class StackedNetwork(nn.Module):
    """Networks that predict an outcome and learn an adjacency matrix, side by side.

    Every parameter has a leading axis of members, and no buffer has.
    """

    is_predictor: Tensor

    def __init__(self, nodes: Nodes) -> None:
        super().__init__()
        self.nodes = nodes
        self.register_buffer("is_predictor", (torch.arange(len(nodes)) != nodes.outcome).float())

    def predict(self, batch: Batch) -> Tensor:
        """[m, c, b] logits, or the standardised outcome. The batch's outcome has no effect."""
        raise NotImplementedError

    def objective(self, batch: Batch) -> Tensor:
        """[m] the loss to minimise, but for acyclicity and decay."""
        raise NotImplementedError

    def adjacency(self) -> Tensor:
        """[m, d, d] row causes column."""
        raise NotImplementedError

    def decays(self) -> dict[Tensor, Tensor]:
        """What the squares of some parameters add to the loss. The optimiser applies these."""
        return {}

    def keep(self, members: Tensor) -> None:
        """Drop the other members from the stack."""
        for parameter in self.parameters():
            parameter.data = parameter.data[members]

    def outcome_loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        """[m, c, b] -> [m] cross-entropy or squared error, averaged over rows."""
        target = batch.features.target[:, None]
        if self.nodes.classes:
            losses = -outputs.log_softmax(1).gather(1, target.long())
        else:
            losses = (outputs - target) ** 2
        return (losses[:, 0] * batch.outcome_weight).sum(-1)
