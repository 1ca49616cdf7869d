"""What every call shares, over gRPC or HTTP: sign-in, admission, where it runs, its status and metrics."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field

from prognograph_core.errors import LimitError
from prognograph_core.wire import MAX_REQUEST_BYTES, MAX_ROW_BYTES
from prognograph_server.access import Tokens
from prognograph_server.admission import Admission
from prognograph_server.bursts import Bursts
from prognograph_server.metrics import ServerMetrics
from prognograph_server.models import Models
from prognograph_server.statuses import Failure, status_of

_BATCHES = ("PredictBatch", "ModelInfer", "PredictPatients")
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
PROBES = ("ServerLive", "ServerReady")  # these need no token, and answer while the server drains
# Handing a call to a thread costs more than a small one does.
_SMALL_BYTES = 8 * 2**10
_MAX_BYTES_PARSED_AT_ONCE = 256 * 2**10
_COST_OF_HORIZONS = 2
_COST_OF_EXPLAINING = 100  # in predictions

# A request's model and version, and how many times more work it is than a plain one of its size.
type Asked = tuple[str, str, int]


def cost_of(explains: object, has_horizons: object = False) -> int:
    return _COST_OF_EXPLAINING if explains else _COST_OF_HORIZONS if has_horizons else 1


class _NotLoadedError(Exception):
    """The request pins a version that must first be read from the store."""


@dataclass(frozen=True)
class Shared:
    models: Models
    metrics: ServerMetrics
    admission: Admission
    tokens: Tokens | None
    bursts: Bursts = field(default_factory=Bursts)


class Endpoint[Context, Request, Reply](ABC):
    """One method. It reads its own bytes, so a call is let in before it is read, and bad ones are counted."""

    def __init__(self, method: str, shared: Shared) -> None:
        self.method = method
        self.shared = shared
        self._is_batch = method in _BATCHES
        self._is_query = method in _QUERIES
        self._most_bytes = MAX_REQUEST_BYTES if self._is_batch else MAX_ROW_BYTES

    @abstractmethod
    def authorizations(self, context: Context) -> Iterable[str]: ...

    @abstractmethod
    def read(self, context: Context) -> Awaitable[bytes]: ...

    @abstractmethod
    def parse(self, payload: bytes, context: Context) -> tuple[Request, Asked]: ...

    @abstractmethod
    def answer(self, request: Request) -> Reply: ...

    def has_arrived(self, context: Context) -> bool:
        """Whether the whole request is known to be in memory already."""
        return False

    def has_expired(self, context: Context) -> bool:
        return False

    async def unary(self, context: Context) -> Reply | Failure:
        admission = self.shared.admission
        # Anyone may send a probe, so stalled ones must not fill the server.
        is_counted = self.method not in PROBES
        admission.calls += is_counted
        try:
            if is_counted:
                self.check_token(context)
                admission.admit_call()
            if self.has_arrived(context):
                payload = await self.read(context)
            elif self._is_batch:
                payload = await admission.upload(self.read, context)
            else:
                payload = await admission.receive(self.read(context))
            return (await self.respond(payload, context))[0]
        except Exception as error:
            return self.failure(error)
        finally:
            admission.calls -= is_counted

    async def respond(self, payload: bytes, context: Context) -> tuple[Reply | Failure, Request | None]:
        """With the request, if it parsed."""
        started = time.perf_counter()
        size = len(payload)
        shared = self.shared
        admission = shared.admission
        request, model, version, cost = None, "", "", 1

        def parse() -> None:
            nonlocal request, model, version, cost
            request, (name, version, cost) = self.parse(payload, context)
            model = name if name in shared.models.live else ""

        def work() -> Reply:
            if request is None:
                parse()
                if not shared.models.is_ready(model, version):
                    raise _NotLoadedError
            assert request is not None
            return self.answer(request)

        try:
            self.check_size(size)
            if size <= _MAX_BYTES_PARSED_AT_ONCE:
                parse()
            try:
                if not shared.models.is_ready(model, version):
                    raise _NotLoadedError
                if self._is_query:
                    reply = await admission.queries.run(work, size)
                elif size > _SMALL_BYTES or cost > 1:
                    reply = await admission.large.run(work, size * cost)
                elif shared.bursts.is_worth_joining():
                    reply = await shared.bursts.join(work)
                else:
                    reply = work()
            except _NotLoadedError:
                reply = await admission.loading(work, size * cost)
        except asyncio.CancelledError:
            status = "DEADLINE_EXCEEDED" if self.has_expired(context) else "CANCELLED"
            shared.metrics.record_call(self.method, model, status, time.perf_counter() - started)
            raise
        except Exception as error:
            return self.failure(error, model, time.perf_counter() - started), request
        shared.metrics.record_call(self.method, model, "OK", time.perf_counter() - started)
        return reply, request

    def check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise LimitError(f"a {self.method} request takes at most {self._most_bytes:,} bytes")

    def check_token(self, context: Context) -> None:
        if self.shared.tokens:
            self.shared.tokens.check(self.authorizations(context))

    def failure(self, error: Exception, model: str = "", seconds: float = 0) -> Failure:
        failure = status_of(self.method, error)
        error.__traceback__ = None  # through a future, it is in a cycle with the frames that hold the request
        self.shared.metrics.record_call(self.method, model, failure.code.name, seconds)
        return failure
