"""Run units as Ray tasks. Import this only inside `ray_cluster.connected`."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import ray
import torch

from prognograph_core.errors import InputError
from prognograph_trainer.execution.ray_tasks import cpu_task, gpu_task
from prognograph_trainer.execution.sizing import Capacity
from prognograph_trainer.execution.tasks import Arrays, Executor, Unit, Workload
from prognograph_trainer.workers import ignore_progress, use_one_thread

# One prepares its tables and draws its batches on the host while the other steps.
_UNITS_PER_GPU = 2
# For a cluster that has scaled to nothing, and will grow to meet the demand.
_CORES_TO_COME = 10


def _run(unit: Unit, workload: Workload) -> list[Arrays]:
    use_one_thread()
    return unit.run(workload, ignore_progress)


def _run_on_gpu(unit: Unit, workload: Workload) -> list[Arrays]:
    if not torch.cuda.is_available():
        raise InputError(
            "a Ray node has a GPU that its torch cannot use: install a CUDA build, or pass `device='cpu'`"
        )
    return _run(unit, workload)


class _OnRay:
    def __init__(self, workload: Workload) -> None:
        resources = ray.cluster_resources()
        cores, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
        self.capacity = Capacity(cores or _CORES_TO_COME, gpus, _UNITS_PER_GPU)
        self._workload = ray.put(workload)
        self._cpu_task = cpu_task(_run)
        self._gpu_task = gpu_task(_run_on_gpu)
        self._submitted: list[tuple[Any, Future[list[Arrays]], float]] = []

    @property
    def seconds_done(self) -> float:
        return sum(seconds for _, future, seconds in self._submitted if future.done())

    def submit(self, unit: Unit) -> Future[list[Arrays]]:
        task = self._gpu_task if unit.gpu_share else self._cpu_task
        placed = task.options(name=unit.task.name, num_gpus=unit.gpu_share)
        reference = placed.remote(unit, self._workload)
        self._submitted.append((reference, reference.future(), unit.seconds))
        return self._submitted[-1][1]


@contextmanager
def on_ray(workload: Workload) -> Iterator[Executor]:
    try:
        yield _OnRay(workload)
    except ray.exceptions.RayTaskError as error:  # with the worker's traceback in its text
        if isinstance(error.cause, InputError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        raise ChildProcessError(f"the Ray cluster kept losing a unit: {error}") from None
