"""Ways to call a server and read its metrics."""

import time
import urllib.request

import grpc
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from prognograph.inference import inference_pb2 as oip
from prognograph.v1 import prognograph_pb2 as pb

MODEL = "default-died"
INFER = "inference.GRPCInferenceService/ModelInfer"
SERVICE = "prognograph.v1.PrognographService"


def refusal(call, request):
    with pytest.raises(grpc.RpcError) as raised:
        call(request)
    return raised.value.code().name, raised.value.details()


def batch(row, rows=2):
    kinds = {str: "texts", bool: "booleans"}
    columns = [
        {"name": name, "numbers": {"values": [0] * rows}, "missing_rows": range(rows)}
        if cell is None
        else {"name": name, kinds.get(type(cell), "numbers"): {"values": [cell] * rows}}
        for name, cell in row.items()
    ]
    return pb.PredictBatchRequest(model=MODEL, columns=columns)


def tensors(row, rows, raw):
    request = oip.ModelInferRequest(model_name=MODEL)
    for name, cell in row.items():
        datatype = {str: "BYTES", bool: "BOOL"}.get(type(cell), "FP64")
        tensor = request.inputs.add(name=name, datatype=datatype, shape=[rows])
        cell = cell.encode() if datatype == "BYTES" else np.nan if cell is None else cell
        if not raw:
            getattr(tensor.contents, f"{datatype.lower()}_contents").extend([cell] * rows)
        elif datatype == "BYTES":
            request.raw_input_contents.append((len(cell).to_bytes(4, "little") + cell) * rows)
        else:
            request.raw_input_contents.append(
                np.full(rows, cell, bool if datatype == "BOOL" else float).tobytes()
            )
    return request


def scrape(server):
    with urllib.request.urlopen(server.metrics_url) as page:
        return [
            sample
            for family in text_string_to_metric_families(page.read().decode())
            for sample in family.samples
        ]


def total(samples, name, **labels):
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def wait_until(condition, explain=str):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
