"""Rules that decide, between rounds, whose weights to keep and who has finished."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from prognograph_trainer.cohort.sampling import Rows, subsample
from prognograph_trainer.model.feed import Batch, Feed
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.lagrangian import Lagrangian, cyclicity
from prognograph_trainer.model.network import StackedNetwork

_MAX_ROWS_JUDGED = 5000
_ERROR_RISE = 1.15
_NEARLY_ACYCLIC = 1e-7
# L1 first shrinks W to within Adam's step size. h is then nothing, but nothing has been learnt either.
_MIN_WEIGHT = 2e-3


class RoundResult(NamedTuple):
    keep: Tensor  # [m] bool
    finished: Tensor  # [m] bool


class Stopping(Protocol):
    lagrangian: Lagrangian | None

    def judge(self, network: StackedNetwork, feed: Feed) -> RoundResult: ...

    def keep(self, members: Tensor) -> None:
        """Forget the other members."""


class BestValidation:
    """Keep the round with the lowest validation loss; give up after `patience` rounds without one."""

    def __init__(
        self, members: int, device: str, patience: int, lagrangian: Lagrangian | None = None
    ) -> None:
        self.lagrangian, self._patience = lagrangian, patience
        self._best = torch.full([members], torch.inf, device=device)
        self._waited = torch.zeros(members, device=device)

    def judge(self, network: StackedNetwork, feed: Feed) -> RoundResult:
        rows = [split.validation for split in feed.splits]
        loss = _mean(feed, rows, lambda b: network.outcome_loss(network.predict(b), b))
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
        self._error = torch.full([members], torch.inf, device=device)

    def judge(self, network: StackedNetwork, feed: Feed) -> RoundResult:
        assert isinstance(network, JointNetwork)
        error = _mean(feed, [split.train for split in feed.splits], network.error)
        h = cyclicity(network.adjacency())
        spoilt = ((error > _ERROR_RISE * self._error) & (h <= _NEARLY_ACYCLIC)) | ~error.isfinite()
        self._error = error
        self._multipliers.update(h)
        has_edges = network.adjacency().abs().amax((1, 2)) > _MIN_WEIGHT
        return RoundResult(~spoilt, spoilt | (self._multipliers.finished & has_edges))

    def keep(self, members: Tensor) -> None:
        self._error = self._error[members]
        self._multipliers.keep(members)


def _mean(feed: Feed, rows: list[Rows], loss: Callable[[Batch], Tensor]) -> Tensor:
    """[m] a loss over each split's given rows. Added in order, so that padding changes no rounding."""
    return reduce(torch.add, map(loss, feed.scoring([subsample(own, _MAX_ROWS_JUDGED) for own in rows])))
