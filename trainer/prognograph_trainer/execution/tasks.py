"""Tasks, and the units that they are cut into. A split's result does not depend on its unit."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np

from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import (
    Split,
    assign_folds,
    by_rows_seen,
    evaluation_splits,
    evened_folds,
    final_splits,
    forward_splits,
)
from prognograph_trainer.discovery.stability import RESAMPLES
from prognograph_trainer.execution.sizing import Capacity, StackShape
from prognograph_trainer.workers import Progress, ignore_progress

# One split's result. Plain arrays, so that it is saved and read back with no pickle.
type Arrays = dict[str, np.ndarray]
type SplitKind = Literal["evaluation", "searched", "final", "whole", "resample"]
_FIRST_TUNING_NUMBER = 200
_MAX_MEMBERS = 6  # more add to the cost of serving, and nothing that shows to accuracy


@dataclass(frozen=True)
class Job:
    """What any fit is given: one model is wanted for each of `splits`."""

    cohort: Cohort
    splits: Sequence[Split]
    seed: int = 0
    device: str = "cpu"
    progress: Progress = ignore_progress
    most_train_rows: int | None = None  # of any split of this kind, so that padding is the same in every unit

    def as_classes(self) -> Job:
        return replace(self, cohort=self.cohort.as_classes())

    def heartbeat(self) -> None:
        self.progress(0)


@dataclass(frozen=True)
class Workload:
    """What every unit reads. It travels to the workers once."""

    cohort: Cohort
    splits: Mapping[SplitKind, Sequence[Split]]
    seed: int
    # Among the evaluation splits: those that are reported, those of later years, and those to choose by.
    reported: slice
    forward: slice
    tuning: slice

    @classmethod
    def of(cls, cohort: Cohort, folds: int, seed: int, evaluation: Sequence[Split] = ()) -> Workload:
        """It tests on each fold and then on each later year, unless it is given other `evaluation` splits.

        Where groups make lopsided folds, some of their models have few rows. They are still what is
        reported, but folds of patients choose the settings and train the model that is published.
        """
        dealt = assign_folds(cohort, folds, seed)
        even = evened_folds(cohort, dealt, folds, seed)
        reported = evaluation_splits(dealt, even)
        forward = forward_splits(cohort, seed)
        tuning = evaluation_splits(even, first_number=_FIRST_TUNING_NUMBER) if even else []
        final = final_splits(even or dealt)[:_MAX_MEMBERS]
        resamples = [replace(final[0], number=number) for number in range(RESAMPLES)]
        evaluation = evaluation or [*reported, *forward, *tuning]
        splits: dict[SplitKind, Sequence[Split]] = {"evaluation": evaluation, "final": final}
        splits |= {"searched": by_rows_seen(evaluation)[0], "whole": resamples[:1], "resample": resamples}
        first, last = slice(len(dealt)), len(dealt) + len(forward)
        return cls(cohort, splits, seed, first, slice(len(dealt), last), slice(last, None) if even else first)


@dataclass(frozen=True)
class Task:
    """One fit for each split of a kind. `seconds` is a guess at one split's time on a CPU."""

    name: str
    fit: Callable[[Job], list[Arrays]]
    kind: SplitKind
    seconds: float
    stack: StackShape | None = None  # only a stack can use a GPU
    trial: Callable[[Job], list[Arrays]] | None = None  # of a few steps, as `card_trial` reads it


@dataclass(frozen=True)
class Unit:
    """Some of a task's splits, and the share of a GPU that they get."""

    task: Task
    indices: Sequence[int]
    gpu_share: float = 0

    @property
    def seconds(self) -> float:
        return self.task.seconds * len(self.indices)

    def run(self, workload: Workload, progress: Progress) -> list[Arrays]:
        """On a GPU, in as few stacks as its free memory allows."""
        splits = [workload.splits[self.task.kind][index] for index in self.indices]
        longest = max(len(split.train) for split in workload.splits[self.task.kind])
        device = "cpu"
        size = len(splits)
        if self.gpu_share and self.task.stack:
            device = "cuda"
            size = self.task.stack.max_splits_on_gpu(self.gpu_share)
        results: list[Arrays] = []

        def report(done: float) -> None:
            progress((len(results) + done * min(size, len(splits) - len(results))) / len(splits))

        for first in range(0, len(splits), size):
            results += self.task.fit(
                Job(workload.cohort, splits[first : first + size], workload.seed, device, report, longest)
            )
        return results


class Executor(Protocol):
    capacity: Capacity

    @property
    def seconds_done(self) -> float:
        """The guessed seconds of the work done so far."""

    def submit(self, unit: Unit) -> Future[list[Arrays]]: ...
