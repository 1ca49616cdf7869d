"""g3: a linear path, one hidden layer, and the ridges that the graph search found."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from prognograph_trainer.discovery.structure import RIDGES
from prognograph_trainer.model.default.encoder import LATENT
from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.layers import Dense, Draws, fixed
from prognograph_trainer.model.nodes import Nodes

_WIDTH = 32
# Every predictor is read, but what comes from the outcome's parents decays least.
_LINEAR_DECAY = 30.0
_HIDDEN_DECAY = 5.0
_PARENTS_DECAY = 1.0
_RIDGE_DECAY = 10.0


class Head(nn.Module):
    """The first layer has `_WIDTH` hidden units, and then the outputs of the linear path."""

    def __init__(self, nodes: Nodes, draws: Draws, ridges: Tensor, base_rate: Tensor) -> None:
        super().__init__()
        self.widths = [_WIDTH, nodes.outputs]
        self.first = Dense(draws, len(nodes) * LATENT, sum(self.widths), gain=0.5)
        self.from_parents = nn.Parameter(Dense(draws, LATENT, sum(self.widths), gain=0.5).weight.data)
        self.first.weight.data[:, _WIDTH:] = self.from_parents.data[:, _WIDTH:] = 0
        self.last = Dense(draws, _WIDTH, nodes.outputs, gain=0.1)
        self.last.bias.data[:, :, 0] = base_rate
        self.has_ridges = not nodes.classes
        self.ridge_parents = fixed((ridges != 0).float())
        self.frequencies = nn.Parameter(ridges, requires_grad=self.has_ridges)
        self.amplitudes = nn.Parameter(draws.zeros(nodes.outputs, 2 * RIDGES), requires_grad=self.has_ridges)

    def forward(self, latent: Tensor, into_outcome: Tensor, batch: Batch) -> Tensor:
        """latent: [m, d, l, b] all of H; into_outcome: [m, d] the outcome's column of W -> [m, c, b]"""
        # The outcome's slot of Ĥ is linear in H, so reading it only changes the first layer's weights.
        through_graph = (self.from_parents[:, :, None] * into_outcome[:, None, :, None]).flatten(2)
        first = torch.baddbmm(self.first.bias, self.first.weight + through_graph, latent.flatten(1, 2))
        hidden, linear = first.split(self.widths, dim=1)
        outputs: Tensor = self.last(functional.silu(hidden)) + linear
        return outputs + self._ridges(batch) if self.has_ridges else outputs

    def decays(self) -> dict[Tensor, Tensor | float]:
        first = torch.full_like(self.first.bias, _HIDDEN_DECAY)
        first[:, _WIDTH:] = _LINEAR_DECAY
        return {
            self.first.weight: first,
            self.last.weight: _HIDDEN_DECAY,
            self.from_parents: _PARENTS_DECAY,
            self.amplitudes: _RIDGE_DECAY,
        }

    def _ridges(self, batch: Batch) -> Tensor:
        """Sinusoids of the outcome's parents. One is silent in a row that lacks any of its own."""
        angles = (self.frequencies * self.ridge_parents) @ batch.features.value
        used = self.ridge_parents.amax(2, keepdim=True)
        whole = (used - self.ridge_parents @ (1 - batch.visible)).relu()
        # Scaled up, so that a strong ridge reaches its size before other weights chase it.
        return 3 * self.amplitudes @ torch.cat([angles.sin() * whole, angles.cos() * whole], dim=1)
