"""Cut tasks into units for the machines at hand, and collect their results."""

import math
from collections import defaultdict
from concurrent.futures import Future

from prognograph_trainer.progress import Progress
from prognograph_trainer.tuning.checkpoints import Checkpoints
from prognograph_trainer.tuning.sizing import even_parts
from prognograph_trainer.tuning.units import Arrays, Executor, Task, Unit, Workload
from prognograph_trainer.workers import finishing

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
        self._workload, self._executor, self._on_gpus = workload, executor, on_gpus
        self._checkpoints, self._progress, self._seconds = checkpoints, progress, seconds
        self._results: dict[str, dict[int, Arrays]] = defaultdict(dict)
        self._running: dict[Future[list[Arrays]], Unit] = {}
        self._seconds_resumed = 0.0

    def start(self, task: Task, share: float = 1) -> None:
        """Queue the splits that no earlier run finished, in units for that share of the cores."""
        places = []
        for place in range(self._count(task)):
            if saved := self._checkpoints and self._checkpoints.load(f"{task.name}-{place}"):
                self._results[task.name][place] = saved
                self._seconds_resumed += task.seconds
            else:
                places.append(place)
        for unit in self._units(task, places, share):
            self._running[self._executor.submit(unit)] = unit

    def results(self, task: Task) -> list[Arrays]:
        """Wait for a task. Units of others that finish meanwhile are saved too."""
        own, finished = self._results[task.name], finishing(self._running, self._report)
        while len(own) < self._count(task):
            future = next(finished)
            unit = self._running.pop(future)
            for place, result in zip(unit.places, future.result(), strict=True):
                self._results[unit.task.name][place] = result
                if self._checkpoints:
                    self._checkpoints.save(f"{unit.task.name}-{place}", result)
        self._report()
        return [own[place] for place in sorted(own)]

    def _units(self, task: Task, places: list[int], share: float) -> list[Unit]:
        capacity = self._executor.capacity
        if task.stack and self._on_gpus:
            parts = even_parts(places, capacity.gpus * capacity.units_per_gpu, 1, self._count(task))
            gpu_share = 1 if len(parts) <= capacity.gpus else 1 / capacity.units_per_gpu
            return [Unit(task, part, gpu_share) for part in parts]
        # Resamples share the work of scaling. Other fits share nothing unless they are stacked.
        least, most = 1, _MAX_RESAMPLES_IN_A_UNIT if task.kind == "resample" else 1
        if task.stack:
            least, most = task.stack.least_splits(), task.stack.most_splits()
        return [
            Unit(task, part) for part in even_parts(places, math.ceil(share * capacity.cores), least, most)
        ]

    def _count(self, task: Task) -> int:
        return len(self._workload.splits[task.kind])

    def _report(self) -> None:
        self._progress(min((self._seconds_resumed + self._executor.seconds_done) / self._seconds, 1))
