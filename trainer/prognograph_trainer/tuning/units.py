"""Tasks, and the units that they are cut into. A split's result does not depend on its unit."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np

from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.model.job import Job
from prognograph_trainer.progress import Progress
from prognograph_trainer.tuning.sizing import Capacity, StackShape

# One split's result. Plain arrays, so that it is saved and read back with no pickle.
Arrays: TypeAlias = dict[str, np.ndarray]
SplitKind: TypeAlias = Literal["evaluation", "searched", "final", "whole", "resample"]


@dataclass(frozen=True)
class Workload:
    """What every unit reads. It travels to the workers once."""

    cohort: Cohort
    splits: Mapping[SplitKind, Sequence[Split]]
    seed: int


@dataclass(frozen=True)
class Task:
    """One fit for each split of a kind. `seconds` is a guess at one split's time on a CPU."""

    name: str
    fit: Callable[[Job], list[Arrays]]
    kind: SplitKind
    seconds: float
    stack: StackShape | None = None  # only a stack can use a GPU


@dataclass(frozen=True)
class Unit:
    """Some of a task's splits, and the share of a GPU that they get."""

    task: Task
    places: Sequence[int]
    gpu_share: float = 0

    @property
    def seconds(self) -> float:
        return self.task.seconds * len(self.places)

    def run(self, workload: Workload, progress: Progress) -> list[Arrays]:
        """On a GPU, in as few stacks as its free memory allows."""
        splits = [workload.splits[self.task.kind][place] for place in self.places]
        device, size = "cpu", len(splits)
        if self.gpu_share and self.task.stack:
            device, size = "cuda", self.task.stack.most_splits_on_gpu(self.gpu_share)
        results: list[Arrays] = []

        def report(done: float) -> None:
            progress((len(results) + done * min(size, len(splits) - len(results))) / len(splits))

        for first in range(0, len(splits), size):
            results += self.task.fit(
                Job(workload.cohort, splits[first : first + size], workload.seed, device, report)
            )
        return results


class Executor(Protocol):
    capacity: Capacity

    @property
    def seconds_done(self) -> float:
        """The guessed seconds of the work done so far."""

    def submit(self, unit: Unit) -> Future[list[Arrays]]: ...
