import fcntl
import gc
import os
import pickle
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest
import torch

from patients import cohort_of, make_patients, quick, serving, shorten_training
from prognograph.v1.prognograph_pb2_grpc import PrognographServiceStub
from prognograph_client import Client
from prognograph_core.store import Store
from prognograph_trainer.execution import tasks
from prognograph_trainer.pipeline import bundle_of
from prognograph_trainer.tuning.tune import tune

MODELS = {
    f"{preset}-{outcome}": (preset, outcome)
    for preset in ("default", "paper")
    for outcome in ("died", "grade", "stay")
}
LONGEST = {
    "test_estimators",
    "test_retraining",
    "test_ray",
    "test_docs",
    "test_tuning",
    "test_cli",
    "test_kills",
    "test_running",
}


def pytest_configure():
    # Neither a developer's cluster nor their store may be touched.
    os.environ.pop("RAY_ADDRESS", None)
    os.environ["PROGNOGRAPH_STORE"] = os.devnull
    # Test workers already fill the cores. The tests of running on several say so themselves.
    torch.set_num_threads(1)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    # Ray lowers its workers' priority, and the other tests would starve them.
    os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.stem not in LONGEST)
    gc.freeze()  # the imports' million objects, which every full collection would search


@pytest.fixture(scope="session")
def trained(tmp_path_factory, worker_id):
    """Both presets, on a binary, a three-class and a numeric outcome. Test workers share them."""
    folder = tmp_path_factory.getbasetemp()
    shared = (folder if worker_id == "master" else folder.parent) / "trained.pickle"
    with shared.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not shared.exists():
            shared.write_bytes(pickle.dumps({name: _trained(*MODELS[name]) for name in MODELS}))
    return pickle.loads(shared.read_bytes())


def _trained(preset, outcome):
    cohort, settings = cohort_of(make_patients(), outcome), quick(preset)
    tuned = tune(cohort, settings)
    return SimpleNamespace(cohort=cohort, tuned=tuned, bundle=bundle_of(tuned, cohort, settings))


@pytest.fixture
def few_resamples(monkeypatch):
    """For tests that do not read an edge's stability, which takes a third of a small fit."""
    monkeypatch.setattr(tasks, "RESAMPLES", 4)


@pytest.fixture
def short_training(monkeypatch):
    shorten_training(monkeypatch)


@pytest.fixture(params=MODELS)
def model_name(request):
    return request.param


@pytest.fixture(scope="session")
def store(trained, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    for name, model in trained.items():
        store.publish(name, model.bundle)
    return store


@pytest.fixture(scope="session")
def server(store, tmp_path_factory):
    with serving(store.root, tmp_path_factory.mktemp("server") / "log", "--http-port", 0) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as client:
        yield client


@pytest.fixture
def patient():
    return {"age": 71, "pressure": 150.5, "marker": None, "smoker": True, "ward": "renal", "noise": 0.1}


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as channel:
        yield channel


@pytest.fixture
def stub(channel):
    return PrognographServiceStub(channel)


@pytest.fixture
def start(trained, tmp_path):
    """Start a server that a test may stop, on a store that it may change. Versions 1 and 3 are the same."""
    store = Store(tmp_path / "store")
    for name in ("default-died", "paper-died", "default-died"):
        store.publish("default-died", trained[name].bundle)
    with ExitStack() as running:

        def started(*options, **process_options):
            server = running.enter_context(serving(store.root, tmp_path / "log", *options, **process_options))
            server.store, server.client = store, running.enter_context(Client(server.address))
            server.channel = running.enter_context(grpc.insecure_channel(server.address))
            server.stub = PrognographServiceStub(server.channel)
            return server

        yield started
