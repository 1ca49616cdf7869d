"""Layers whose every parameter has a leading axis of members. No member touches another."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

_MAX_BLOCKS = 8


class Draws:
    """Starting values, from one generator for each member."""

    def __init__(self, seed: int, split_numbers: Sequence[int]) -> None:
        self._split_numbers = split_numbers
        self._generators = [np.random.default_rng([seed, number, 0]) for number in split_numbers]

    def uniform(self, *shape: int, bound: float) -> Tensor:
        """[m, *shape] from U(−bound, bound)"""
        draws = [generator.uniform(-bound, bound, shape) for generator in self._generators]
        return torch.tensor(np.stack(draws), dtype=torch.float)

    def in_turn(self, values: Sequence[float]) -> Tensor:
        """[m] one for each split."""
        return torch.tensor([values[number % len(values)] for number in self._split_numbers])

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(len(self._generators), *shape)


class Dense(nn.Module):
    """[m, *groups, inputs, b] -> [m, *groups, outputs, b], with weights of its own for each group."""

    def __init__(
        self, draws: Draws, inputs: int, outputs: int, groups: tuple[int, ...] = (), gain: float = 1
    ) -> None:
        super().__init__()
        glorot = (6 / (inputs + outputs)) ** 0.5
        self.weight = nn.Parameter(draws.uniform(*groups, outputs, inputs, bound=gain * glorot))
        self.bias = nn.Parameter(draws.zeros(*groups, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (self.weight @ x).add_(self.bias)


class Perceptron(nn.Module):
    """Dense layers of the given widths, with LeakyReLU between them."""

    def __init__(self, draws: Draws, widths: Sequence[int], slope: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(draws, *pair) for pair in pairwise(widths))
        self.slope = slope

    def forward(self, x: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers):
            x = layer(nn.functional.leaky_relu_(x, self.slope) if depth else x)
        return x


def by_column(weights: Tensor, x: Tensor) -> Tensor:
    """[m, d, outputs, inputs] @ [m or 1, d, inputs, b]

    onnxruntime pays for each of the m × d small products, which is most of the time for one patient.
    So the exported graph makes fewer and larger ones.
    """
    if not torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return weights @ x
    m, d, outputs, inputs = map(int, weights.shape)
    if len(x) == 1:
        together = weights.transpose(0, 1).reshape(d, m * outputs, inputs) @ x.view(d, inputs, -1)
        return together.view(d, m, outputs, -1).transpose(0, 1)
    size = max(count for count in range(1, _MAX_BLOCKS + 1) if m * d % count == 0)
    diagonal = weights.view(-1, size, outputs, 1, inputs) * torch.eye(size)[:, None, :, None]
    product = diagonal.view(-1, size * outputs, size * inputs) @ x.view(m * d // size, size * inputs, -1)
    return product.view(m, d, outputs, -1)


def member_sum(x: Tensor) -> Tensor:
    """[m, ...] -> [m]"""
    return x.flatten(1).sum(1)


def fixed(values: Tensor) -> nn.Parameter:
    """[m, ...] that is not trained. A buffer would be shared by all members."""
    return nn.Parameter(values, requires_grad=False)
