"""Units of work. A unit gives the same result in this process as on any Ray worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any, Generic, Protocol, TypeVar

import torch
from threadpoolctl import threadpool_limits

from prognograph_core.errors import InputError
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.model.job import Job, Progress
from prognograph_trainer.tuning.settings import Device

Result = TypeVar("Result", covariant=True)


@dataclass(frozen=True)
class Unit(Generic[Result]):
    """`cost` is only for the progress bar. Only a `stacked` unit can use a GPU."""

    fit: Callable[[Job], Result]
    splits: Sequence[Split]
    seed: int
    stacked: bool
    cost: float

    def run(self, cohort: Cohort, device: Device, progress: Progress) -> Result:
        # One thread each: sums then round the same way wherever the unit runs.
        torch.set_num_threads(1)
        with threadpool_limits(1):
            placed = torch_device(device) if self.stacked else "cpu"
            return self.fit(Job(cohort, self.splits, self.seed, placed, progress))


class Executor(Protocol):
    def run(self, groups: Sequence[Sequence[Unit[Any]]], advance: Callable[[float], None]) -> list[list[Any]]:
        """Run all the units at once, and group their results alike. `advance` is told the cost done."""


def torch_device(device: Device) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was asked for, but torch finds no CUDA device")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


class Tally:
    """Adds up the work that units report, from any thread."""

    def __init__(self, progress: Progress, total: float) -> None:
        self._progress, self._total, self._done, self._lock = progress, total, 0.0, Lock()

    def advance(self, cost: float) -> None:
        with self._lock:
            self._done += cost
            self._progress(min(self._done / self._total, 1))
