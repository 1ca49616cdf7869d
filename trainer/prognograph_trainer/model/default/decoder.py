"""g2: a small network for each column, with a normal, Bernoulli or categorical likelihood."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from prognograph_trainer.model.default.encoder import LATENT
from prognograph_trainer.model.layers import Dense, Draws
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.scaler import Features

_WIDTH = 8
_MAX_LEVELS = 12  # the rarer ones share the last


class Decoder(nn.Module):
    is_boolean: Tensor

    def __init__(self, nodes: Nodes, draws: Draws) -> None:
        super().__init__()
        self.classes = min(max((len(column.levels) for column in nodes.categories), default=1), _MAX_LEVELS)
        self.register_buffer("is_boolean", torch.zeros(nodes.numbers, 1))
        self.is_boolean[nodes.booleans] = 1
        self.hidden = Dense(draws, LATENT, _WIDTH, groups=(len(nodes),))
        self.numbers = Dense(draws, _WIDTH, 1, groups=(nodes.numbers,))
        self.levels = Dense(draws, _WIDTH, self.classes, groups=(len(nodes.categories),))

    def forward(self, messages: Tensor, features: Features) -> Tensor:
        """Ĥ, [m, d, l, b] -> each cell's loss, [m, d, b]"""
        hidden = functional.silu(self.hidden(messages))
        of_numbers, of_levels = hidden.split([features.terms.shape[1], features.slot.shape[1]], dim=1)
        # A product and a sum: matrices of one row take a slow path.
        guess = (of_numbers * self.numbers.weight.mT).sum(2) + self.numbers.bias[:, :, 0]
        truth = features.terms[:, :, 0]
        numbers = torch.lerp(
            (guess - truth) ** 2 / 2, -functional.logsigmoid(guess * truth.sign()), self.is_boolean
        )
        level = (features.slot - 1).clamp(0, self.classes - 1)[:, :, None]
        levels = -self.levels(of_levels).log_softmax(2).gather(2, level)[:, :, 0]
        return torch.cat([numbers, levels], dim=1)
