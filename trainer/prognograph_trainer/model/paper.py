"""The `paper` preset: the published model, with CausalGAE's settings and the outcome masked."""

from torch import Tensor

from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.layers import Dense, Draws, Perceptron, member_sum
from prognograph_trainer.model.network import Encoded, JointNetwork
from prognograph_trainer.model.scaler import Nodes

_WIDTHS = (1, 16, 16, 1)
_SLOPE = 0.05
_L1 = 1.0


class PaperNetwork(JointNetwork):
    """Every column is one number, and all columns share one encoder and one decoder."""

    def __init__(self, nodes: Nodes, draws: Draws, kappa: Tensor, allowed: Tensor) -> None:
        """allowed: [d, d]"""
        d = len(nodes)
        super().__init__(
            nodes, kappa, draws.uniform(d, d, bound=0.1), allowed.float().repeat(len(kappa), 1, 1)
        )
        self.encoder = Perceptron(draws, _WIDTHS, _SLOPE)
        self.decoder = Perceptron(draws, _WIDTHS, _SLOPE)
        self.regressor = Perceptron(draws, _WIDTHS, _SLOPE) if nodes.head.is_continuous else None
        self.projection = Dense(draws, d, nodes.outputs)

    def encode(self, batch: Batch, rebuilt: int = 0) -> Encoded:
        return Encoded(_by_variable(self.encoder, batch.features.value[:, :, None]))

    def decode(self, messages: Tensor) -> Tensor:
        """Ĥ -> X̂, [m, d, b]"""
        return _by_variable(self.decoder, messages)[:, :, 0]

    def cell_losses(self, messages: Tensor, batch: Batch) -> Tensor:
        return (self.decode(messages) - batch.features.value) ** 2 / 2

    def head(self, latent: Tensor, batch: Batch) -> Tensor:
        messages = self.propagate(latent)
        if self.regressor is not None:
            messages = _by_variable(self.regressor, messages)
        return self.projection.forward(messages[:, :, 0])

    def penalty(self) -> Tensor:
        return _L1 * member_sum(self.adjacency().abs())


def _by_variable(function: Perceptron, x: Tensor) -> Tensor:
    """[m, d, 1, b] -> [m, d, 1, b], by one function of a scalar for each member."""
    y = function.forward(x.flatten(1)[:, None])
    return y.view(y.shape[0], x.shape[1], 1, -1)
