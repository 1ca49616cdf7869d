"""The `paper` preset: the published model, with CausalGAE's settings and the outcome masked."""

import torch
from torch import Tensor
from torch.nn import functional

from prognograph_core.columns.coding import REGRESSOR_BOUND
from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.layers import Dense, Draws, Perceptron, fixed, member_sum
from prognograph_trainer.model.network import Encoded, JointNetwork
from prognograph_trainer.model.scaler import Nodes

_WIDTHS = (1, 16, 16, 1)
_SLOPE = 0.05
_L1 = 1.0
_PIECES = 128


class PaperNetwork(JointNetwork):
    """Every column is one number, and all columns share one encoder and one decoder."""

    column_weight = 0.5  # of a squared error

    def __init__(self, nodes: Nodes, draws: Draws, kappa: Tensor, allowed: Tensor) -> None:
        """allowed: [d, d]"""
        d = len(nodes)
        super().__init__(
            nodes, kappa, draws.uniform(d, d, bound=0.1), allowed.float().repeat(len(kappa), 1, 1)
        )
        self.l1 = fixed(torch.full_like(kappa, _L1))
        self.encoder = Perceptron(draws, _WIDTHS, _SLOPE)
        self.decoder = Perceptron(draws, _WIDTHS, _SLOPE)
        self.regressor = Perceptron(draws, _WIDTHS, _SLOPE) if nodes.head.is_continuous else None
        self.projection = Dense(draws, d, nodes.outputs)

    def encode(self, batch: Batch, rebuilt: int = 0) -> Encoded:
        return Encoded(_by_variable(self.encoder, batch.features.value[:, :, None], REGRESSOR_BOUND))

    def decode(self, messages: Tensor) -> Tensor:
        """Ĥ -> X̂, [m, d, b]"""
        return _by_variable(self.decoder, messages)[:, :, 0]

    def cell_losses(self, messages: Tensor, batch: Batch) -> Tensor:
        return functional.mse_loss(self.decode(messages), batch.features.value, reduction="none")

    def head(self, latent: Tensor, batch: Batch) -> Tensor:
        messages = self.propagate(latent)
        if self.regressor is not None:
            messages = _by_variable(self.regressor, messages)
        return self.projection.forward(messages[:, :, 0])

    def penalty(self) -> Tensor:
        return self.l1 * member_sum(self.adjacency().abs())

    def ease_penalty(self, members: Tensor) -> None:
        """Halve it for those marked, [m]. The others' goes back up, or they would overfit."""
        self.l1.mul_(torch.where(members, 0.5, 2)).clamp_(max=_L1)

    def outcome_gain(self, batch: Batch) -> Tensor:
        """[m] the share of the outcome's loss saved by telling patients apart, times the batch's weight."""
        outputs, weight = self.predict(batch), batch.weight.sum(1)
        mean = (outputs * batch.weight[:, None]).sum(2, keepdim=True) / weight.clamp(min=1e-9)[:, None, None]
        alike = self.outcome_loss(mean.expand_as(outputs), batch)
        return weight * (1 - self.outcome_loss(outputs, batch) / alike.clamp(min=1e-9))


def _by_variable(function: Perceptron, x: Tensor, bound: float | None = None) -> Tensor:
    """[m, d, 1, b] -> [m, d, 1, b], by one function of a scalar for each member."""
    cells = x.flatten(1)
    is_training = torch.is_grad_enabled() and function.layers[0].weight.requires_grad
    is_long = is_training and cells.shape[1] > 2 * _PIECES
    y = _interpolated(function, cells, bound) if is_long else function.forward(cells[:, None])
    return y.view(y.shape[0], x.shape[1], 1, -1)


def _interpolated(function: Perceptron, x: Tensor, bound: float | None) -> Tensor:
    """[m, cells] -> the same. The function is piecewise linear, so a few points along it say nearly all.

    They span the cells, or else ±`bound`, so that no cell bears on another's result.
    """
    low = x.new_full((len(x), 1), -bound) if bound else x.detach().amin(1, keepdim=True)
    high = -low if bound else x.detach().amax(1, keepdim=True)
    step = (high - low).clamp(min=1e-3) / _PIECES
    knots = torch.addcmul(low, step, torch.arange(_PIECES + 2, device=x.device))
    values = function.forward(knots[:, None])[:, 0]
    slopes = values.diff() / step
    intercepts = values[:, :-1] - slopes * knots[:, :-1]
    piece = (x.detach() - low).mul_(1 / step).long().clamp_(0, _PIECES)
    return torch.addcmul(intercepts.gather(1, piece), slopes.gather(1, piece), x)
