"""Rules that decide, between rounds, whose weights to keep and who has finished."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from prognograph_trainer.cohort.splits import Rows, thinned
from prognograph_trainer.model.feed import Batch, Feed
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.lagrangian import Lagrangian, cyclicity
from prognograph_trainer.model.network import StackedNetwork

_MOST_ROWS_JUDGED = 5000
_ERROR_RISE = 1.15
_NEARLY_ACYCLIC = 1e-7
# L1 first shrinks W to within Adam's step size. h is then nothing, but nothing has been learnt either.
_LEAST_WEIGHT = 2e-3


class Verdict(NamedTuple):
    keep: Tensor  # [m] bool
    finished: Tensor  # [m] bool


class Stopping(Protocol):
    lagrangian: Lagrangian | None

    def judge(self) -> Verdict: ...


class BestValidation:
    """Keep the round with the lowest validation loss; give up after `patience` rounds without one."""

    def __init__(
        self, network: StackedNetwork, feed: Feed, patience: int, lagrangian: Lagrangian | None = None
    ) -> None:
        self.lagrangian = lagrangian
        self._network, self._feed, self._patience = network, feed, patience
        self._best = torch.tensor(torch.inf, device=feed.device)
        self._waited = torch.tensor(0, device=feed.device)

    def judge(self) -> Verdict:
        network = self._network
        rows = [split.validation for split in self._feed.splits]
        loss = _mean(self._feed, rows, lambda b: network.outcome_loss(network.predict(b), b))
        better = loss < self._best
        self._best = torch.where(better, loss, self._best)
        self._waited = torch.where(better, 0, self._waited + 1)
        return Verdict(better, self._waited >= self._patience)


class UntilAcyclic:
    """Raise the multipliers until h is nothing, or until it is small and the fit starts to suffer."""

    def __init__(self, network: JointNetwork, feed: Feed) -> None:
        self.lagrangian: Lagrangian | None = Lagrangian.start(len(network.kappa), feed.device)
        self._network, self._feed = network, feed
        self._error = torch.tensor(torch.inf, device=feed.device)

    def judge(self) -> Verdict:
        network = self._network
        assert self.lagrangian is not None
        error = _mean(self._feed, [split.train for split in self._feed.splits], network.error)
        h = cyclicity(network.adjacency())
        spoilt = ((error > _ERROR_RISE * self._error) & (h <= _NEARLY_ACYCLIC)) | ~error.isfinite()
        self._error, self.lagrangian = error, self.lagrangian.updated(h)
        has_edges = network.adjacency().abs().amax((1, 2)) > _LEAST_WEIGHT
        return Verdict(~spoilt, spoilt | (self.lagrangian.finished & has_edges))


def _mean(feed: Feed, rows: list[Rows], loss: Callable[[Batch], Tensor]) -> Tensor:
    """[m] a loss over each split's given rows."""
    batches = feed.scoring([thinned(own, _MOST_ROWS_JUDGED) for own in rows])
    return torch.stack([loss(batch) for batch in batches]).sum(0)
