"""Run a `train` command on a private two-node Ray cluster that has accidents, and print what happened.

One node claims a GPU that it does not have, which is enough to see what tasks ask for.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from prognograph_trainer.execution.ray_cluster import private_environment


def worker_on(node, task, job):
    """Wait for a worker of that node to run the task."""
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    while job.poll() is None:
        for child in raylet.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if "".join(child.cmdline()) == f"ray::{task}":
                    return child
        time.sleep(0.02)
    raise AssertionError(f"no worker ran {task}: {job.communicate()}")


with private_environment():
    os.environ["RAY_health_check_period_ms"] = "1000"  # noqa: SIM112
    import ray
    from ray.cluster_utils import Cluster
    from ray.core.generated.gcs_pb2 import TaskEvents

    cluster = Cluster()
    try:
        memory = {"object_store_memory": 100 * 2**20}
        head = cluster.add_node(
            num_cpus=1,
            num_gpus=1,
            include_dashboard=True,
            dashboard_host="127.0.0.1",
            dashboard_port=0,
            **memory,
        )
        second = cluster.add_node(num_cpus=2, num_gpus=0, **memory)
        cluster.wait_for_nodes()

        submit = [
            Path(sys.executable).with_name("ray"),
            "job",
            "submit",
            "--address",
            f"http://{head.webui_url}",
        ]
        job = subprocess.Popen([*submit, "--", *sys.argv[1:], "--json"], stdout=subprocess.PIPE, text=True)
        worker_on(second, "grid", job).kill()
        worker_on(second, "grid", job)
        cluster.remove_node(second, allow_graceful=False)
        log, _ = job.communicate()
        assert job.returncode == 0, log
        result = next(json.loads(line) for line in log.splitlines() if line.startswith('{"name"'))

        on_gpu = subprocess.run(
            [*sys.argv[1:], "--device", "cuda", "--preset", "paper", "--ray", cluster.address],
            capture_output=True,
            text=True,
        )

        ray.init(address=cluster.address, logging_level="ERROR")
        events = ray._private.state.state._connect_and_get_accessor().get_task_events()
        tasks = [
            {
                "name": event.task_info.name,
                "attempt": event.attempt_number,
                "gpus": event.task_info.required_resources.get("GPU", 0),
            }
            for event in map(TaskEvents.FromString, events)
        ]
        refusal = {"code": on_gpu.returncode, "text": on_gpu.stderr}
        sys.stdout.write(json.dumps({"result": result, "tasks": tasks, "on_gpu": refusal}))
    finally:
        ray.shutdown()
        cluster.shutdown()
