"""The one training loop. A single fit is a stack of one."""

import torch
from torch import Tensor

from prognograph_trainer.model import capture
from prognograph_trainer.model.feed import Feed, Round, Schedule
from prognograph_trainer.model.network import StackedNetwork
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
    parameters = list(network.parameters())
    optimiser = Adam(network)
    kept = [parameter.detach().clone() for parameter in parameters]
    running = torch.arange(len(kept[0]), device=feed.device)
    steps = _Steps(network, feed, schedule, stopping.lagrangian, optimiser)
    for round_number in range(schedule.rounds):
        steps.take_round(round_number, progress)
        with torch.no_grad():
            result = stopping.judge(network, feed)
            better, going_on = result.keep.nonzero()[:, 0], (~result.finished).nonzero()[:, 0]
            for best, parameter in zip(kept, parameters, strict=True):
                best.index_copy_(0, running[better], parameter.index_select(0, better))
        if not len(going_on):
            break
        if len(going_on) < len(running):
            # The last one keeps a twin: a batch of one matrix takes another kernel, which rounds differently.
            going_on = going_on.repeat(2) if len(going_on) == 1 else going_on
            running = running[going_on]
            feed = feed.only(going_on)
            optimiser.keep(going_on)
            stopping.keep(going_on)
            steps = _Steps(network, feed, schedule, stopping.lagrangian, optimiser)
    for best, parameter in zip(kept, parameters, strict=True):
        parameter.data = best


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
