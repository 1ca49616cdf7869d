"""The one training loop. A single fit is a stack of one."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from prognograph_trainer.model.feed import Feed
from prognograph_trainer.model.job import Progress
from prognograph_trainer.model.network import StackedNetwork
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.model.stopping import Stopping


def train_stack(
    network: StackedNetwork, feed: Feed, schedule: Schedule, stopping: Stopping, progress: Progress
) -> None:
    """Train every member, and leave each with the weights that `stopping` kept for it.

    The members' losses are summed and Adam works element by element, so each learns as it would alone.
    """
    # Having freed a block this large, glibc keeps smaller ones instead of mapping them anew each step.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    parameters: list[Tensor] = [parameter for parameter in network.parameters() if parameter.numel()]
    optimiser = _Adam(parameters)
    kept = [parameter.detach().clone() for parameter in parameters]
    running = torch.ones(len(kept[0]), dtype=torch.bool, device=feed.device)
    for round_number in range(schedule.rounds):
        for step, batch in enumerate(feed.round(schedule), round_number * schedule.steps):
            done = step / (schedule.rounds * schedule.steps)
            progress(done)
            loss = network.objective(batch)
            if stopping.lagrangian:
                loss = loss + stopping.lagrangian.penalty(network.adjacency())
            annealing = (1 + math.cos(math.pi * done)) / 2 if schedule.anneal else 1
            optimiser.step(loss.sum(), schedule.learning_rate * annealing)
        with torch.no_grad():
            verdict = stopping.judge()
            keep = running & verdict.keep
            for best, parameter in zip(kept, parameters, strict=True):
                best[keep] = parameter[keep]
            running &= ~verdict.finished
        if not running.any():
            break
    with torch.no_grad():
        for best, parameter in zip(kept, parameters, strict=True):
            parameter.copy_(best)


class _Adam:
    """torch's fused Adam. Its Optimizer class would first spend a second importing the compiler."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self._parameters = list(parameters)
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._steps = [parameter.new_zeros(()) for parameter in parameters]

    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        with torch.no_grad():
            adam(
                self._parameters,
                [gradient.contiguous() for gradient in gradients],
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
