"""What happens between rounds: whose weights are kept, who has finished, and the Lagrangian's updates."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from prognograph_trainer.model.feed import Batch, Feed
from prognograph_trainer.model.network import StackedNetwork
from prognograph_trainer.model.paper import PaperNetwork
from prognograph_trainer.statistics.sampling import Rows, subsample

_GROWTH = 10.0  # β
_PROGRESS = 0.25  # γ
_TOLERANCE = 1e-12
_MAX_RHO = 1e18
_SQUARINGS = 10
_MAX_ROWS_JUDGED = 5000
_ERROR_RISE = 1.15
_CLEARLY_WORSE = 2.5  # in the log likelihood of the validation fold
_NEARLY_ACYCLIC = 1e-7
# L1 first shrinks W to within Adam's step size. h is then nothing, but nothing has been learnt either.
_MIN_WEIGHT = 2e-3
_MIN_GAIN = 0.01  # of the outcome's loss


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
    """The augmented Lagrangian that drives W towards a graph with no cycle (the paper's appendix A).

    Each member's multiplier α, penalty ρ and last h are [m], and are updated in place for a captured step.
    """

    def __init__(self, members: int, device: str, alpha: float = 0.0) -> None:
        self.rho = torch.ones(members, dtype=torch.double, device=device)
        self.alpha = alpha * self.rho
        self.h = torch.inf * self.rho

    def penalty(self, adjacency: Tensor) -> Tensor:
        h = cyclicity(adjacency)
        return (self.alpha * h + self.rho / 2 * h**2).float()

    def update(self, h: Tensor) -> None:
        self.alpha += self.rho * h
        self.rho.mul_(torch.where(h.abs() >= _PROGRESS * self.h.abs(), _GROWTH, 1)).clamp_(max=_MAX_RHO)
        self.h = h

    def keep(self, members: Tensor) -> None:
        self.alpha = self.alpha[members]
        self.rho = self.rho[members]
        self.h = self.h[members]

    @property
    def finished(self) -> Tensor:
        return (self.h <= _TOLERANCE) | (self.rho >= _MAX_RHO)


class RoundResult(NamedTuple):
    keep: Tensor  # [m] bool
    finished: Tensor  # [m] bool


class Stopping(Protocol):
    lagrangian: Lagrangian | None

    def judge(self, network: StackedNetwork, feed: Feed) -> RoundResult: ...

    def keep(self, members: Tensor) -> None:
        """Forget the other members."""


class LatestRound:
    """For a schedule that anneals: keep the last round that validation does not show to be clearly worse.

    A small validation fold's best round is some early one, picked by its noise.
    """

    lagrangian: Lagrangian | None = None

    def __init__(self, sizes: Tensor) -> None:
        """sizes: [m] the independent patients in each member's validation fold."""
        self._sizes = sizes
        self._best = torch.full_like(sizes, torch.inf)

    def judge(self, network: StackedNetwork, feed: Feed) -> RoundResult:
        loss = _validation_loss(network, feed)
        # To a log likelihood, for a squared error or a deviance of unknown dispersion.
        loss = loss.log() / 2 if network.nodes.head.is_continuous else loss
        keep = loss < self._best + _CLEARLY_WORSE / self._sizes
        self._best = torch.fmin(self._best, loss)
        return RoundResult(keep, torch.zeros_like(keep))

    def keep(self, members: Tensor) -> None:
        self._best, self._sizes = self._best[members], self._sizes[members]


class BestValidation:
    """Keep the round with the lowest validation loss; give up after `patience` rounds without one."""

    def __init__(
        self, members: int, device: str, patience: int, lagrangian: Lagrangian | None = None
    ) -> None:
        self.lagrangian, self._patience = lagrangian, patience
        self._best = torch.full([members], torch.inf, device=device)
        self._waited = torch.zeros(members, device=device)

    def judge(self, network: StackedNetwork, feed: Feed) -> RoundResult:
        loss = _validation_loss(network, feed)
        better = loss < self._best
        self._best = torch.where(better, loss, self._best)
        self._waited = torch.where(better, 0, self._waited + 1)
        return RoundResult(better, self._waited >= self._patience)

    def keep(self, members: Tensor) -> None:
        self._best, self._waited = self._best[members], self._waited[members]
        if self.lagrangian:
            self.lagrangian.keep(members)


class UntilAcyclic:
    """Raise the multipliers until h is nothing, or until it is small and the fit starts to suffer."""

    def __init__(self, members: int, device: str) -> None:
        self._multipliers = Lagrangian(members, device)
        self.lagrangian: Lagrangian | None = self._multipliers
        self._was_at_chance = torch.zeros(members, dtype=torch.bool, device=device)  # in the round kept
        self._error = torch.full([members], torch.inf, device=device)

    def judge(self, network: StackedNetwork, feed: Feed) -> RoundResult:
        assert isinstance(network, PaperNetwork)
        rows = [split.train for split in feed.splits]
        error = _mean(feed, rows, network.error)
        # L1 can hold W within Adam's noise, where the head has nothing to read.
        at_chance = (_mean(feed, rows, network.outcome_gain) < _MIN_GAIN) & (network.kappa > 0)
        network.ease_penalty(at_chance)
        h = cyclicity(network.adjacency())
        spoilt = ((error > _ERROR_RISE * self._error) & (h <= _NEARLY_ACYCLIC)) | ~error.isfinite()
        gives_up = spoilt & ~(self._was_at_chance & error.isfinite())
        self._error = torch.where(spoilt, self._error, error)
        self._was_at_chance = torch.where(spoilt, self._was_at_chance, at_chance)
        self._multipliers.update(h)
        has_edges = network.adjacency().abs().amax((1, 2)) > _MIN_WEIGHT
        return RoundResult(
            ~spoilt, gives_up | (self._multipliers.finished & has_edges & ~self._was_at_chance)
        )

    def keep(self, members: Tensor) -> None:
        self._error = self._error[members]
        self._was_at_chance = self._was_at_chance[members]
        self._multipliers.keep(members)


def _validation_loss(network: StackedNetwork, feed: Feed) -> Tensor:
    rows = [split.validation for split in feed.splits]
    return _mean(feed, rows, lambda batch: network.outcome_loss(network.predict(batch), batch))


def _mean(feed: Feed, rows: list[Rows], loss: Callable[[Batch], Tensor]) -> Tensor:
    """[m] a loss over each split's given rows. Added in order, so that padding changes no rounding."""
    return reduce(torch.add, map(loss, feed.scoring([subsample(part, _MAX_ROWS_JUDGED) for part in rows])))
