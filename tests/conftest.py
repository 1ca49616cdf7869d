import os
from types import SimpleNamespace

import pytest
import torch

from patients import cohort_of, make_patients, quick, serving
from prognograph_client import Client
from prognograph_core.store import Store
from prognograph_trainer.pipeline import bundle_of
from prognograph_trainer.tuning.tune import tune

MODELS = {
    f"{preset}-{outcome}": (preset, outcome)
    for preset in ("default", "paper")
    for outcome in ("died", "grade", "stay")
}


def pytest_configure():
    # Neither a developer's cluster nor their store may be touched.
    os.environ.pop("RAY_ADDRESS", None)
    os.environ["PROGNOGRAPH_STORE"] = os.devnull
    torch.set_num_threads(1)  # test workers already fill the cores


@pytest.fixture(scope="session")
def trained():
    """Both presets, on a binary, a three-class and a numeric outcome."""
    models = {}
    for name, (preset, outcome) in MODELS.items():
        cohort, settings = cohort_of(make_patients(), outcome), quick(preset)
        tuned = tune(cohort, settings)
        models[name] = SimpleNamespace(cohort=cohort, tuned=tuned, bundle=bundle_of(tuned, cohort, settings))
    return models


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
    with serving(store.root, tmp_path_factory.mktemp("server") / "log") as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as client:
        yield client


@pytest.fixture
def patient():
    return {"age": 71, "pressure": 150.5, "marker": None, "smoker": True, "ward": "renal", "noise": 0.1}
