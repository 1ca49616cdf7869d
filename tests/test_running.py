"""Units, workers, and runs that are cut short."""

import os
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import joblib
import numpy as np
import psutil
import pytest
import torch

from patients import COMMAND, FORK, altered, cohort_of, make_patients, quick, run_json, shorten_training
from prognograph_trainer import memory, workers
from prognograph_trainer.execution import tasks
from prognograph_trainer.execution.card_trial import card_passes
from prognograph_trainer.execution.dispatch import Dispatch
from prognograph_trainer.execution.in_process import in_process
from prognograph_trainer.execution.sizing import Capacity, StackShape, even_parts, gpu_is_faster
from prognograph_trainer.execution.tasks import Job, Unit, Workload
from prognograph_trainer.pipeline import train
from prognograph_trainer.tuning.settings import TrainSettings


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_model_does_not_depend_on_the_number_of_workers(preset, monkeypatch):
    shorten_training(monkeypatch)
    monkeypatch.setattr(tasks, "RESAMPLES", 8)  # enough to be cut into units in several ways
    cohort, settings = cohort_of(make_patients(203), "stay"), quick(preset, folds=5, baselines=("linear",))
    bundles = []
    for count in (1, 2, 7):
        monkeypatch.setattr(workers, "worker_count", lambda cells, count=count: count)
        bundles.append(train(cohort, settings))
    for other in bundles[1:]:
        assert (other.onnx_model, other.graph) == (bundles[0].onnx_model, bundles[0].graph)
        assert other.manifest.kappa_curve == bundles[0].manifest.kappa_curve


def test_a_process_that_has_a_grpc_client_does_not_fork(client):
    assert client.models()
    with workers.started(None, 2) as pool:
        assert pool.submit(lambda shared, progress: os.getpid(), 1).result() == os.getpid()


def _process_id(job):
    return [os.getpid()]


def _train_beside_a_card(looked_before):
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    # Like CUDA, this reads the setting once, and a fork inherits the answer.
    torch.cuda.is_available = cache(lambda: os.getenv("CUDA_VISIBLE_DEVICES") != "")
    workers.worker_count = lambda cells: 6
    if looked_before:
        torch.cuda.is_available()
    workload, grid = default_grid()
    with in_process(workload) as executor:
        (trained_in,) = executor.submit(Unit(replace(grid, fit=_process_id), [0])).result()
    return executor.capacity, trained_in != os.getpid()


@pytest.mark.parametrize(("looked_before", "cores", "forked"), [(False, 6, True), (True, 4, False)])
def test_beside_a_card_stacks_get_the_cores_that_are_counted_for_them(looked_before, cores, forked):
    with ProcessPoolExecutor(1, FORK) as fresh:
        found = fresh.submit(_train_beside_a_card, looked_before).result()
    assert found == (Capacity(6, gpus=1, max_stack_cores=cores), forked)


def _control_group(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"memory.{name}").write_text(f"{text}\n")


def test_workers_are_counted_by_the_containers_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**12))
    assert memory.free_bytes(tmp_path) == 10**12
    membership = tmp_path / "proc/self/cgroup"
    membership.parent.mkdir(parents=True)
    groups = tmp_path / "sys/fs/cgroup"

    membership.write_text("0::/job/step\n")
    _control_group(groups / "job/step", max="max")
    _control_group(groups / "job", max=900, current=500, stat="anon 400\nactive_file 30\ninactive_file 70")
    assert memory.free_bytes(tmp_path) == 500

    # In version 1, a container sees its own group at the top, and its path from the host.
    membership.write_text("4:memory:/docker/abc\n3:cpu,cpuacct:/job\n0::/\n")
    _control_group(groups / "memory", limit_in_bytes=800, usage_in_bytes=300, stat="total_inactive_file 100")
    assert memory.free_bytes(tmp_path) == 600

    monkeypatch.setattr(memory, "free_bytes", lambda: 700e6)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    assert workers.worker_count(cells=1000) == 3


def test_parts_cover_every_place_once_and_fill_the_slots_evenly():
    random = np.random.default_rng(0)
    for count, slots, most in random.integers(1, 30, (500, 3)).tolist():
        parts = even_parts(list(range(count)), slots, 1, most)
        sizes = [len(part) for part in parts]
        assert sorted(place for part in parts for place in part) == list(range(count))
        assert 1 <= min(sizes) >= max(sizes) - 1 and max(sizes) <= most
        assert len(parts) == count or len(parts) % slots == 0
        assert count == 1 or min(map(len, even_parts(list(range(count)), slots, 2, most + 1))) >= 2
    assert even_parts([], 4, 2, 5) == []


@pytest.mark.parametrize(
    ("capacity", "sizes", "share"),
    [
        (Capacity(2, 0), [5, 5], 0),
        (Capacity(64, 0), [1] * 10, 0),
        (Capacity(64, 0, max_stack_cores=2), [5, 5], 0),
        (Capacity(8, 1), [10], 1),
        (Capacity(8, 1, units_per_gpu=2), [5, 5], 0.5),
        (Capacity(800, 100, units_per_gpu=2), [1] * 10, 1),
    ],
)
def test_the_grid_is_cut_for_the_machines(capacity, sizes, share):
    class Recorder(list):
        submit = list.append

    (workload, grid), units = default_grid(), Recorder()
    units.capacity = capacity
    Dispatch(workload, units, capacity.gpus > 0, None, None, 1).start(grid)
    assert [(len(unit.indices), unit.gpu_share) for unit in units] == [(size, share) for size in sizes]


def test_a_gpu_takes_as_many_splits_as_its_free_memory_holds(monkeypatch):
    stacks, (workload, grid) = [], default_grid()
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (20e6, 1e12))
    task = replace(
        grid, fit=lambda job: stacks.append((job.device, len(job.splits))) or [{}] * len(job.splits)
    )
    assert len(Unit(task, range(10), gpu_share=1).run(workload, lambda done: None)) == 10
    assert stacks == [("cuda", 4), ("cuda", 4), ("cuda", 2)]


def test_auto_takes_a_gpu_only_for_a_job_that_repays_starting_it():
    small, large = StackShape(5, 300, 8, 128, 200, 8e-8), StackShape(5, 40_000, 28, 128, 1440, 8e-8)
    assert not gpu_is_faster([(small, 10)], cores=2)
    assert gpu_is_faster([(large, 10)], cores=2)
    assert not gpu_is_faster([(large, 10)], cores=64)


@pytest.mark.usefixtures("short_training")
def test_an_interrupted_run_fits_only_what_is_left(tmp_path, monkeypatch):
    cohort, settings = cohort_of(make_patients(200)), quick(checkpoints=tmp_path)
    expected, fitted, run_unit = train(cohort, settings), [], Unit.run
    assert not list(tmp_path.iterdir())

    def noted(unit, *arguments):
        fitted.append(unit.task.name)
        if unit.task.name.startswith("final") and failing:
            raise KeyboardInterrupt
        return run_unit(unit, *arguments)

    monkeypatch.setattr(workers, "worker_count", lambda cells: 1)
    monkeypatch.setattr(Unit, "run", noted)
    failing = True
    with pytest.raises(KeyboardInterrupt):
        train(cohort, settings)
    (folder,) = tmp_path.iterdir()
    assert folder.stat().st_mode & 0o077 == 0
    (folder / "fold-graph-1.npz").write_bytes(b"")

    failing = False
    for other in [
        (cohort, replace(settings, seed=1)),
        (altered(cohort, outcome=1 - cohort.outcome.values), settings),
    ]:
        fitted.clear()
        train(*other)
        assert "grid" in fitted
    fitted.clear()
    resumed = train(cohort, settings)
    assert "grid" not in fitted and fitted.count("fold-graph") == 1
    assert (resumed.onnx_model, resumed.graph) == (expected.onnx_model, expected.graph)
    assert resumed.manifest.metrics == expected.manifest.metrics and not list(tmp_path.iterdir())


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="one core has no worker processes")
def test_no_way_of_stopping_leaves_a_process_or_a_bundle(tmp_path, monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")
    make_patients(1500).to_csv(tmp_path / "t.csv", index=False)
    store = tmp_path / "store"
    arguments = ["train", tmp_path / "t.csv", "--outcome", "died", "--ignore", "grade,stay", "--store", store]
    arguments += ["--folds", "4"]
    stops = [
        (lambda root, children: os.killpg(root.pid, signal.SIGINT), 130, ""),
        (lambda root, children: root.kill(), -signal.SIGKILL, ""),
        (lambda root, children: children[0].kill(), 1, "a worker process was killed"),
    ]
    for stop, code, words in stops:
        line, children = [*COMMAND, *arguments, "--device", "cpu"], []
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True) as root:
            while len(children) < 2 or sum(children[0].cpu_times()[:2]) < 0.2:
                assert root.poll() is None
                time.sleep(0.02)
                children = psutil.Process(root.pid).children()
            stop(root, children)
            _, errors = root.communicate(timeout=30)  # the workers hold the pipe too
        assert (root.returncode, words in errors, "Traceback" in errors) == (code, True, False), errors
        assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 1)[1])
        assert not (store / "t").exists()
    assert run_json(*arguments, "--device", "cpu")["version"] == "1"
    assert {path.name for path in store.iterdir()} == {"t", ".ledgers"}


def default_grid():
    cohort = cohort_of(make_patients(100))
    return Workload.of(cohort, folds=10, seed=0), TrainSettings().learner().task("grid", cohort)


class _Card:
    """Runs a trial on the CPU, or on a device that holds no data, and then tampers with its results."""

    capacity = Capacity(cores=2, gpus=1)

    def __init__(self, workload, device, **changes):
        self.workload, self.device, self.changes = workload, device, changes

    def submit(self, unit):
        job = Job(self.workload.cohort, self.workload.splits["evaluation"][:2], device=self.device)
        with ThreadPoolExecutor() as pool:
            return pool.submit(lambda: [result | self.changes for result in unit.task.fit(job)])


def test_a_card_is_taken_only_if_it_agrees_with_the_cpu_and_is_faster():
    workload, grid = default_grid()
    assert card_passes(_Card(workload, "cpu", seconds=0), [(grid, 10)])
    assert not card_passes(_Card(workload, "cpu", seconds=1), [(grid, 10)])
    with pytest.warns(match="other results"):
        assert not card_passes(_Card(workload, "cpu", seconds=0, error=np.nan), [(grid, 10)])
    with pytest.warns(match="its trial ended in"):
        assert not card_passes(_Card(workload, "meta", seconds=0), [(grid, 10)])
