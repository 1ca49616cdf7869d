"""The one training loop. A single fit is a stack of one."""

import torch
from torch import Tensor

from prognograph_trainer.model import capture
from prognograph_trainer.model.feed import Feed, Round, Schedule
from prognograph_trainer.model.network import JointNetwork, StackedNetwork
from prognograph_trainer.model.optimiser import Adam
from prognograph_trainer.model.stopping import Lagrangian, Stopping
from prognograph_trainer.workers import Progress


def train_stack(
    network: StackedNetwork, feed: Feed, schedule: Schedule, stopping: Stopping, progress: Progress
) -> None:
    """Train every member, and leave each with the weights that `stopping` kept for it.

    A member leaves the stack when it finishes. The host waits for the device only between rounds.
    """
    # Having freed a block this large, glibc keeps smaller ones instead of mapping them anew each step.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    stack = _Stack(network, feed, schedule, stopping)
    shared = min(schedule.shared_rounds, schedule.rounds - 1)
    if shared:
        stack.share()
        for number in range(shared):
            stack.take_round(number, progress)
        stack.branch(feed)
    for number in range(shared, schedule.rounds):
        going_on = stack.take_round(number, progress)
        if not len(going_on):
            break
        if len(going_on) < len(stack.running):
            stack.narrow(going_on)
    for best, parameter in zip(stack.kept, network.parameters(), strict=True):
        parameter.data = best


class _Stack:
    """`running` has the members that are being trained, and `kept` every member's best weights."""

    def __init__(self, network: StackedNetwork, feed: Feed, schedule: Schedule, stopping: Stopping) -> None:
        self._network = network
        self._feed = feed
        self._schedule = schedule
        self._stopping = stopping
        self._optimiser = Adam(network)
        self._steps: _Steps | None = None
        self.kept = [parameter.detach().clone() for parameter in network.parameters()]
        self.running = torch.arange(len(self.kept[0]), device=feed.device)
        self._copies = len(self.running) // len(feed.splits)

    def take_round(self, number: int, progress: Progress) -> Tensor:
        """Returns the positions of those that have not finished."""
        self._steps = self._steps or _Steps(
            self._network, self._feed, self._schedule, self._stopping.lagrangian, self._optimiser
        )
        self._steps.take_round(number, progress)
        with torch.no_grad():
            result = self._stopping.judge(self._network, self._feed)
            better = result.keep.nonzero()[:, 0]
            for best, parameter in zip(self.kept, self._network.parameters(), strict=True):
                if parameter.requires_grad:
                    best.index_copy_(0, self.running[better], parameter.index_select(0, better))
        return (~result.finished).nonzero()[:, 0]

    def narrow(self, positions: Tensor) -> None:
        # The last one keeps a twin: a batch of one matrix takes another kernel, which rounds differently.
        positions = positions.repeat(2) if len(positions) == 1 else positions
        self.running = self.running[positions]
        self._feed = self._feed.only(positions)
        self._keep(positions)

    def share(self) -> None:
        """Go on with one member of each split, at the shared κ."""
        assert isinstance(self._network, JointNetwork)
        self._network.kappa.fill_(self._schedule.shared_kappa)
        self.narrow(self.running[:: self._copies])

    def branch(self, feed: Feed) -> None:
        """Every member goes on from what its split's one member has learnt, with its own κ."""
        everyone = torch.arange(len(self.kept[0]), device=feed.device)
        leaders = self.running[everyone // self._copies]
        self._keep(everyone // self._copies)
        for best, parameter in zip(self.kept, self._network.parameters(), strict=True):
            if parameter.requires_grad:
                best.copy_(best[leaders])
            else:
                parameter.data = best.clone()
        self._keep(everyone)  # the decays follow κ
        self.running = everyone
        self._feed = feed

    def _keep(self, positions: Tensor) -> None:
        self._optimiser.keep(positions)
        self._stopping.keep(positions)
        self._steps = None


class _Steps:
    """The step for one set of members. All that changes from step to step is in tensors on the device."""

    def __init__(
        self,
        network: StackedNetwork,
        feed: Feed,
        schedule: Schedule,
        lagrangian: Lagrangian | None,
        optimiser: Adam,
    ) -> None:
        self._schedule = schedule
        self._round = Round(feed, schedule)
        self._position = position = torch.zeros(1, dtype=torch.long, device=feed.device)
        self._rates = rates = torch.zeros(schedule.steps, device=feed.device)
        batches = self._round

        def step() -> None:
            loss: Tensor = network.objective(batches.batch(position))
            if lagrangian:
                loss = loss + lagrangian.penalty(network.adjacency())
            optimiser.step(loss.sum(), rates.index_select(0, position)[0])
            position.add_(1)

        self._step = capture.as_fast_as_possible(step, feed.device)

    def take_round(self, number: int, progress: Progress) -> None:
        schedule = self._schedule
        done = [(number + step / schedule.steps) / schedule.rounds for step in range(schedule.steps)]
        self._round.draw()
        self._rates.copy_(torch.tensor([schedule.rate_at(share) for share in done]))
        self._position.zero_()
        for share in done:
            progress(share)
            self._step()
