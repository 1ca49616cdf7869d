"""The model that is served: one scaler, and the mean of a stack's members."""

import torch
from torch import Tensor, nn

from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.scaler import Scaler


class Ensemble(nn.Module):
    def __init__(self, scaler: Scaler, network: JointNetwork) -> None:
        super().__init__()
        self.scaler = scaler
        self.network = network

    def forward(self, inputs: Tensor) -> Tensor:
        """Encoded [b, predictors] -> [b, c], both float64. There is no way to pass an outcome."""
        features = self.scaler.forward(torch.cat([inputs, inputs[:, :1] * torch.nan], dim=1))
        outputs = self.network.predict(Batch(features, features.observed, features.observed[:, 0]))
        return self.scaler.to_outcome(outputs).mean(0).T
