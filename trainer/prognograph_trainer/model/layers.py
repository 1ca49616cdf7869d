"""Layers whose every parameter has a leading axis of members. No member touches another."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn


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


def member_sum(x: Tensor) -> Tensor:
    """[m, ...] -> [m]"""
    return x.flatten(1).sum(1)


def fixed(values: Tensor) -> nn.Parameter:
    """[m, ...] that is not trained. A buffer would be shared by all members."""
    return nn.Parameter(values, requires_grad=False)
