"""Choose where tasks run, cut them into units for the machines there, and collect their results."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Literal

from prognograph_core.errors import InputError
from prognograph_trainer.execution import ray_cluster
from prognograph_trainer.execution.card_trial import card_passes
from prognograph_trainer.execution.checkpoints import Checkpoints
from prognograph_trainer.execution.in_process import in_process
from prognograph_trainer.execution.sizing import even_parts, gpu_is_faster
from prognograph_trainer.execution.tasks import Arrays, Executor, Task, Unit, Workload
from prognograph_trainer.workers import Progress, finishing

type Device = Literal["auto", "cpu", "cuda"]
_MAX_RESAMPLES_IN_A_UNIT = 3


class Dispatch:
    """`seconds` is the guess for the whole run, of which `progress` is told the share done."""

    def __init__(
        self,
        workload: Workload,
        executor: Executor,
        on_gpus: bool,
        checkpoints: Checkpoints | None,
        progress: Progress,
        seconds: float,
    ) -> None:
        self.workload = workload
        self._executor = executor
        self._on_gpus = on_gpus
        self._checkpoints = checkpoints
        self._progress = progress
        self._seconds = seconds
        self._results: dict[str, dict[int, Arrays]] = defaultdict(dict)
        self._running: dict[Future[list[Arrays]], Unit] = {}
        self._seconds_resumed = 0.0

    def start(self, task: Task, share: float = 1) -> None:
        """Queue the splits that no earlier run finished, in units for that share of the cores."""
        indices = []
        for index in range(self._count(task)):
            if saved := self._checkpoints and self._checkpoints.load(f"{task.name}-{index}"):
                self._results[task.name][index] = saved
                self._seconds_resumed += task.seconds
            else:
                indices.append(index)
        for unit in self._units(task, indices, share):
            self._running[self._executor.submit(unit)] = unit

    def results(self, task: Task) -> list[Arrays]:
        """Wait for a task. Units of others that finish meanwhile are saved too."""
        results = self._results[task.name]
        finished = finishing(self._running, self._report)
        while len(results) < self._count(task):
            future = next(finished)
            unit = self._running.pop(future)
            for index, result in zip(unit.indices, future.result(), strict=True):
                self._results[unit.task.name][index] = result
                if self._checkpoints:
                    self._checkpoints.save(f"{unit.task.name}-{index}", result)
        self._report()
        return [results[index] for index in sorted(results)]

    def _units(self, task: Task, indices: list[int], share: float) -> list[Unit]:
        capacity = self._executor.capacity
        if task.stack and self._on_gpus:
            parts = even_parts(indices, capacity.gpus * capacity.units_per_gpu, 1, self._count(task))
            gpu_share = 1 if len(parts) <= capacity.gpus else 1 / capacity.units_per_gpu
            return [Unit(task, part, gpu_share) for part in parts]
        cores = capacity.cores
        # Resamples share the work of scaling. Other fits share nothing unless they are stacked.
        least = 1
        most = _MAX_RESAMPLES_IN_A_UNIT if task.kind == "resample" else 1
        if task.stack:
            cores = capacity.stack_cores
            least = task.stack.min_splits()
            most = task.stack.max_splits()
        return [Unit(task, part) for part in even_parts(indices, math.ceil(share * cores), least, most)]

    def _count(self, task: Task) -> int:
        return len(self.workload.splits[task.kind])

    def _report(self) -> None:
        self._progress(min((self._seconds_resumed + self._executor.seconds_done) / self._seconds, 1))


@contextmanager
def dispatching(
    workload: Workload,
    tasks: Sequence[Task],
    progress: Progress,
    device: Device,
    ray: str | None,
    checkpoints: Checkpoints | None,
) -> Iterator[Dispatch]:
    """`tasks` outlines the work. Checkpoints outlive a failure in this block, and go when it ends well."""
    outline = [(task, len(workload.splits[task.kind])) for task in tasks]
    stacks = [(task.stack, splits) for task, splits in outline if task.stack]
    address = ray_cluster.cluster_address(ray)
    with _executor(workload, address, device) as executor:
        capacity = executor.capacity
        if device == "cuda" and not capacity.gpus:
            lack = "the Ray cluster has no GPU" if address else "torch finds no CUDA device"
            raise InputError(f"`device='cuda'` was asked for, but {lack}")
        on_gpus = device == "cuda" or (
            device == "auto"
            and capacity.gpus > 0
            and gpu_is_faster(stacks, capacity.stack_cores)
            and card_passes(executor, outline)
        )
        seconds = sum(task.seconds * splits for task, splits in outline)
        yield Dispatch(workload, executor, on_gpus, checkpoints, progress, seconds)
    if checkpoints:
        checkpoints.remove()


@contextmanager
def _executor(workload: Workload, address: str | None, device: Device) -> Iterator[Executor]:
    if address is None:
        with in_process(workload) as executor:
            yield executor
        return
    with ray_cluster.connected(address):
        from prognograph_trainer.execution.on_ray import on_ray
        from prognograph_trainer.execution.ray_tasks import await_gpu

        if device == "cuda" and address != "local":
            await_gpu()
        with on_ray(workload) as executor:
            yield executor
