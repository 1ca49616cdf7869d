"""The model that is served: one scaler, and the mean of a stack's members."""

import torch
from torch import Tensor, nn

from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.network import StackedNetwork
from prognograph_trainer.model.scaler import Scaler


class Ensemble(nn.Module):
    """`margin` is half the width of a numeric outcome's prediction interval."""

    def __init__(self, scaler: Scaler, network: StackedNetwork, margin: float) -> None:
        super().__init__()
        self.scaler = scaler
        self.network = network
        self.margin = margin

    def forward(self, inputs: Tensor) -> Tensor:
        """[b, predictors] -> [b, the schema's outputs and any curve], in float64. It takes no outcome."""
        features = self.scaler.forward(torch.cat([inputs, inputs[:, :1] * torch.nan], dim=1))
        batch = Batch(features, features.observed, weight=inputs[:0], outcome_weight=inputs[:0])
        members = self.scaler.head.predictions(self.network.predict(batch))
        mean = members.mean(0)
        width = 2 if self.network.nodes.hazards else self.network.nodes.outputs
        deviation = (members - mean)[:, :width]
        spread = (deviation * deviation).mean(0).sqrt().amax(0, keepdim=True)
        return torch.cat(
            [mean[:width], spread, *self.scaler.head.interval(mean, self.margin), mean[width:]]
        ).T
