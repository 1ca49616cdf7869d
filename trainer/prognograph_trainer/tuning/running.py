"""Choose where a plan runs: in process or on Ray, and on CPUs or GPUs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from prognograph_core.errors import InputError
from prognograph_trainer.progress import Progress
from prognograph_trainer.tuning import ray_cluster
from prognograph_trainer.tuning.checkpoints import Checkpoints
from prognograph_trainer.tuning.dispatch import Dispatch
from prognograph_trainer.tuning.in_process import in_process
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.sizing import gpu_is_faster
from prognograph_trainer.tuning.units import Executor, Task, Workload


@contextmanager
def dispatching(
    workload: Workload, tasks: Sequence[Task], settings: TrainSettings, progress: Progress
) -> Iterator[Dispatch]:
    """`tasks` outlines the work. Checkpoints outlive a failure in this block, and go when it ends well."""
    checkpoints = None
    if settings.checkpoints:
        placed_anywhere = replace(settings, device="auto", ray=None, checkpoints=None)
        checkpoints = Checkpoints(settings.checkpoints, f"{workload.cohort.data_hash()} {placed_anywhere}")
    outline = [(task, len(workload.splits[task.kind])) for task in tasks]
    address = ray_cluster.cluster_address(settings.ray)
    with _executor(workload, address) as executor:
        capacity, stacks = executor.capacity, [(task.stack, splits) for task, splits in outline if task.stack]
        if settings.device == "cuda" and not capacity.gpus:
            lack = "the Ray cluster has no GPU" if address else "torch finds no CUDA device"
            raise InputError(f"--device cuda was asked for, but {lack}")
        on_gpus = settings.device == "cuda" or (
            settings.device == "auto" and capacity.gpus > 0 and gpu_is_faster(stacks, capacity.cores)
        )
        seconds = sum(task.seconds * splits for task, splits in outline)
        yield Dispatch(workload, executor, on_gpus, checkpoints, progress, seconds)
    if checkpoints:
        checkpoints.remove()


@contextmanager
def _executor(workload: Workload, address: str | None) -> Iterator[Executor]:
    if address is None:
        with in_process(workload) as executor:
            yield executor
        return
    with ray_cluster.connected(address):
        from prognograph_trainer.tuning.on_ray import on_ray

        with on_ray(workload) as executor:
            yield executor
