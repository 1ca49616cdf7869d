"""The client and the server, each on the lowest versions that it declares. `make test` installs those."""

import json
import os
import shutil
import subprocess
import tomllib
from importlib.metadata import distributions
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from calls import HTTP_PREDICT, MODEL, http
from patients import PREDICTORS, make_patients

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
CLIENT = ROOT / ".venv-lowest-client"
SERVER = ROOT / ".venv-lowest-server"
RELEASED = ROOT / "tests/stores/format-1-mechanisms"

pytestmark = pytest.mark.skipif(not (SERVER.exists() or os.environ.get("CI")), reason="needs `make lowest`")


@pytest.mark.parametrize(
    ("environment", "requirements"), [(CLIENT, PROJECT["dependencies"]), (SERVER, EXTRAS["server"])]
)
def test_each_declared_floor_is_what_was_installed(environment, requirements):
    """An installer passes over a floor that has no wheel, or that another package forbids."""
    folders = [str(folder) for folder in environment.glob("lib/*/site-packages")]
    installed = {
        canonicalize_name(found.name): Version(found.version) for found in distributions(path=folders)
    }
    floors = {r.name: Version(bound.version) for r in map(Requirement, requirements) for bound in r.specifier}
    assert {name: installed[name] for name in floors} == floors
    assert "torch" not in installed


def test_the_gpu_server_has_the_same_floors_and_brings_cuda():
    on_gpu = [line.replace("onnxruntime", "onnxruntime-gpu[cuda,cudnn]") for line in EXTRAS["server"]]
    assert EXTRAS["server-gpu"] == on_gpu


@pytest.fixture
def lowest_server(store, tmp_path):
    """It serves today's models too, as they need more of onnxruntime than a released one, `m`, does."""
    root = shutil.copytree(store.root, tmp_path / "store")
    shutil.copytree(RELEASED / "m", root / "m")
    command = [SERVER / "bin/prognograph", "serve", "--store", root, "--port=0", "--metrics-port=0", "--json"]
    command.append("--http-port=0")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()


def test_they_give_the_answers_of_the_latest_versions(lowest_server, client, trained, tmp_path):
    address = lowest_server["address"]
    file = tmp_path / "patients.csv"
    patients = make_patients(20, seed=1)[PREDICTORS]
    patients.to_csv(file, index=False)
    caller = [CLIENT / "bin/python", Path(__file__).with_name("lowest_caller.py"), address, file]
    answers = json.loads(subprocess.check_output([*caller, *trained], timeout=120))
    for name in trained:
        np.testing.assert_allclose(answers[name], client.predict(name, patients).values, atol=1e-5)
    body = {"patients": json.loads(patients.to_json(orient="records"))}
    first, *_ = http(SimpleNamespace(**lowest_server), HTTP_PREDICT, body)[1]["predictions"]
    assert [*first["outputs"].values()] == pytest.approx(answers[MODEL][0], abs=1e-5)

    pd.read_csv(RELEASED.parent / "simulated_patients.csv")[:20].to_csv(file, index=False)
    command = [CLIENT / "bin/prognograph", "predict", file, "--model", "m", "--server", address]
    subprocess.run([*command, "--out", tmp_path / "risks.csv"], check=True, timeout=120)
    found, expected = (pd.read_csv(path) for path in (tmp_path / "risks.csv", RELEASED / "expected.csv"))
    np.testing.assert_allclose(found["p_1"], expected["p_1"], atol=1e-5)
