"""Calls to one server, for asyncio."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable, Iterator
from typing import Any, Concatenate, Self

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client import causal_exchanges, exchanges
from prognograph_client.connection import Connection
from prognograph_client.conversation import Conversation
from prognograph_client.errors import InvalidInputError, PrognographError, typed_errors
from prognograph_client.exchanges import (
    CALLS_IN_FLIGHT,
    Call,
    Exchange,
    Finished,
    Recall,
    advanced,
    described_as,
)
from prognograph_client.requests import Asked, Row
from prognograph_core.scoring.horizons import Times, horizons_of
from prognograph_core.scoring.predictions import Predictions


def _awaited[**Arguments, Result](
    begin: Callable[Arguments, Exchange[Result]],
) -> Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, Result]]:
    async def method(self: AsyncClient, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        exchange = begin(*arguments, **named)
        started = time.monotonic()
        answer: Any = None
        with typed_errors(self.address):
            while not isinstance(step := advanced(exchange, answer), Finished):
                try:
                    with typed_errors(self.address):
                        answer = (
                            self._known if isinstance(step, Recall) else await self._answer(step, started)
                        )
                except InvalidInputError as error:
                    answer = error
        return step.result

    return described_as(begin, method)


class AsyncClient(Connection):
    """`Client`, with methods to await. Make it inside the event loop that will use it."""

    _transport = "grpc.aio"

    async def close(self) -> None:
        await self._channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    predict = _awaited(exchanges.predict)
    models = _awaited(exchanges.models)
    describe = _awaited(exchanges.describe)
    graph = _awaited(causal_exchanges.graph)
    equivalence_class = _awaited(causal_exchanges.equivalence_class)
    related = _awaited(causal_exchanges.related)
    paths = _awaited(causal_exchanges.paths)
    separation = _awaited(causal_exchanges.separation)
    identify = _awaited(causal_exchanges.identify)
    whatif = _awaited(causal_exchanges.whatif)
    sample = _awaited(causal_exchanges.sample)
    fill = _awaited(causal_exchanges.fill)
    _columns_of = _awaited(exchanges.columns_of)

    async def predict_stream(
        self,
        model: str,
        rows: AsyncIterable[Row],
        *,
        version: str | None = None,
        horizon: Times = None,
        contributions: bool = False,
        return_errors: bool = False,
    ) -> AsyncIterator[Predictions | PrognographError]:
        asked = Asked(model, version, contributions, horizons_of(horizon))
        columns = await self._columns_of(model, version=version)
        conversation = Conversation(asked, columns, return_errors)
        raised: list[Exception] = []

        async def requests() -> AsyncIterator[pb.PredictStreamRequest]:
            try:
                async for row in rows:
                    yield conversation.request(row)
            except Exception as error:  # gRPC would log it, and raise another
                raised.append(error)

        call = self._stub.PredictStream(requests(), metadata=self._metadata)
        try:
            with typed_errors(self.address):
                async for reply in call:
                    yield conversation.result(reply)
                if raised:
                    raise raised[0]
        finally:
            call.cancel()

    async def _answer(self, calls: Call | Iterable[Call], started: float) -> Any:
        if isinstance(calls, Call):
            return await self._send(calls, started)
        return await self._replies(iter(calls), started)

    async def _replies(self, calls: Iterator[Call], started: float) -> list[Any]:
        replies: dict[int, Any] = {}

        async def take_turns() -> None:
            for call in calls:
                with typed_errors(self.address, call.first_row):
                    replies[call.first_row] = await self._send(call, started)

        try:
            async with asyncio.TaskGroup() as senders:
                for _ in range(CALLS_IN_FLIGHT):
                    senders.create_task(take_turns())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [replies[first_row] for first_row in sorted(replies)]
