"""Blocking calls to one server."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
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


def _blocking[**Arguments, Result](
    begin: Callable[Arguments, Exchange[Result]],
) -> Callable[Concatenate[Client, Arguments], Result]:
    def method(self: Client, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        exchange = begin(*arguments, **named)
        started = time.monotonic()
        answer: Any = None
        with typed_errors(self.address):
            while not isinstance(step := advanced(exchange, answer), Finished):
                try:
                    with typed_errors(self.address):
                        answer = self._known if isinstance(step, Recall) else self._answer(step, started)
                except InvalidInputError as error:
                    answer = error
        return step.result

    return described_as(begin, method)


class Client(Connection):
    """A connection to the server at `address`, which threads may share.

    `timeout` is each call's deadline in seconds, and `tls` and `token` are for a server that asks for them.

    A call goes to the live version unless it names another, and is repeated if the server is unavailable.

    with Client("127.0.0.1:50051") as client:
        risk = client.predict("heart", {"age": 61, "sex": "male", "bmi": None})["p_1"][0]
    """

    _transport = "grpc"

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    predict = _blocking(exchanges.predict)
    models = _blocking(exchanges.models)
    describe = _blocking(exchanges.describe)
    graph = _blocking(causal_exchanges.graph)
    equivalence_class = _blocking(causal_exchanges.equivalence_class)
    related = _blocking(causal_exchanges.related)
    paths = _blocking(causal_exchanges.paths)
    separation = _blocking(causal_exchanges.separation)
    identify = _blocking(causal_exchanges.identify)
    whatif = _blocking(causal_exchanges.whatif)
    sample = _blocking(causal_exchanges.sample)
    fill = _blocking(causal_exchanges.fill)
    _columns_of = _blocking(exchanges.columns_of)

    def predict_stream(
        self,
        model: str,
        rows: Iterable[Row],
        *,
        version: str | None = None,
        horizon: Times = None,
        contributions: bool = False,
        return_errors: bool = False,
    ) -> Iterator[Predictions | PrognographError]:
        """Predict each row as it comes, in order and with no deadline.

        A bad row raises. With `return_errors`, a row that the server refuses yields its error instead.
        """
        asked = Asked(model, version, contributions, horizons_of(horizon))
        columns = self._columns_of(model, version=version)
        conversation = Conversation(asked, columns, return_errors)
        raised: list[Exception] = []

        def requests() -> Iterator[pb.PredictStreamRequest]:
            try:
                yield from (conversation.request(row) for row in rows)
            except Exception as error:  # gRPC would log it, and raise another
                raised.append(error)

        call = self._stub.PredictStream(requests(), metadata=self._metadata)
        try:
            with typed_errors(self.address):
                yield from (conversation.result(reply) for reply in call)
                if raised:
                    raise raised[0]
        finally:
            call.cancel()

    def _answer(self, calls: Call | Iterable[Call], started: float) -> Any:
        if isinstance(calls, Call):
            return self._send(calls, started)
        return list(self._replies(calls, started))

    def _replies(self, calls: Iterable[Call], started: float) -> Iterator[Any]:
        waiting: deque[tuple[int, Any]] = deque()
        calls = iter(calls)
        while True:
            if len(waiting) < CALLS_IN_FLIGHT and (call := next(calls, None)):
                waiting.append((call.first_row, self._send(call, started, as_future=True)))
            elif waiting:
                first_row, future = waiting.popleft()
                with typed_errors(self.address, first_row):
                    yield future.result()
            else:
                return
