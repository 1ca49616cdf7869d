"""Server CPU and latency for each request, beside MLServer, KServe and an empty handler. Needs h2load."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import grpc
import numpy as np
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from commands import OUTCOME, command, gusto, listening, served
from prognograph.inference import inference_pb2 as oip
from prognograph.v1 import prognograph_pb2 as pb
from prognograph.v1.prognograph_pb2_grpc import PrognographServiceStub
from prognograph_client import Client
from prognograph_client.requests import Asked, batch_requests, row_request, stream_request
from prognograph_core.columns.frames import frame_values
from prognograph_core.scoring.scorer import Scorer
from prognograph_core.store import Store
from scores import print_table

OWN, INFER = "/prognograph.v1.PrognographService/", "/inference.GRPCInferenceService/ModelInfer"
COLUMNS, REPEATS, STREAMED = 20, 3, 3000
# Rows, callers and requests.
LOADS = [(1, 1, 1500), (1, 32, 1920), (1000, 1, 150)]
PLAIN = Asked("m", None, False, {})


def cpu_seconds(server):
    """From the scheduler, which counts in nanoseconds."""
    return (
        sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{server.pid}/task").glob("*/schedstat"))
        / 1e9
    )


def one_tensor(inputs):
    tensor = {"name": "inputs", "datatype": "FP64", "shape": inputs.shape}
    return oip.ModelInferRequest(model_name="m", inputs=[tensor], raw_input_contents=[inputs.tobytes()])


def named_tensors(table):
    request = oip.ModelInferRequest(model_name="m")
    for name, cells in table.items():
        is_number = cells.dtype.kind == "f"
        request.inputs.add(name=name, datatype="FP64" if is_number else "BYTES", shape=[len(cells)])
        texts = (len(text).to_bytes(4, "little") + text for text in map(str.encode, cells))
        request.raw_input_contents.append(cells.to_numpy().tobytes() if is_number else b"".join(texts))
    return request


def json_tensors(table):
    return {
        "inputs": [
            {
                "name": name,
                "datatype": "FP64" if cells.dtype.kind == "f" else "BYTES",
                "shape": [len(cells)],
                "data": cells.tolist(),
            }
            for name, cells in table.items()
        ]
    }


def h2load(address, method, payload, folder, options, messages=1):
    (folder / "body").write_bytes((b"\0" + len(payload).to_bytes(4, "big") + payload) * messages)
    line = f"h2load {options} -H content-type:application/grpc -H te:trailers"
    return [*line.split(), "-d", folder / "body", "--log-file", folder / "log", f"http://{address}{method}"]


def grpc_load(address, method, request, callers, count, folder):
    """h2load's command, and the bytes of each reply."""
    payload, streamed = request.SerializeToString(), method.endswith("Stream")
    with grpc.insecure_channel(address) as channel:
        reply = channel.stream_unary(method)(iter([payload]), timeout=60, wait_for_ready=True)
    assert not (streamed and pb.PredictStreamResponse.FromString(reply).HasField("error"))
    calls, messages = (1, count) if streamed else (count, 1)
    return h2load(address, method, payload, folder, f"-n {calls} -c {callers}", messages), 5 + len(reply)


def http_load(url, request, callers, count, folder):
    (folder / "body").write_text(json.dumps(request))
    call = urllib.request.Request(url, (folder / "body").read_bytes(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(call) as reply:
        size = len(reply.read())
    line = f"h2load --h1 -n {count} -c {callers} -H content-type:application/json"
    return [*line.split(), "-d", folder / "body", "--log-file", folder / "log", url], size


def measure(server, address, method, request, callers, count, folder):
    """µs of server CPU for each request, and the p50 and p99 latency. h2load ignores gRPC's status."""
    streamed = method.endswith("Stream")
    if isinstance(request, dict):
        line, size = http_load(server.http_url + method, request, callers, count, folder)
    else:
        line, size = grpc_load(address, method, request, callers, count, folder)
    (folder / "log").unlink(missing_ok=True)
    before = cpu_seconds(server)
    done = subprocess.run(line, check=True, capture_output=True, text=True)
    spent = cpu_seconds(server) - before
    received = int(done.stdout.rsplit(") data", 1)[0].rsplit("(", 1)[1])
    assert received == count * size, "some requests failed"
    latencies = np.loadtxt(folder / "log", ndmin=2)[:, 2]
    return 1e6 * spent / count, *(np.quantile(latencies, [0.5, 0.99]) if not streamed else [np.nan] * 2)


def bare_microseconds(scorer, inputs):
    started = time.process_time()
    for _ in range(200):
        scorer.run(inputs)
    return (time.process_time() - started) / 200e-6


def compare(servers, table, scorer, folder):
    cases, bare = [], {}
    for rows, callers, count in LOADS:
        part = table[:rows]
        inputs = np.ascontiguousarray(scorer.schema.encode(frame_values(part)))
        own = ("Predict", row_request(PLAIN, part.iloc[0]))
        method, request = own if rows == 1 else ("PredictBatch", next(batch_requests(PLAIN, part))[1])
        load, bare[rows] = (f"{rows:,}", callers, count), bare_microseconds(scorer, inputs)
        cases.append((f"`{method}`", "prognograph", OWN + method, request, *load))
        cases.append(("`ModelInfer`", "prognograph", INFER, named_tensors(part), *load))
        for name in [name for name in ("MLServer", "KServe") if name in servers]:
            cases.append((name, name, INFER, named_tensors(part), *load))
            cases.append((f"{name}, one tensor", name, INFER, one_tensor(inputs), *load))
        cases.append(("An empty handler", "empty", INFER, request, *load))
        if callers == 1:
            patients = {"patients": part.to_dict("records")}
            cases.append(("HTTP, patients", "prognograph", "/v1/models/m/predict", patients, *load))
            for name in [name for name in ("prognograph", "MLServer") if name in servers]:
                label = "HTTP, tensors" if name == "prognograph" else "MLServer's REST"
                cases.append((label, name, "/v2/models/m/infer", json_tensors(part), *load))
    message = stream_request(PLAIN, table.iloc[0])
    cases.append(("`PredictStream`", "prognograph", OWN + "PredictStream", message, "1", 1, STREAMED))
    runs = [
        [
            measure(*servers[name], method, request, callers, count, folder)
            for _, name, method, request, _, callers, count in cases
        ]
        for _ in range(REPEATS)
    ]
    rows = [
        [label, size, callers, *(f"{value:,.0f}".replace("nan", "") for value in values)]
        for (label, _, _, _, size, callers, _), values in zip(cases, np.median(runs, axis=0), strict=True)
    ]
    return rows + [
        ["onnxruntime alone", f"{size:,}", "", f"{spent:,.0f}", "", ""] for size, spent in bare.items()
    ]


def throughput(address, table):
    large, times = table.sample(100_000, replace=True, random_state=0), []
    with Client(address) as client:
        for _ in range(5):
            started = time.perf_counter()
            client.predict("m", large)
            times.append(time.perf_counter() - started)
    return len(large) / np.median(times)


def flood(server, address, table, folder):
    """Three seconds of 2,000 batches at once, ten times what the queue holds. Then the load stops dead."""
    request, probes, peak = next(batch_requests(PLAIN, table[:1000]))[1], [], 0
    with grpc.insecure_channel(address) as channel:
        check, predict = HealthStub(channel).Check, PrognographServiceStub(channel).PredictBatch
        line = h2load(
            address, OWN + "PredictBatch", request.SerializeToString(), folder, "-D 10 -c 20 -m 100"
        )
        with subprocess.Popen(line, stdout=subprocess.DEVNULL) as load:
            began = time.perf_counter()
            while (sent := time.perf_counter()) < began + 3:
                check(HealthCheckRequest())
                probes.append((time.perf_counter() - sent, predict.future(request)))
                peak = max(peak, server.memory_info().rss)
                time.sleep(0.05)
            load.kill()
        stopped = time.perf_counter()
        while predict.future(request).code() != grpc.StatusCode.OK:
            pass
        recovery = time.perf_counter() - stopped
        statuses = dict(Counter(call.code().name for _, call in probes))
    return [statuses, f"{1e3 * max(wait for wait, _ in probes):.0f}", f"{peak / 1e6:.0f}", f"{recovery:.2f}"]


def pin(process, cores):
    for thread in process.threads():
        os.sched_setaffinity(thread.id, cores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cohorts/gusto1.csv.gz")
    parser.add_argument(
        "--mlserver", type=Path, help="a Python with mlserver, uvloop==0.21.0 and onnxruntime"
    )
    parser.add_argument("--kserve", type=Path, help="a Python with kserve and onnxruntime")
    options = parser.parse_args()
    cohort = gusto(options.data)[:5000]
    table = cohort.drop(columns=OUTCOME).iloc[:, :COLUMNS]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        folder = Path(scratch)
        table.assign(died=cohort[OUTCOME]).to_csv(folder / "m.csv", index=False)
        command("train", folder / "m.csv", "--outcome", "died", "--store", folder)
        store = Store(folder)
        peers = {"MLServer": options.mlserver, "KServe": options.kserve, "empty": sys.executable}
        servers = {"prognograph": running.enter_context(served(folder, "--http-port", 0))}
        at_rest = servers["prognograph"][0].memory_info().rss / 1e6
        for name, python in peers.items():
            line = (
                python,
                Path(__file__).with_name("serving_peers.py"),
                name.lower(),
                store.path("m", "1") / "model.onnx",
            )
            servers |= {name: running.enter_context(listening(*line))} if python else {}
        header, scorer = ["Server", "Rows", "Callers", "CPU", "p50", "p99"], Scorer(store.read("m"))
        print_table("µs, with the cores shared", header, compare(servers, table, scorer, folder))
        first, *others = os.sched_getaffinity(0)
        os.sched_setaffinity(0, others)
        for process, _ in servers.values():
            pin(process, [first])
        print_table(
            "µs, with each server on a core of its own", header, compare(servers, table, scorer, folder)
        )
        speed = throughput(servers["prognograph"][1], table)
        print_table(
            "The Python client", ["Rows a second", "Server MB at rest"], [[f"{speed:,.0f}", f"{at_rest:.0f}"]]
        )
        header = ["Batches sent meanwhile", "Slowest health check, ms", "Peak MB", "Seconds to recover"]
        print_table("A flood", header, [flood(*servers["prognograph"], table, folder)])


if __name__ == "__main__":
    main()
