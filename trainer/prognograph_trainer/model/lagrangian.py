"""The augmented Lagrangian that drives W towards a graph with no cycle (the paper's appendix A)."""

from dataclasses import dataclass

import torch
from torch import Tensor

_GROWTH = 10.0  # β
_PROGRESS = 0.25  # γ
_TOLERANCE = 1e-12
_MAX_RHO = 1e18


def cyclicity(adjacency: Tensor) -> Tensor:
    """h(W) = tr(exp(W∘W)) − d: [m, d, d] -> [m], in float64 because the tolerance is 1e-12."""
    squares = adjacency.double() ** 2
    exponential: Tensor = torch.linalg.matrix_exp(squares.detach())
    h = (exponential.diagonal(dim1=1, dim2=2) - 1).sum(1)
    # The gradient is the exponential's transpose. Autograd would take a second, larger exponential.
    return h + (exponential.transpose(1, 2) * (squares - squares.detach())).sum((1, 2))


@dataclass(frozen=True)
class Lagrangian:
    """Each member's multiplier α, penalty ρ and last h, all [m]."""

    alpha: Tensor
    rho: Tensor
    h: Tensor

    @classmethod
    def start(cls, members: int, device: str, alpha: float = 0.0) -> "Lagrangian":
        ones = torch.ones(members, dtype=torch.double, device=device)
        return cls(alpha * ones, ones, torch.inf * ones)

    def penalty(self, adjacency: Tensor) -> Tensor:
        h = cyclicity(adjacency)
        return (self.alpha * h + self.rho / 2 * h**2).float()

    def updated(self, h: Tensor) -> "Lagrangian":
        rho = torch.where(h.abs() >= _PROGRESS * self.h.abs(), _GROWTH * self.rho, self.rho)
        return Lagrangian(self.alpha + self.rho * h, rho.clamp(max=_MAX_RHO), h)

    @property
    def finished(self) -> Tensor:
        return (self.h <= _TOLERANCE) | (self.rho >= _MAX_RHO)
