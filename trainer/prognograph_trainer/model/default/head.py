"""g3: a linear path, one hidden layer, and the ridges that the graph search found."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from prognograph_trainer.model.default.encoder import LATENT
from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.layers import Dense, Draws, squares
from prognograph_trainer.model.nodes import Nodes

RIDGES = 3
_WIDTH = 32
# Every predictor is read, but what comes from the outcome's parents decays least.
_LINEAR_DECAY = 30.0
_HIDDEN_DECAY = 5.0
_PARENTS_DECAY = 1.0
_RIDGE_DECAY = 10.0


class Head(nn.Module):
    ridge_parents: Tensor

    def __init__(self, nodes: Nodes, draws: Draws, ridges: Tensor, base_rate: Tensor) -> None:
        super().__init__()
        self.linear = Dense(draws, len(nodes) * LATENT, nodes.outputs, gain=0)
        self.hidden = Dense(draws, len(nodes) * LATENT, _WIDTH, gain=0.5)
        self.parents_linear = Dense(draws, LATENT, nodes.outputs, gain=0)
        self.parents_hidden = Dense(draws, LATENT, _WIDTH, gain=0.5)
        self.last = Dense(draws, _WIDTH, nodes.outputs, gain=0.1)
        self.last.bias.data[:, :, 0] = base_rate
        self.has_ridges = not nodes.classes
        self.register_buffer("ridge_parents", (ridges != 0).float())
        self.frequencies = nn.Parameter(ridges)
        self.amplitudes = nn.Parameter(draws.zeros(nodes.outputs, 2 * RIDGES))

    def forward(self, latent: Tensor, message: Tensor, batch: Batch) -> Tensor:
        """latent: [m, d × l, b] all of H; message: [m, l, b] the outcome's slot of Ĥ -> [m, c, b]"""
        hidden = functional.silu(self.hidden(latent) + self.parents_hidden(message))
        outputs: Tensor = self.last(hidden) + self.linear(latent) + self.parents_linear(message)
        return outputs + self._ridges(batch) if self.has_ridges else outputs

    def decay(self) -> Tensor:
        return (
            _LINEAR_DECAY * squares(self.linear.weight)
            + _HIDDEN_DECAY * squares(self.hidden.weight, self.last.weight)
            + _PARENTS_DECAY * squares(self.parents_linear.weight, self.parents_hidden.weight)
            + _RIDGE_DECAY * squares(self.amplitudes)
        )

    def _ridges(self, batch: Batch) -> Tensor:
        """Sinusoids of the outcome's parents. One is silent in a row that lacks any of its own."""
        angles = (self.frequencies * self.ridge_parents) @ batch.features.value
        used = self.ridge_parents.amax(2, keepdim=True)
        whole = (used - self.ridge_parents @ (1 - batch.visible)).relu()
        # Scaled up, so that a strong ridge reaches its size before other weights chase it.
        return 3 * self.amplitudes @ torch.cat([angles.sin() * whole, angles.cos() * whole], dim=1)
