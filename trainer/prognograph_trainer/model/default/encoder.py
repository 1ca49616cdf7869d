"""g1: each cell as a few latent channels. A blank cell is filled in from its neighbours in the graph."""

import torch
from torch import Tensor, nn

from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.joint import Encoded
from prognograph_trainer.model.layers import Draws, by_column, fixed
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.scaler import Features

# Where a number's channels start, in `Scaler`'s terms: its trend, its skew and two bends.
_NUMBER_CHANNELS = (
    (0.5, 0.5, 0.0, 0.0, 0.0, 0.0),
    (1.0, -1.0, 0.0, 0.0, 0.0, 0.0),
    (0.0, 0.0, 0.75, 0.0, 0.0, 0.0),
    (0.0, 0.0, 0.0, 0.5, 0.0, 0.0),
)
LATENT = len(_NUMBER_CHANNELS)
_NUMBER_DECAY = 10.0
_LEVEL_DECAY = 3.0
_MIXING_DECAY = 5.0


class Encoder(nn.Module):
    number_start: Tensor
    first_level: Tensor

    def __init__(self, nodes: Nodes, draws: Draws, edges: Tensor) -> None:
        """edges: [m, d, d] 1 where one predictor causes another."""
        super().__init__()
        start = torch.tensor(_NUMBER_CHANNELS).repeat(nodes.numbers, 1, 1)
        start[nodes.booleans] = 0
        start[nodes.booleans, 0, 0] = 1
        sizes = torch.tensor([0] + [len(column.levels) + 1 for column in nodes.categories])
        self.register_buffer("number_start", start)
        self.register_buffer("first_level", sizes.cumsum(0)[:-1, None])
        self.level_start = fixed(draws.uniform(LATENT, int(sizes.sum()), bound=0.5))
        self.neighbours = fixed(edges + edges.transpose(1, 2))
        # All are learnt as changes from the start, which is where decay pulls them.
        self.numbers = nn.Parameter(draws.zeros(*start.shape))
        self.levels = nn.Parameter(torch.zeros_like(self.level_start))
        self.borrowing = nn.Parameter(torch.zeros_like(edges))
        self.mixing = nn.Parameter(draws.zeros(len(nodes), LATENT, LATENT))
        self.blank = nn.Parameter(draws.zeros(len(nodes), LATENT, 1))  # what being blank says in itself

    def forward(self, batch: Batch, rebuilt: int) -> Encoded:
        own, visible = self._own_channels(batch.features), batch.visible[:, :, None]
        shown = own * visible
        borrowed = ((self.borrowing * self.neighbours) @ shown.flatten(2)).view_as(own)
        guess = by_column(self.mixing + torch.eye(LATENT, dtype=own.dtype, device=own.device), borrowed)
        latent = torch.addcmul(shown, guess + self.blank, 1 - visible)
        if not rebuilt:
            return Encoded(latent)
        return Encoded(latent, (guess[..., :rebuilt] - own.detach()[..., :rebuilt]).square().sum(2) / 2)

    def decays(self) -> dict[Tensor, Tensor | float]:
        return {
            self.numbers: _NUMBER_DECAY,
            self.blank: _NUMBER_DECAY,
            self.levels: _LEVEL_DECAY,
            self.mixing: _MIXING_DECAY,
        }

    def _own_channels(self, features: Features) -> Tensor:
        """[m, d, l, b] smooth functions of a number, or a level's vector."""
        parts = []
        if len(self.number_start):
            parts.append(by_column(self.number_start + self.numbers, features.terms))
        if len(self.first_level):
            table = self.level_start + self.levels
            level = (features.slot + self.first_level).flatten(1)[:, None].expand(len(table), LATENT, -1)
            parts.append(
                table.gather(2, level).view(len(table), LATENT, len(self.first_level), -1).transpose(1, 2)
            )
        return torch.cat(parts, dim=1)
