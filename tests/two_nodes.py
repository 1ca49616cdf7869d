"""Do for the RayJob what KubeRay would, on a private cluster that has accidents, and print what happened.

The head's and submitter's commands have the shape of those in KubeRay's `common/pod.go` and `common/job.go`.
Of the two workers, one claims a GPU that it does not have, which is enough to see what tasks ask for.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
import warnings

import psutil

from prognograph_trainer.execution.ray_cluster import private_environment

JOB = json.loads(sys.argv[1])
CONTAINERS = json.loads(sys.argv[2])
CLUSTER = JOB["rayClusterSpec"]
SHARED_MACHINE = {"min_worker_port": 0, "max_worker_port": 0, "object_store_memory": 100 * 2**20}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def shell(role, line, env=(), **options):
    started = CONTAINERS[role]
    settings = started["env"] | confinement | dict(env)
    return subprocess.Popen(["/bin/bash", "-ce", "--", line], cwd=started["cwd"], env=settings, **options)


def start_head():
    """Returns once the probe passes. Unlike a pod, it shares its ports and memory."""
    probed = free_port()
    parameters = CLUSTER["headGroupSpec"]["rayStartParams"] | {
        "port": port,
        "dashboard-host": "127.0.0.1",
        "dashboard-port": dashboard_port,
        "dashboard-agent-listen-port": probed,
        "metrics-export-port": free_port(),
        "ray-client-server-port": free_port(),
        **{name.replace("_", "-"): value for name, value in SHARED_MACHINE.items()},
    }
    flags = " ".join(
        f"--{name}" if value == "true" else f"--{name}={value}" for name, value in parameters.items()
    )
    head = shell(
        "head", f"exec ray start --head {flags} --block", {"RAY_ADDRESS": address}, stdout=sys.stderr
    )
    nodes.enter_context(head)
    nodes.callback(head.terminate)
    while head.poll() is None:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{probed}/api/healthz"):
            return
        time.sleep(0.2)
    raise AssertionError("the head did not start")


def start_worker(**resources):
    """As `cluster_utils` does, since `ray start` will not join a cluster that is kept on loopback."""
    parameters = RayParams(
        gcs_address=address, node_manager_port=0, include_log_monitor=False, **resources, **SHARED_MACHINE
    )
    parameters.dashboard_agent_listen_port = None
    node = Node(parameters, head=False)
    nodes.callback(node.kill_all_processes, check_alive=False, allow_graceful=True)
    return node


def submit(name, entrypoint):
    at = f"--address http://127.0.0.1:{dashboard_port}"
    submission = f"ray job submit {at} --no-wait --submission-id {name} -- {entrypoint}"
    line = f"{submission} ; ray job logs {at} --follow {name}"
    return shell("submitter", line, {"PYTHONUNBUFFERED": "1"}, stdout=subprocess.PIPE, text=True)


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


outside = dict(os.environ)
with private_environment(), contextlib.ExitStack() as nodes:
    os.environ["RAY_health_check_period_ms"] = "1000"  # noqa: SIM112
    confinement = dict(os.environ.items() - outside.items())
    import ray
    from ray._private.node import Node
    from ray._private.parameter import RayParams
    from ray.core.generated.gcs_pb2 import TaskEvents

    from prognograph_trainer.execution import ray_tasks

    port = free_port()
    address = f"127.0.0.1:{port}"
    dashboard_port = free_port()
    start_head()

    # A cluster that never grows is not waited for without end.
    ray_tasks._GROWTH_MINUTES = 0.01
    with ray.init(address=address, logging_level="ERROR"), warnings.catch_warnings(action="ignore"):
        ray_tasks.await_gpu()

    # The job as it is written, with this script for an autoscaler.
    job = submit("as-written", JOB["entrypoint"])
    assert any("Waiting up to" in line for line in job.stdout), "the job did not wait for a GPU"
    start_worker(num_cpus=1, num_gpus=1)
    on_gpu = job.stdout.read()

    second = start_worker(num_cpus=2, num_gpus=0)
    job = submit("on-cores", JOB["entrypoint"].replace("--device cuda", "--json"))
    worker_on(second, "grid", job).kill()
    worker_on(second, "grid", job)
    second.kill_all_processes(check_alive=False, allow_graceful=False)
    log, _ = job.communicate()
    results = [json.loads(line) for line in log.splitlines() if line.startswith('{"name"')]
    assert results, log

    with ray.init(address=address, logging_level="ERROR"):
        events = ray._private.state.state._connect_and_get_accessor().get_task_events()
    tasks = [
        {
            "name": event.task_info.name,
            "attempt": event.attempt_number,
            "gpus": event.task_info.required_resources.get("GPU", 0),
            "worker": event.state_updates.worker_id.hex(),
        }
        for event in map(TaskEvents.FromString, events)
    ]
    sys.stdout.write(json.dumps({"result": results[0], "tasks": tasks, "on_gpu": on_gpu}))
