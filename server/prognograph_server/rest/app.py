"""The HTTP form of each call, and the port that it listens on."""

import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web
from pydantic_core import to_json

from prognograph_core.errors import InputError, NotFoundError
from prognograph_core.wire import address_of
from prognograph_server.access import tls_context
from prognograph_server.endpoint import Asked, Endpoint, Shared
from prognograph_server.rest.inference import JSON_LENGTH
from prognograph_server.rest.messages import Received, Reply, Route
from prognograph_server.rest.openapi import Error, openapi_document
from prognograph_server.settings import ServerSettings
from prognograph_server.statuses import Failure, status_of

_OPENAPI = "/openapi.json"
_HEADERS = {"Content-Type": "application/json", "Cache-Control": "no-store"}
_EXTRA_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
}


@asynccontextmanager
async def listening(settings: ServerSettings, shared: Shared, routes: Sequence[Route]) -> AsyncIterator[str]:
    """Yields the URL."""
    app = web.Application()
    runner = web.AppRunner(
        app,
        access_log=None,
        keepalive_timeout=settings.idle_time,
        handler_cancellation=True,  # so that a call is dropped from the queue once its caller has gone
        shutdown_timeout=1,
    )
    renewal = _Renewal(runner, settings.connection_age)
    for route in routes:
        handler = _Handler(route, shared, renewal)
        add = app.router.add_post if route.request else app.router.add_get  # which also answers HEAD
        for path in route.paths:
            add(path, handler.call)
    document = _encoded(Reply(openapi_document(routes, needs_token=bool(shared.tokens))))

    async def describe(_: web.Request) -> web.Response:
        return document.response()

    app.router.add_get(_OPENAPI, describe)
    app.router.add_route("*", "/{path:.*}", _no_such_call)
    await runner.setup()
    try:
        tls = tls_context(settings)
        try:
            await web.TCPSite(runner, settings.host, settings.http_port, ssl_context=tls).start()
        except OSError as error:
            asked = address_of(settings.host, settings.http_port or 0)
            raise InputError(f"cannot serve HTTP on {asked}: {error.strerror}") from None
        yield f"{'https' if tls else 'http'}://{address_of(settings.host, runner.addresses[0][1])}"
    finally:
        await runner.cleanup()


class _Encoded(NamedTuple):
    body: bytes
    status: HTTPStatus
    headers: dict[str, str]

    def response(self) -> web.Response:
        return web.Response(body=self.body, status=self.status, headers=self.headers)


def _encoded(reply: Reply) -> _Encoded:
    text = to_json(reply.fields, inf_nan_mode="null")
    if reply.binary is None:
        return _Encoded(text, reply.status, _HEADERS | _EXTRA_HEADERS.get(reply.status, {}))
    headers = {"Content-Type": "application/octet-stream", JSON_LENGTH: str(len(text))}
    return _Encoded(text + reply.binary, reply.status, _HEADERS | headers)


def _refusal(failure: Failure) -> _Encoded:
    return _encoded(Reply(Error(error=failure.message, status=failure.code.name), failure.http_status))


async def _no_such_call(request: web.Request) -> web.Response:
    error = NotFoundError(f"nothing answers a {request.method} of this path: {_OPENAPI} lists the calls")
    return _refusal(status_of("", error)).response()


class _Renewal:
    """Every so often, each connection is closed after its next reply, so that callers find new replicas."""

    def __init__(self, runner: web.AppRunner, seconds: float) -> None:
        self._runner = runner
        self._seconds = seconds
        self._next = time.monotonic() + seconds
        self._due: set[web.RequestHandler] = set()

    def is_due(self, request: web.Request) -> bool:
        if time.monotonic() > self._next and self._runner.server:
            self._next = time.monotonic() + self._seconds
            self._due = set(self._runner.server.connections)
        return request.protocol in self._due


class _Handler(Endpoint[web.Request, Callable[[], Reply], _Encoded]):
    def __init__(self, route: Route, shared: Shared, renewal: _Renewal) -> None:
        super().__init__(route.method, shared)
        self._accept = route.accept
        self._renewal = renewal

    def authorizations(self, request: web.Request) -> Iterable[str]:
        return request.headers.getall("Authorization", ())

    def has_arrived(self, request: web.Request) -> bool:
        return request.content.is_eof()

    async def read(self, request: web.Request) -> bytes:
        """A body that is compressed, or sent in chunks, shows its size only as it comes."""
        self.check_size(request.content_length or 0)
        body = bytearray()
        try:
            while chunk := await request.content.readany():
                body += chunk
                self.check_size(len(body))
        except web.RequestPayloadError:
            raise InputError("the body is cut off, or is not encoded as its headers say") from None
        return bytes(body)

    def parse(self, payload: bytes, request: web.Request) -> tuple[Callable[[], Reply], Asked]:
        path = request.match_info
        return self._accept(
            Received(path.get("model", ""), path.get("version", ""), request.headers, payload)
        )

    def answer(self, work: Callable[[], Reply]) -> _Encoded:
        return _encoded(work())

    async def call(self, request: web.Request) -> web.Response:
        reply = await self.unary(request)
        response = (_refusal(reply) if isinstance(reply, Failure) else reply).response()
        if self._renewal.is_due(request) or not self.shared.admission.ready:
            response.force_close()
        return response
