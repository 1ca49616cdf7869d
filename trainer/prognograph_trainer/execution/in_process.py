"""Run units on this machine, with no cluster."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import torch
from sklearn.exceptions import ConvergenceWarning

from prognograph_trainer import workers
from prognograph_trainer.execution.sizing import Capacity
from prognograph_trainer.execution.tasks import Arrays, Executor, Unit, Workload


class _InProcess:
    def __init__(self, pool: workers.Workers[Workload], cores: int) -> None:
        self._pool = pool
        # Only now, with the workers forked, may this process look for a card.
        self.capacity = Capacity(cores, int(torch.cuda.is_available()), max_stack_cores=pool.training_cores)

    @property
    def seconds_done(self) -> float:
        return self._pool.done

    def submit(self, unit: Unit) -> Future[list[Arrays]]:
        device = "cuda" if unit.gpu_share else "cpu"
        return self._pool.submit(unit.run, unit.seconds, trains_on=device if unit.task.stack else None)


@contextmanager
def in_process(workload: Workload) -> Iterator[Executor]:
    cores = workers.worker_count(workload.cohort.inputs.size)
    # Filters belong to the whole process, so no thread can set its own.
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        workers.started(workload, cores) as pool,
    ):
        yield _InProcess(pool, cores)
