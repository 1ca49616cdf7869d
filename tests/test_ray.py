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

from patients import COMMAND, make_patients, run, run_json


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ray")
    make_patients(300).to_csv(folder / "t.csv", index=False)
    arguments = ["train", folder / "t.csv", "--outcome", "died", "--ignore", "grade,stay", "--store", folder]
    every_core = {name: value for name, value in os.environ.items() if name != "LOKY_MAX_CPU_COUNT"}
    return SimpleNamespace(
        arguments=arguments, in_process=run_json(*arguments, "--device", "cpu", env=every_core, fresh=True)
    )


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


def test_a_submitted_job_survives_a_killed_worker_and_a_lost_node(job, tmp_path):
    command = [sys.executable, Path(__file__).with_name("two_nodes.py"), *COMMAND, *job.arguments]
    (seen,) = watched(command, tmp_path / "log")
    assert_same_model(seen["result"], job.in_process)
    retried = {task["name"] for task in seen["tasks"] if task["attempt"]}
    assert "grid" in retried and "fold-graph" not in retried
    assert {task["gpus"] for task in seen["tasks"]} == {0, 0.5}
    if not torch.cuda.is_available():
        assert seen["on_gpu"]["code"] == 2 and "a GPU that its torch cannot use" in seen["on_gpu"]["text"]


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
