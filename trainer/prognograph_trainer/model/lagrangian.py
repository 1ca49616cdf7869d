"""The augmented Lagrangian that drives W towards a graph with no cycle (the paper's appendix A)."""

import torch
from torch import Tensor

_GROWTH = 10.0  # β
_PROGRESS = 0.25  # γ
_TOLERANCE = 1e-12
_MAX_RHO = 1e18
_SQUARINGS = 10


def cyclicity(adjacency: Tensor) -> Tensor:
    """h(W) = tr(exp(W∘W)) − d: [m, d, d] -> [m], in float64 because the tolerance is 1e-12."""
    squares = adjacency.double() ** 2
    excess = _exponential_less_identity(squares.detach())
    h = excess.diagonal(dim1=1, dim2=2).sum(1)
    # The gradient is the exponential's transpose, and W's diagonal is masked. Autograd would redo the work.
    return h + (excess.transpose(1, 2) * (squares - squares.detach())).sum((1, 2))


def _exponential_less_identity(matrix: Tensor) -> Tensor:
    """By a fixed number of squarings. torch's `matrix_exp` asks the host how many, so cannot be captured."""
    small: Tensor = matrix / 2**_SQUARINGS
    excess = small
    for order in (4, 3, 2):
        excess = torch.baddbmm(small, small, excess, alpha=1 / order)
    for _ in range(_SQUARINGS):
        excess = torch.baddbmm(excess, excess, excess, beta=2)
    return excess


class Lagrangian:
    """Each member's multiplier α, penalty ρ and last h, all [m]. Updated in place, for a captured step."""

    def __init__(self, members: int, device: str, alpha: float = 0.0) -> None:
        self.rho = torch.ones(members, dtype=torch.double, device=device)
        self.alpha, self.h = alpha * self.rho, torch.inf * self.rho

    def penalty(self, adjacency: Tensor) -> Tensor:
        h = cyclicity(adjacency)
        return (self.alpha * h + self.rho / 2 * h**2).float()

    def update(self, h: Tensor) -> None:
        self.alpha += self.rho * h
        self.rho.mul_(torch.where(h.abs() >= _PROGRESS * self.h.abs(), _GROWTH, 1)).clamp_(max=_MAX_RHO)
        self.h = h

    def keep(self, members: Tensor) -> None:
        self.alpha, self.rho, self.h = self.alpha[members], self.rho[members], self.h[members]

    @property
    def finished(self) -> Tensor:
        return (self.h <= _TOLERANCE) | (self.rho >= _MAX_RHO)
