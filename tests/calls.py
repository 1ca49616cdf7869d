"""Ways to call a server and read its metrics."""

import json
import time
import urllib.error
import urllib.request

import grpc
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from prognograph.inference import inference_pb2 as oip
from prognograph.v1 import prognograph_pb2 as pb

MODEL = "default-died"
INFER = "inference.GRPCInferenceService/ModelInfer"
HTTP_PREDICT = f"/v1/models/{MODEL}/predict"
HTTP_INFER = f"/v2/models/{MODEL}/infer"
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


def http(server, path, body=None, headers=None, tls=None):
    """The status and the JSON. A body that is not bytes is sent as JSON."""
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(server.http_url + path, content, headers or {})
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    try:
        reply = opener.open(request, timeout=30)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, json.load(reply)


def json_tensors(row, rows):
    datatypes = {str: "BYTES", bool: "BOOL"}
    return {
        "inputs": [
            {
                "name": name,
                "datatype": datatypes.get(type(cell), "FP64"),
                "shape": [rows],
                "data": [cell] * rows,
            }
            for name, cell in row.items()
        ]
    }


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
