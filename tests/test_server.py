import asyncio
import json

import numpy as np
import psutil
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from calls import (
    HTTP_INFER,
    HTTP_PREDICT,
    INFER,
    MODEL,
    SERVICE,
    batch,
    http,
    json_tensors,
    refusal,
    scrape,
    tensors,
    total,
)
from patients import PREDICTORS, make_patients, run
from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client import AsyncClient, PrognographError
from prognograph_client.requests import Asked, batch_requests
from prognograph_core.errors import InputError
from prognograph_core.scoring import runner
from prognograph_core.scoring.scorer import Scorer
from prognograph_server.logs import JsonFormatter
from prognograph_server.server import Server
from prognograph_server.settings import ServerSettings

HAS_CUDA = "CUDAExecutionProvider" in runner.onnxruntime.get_available_providers()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"agee": 70, "age": ...}, "unknown column 'agee' (did you mean 'age'?)"),
        ({"agee": 70}, "unknown column 'agee'"),
        ({"marker": ...}, "no column 'marker'"),
        ({"age": "SECRET"}, "'age' takes numbers but holds text"),
        ({"age": "70 kg"}, "'age' takes numbers alone"),
        ({"age": True}, "'age' takes numbers but holds a boolean"),
        ({"age": -np.inf}, "'age' holds an infinity"),
        ({"ward": np.inf}, "'ward' holds an infinity"),
        ({"ward": 2}, "'ward' takes one of 'cardiac', 'general', 'renal' but holds a number"),
        ({"smoker": 2}, "'smoker' takes true/false"),
        ({"é" * 50_000: 1}, "unknown column 'ééé"),
    ],
)
def test_a_bad_row_is_refused_by_column(stub, channel, server, patient, changes, words):
    row = {name: cell for name, cell in (patient | changes).items() if cell is not ...}
    for code, details in (
        refusal(stub.Predict, pb.PredictRequest(model=MODEL, row=row)),
        refusal(stub.PredictBatch, batch(row)),
        refusal(channel.unary_unary(f"/{INFER}"), tensors(row, 1, raw=True).SerializeToString()),
        refusal(channel.unary_unary(f"/{INFER}"), tensors(row, 2, raw=False).SerializeToString()),
    ):
        assert code == "INVALID_ARGUMENT" and words in details
        assert "SECRET" not in details + server.log.read_text()
    for path, body in [(HTTP_PREDICT, {"patients": [row] * 2}), (HTTP_INFER, json_tensors(row, 1))]:
        status, reply = http(server, path, body)
        assert (status, reply["status"]) == (400, "INVALID_ARGUMENT") and words in reply["error"]
        assert "SECRET" not in reply["error"] + server.log.read_text()


def test_malformed_requests(stub, channel, patient):
    nested = pb.PredictRequest(model=MODEL, row=patient | {"age": [1]})
    assert refusal(stub.Predict, nested) == (
        "INVALID_ARGUMENT",
        "column 'age' must be a number, string, boolean or null",
    )
    for spoil, words in [
        (lambda columns: columns[1].numbers.values.append(1), "'pressure' has 3 rows but 'age' has 2"),
        (lambda columns: columns.append(columns[0]), "'age' is given twice"),
        (lambda columns: columns[0].missing_rows.append(2), "'age' lists a missing row past its end"),
        (lambda columns: columns[0].ClearField("numbers"), "'age' has no numbers"),
    ]:
        request = batch(patient)
        spoil(request.columns)
        code, details = refusal(stub.PredictBatch, request)
        assert code == "INVALID_ARGUMENT" and words in details
    assert refusal(stub.PredictBatch, batch(patient, rows=100_001))[0] == "RESOURCE_EXHAUSTED"
    assert refusal(stub.GetRelatedNodes, pb.GetRelatedNodesRequest(model=MODEL))[0] == "INVALID_ARGUMENT"
    assert refusal(stub.GetGraph, pb.GetGraphRequest(model="../" + MODEL))[0] == "NOT_FOUND"
    assert refusal(channel.unary_unary(f"/{SERVICE}/Predict"), b"\xff\xff")[0] == "INVALID_ARGUMENT"


def test_damaged_bytes_never_give_an_internal_error(channel, patient):
    random, codes = np.random.default_rng(0), set()
    row = pb.PredictRequest(model=MODEL, row=patient, version="1", contributions=True)
    requests = [
        (f"{SERVICE}/Predict", row),
        (f"{SERVICE}/PredictStream", pb.PredictStreamRequest(id="a", request=row)),
        (f"{SERVICE}/PredictBatch", batch(patient)),
        (
            f"{SERVICE}/PredictBatch",
            next(batch_requests(Asked(MODEL, None, False, {"1": 1}), make_patients(3)[PREDICTORS]))[1],
        ),
        (f"{SERVICE}/FindPaths", pb.FindPathsRequest(model=MODEL, source="age", limit=5)),
        (
            f"{SERVICE}/IdentifyEffect",
            pb.IdentifyEffectRequest(model=MODEL, treatment="age", unobserved=["ward"]),
        ),
        (
            f"{SERVICE}/WhatIf",
            pb.WhatIfRequest(
                model=MODEL,
                given={"age": {"low": 60}, "ward": ["renal"]},
                interventions={"pressure": 120},
                patient={"noise": 1},
            ),
        ),
        (f"{SERVICE}/FillMissing", pb.FillMissingRequest(model=MODEL, columns=batch(patient).columns)),
        *((INFER, tensors(patient, rows, raw)) for rows in (1, 2) for raw in (True, False)),
    ]
    for method, request in requests:
        for _ in range(300):
            payload = bytearray(request.SerializeToString(deterministic=True))
            for place in random.integers(len(payload), size=random.integers(1, 3)):
                payload[place] = random.choice([0, 1, 127, 255, random.integers(256)])
            call = channel.unary_unary(f"/{method}").future(bytes(payload))
            codes.add(call.code().name)
            if method.endswith("Stream"):
                assert pb.PredictStreamResponse.FromString(call.result()).error.code in (0, 3, 5)
    assert (
        {"OK", "INVALID_ARGUMENT"} <= codes <= {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "RESOURCE_EXHAUSTED"}
    )


def test_a_crash_tells_neither_caller_nor_log_what_it_held(store, patient, monkeypatch, caplog):
    def crash(self, inputs):
        raise RuntimeError(f"age {inputs[0, 0]}")

    async def ask():
        async with (
            Server(store, ServerSettings("127.0.0.1", 0, 0)) as server,
            AsyncClient(server.address) as client,
        ):
            monkeypatch.setattr(Scorer, "flags", crash)
            await client.predict(MODEL, patient)

    caplog.handler.setFormatter(JsonFormatter())
    with pytest.raises(PrognographError, match=r"^INTERNAL: the server failed; its log says where$"):
        asyncio.run(ask())
    assert json.loads(caplog.text.splitlines()[0])["error"] == "RuntimeError" and "age 71" not in caplog.text


def test_health_and_reflection(channel):
    for name in ("", SERVICE):
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name))
        assert reply.status == reply.SERVING
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {SERVICE, "grpc.health.v1.Health"} <= set(database.get_services())
    assert "PredictBatch" in DescriptorPool(database).FindServiceByName(SERVICE).methods_by_name


def test_metrics_count_calls_rows_and_time(stub, server, patient):
    before = scrape(server)
    stub.Predict(pb.PredictRequest(model=MODEL, row=patient))
    stub.PredictBatch(batch(patient, rows=7))
    refusal(stub.Predict, pb.PredictRequest(model=MODEL))
    refusal(stub.Predict, pb.PredictRequest(model="made-up"))
    after = scrape(server)

    def rise(name, **labels):
        return total(after, name, **labels) - total(before, name, **labels)

    for model, status in [(MODEL, "OK"), (MODEL, "INVALID_ARGUMENT"), ("", "NOT_FOUND")]:
        assert rise("prognograph_requests_total", method="Predict", model=model, status=status) == 1
    assert rise("prognograph_predicted_rows_total", model=MODEL) == 8
    assert rise("prognograph_request_duration_seconds_count", model=MODEL) == 3
    assert rise("prognograph_request_duration_seconds_sum", model=MODEL) > 0
    assert min(float(s.labels["le"]) for s in after if "le" in s.labels) == 50e-6
    assert "made-up" not in str(after)


def test_it_listens_on_loopback_and_loads_no_training_library(server):
    process = psutil.Process(server.process.pid)
    listening = {
        c.laddr.ip.removeprefix("::ffff:") for c in process.net_connections() if c.status == "LISTEN"
    }
    assert listening == {"127.0.0.1"}
    if psutil.LINUX:
        assert not [
            m.path
            for m in process.memory_maps()
            if any(f"/{name}/" in m.path for name in ("torch", "ray", "pandas"))
        ]


def test_it_refuses_to_start_unsafely(store, server, tmp_path):
    def error(*options):
        return run("serve", "--store", store.root, "--port", 0, "--metrics-port", 0, *options, code=2).stderr

    assert "--insecure" in error("--host", "0.0.0.0")
    assert "is the port in use" in error("--port", server.address.split(":")[1])
    assert "holds no model" in error("--store", tmp_path)
    if not HAS_CUDA:
        assert "onnxruntime-gpu" in error("--device", "cuda")


@pytest.mark.skipif(HAS_CUDA, reason="needs the CPU build of onnxruntime")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_silent_fall_back_to_the_cpu_is_an_error(trained, monkeypatch):
    monkeypatch.setattr(runner, "check_device", lambda device: None)
    with pytest.raises(InputError, match="CUDA did not load"):
        runner.Runner(trained[MODEL].bundle.onnx_model, "cuda")


@pytest.mark.skipif(not HAS_CUDA, reason="needs onnxruntime-gpu and a CUDA device")
def test_cuda_serves_the_cpus_answers(trained, model_name):
    model = trained[model_name]
    on_cpu, on_cuda = (
        runner.Runner(model.bundle.onnx_model, device).run(model.cohort.inputs) for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_cuda, on_cpu, atol=1e-5)
