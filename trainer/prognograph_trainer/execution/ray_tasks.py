"""Ask a Ray cluster for cores and GPUs. Import this only inside `ray_cluster.connected`."""

import warnings
from collections.abc import Callable
from typing import Any

import ray

# When its worker is killed or its node is lost. An error in the fit itself is not retried.
_RETRIES = 5
# Time for a cloud to start a node, install its driver and pull the image.
_GROWTH_MINUTES = 20


def cpu_task(function: Callable[..., object]) -> Any:
    return ray.remote(num_cpus=1, max_retries=_RETRIES)(function)


def gpu_task(function: Callable[..., object]) -> Any:
    """Each call gets a new worker, as a process keeps its first card whichever Ray assigns to it later.

    Ray remembers that for each function, so the same one cannot also be a `cpu_task`.
    """
    return ray.remote(num_cpus=1, num_gpus=1, max_calls=1, max_retries=_RETRIES)(function)


def await_gpu() -> None:
    """An autoscaler adds a GPU only once a task waits for one. Whether it will is not known beforehand."""
    if ray.cluster_resources().get("GPU"):
        return
    warnings.warn(
        f"The Ray cluster has no GPU. Waiting up to {_GROWTH_MINUTES} minutes for it to add one.",
        stacklevel=2,
    )
    demand = gpu_task(lambda: None).options(name="gpu-demand").remote()
    ray.wait([demand], timeout=60 * _GROWTH_MINUTES)
    ray.cancel(demand)
