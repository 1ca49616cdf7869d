"""The gRPC form of each call."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message_factory import GetMessageClass

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.errors import InputError
from prognograph_server.endpoint import Asked, Endpoint, Shared, cost_of
from prognograph_server.inference_service import cost_of_outputs
from prognograph_server.statuses import Failure

_MESSAGES_READ_AHEAD = 32

Context = grpc.aio.ServicerContext[Any, Any]


def add_service(
    server: grpc.aio.Server, descriptor: ServiceDescriptor, service: object, shared: Shared
) -> None:
    handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {}
    for method in descriptor.methods:
        handler = _Handler(method, getattr(service, method.name), shared)
        handlers[method.name] = (
            grpc.stream_stream_rpc_method_handler(handler.stream)
            if method.client_streaming
            else grpc.stream_unary_rpc_method_handler(handler.call)
        )
    server.add_registered_method_handlers(descriptor.full_name, handlers)


class _Handler(Endpoint[Context, Any, bytes]):
    def __init__(self, method: MethodDescriptor, answer: Callable[[Any], Any], shared: Shared) -> None:
        super().__init__(method.name, shared)
        self._answer = answer
        self._parse = GetMessageClass(method.input_type).FromString
        self._asked = _reader_of(method)

    def authorizations(self, context: Context) -> Iterable[str]:
        return (str(value) for key, value in context.invocation_metadata() or () if key == "authorization")

    async def read(self, context: Context) -> bytes:
        payload: Any = await context.read()
        if not isinstance(payload, bytes):
            raise InputError("the call has no message")
        return payload

    def parse(self, payload: bytes, context: Context) -> tuple[Any, Asked]:
        request = self._parse(payload)
        return request, self._asked(request)

    def answer(self, request: Any) -> bytes:
        reply: bytes = self._answer(request).SerializeToString()
        return reply

    def has_expired(self, context: Context) -> bool:
        return context.time_remaining() == 0

    async def call(self, _: AsyncIterator[bytes], context: Context) -> bytes:
        # Aborting leaves this frame in a reference cycle, so it must not hold the request.
        reply = await self.unary(context)
        if isinstance(reply, Failure):
            # With no message before it, so that the caller's gRPC may retry.
            await context.abort(reply.code, reply.message)
        return reply

    async def stream(self, _: AsyncIterator[bytes], context: Context) -> None:
        admission = self.shared.admission
        admission.streams += 1
        try:
            self.check_token(context)
            admission.admit_stream()
            await self._converse(context)
        except grpc.aio.BaseError, asyncio.InvalidStateError:
            pass  # the caller has gone
        except Exception as error:
            failure = self.failure(error)
            await context.abort(failure.code, failure.message)
        finally:
            admission.streams -= 1

    async def _converse(self, context: Context) -> None:
        """Reading runs ahead of writing, so that a caller who does not wait is answered in bursts."""
        replies: asyncio.Queue[asyncio.Task[bytes] | None] = asyncio.Queue()
        room = asyncio.Semaphore(_MESSAGES_READ_AHEAD)

        async def read_ahead() -> None:
            try:
                while (payload := await self.shared.admission.listen(context.read)) is not grpc.aio.EOF:
                    self.check_token(context)  # it may have been revoked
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
        reply, request = await self.respond(payload, context)
        if not isinstance(reply, Failure):
            return reply
        error = pb.StreamError(code=reply.code.value[0], message=reply.message)
        return pb.PredictStreamResponse(id=request and request.id, error=error).SerializeToString()


def _reader_of(method: MethodDescriptor) -> Callable[[Any], Asked]:
    fields = method.input_type.fields_by_name
    if "request" in fields:
        return lambda r: (r.request.model, r.request.version, cost_of(r.request.contributions))
    if "contributions" in fields:
        is_batch = "columns" in fields
        return lambda r: (
            r.model,
            r.version,
            cost_of(r.contributions, is_batch and (r.whole_curve or r.horizons)),
        )
    if "model_name" in fields:
        return lambda r: (r.model_name, r.model_version, cost_of_outputs([o.name for o in r.outputs]))
    if "version" in fields:
        return lambda r: (r.model if "model" in fields else r.name, r.version, 1)
    return lambda r: ("", "", 1)
