"""What every call shares: sign-in, admission, parsing, where it runs, and metrics."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message_factory import GetMessageClass

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.errors import InputError, LimitError
from prognograph_core.wire import MAX_REQUEST_BYTES, MAX_ROW_BYTES
from prognograph_server.access import Tokens
from prognograph_server.admission import Admission, Context
from prognograph_server.bursts import Bursts
from prognograph_server.inference_service import CONTRIBUTIONS, asks_for_risks
from prognograph_server.metrics import ServerMetrics
from prognograph_server.models import Models
from prognograph_server.statuses import Failure, status_of

_BATCHES = ("PredictBatch", "ModelInfer")
_QUERIES = (
    "GetGraph",
    "FindPaths",
    "CheckSeparation",
    "GetEquivalenceClass",
    "IdentifyEffect",
    "WhatIf",
    "SamplePatients",
    "FillMissing",
)
_PROBES = ("ServerLive", "ServerReady")  # these need no token, and answer while the server drains
# Handing a call to a thread costs more than a small one does.
_SMALL_BYTES = 8 * 2**10
_MAX_BYTES_PARSED_AT_ONCE = 256 * 2**10
_COST_OF_HORIZONS = 2
_COST_OF_EXPLAINING = 100  # in predictions
_MESSAGES_READ_AHEAD = 32


@dataclass(frozen=True)
class Shared:
    models: Models
    metrics: ServerMetrics
    admission: Admission
    tokens: Tokens | None
    bursts: Bursts = field(default_factory=Bursts)


def add_service(
    server: grpc.aio.Server, descriptor: ServiceDescriptor, service: object, shared: Shared
) -> None:
    """Handlers read their own bytes. So a call is let in before it is read, and bad bytes are counted."""
    handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {}
    for method in descriptor.methods:
        handler = _Handler(method, getattr(service, method.name), shared)
        handlers[method.name] = (
            grpc.stream_stream_rpc_method_handler(handler.stream)
            if method.client_streaming
            else grpc.stream_unary_rpc_method_handler(handler.call)
        )
    server.add_registered_method_handlers(descriptor.full_name, handlers)


class _Handler:
    def __init__(self, method: MethodDescriptor, answer: Callable[[Any], Any], shared: Shared) -> None:
        self._name = method.name
        self._answer = answer
        self._shared = shared
        self._parse = GetMessageClass(method.input_type).FromString
        self._most_bytes = MAX_REQUEST_BYTES if method.name in _BATCHES else MAX_ROW_BYTES
        self._turn = shared.admission.uploads if method.name in _BATCHES else contextlib.nullcontext()
        self._asked = _reader_of(method)
        self._is_query = method.name in _QUERIES

    async def call(self, _: AsyncIterator[bytes], context: Context) -> bytes:
        # Apart, since aborting leaves this frame in a reference cycle, and it must not hold the request.
        reply, failure = await self._unary(context)
        if failure:
            await context.abort(*failure)  # with no message before it, so that the caller's gRPC may retry
        return reply

    async def _unary(self, context: Context) -> tuple[bytes, Failure | None]:
        admission = self._shared.admission
        admission.calls += 1
        try:
            if self._name not in _PROBES:
                self._check_token(context)
                admission.admit_call()
            async with self._turn:
                payload = await admission.read(context, is_stream=False)
            if payload is grpc.aio.EOF:
                raise InputError("the call has no message")
            reply, _, failure = await self._respond(payload, context)
            return reply, failure
        except Exception as error:
            return b"", self._count(error, "", time.perf_counter())
        finally:
            admission.calls -= 1

    async def stream(self, _: AsyncIterator[bytes], context: Context) -> None:
        admission = self._shared.admission
        admission.streams += 1
        try:
            self._check_token(context)
            admission.admit_stream()
            await self._converse(context)
        except grpc.aio.BaseError, asyncio.InvalidStateError:
            pass  # the caller has gone
        except Exception as error:
            await context.abort(*self._count(error, "", time.perf_counter()))
        finally:
            admission.streams -= 1

    async def _converse(self, context: Context) -> None:
        """Reading runs ahead of writing, so that a caller who does not wait is answered in bursts."""
        replies: asyncio.Queue[asyncio.Task[bytes] | None] = asyncio.Queue()
        room = asyncio.Semaphore(_MESSAGES_READ_AHEAD)

        async def read_ahead() -> None:
            try:
                while (
                    payload := await self._shared.admission.read(context, is_stream=True)
                ) is not grpc.aio.EOF:
                    self._check_token(context)  # it may have been revoked
                    replies.put_nowait(asyncio.create_task(self._stream_reply(payload, context)))
                    await room.acquire()
            finally:
                replies.put_nowait(None)

        reading = asyncio.create_task(read_ahead())
        try:
            while reply := await replies.get():
                await context.write(await reply)
                room.release()
            await reading
        finally:
            reading.cancel()

    async def _stream_reply(self, payload: bytes, context: Context) -> bytes:
        """A bad message gets an error of its own, and the stream goes on."""
        reply, request, failure = await self._respond(payload, context)
        if failure is None:
            return reply
        error = pb.StreamError(code=failure[0].value[0], message=failure[1])
        return pb.PredictStreamResponse(id=request and request.id, error=error).SerializeToString()

    async def _respond(self, payload: bytes, context: Context) -> tuple[bytes, Any, Failure | None]:
        """The reply, the request if it parsed, and the failure if there was one."""
        started = time.perf_counter()
        size = len(payload)
        shared = self._shared
        request, model, version, cost = None, "", "", 1

        def parse() -> None:
            nonlocal request, model, version, cost
            request = self._parse(payload)
            name, version, cost = self._asked(request)
            model = name if name in shared.models.live else ""

        def work() -> bytes:
            if request is None:
                parse()
            reply: bytes = self._answer(request).SerializeToString()
            return reply

        try:
            if size > self._most_bytes:
                raise LimitError(f"a {self._name} request takes at most {self._most_bytes:,} bytes")
            if size <= _MAX_BYTES_PARSED_AT_ONCE:
                parse()
            if self._is_query:
                reply = await shared.admission.queries.run(work, size)
            elif size > _SMALL_BYTES or cost > 1 or not shared.models.is_ready(model, version):
                reply = await shared.admission.large.run(work, size * cost)
            elif shared.bursts.is_worth_joining():
                reply = await shared.bursts.join(work)
            else:
                reply = work()
        except asyncio.CancelledError:
            status = "DEADLINE_EXCEEDED" if context.time_remaining() == 0 else "CANCELLED"
            self._shared.metrics.record_call(self._name, model, status, time.perf_counter() - started)
            raise
        except Exception as error:
            return b"", request, self._count(error, model, started)
        self._shared.metrics.record_call(self._name, model, "OK", time.perf_counter() - started)
        return reply, request, None

    def _check_token(self, context: Context) -> None:
        if self._shared.tokens:
            self._shared.tokens.check(context.invocation_metadata())

    def _count(self, error: Exception, model: str, started: float) -> Failure:
        code, message = status_of(self._name, error)
        error.__traceback__ = None  # through a future, it is in a cycle with the frames that hold the request
        self._shared.metrics.record_call(self._name, model, code.name, time.perf_counter() - started)
        return code, message


def _reader_of(method: MethodDescriptor) -> Callable[[Any], tuple[str, str, int]]:
    """A request's model and version, and how many times more work it is than a plain one of its size."""
    fields = method.input_type.fields_by_name
    if "request" in fields:
        return lambda r: (r.request.model, r.request.version, _cost(r.request.contributions))
    if "contributions" in fields:
        is_batch = "columns" in fields
        return lambda r: (
            r.model,
            r.version,
            _cost(r.contributions, is_batch and (r.whole_curve or r.horizons)),
        )
    if "model_name" in fields:
        return lambda r: (
            r.model_name,
            r.model_version,
            _cost(
                any(output.name == CONTRIBUTIONS for output in r.outputs),
                any(asks_for_risks(output.name) for output in r.outputs),
            ),
        )
    if "version" in fields:
        return lambda r: (r.model if "model" in fields else r.name, r.version, 1)
    return lambda r: ("", "", 1)


def _cost(explains: object, has_horizons: object = False) -> int:
    return _COST_OF_EXPLAINING if explains else _COST_OF_HORIZONS if has_horizons else 1
