"""Calls to one server, for asyncio."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from typing import Any, Self

import grpc

from prognograph.v1 import prognograph_pb2 as pb
from prognograph.v1.prognograph_pb2_grpc import PrognographServiceStub
from prognograph_client import exchanges
from prognograph_client.connection import OPTIONS, Tls, metadata_for
from prognograph_client.errors import PrognographError, typed_errors
from prognograph_client.exchanges import CALLS_IN_FLIGHT, Call, Exchange, Result, Rows
from prognograph_client.replies import ModelDescription, ModelSummary, streamed_predictions
from prognograph_client.requests import Row, stream_request
from prognograph_core.graph import DEFAULT_PATHS, CausalGraph, Paths, Relation
from prognograph_core.predictions import Predictions


class AsyncClient:
    """`Client`, with methods to await. Make it inside the event loop that will use it."""

    def __init__(
        self, address: str, timeout: float = 60.0, *, tls: Tls | None = None, token: str | None = None
    ) -> None:
        self.address, self.timeout, self._metadata = address, timeout, metadata_for(address, tls, token)
        self._channel = (
            grpc.aio.secure_channel(address, tls.credentials(), OPTIONS)
            if tls
            else grpc.aio.insecure_channel(address, OPTIONS)
        )
        self._stub = PrognographServiceStub(self._channel)

    async def close(self) -> None:
        await self._channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def predict(
        self,
        model: str,
        rows: Rows,
        timeout: float | None = None,
        *,
        version: str | None = None,
        contributions: bool = False,
    ) -> Predictions:
        return await self._run(exchanges.predict(model, rows, version, contributions), timeout)

    async def models(self, timeout: float | None = None) -> list[ModelSummary]:
        return await self._run(exchanges.models(), timeout)

    async def describe(
        self, model: str, timeout: float | None = None, *, version: str | None = None
    ) -> ModelDescription:
        return await self._run(exchanges.describe(model, version), timeout)

    async def graph(
        self, model: str, timeout: float | None = None, *, version: str | None = None
    ) -> CausalGraph:
        return await self._run(exchanges.graph(model, version), timeout)

    async def related(
        self,
        model: str,
        relation: Relation,
        node: str | None = None,
        timeout: float | None = None,
        *,
        version: str | None = None,
    ) -> list[str]:
        return await self._run(exchanges.related(model, relation, node, version), timeout)

    async def paths(
        self,
        model: str,
        source: str,
        target: str | None = None,
        limit: int = DEFAULT_PATHS,
        timeout: float | None = None,
        *,
        version: str | None = None,
    ) -> Paths:
        return await self._run(exchanges.paths(model, source, target, limit, version), timeout)

    async def predict_stream(
        self,
        model: str,
        rows: AsyncIterable[Row],
        *,
        version: str | None = None,
        contributions: bool = False,
        return_errors: bool = False,
    ) -> AsyncIterator[Predictions | PrognographError]:
        raised: list[Exception] = []

        async def requests() -> AsyncIterator[pb.PredictStreamRequest]:
            try:
                async for row in rows:
                    yield stream_request(model, row, version, contributions)
            except Exception as error:  # gRPC would log it, and raise another
                raised.append(error)

        call = self._stub.PredictStream(requests(), metadata=self._metadata)
        try:
            with typed_errors(self.address):
                async for reply in call:
                    yield streamed_predictions(reply, return_errors)
                if raised:
                    raise raised[0]
        finally:
            call.cancel()

    async def _run(self, exchange: Exchange[Result], timeout: float | None) -> Result:
        deadline, answer = time.monotonic() + (self.timeout if timeout is None else timeout), None
        with typed_errors(self.address):
            while True:
                try:
                    calls = exchange.send(answer)
                except StopIteration as end:
                    result: Result = end.value
                    return result
                if isinstance(calls, Call):
                    answer = await self._send(calls, deadline)
                else:
                    answer = await self._replies(iter(calls), deadline)

    async def _replies(self, calls: Iterator[Call], deadline: float) -> list[Any]:
        replies: dict[int, Any] = {}

        async def take_turns() -> None:
            for call in calls:
                replies[call.first_row] = await self._send(call, deadline)

        try:
            async with asyncio.TaskGroup() as senders:
                for _ in range(CALLS_IN_FLIGHT):
                    senders.create_task(take_turns())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [replies[first_row] for first_row in sorted(replies)]

    async def _send(self, call: Call, deadline: float) -> Any:
        with typed_errors(self.address, call.first_row):
            method = getattr(self._stub, call.method)
            return await method(call.request, timeout=deadline - time.monotonic(), metadata=self._metadata)
