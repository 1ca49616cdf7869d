import copy
import json
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from prognograph_core.errors import BundleError, InputError, NotFoundError
from prognograph_core.scoring.runner import Runner
from prognograph_core.store import Store
from prognograph_trainer.model.export import ExportError, check_export


@pytest.fixture
def bundle(trained):
    return trained["default-died"].bundle


def test_only_the_first_version_goes_live_by_itself(tmp_path, bundle):
    store = Store(tmp_path)
    assert [store.publish("m", bundle) for _ in range(3)] == ["1", "2", "3"]
    assert store.live_version("m") == "1"
    store.promote("m", "3")
    assert store.live_version("m") == "3"
    assert store.rollback("m") == store.live_version("m") == "1"
    with pytest.raises(InputError, match="no earlier"):
        store.rollback("m")
    assert store.read("m").graph == bundle.graph


def test_writers_at_once_get_a_version_each(tmp_path, bundle):
    with ThreadPoolExecutor(4) as pool:
        versions = list(pool.map(lambda _: Store(tmp_path).publish("m", bundle), range(12)))
    assert sorted(map(int, versions)) == list(range(1, 13))
    assert all(Store(tmp_path).read("m", version).onnx_model == bundle.onnx_model for version in versions)


@pytest.mark.parametrize("file", ["model.onnx", "graph.json", "manifest.json", "mechanisms.onnx"])
def test_a_half_copied_version_cannot_go_live(tmp_path, bundle, file):
    store = Store(tmp_path)
    store.publish("m", bundle)
    path = store.path("m", store.publish("m", bundle)) / file
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(BundleError):
        store.promote("m", "2")
    assert store.live_version("m") == "1"


def test_a_later_format_is_named_as_such(tmp_path, bundle):
    store = Store(tmp_path)
    (store.path("m", store.publish("m", bundle)) / "manifest.json").write_text('{"format_version": 99}')
    with pytest.raises(BundleError, match="version 99 needs a later Prognograph"):
        store.read("m")


@pytest.mark.parametrize("name", ["../m", "a/b", "", ".", "m\n"])
def test_names_cannot_leave_the_store(tmp_path, bundle, name):
    with pytest.raises(InputError, match="cannot name a model"):
        Store(tmp_path / "store").publish(name, bundle)
    assert not list(tmp_path.iterdir())


def test_versions_cannot_leave_the_store(store):
    with pytest.raises(NotFoundError):
        store.read("default-died", "../paper-died/1")


def test_a_bundle_has_the_documented_files_and_no_patients_value(store, trained, model_name):
    files = {path.name: path.read_bytes() for path in store.path(model_name, "1").iterdir()}
    assert set(files) == {"model.onnx", "graph.json", "manifest.json", "mechanisms.onnx", "report.html"}
    cohort, graph = trained[model_name].cohort, json.loads(files["graph.json"])
    assert graph["nodes"] == [*cohort.schema.predictor_names, cohort.schema.outcome.name]
    fields = {"source", "target", "directed", "basis", "weight", "stability", "direction_stability"}
    for edge in graph["edges"]:
        assert set(edge) == fields and edge["directed"] == bool(edge["basis"])
        source, target = (graph["nodes"].index(edge[end]) for end in ("source", "target"))
        assert graph["adjacency"][source][target] == edge["weight"]
        assert graph["adjacency"][target][source] == (0 if edge["directed"] else edge["weight"])
    assert np.count_nonzero(graph["adjacency"]) == sum(2 - edge["directed"] for edge in graph["edges"]) > 0
    everything = b"".join(files.values())
    for pressure in cohort.inputs[:, 1].tolist():
        assert struct.pack("d", pressure) not in everything and repr(pressure).encode() not in everything
    assert b".py" not in everything


def test_the_onnx_model_has_w_but_no_outcome_input_or_decoder(trained, model_name):
    graph = onnx.load_from_string(trained[model_name].bundle.onnx_model).graph
    (inputs,) = graph.input
    assert inputs.type.tensor_type.shape.dim[1].dim_value == len(trained[model_name].cohort.schema.predictors)
    weights = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    assert weights["network.weights"] == (4, 7, 7)
    assert not [name for name in weights if "decoder" in name]


def test_the_onnx_model_reads_any_stray_code_as_missing(trained, model_name):
    inputs = np.tile(trained[model_name].cohort.inputs[0], (5, 1))
    inputs[:, 4] = [np.nan, -1, 3, 1e9, np.inf]
    outputs = Runner(trained[model_name].bundle.onnx_model).run(inputs)
    np.testing.assert_allclose(outputs[1:], np.tile(outputs[0], (4, 1)), atol=1e-6)


def test_export_notices_a_model_that_differs(trained):
    model = trained["default-died"]
    changed = copy.deepcopy(model.tuned.ensemble)
    changed.network.weights.data *= 1.01
    with pytest.raises(ExportError, match="differ"):
        check_export(model.bundle.onnx_model, changed, model.cohort)
