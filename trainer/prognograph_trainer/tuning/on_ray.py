"""Run units as Ray tasks. Import this only inside `ray_cluster.connected`."""

from collections.abc import Callable, Sequence
from typing import Any

import ray

from prognograph_core.errors import InputError
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.model.job import ignore_progress
from prognograph_trainer.tuning.settings import Device
from prognograph_trainer.tuning.units import Unit


class OnRay:
    def __init__(self, cohort: Cohort, device: Device) -> None:
        has_gpu = ray.cluster_resources().get("GPU", 0) > 0
        if device == "cuda" and not has_gpu:
            raise InputError("--device cuda was asked for, but the Ray cluster has no GPU")
        self._device: Device = device if has_gpu else "cpu"
        self._cohort = ray.put(cohort)

    def run(self, groups: Sequence[Sequence[Unit[Any]]], advance: Callable[[float], None]) -> list[list[Any]]:
        # Ray would otherwise start a new worker, and import torch again, for every GPU task.
        task: Any = ray.remote(max_calls=0)(Unit.run)
        costs = {}

        def submit(unit: Unit[Any]) -> Any:
            placed = task.options(num_cpus=1, num_gpus=int(unit.stacked and self._device != "cpu"))
            reference = placed.remote(unit, self._cohort, self._device, ignore_progress)
            costs[reference] = unit.cost
            return reference

        references = [[submit(unit) for unit in units] for units in groups]
        results, waiting = {}, list(costs)
        while waiting:
            (done,), waiting = ray.wait(waiting)
            try:
                results[done] = ray.get(done)
            except InputError as error:  # wrapped by Ray, with the worker's traceback in its text
                raise InputError(str(getattr(error, "cause", error))) from None
            advance(costs[done])
        return [[results[reference] for reference in group] for group in references]
