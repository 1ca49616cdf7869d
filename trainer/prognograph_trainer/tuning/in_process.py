"""Run units on this process's threads."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import chain
from typing import Any

import joblib
import torch
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from prognograph_trainer.cohort import Cohort
from prognograph_trainer.tuning.settings import Device
from prognograph_trainer.tuning.units import Unit, torch_device

# Threads take turns at the interpreter, so more than this add memory and little speed.
_MOST_THREADS = 8


class InProcess:
    def __init__(self, cohort: Cohort, device: Device) -> None:
        torch_device(device)
        self._cohort = cohort
        self._device = device

    def run(self, groups: Sequence[Sequence[Unit[Any]]], advance: Callable[[float], None]) -> list[list[Any]]:
        cancelled = threading.Event()

        def run_unit(unit: Unit[Any]) -> Any:
            reported = 0.0

            def progress(done: float) -> None:
                nonlocal reported
                if cancelled.is_set():
                    raise CancelledError
                advance(unit.cost * (done - reported))
                reported = done

            progress(0)
            result = unit.run(self._cohort, self._device, progress)
            progress(1)
            return result

        # These settings belong to the whole process, so they are saved and put back here.
        with (
            _torch_threads_kept(),
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            ThreadPoolExecutor(min(joblib.cpu_count(), _MOST_THREADS)) as pool,
        ):
            try:
                futures = [[pool.submit(run_unit, unit) for unit in units] for units in groups]
                for future in as_completed(chain(*futures)):
                    future.result()
            finally:
                cancelled.set()
        return [[future.result() for future in group] for group in futures]


@contextmanager
def _torch_threads_kept() -> Iterator[None]:
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
