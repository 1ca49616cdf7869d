"""More calls than a server can take, silent callers, and stopping."""

import asyncio
import queue
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from calls import HTTP_PREDICT, MODEL, SERVICE, batch, http, refusal, scrape, total, wait_until
from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client import Client
from prognograph_server import admission
from prognograph_server.settings import ServerSettings


def health_of(channel):
    return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=5).status


def conversation(server, patient):
    """A stream that has had one answer, and stays open."""
    messages = queue.SimpleQueue()
    messages.put(pb.PredictStreamRequest(request={"model": MODEL, "row": patient}))
    replies = server.stub.PredictStream(iter(messages.get, None))
    replies.add_callback(lambda: messages.put(None))
    assert next(replies).response.version
    return replies


def slow_call(server, patient):
    request = batch(patient, rows=1600)
    request.contributions = True
    payload, call = request.SerializeToString(), server.channel.unary_unary(f"/{SERVICE}/PredictBatch")
    return lambda **options: call.future(payload, **options)


def test_ten_times_the_queue_gets_refusals_while_health_and_small_calls_answer(start, patient):
    server = start("--max-queue", 4, "--workers", 1)
    send = slow_call(server, patient)
    calls = [send() for _ in range(40)]
    assert health_of(server.channel) == health_pb2.HealthCheckResponse.SERVING
    assert server.client.predict(MODEL, patient).version == "1"
    codes = Counter(call.code().name for call in calls)
    assert set(codes) == {"OK", "RESOURCE_EXHAUSTED"} and codes["RESOURCE_EXHAUSTED"] >= 20
    assert send().code().name == "OK"
    wait_until(lambda: total(scrape(server), "prognograph_queued_calls") == 0)


def test_a_flood_of_small_calls_is_answered_or_refused(start, patient):
    server, request = start(), pb.PredictRequest(model=MODEL, row=patient)
    server.stub.Predict(request)
    process = psutil.Process(server.process.pid)
    process.suspend()
    calls = [server.stub.Predict.future(request, timeout=60) for _ in range(6000)]
    process.resume()
    assert health_of(server.channel) == health_pb2.HealthCheckResponse.SERVING
    assert {call.code().name for call in calls} == {"OK", "CANCELLED"}
    assert server.stub.Predict(request).version == "1"


def test_calls_that_expire_in_the_queue_are_not_run(start, patient):
    server = start("--workers", 1)
    send = slow_call(server, patient)
    assert send().code().name == "OK"
    calls = [send(), *(send(timeout=0.03) for _ in range(3))]
    assert [call.code().name for call in calls] == ["OK"] + ["DEADLINE_EXCEEDED"] * 3
    assert send().code().name == "OK"
    # One of them may have reached the worker first.
    assert total(scrape(server), "prognograph_predicted_rows_total") in (3 * 1600, 4 * 1600)


def test_streams_are_limited_and_idle_ones_are_ended(start, patient):
    server = start("--max-streams", 20, "--idle-time", 3)
    streams = [conversation(server, patient) for _ in range(20)]
    assert refusal(lambda _: conversation(server, patient), None) == (
        "RESOURCE_EXHAUSTED",
        "the server has its limit of 20 streams open",
    )
    assert server.client.predict(MODEL, patient).version == "1"
    streams.pop().cancel()
    assert {stream.code().name for stream in streams} == {"DEADLINE_EXCEEDED"}
    for stream in [conversation(server, patient) for _ in range(20)]:
        stream.cancel()
    assert '"error"' not in server.log.read_text()


def test_stalled_uploads_are_counted_and_hold_up_no_batch(start, patient):
    server, released = start("--http-port", 0), threading.Event()
    upload = server.channel.stream_unary(f"/{SERVICE}/PredictBatch")
    stalled = [upload.future(iter(released.wait, True)) for _ in range(25)]
    with ExitStack() as open_sockets:
        open_sockets.callback(released.set)
        for _ in range(25):
            connection = HTTPConnection(server.http_url.removeprefix("http://"))
            open_sockets.callback(connection.close)
            connection.request("POST", HTTP_PREDICT, b"{", {"Content-Length": "100000"})
        wait_until(lambda: total(scrape(server), "prognograph_queued_calls") == 50)
        assert len(server.client.predict(MODEL, [patient] * 1000, timeout=20)) == 1000
        assert http(server, HTTP_PREDICT, {"patients": [patient] * 5000})[0] == 200
        assert not any(call.done() for call in stalled)
    wait_until(lambda: total(scrape(server), "prognograph_queued_calls") == 0)


def test_the_oldest_stalled_uploads_make_room_once_there_are_too_many(monkeypatch):
    monkeypatch.setattr(admission, "_TURN_SECONDS", 0.001)
    monkeypatch.setattr(admission, "_SLOW_UPLOAD_SECONDS", 0)

    async def crowd():
        door = admission.Admission(ServerSettings("127.0.0.1", 0, 0))
        stalled = [asyncio.create_task(door.upload(asyncio.sleep, 30)) for _ in range(100)]
        sound = asyncio.create_task(door.upload(asyncio.sleep, 0))
        while not sound.done():
            await asyncio.sleep(0.005)
            door.end_overdue()
        for task in stalled:
            task.cancel()
        return await asyncio.gather(*stalled, sound, return_exceptions=True)

    oldest, *_, newest, sound = asyncio.run(crowd())
    assert sound is None and "slow to arrive" in str(oldest) and isinstance(newest, asyncio.CancelledError)


def test_large_messages_are_refused(channel):
    for method, size in [("Predict", 2**20 + 1), ("PredictBatch", 32 * 2**20 + 1)]:
        assert refusal(channel.unary_unary(f"/{SERVICE}/{method}"), bytes(size))[0] == "RESOURCE_EXHAUSTED"


def test_sigterm_reports_not_ready_then_loses_no_accepted_call(start, patient):
    server = start("--drain-delay", 1, "--health-port", 0, "--workers", 1)
    request, answered, stream = pb.PredictRequest(model=MODEL, row=patient), [], conversation(server, patient)

    def ask():
        for _ in range(50_000):
            call = server.stub.Predict.future(request)
            if call.code() != grpc.StatusCode.OK:
                return call.code().name, call.details()
            answered.append(call.result().outputs[1].value)
        return None

    with ThreadPoolExecutor(4) as pool, grpc.insecure_channel(server.health_address) as probe:
        callers = [pool.submit(ask) for _ in range(4)]
        wait_until(lambda: len(answered) > 100)
        server.process.terminate()
        wait_until(lambda: health_of(probe) == health_pb2.HealthCheckResponse.NOT_SERVING)
        slow = [slow_call(server, patient)() for _ in range(4)]
        assert {caller.result() for caller in callers} == {("UNAVAILABLE", "the server is stopping")}
    assert {call.code().name for call in slow} == {"OK"} and stream.code().name == "UNAVAILABLE"
    assert server.process.wait(10) == 0 and len(set(answered)) == 1


def test_a_kept_connection_is_renewed_with_no_failed_call(start, patient):
    server, ports, deadline = start("--connection-age", 1, "--http-port", 0), set(), time.monotonic() + 30
    stream = conversation(server, patient)
    while len(ports) < 4:
        server.client.predict(MODEL, patient)
        ports |= {c.raddr.port for c in psutil.Process(server.process.pid).net_connections() if c.raddr}
        assert time.monotonic() < deadline
    assert stream.is_active()
    connection = HTTPConnection(server.http_url.removeprefix("http://"))

    def is_closed():
        connection.request("GET", "/v1/models")
        with connection.getresponse() as reply:
            assert reply.status == 200 and reply.read()
            return reply.will_close

    wait_until(is_closed)


def test_one_client_spreads_its_calls_over_replicas_and_outlives_one_that_freezes_or_stops(start, patient):
    replicas = [start(), start()]
    with Client("ipv4:" + ",".join(replica.address for replica in replicas)) as client:
        for _ in range(200):
            client.predict(MODEL, patient)
        rows = [total(scrape(replica), "prognograph_predicted_rows_total") for replica in replicas]
        assert rows == pytest.approx([100, 100], abs=50)
        frozen = psutil.Process(replicas[1].process.pid)
        frozen.suspend()
        try:
            for _ in range(4):
                client.predict(MODEL, patient, timeout=10)
        finally:
            frozen.resume()
        replicas[0].process.terminate()
        while replicas[0].process.poll() is None:
            client.predict(MODEL, patient)


def test_refused_batches_do_not_pile_up_in_memory(start):
    server = start()
    payload = pb.PredictBatchRequest(model=MODEL, columns=[{"name": "x" * 2**22}]).SerializeToString()
    send = server.channel.unary_unary(f"/{SERVICE}/PredictBatch").future
    process = psutil.Process(server.process.pid)
    before = process.memory_info().rss
    codes = {call.code().name for call in [send(payload) for _ in range(150)]}
    assert codes <= {"INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"}
    assert process.memory_info().rss - before < 75 * len(payload)
