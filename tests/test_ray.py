import contextlib
import ipaddress
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch

from containers import container_of, manifest, relocated
from patients import COMMAND, make_patients, run, run_json


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ray")
    volumes = {"prognograph-store": folder / "store", "prognograph-cohorts": folder / "cohorts"}
    cohort = folder / "cohorts/model/model.csv"
    cohort.parent.mkdir(parents=True)
    make_patients(300).drop(columns=["grade", "stay"]).to_csv(cohort, index=False)
    arguments = ["train", cohort, "--outcome", "died", "--store", folder / "store"]
    every_core = {name: value for name, value in os.environ.items() if name != "LOKY_MAX_CPU_COUNT"}
    in_process = run_json(*arguments, "--device", "cpu", env=every_core, fresh=True)
    return SimpleNamespace(arguments=arguments, volumes=volumes, in_process=in_process)


def open_sockets():
    tables = (path.read_text() for path in Path("/proc/net").glob("[tu][cd]p*"))
    return {tuple(line.split()[1:3]) for table in tables for line in table.splitlines()}


def watched(command, log):
    """Run a command, noting every process under it and every socket that they open."""
    processes, listeners, peers = set(), set(), set()
    known, looked = set(), 0
    deadline = time.monotonic() + 480  # against a hang: beside other tests it can take 250 s
    with log.open("w") as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as root:
        while root.poll() is None:
            if time.monotonic() > deadline:
                root.terminate()
            time.sleep(0.1)
            # Finding the sockets' owners takes a third of a core, so it waits for one that is new.
            if (sockets := open_sockets()) <= known and time.monotonic() < looked + 2:
                continue
            known, looked = known | sockets, time.monotonic()
            with contextlib.suppress(psutil.NoSuchProcess):
                processes |= {psutil.Process(root.pid), *psutil.Process(root.pid).children(recursive=True)}
            pids = {process.pid for process in processes}
            for connection in psutil.net_connections("inet"):
                if connection.pid in pids:
                    (peers if connection.raddr else listeners).add(connection.raddr or connection.laddr)
        assert root.returncode == 0, log.read_text()
        output = root.stdout.read().decode().splitlines()
    assert len(listeners) >= 4 and peers
    assert not [
        a for a in listeners | peers if not ipaddress.ip_address(a.ip.removeprefix("::ffff:")).is_loopback
    ]
    _, alive = psutil.wait_procs(processes, timeout=15)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    return [json.loads(line) for line in output]


def assert_same_model(found, expected):
    assert found["version"] != expected["version"]
    for key in ("metrics", "baselines", "kappa"):
        assert found[key] == expected[key]
    for file in ("model.onnx", "graph.json"):
        assert Path(found["path"], file).read_bytes() == Path(expected["path"], file).read_bytes()


@pytest.mark.skipif(torch.cuda.is_available(), reason="its GPU worker is meant to find no card")
def test_the_ray_job_waits_for_a_gpu_and_survives_a_killed_worker_and_a_lost_node(job, tmp_path):
    spec = manifest("ray", "RayJob", "prognograph-train")["spec"]
    head = spec["rayClusterSpec"]["headGroupSpec"]["template"]
    roles = {"submitter": spec["submitterPodTemplate"], "head": head}
    containers = {role: container_of(pod, tmp_path / role, job.volumes) for role, pod in roles.items()}
    plan = [spec | {"entrypoint": relocated(spec["entrypoint"])}, containers]
    script = [sys.executable, Path(__file__).with_name("two_nodes.py")]
    (seen,) = watched([*script, *(json.dumps(part, default=str) for part in plan)], tmp_path / "log")

    assert "a GPU that its torch cannot use" in seen["on_gpu"]
    assert {task["gpus"] for task in seen["tasks"]} == {0, 0.5, 1}
    gpu_workers = [task["worker"] for task in seen["tasks"] if task["gpus"] and task["worker"]]
    assert len(set(gpu_workers)) == len(gpu_workers) > 1

    assert_same_model(seen["result"] | {"path": tmp_path / "head" / seen["result"]["path"]}, job.in_process)
    retried = {task["name"] for task in seen["tasks"] if task["attempt"]}
    assert "grid" in retried and "fold-graph" not in retried


def test_a_private_cluster_gives_the_in_process_model(job, tmp_path):
    (result,) = watched(
        [*COMMAND, *job.arguments, "--ray", "local", "--device", "cpu", "--json"], tmp_path / "log"
    )
    assert_same_model(result, job.in_process)


def test_a_wrong_address_is_an_error(job):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = run(*job.arguments, "--ray", f"127.0.0.1:{closed.getsockname()[1]}", code=2)
    assert "no Ray cluster answers at 127.0.0.1" in done.stderr
