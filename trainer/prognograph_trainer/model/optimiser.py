"""Adam for a stack. It works element by element, so each member learns as it would alone."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from prognograph_trainer.model.network import StackedNetwork

# Vector code and its scalar tail round differently. With whole vectors, no member gets the tail.
_VECTOR = 64


class Adam:
    """torch's fused Adam, on all of a network's weights as one tensor.

    Its Optimizer class would first spend a second importing the compiler.
    """

    def __init__(self, network: StackedNetwork) -> None:
        self._network = network
        self._parameters = [p for p in network.parameters() if p.requires_grad and p.numel()]
        self._steps = self._parameters[0].new_zeros(())
        zeros = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._pack(zeros, zeros)

    def keep(self, members: Tensor) -> None:
        """Drop the other members, from the network too."""
        means, squares = (
            [part[members] for part in self._parts(flat)] for flat in (self._means, self._squares)
        )
        self._network.keep(members)
        self._pack(means, squares)

    def step(self, loss: Tensor, learning_rate: Tensor) -> None:
        """Descend on the loss and the network's decays."""
        gradient = self._flat(torch.autograd.grad(loss, self._parameters, materialize_grads=True))
        adam(
            [self._weights],
            [gradient.addcmul_(self._decays, self._weights, value=2)],
            [self._means],
            [self._squares],
            [],
            [self._steps],
            fused=True,
            capturable=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )

    @torch.no_grad()
    def _pack(self, means: Sequence[Tensor], squares: Sequence[Tensor]) -> None:
        parameters = self._parameters
        decays = self._network.decays()
        self._padding = self._steps.new_zeros(-sum(p.numel() for p in parameters) % _VECTOR)
        self._weights, self._means, self._squares = map(self._flat, (parameters, means, squares))
        self._decays = self._flat([torch.zeros_like(p) + decays.get(p, 0) for p in parameters])
        for parameter, part in zip(parameters, self._parts(self._weights), strict=True):
            parameter.data = part

    def _flat(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat([*(part.flatten() for part in parts), self._padding])

    def _parts(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([*(p.numel() for p in self._parameters), len(self._padding)])
        return [part.view(p.shape) for part, p in zip(parts, self._parameters, strict=False)]
