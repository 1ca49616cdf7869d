"""A GPU is taken unasked only once a few steps on it have matched the CPU's, and were faster."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognograph_trainer.execution.tasks import Executor, Task, Unit

# Of the predictions' spread. Kernels round differently, and Adam's first steps carry that forward.
_TOLERANCE = 0.05


def card_passes(executor: Executor, tasks: Sequence[tuple[Task, int]]) -> bool:
    """Each task comes with its number of splits.

    A trial gives each split its share of a step's `seconds`. The first also gets `cpu_seconds` for a step of
    its own, and `error`: how far the two devices' predictions are apart.
    """
    cores, on_card, on_cores = executor.capacity.stack_cores, 0.0, 0.0
    for task, splits in tasks:
        if not (task.stack and task.trial):
            continue
        unit = Unit(replace(task, name=f"trial-{task.name}", fit=task.trial, seconds=0), range(splits), 1)
        try:
            results = executor.submit(unit).result()
        except Exception as error:  # anything from a missing kernel to a failed capture
            return _refused(f"its trial ended in {type(error).__name__}")
        if not np.max([result["error"] for result in results if "error" in result]) <= _TOLERANCE:
            return _refused("its trial gave other results than the CPU")
        on_card += task.stack.steps * sum(float(result["seconds"]) for result in results)
        on_cores += task.stack.steps * float(results[0]["cpu_seconds"]) * math.ceil(splits / cores)
    return on_card < on_cores


def _refused(reason: str) -> bool:
    warnings.warn(f"The GPU is not used, as {reason}. `device='cuda'` insists on it.", stacklevel=2)
    return False
