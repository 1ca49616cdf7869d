"""Blocking calls to one server."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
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


class Client:
    """A connection that threads may share. `timeout` is each call's deadline, in seconds.

    A call goes to the live version unless it names another, and is repeated if the server is unavailable.

    with Client("127.0.0.1:50051") as client:
        risk = client.predict("heart", {"age": 61, "sex": "male", "bmi": None})["p_1"][0]
    """

    def __init__(
        self, address: str, timeout: float = 60.0, *, tls: Tls | None = None, token: str | None = None
    ) -> None:
        self.address, self.timeout, self._metadata = address, timeout, metadata_for(address, tls, token)
        self._channel = (
            grpc.secure_channel(address, tls.credentials(), OPTIONS)
            if tls
            else grpc.insecure_channel(address, OPTIONS)
        )
        self._stub = PrognographServiceStub(self._channel)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def predict(
        self,
        model: str,
        rows: Rows,
        timeout: float | None = None,
        *,
        version: str | None = None,
        contributions: bool = False,
    ) -> Predictions:
        """Predict for one patient or many. Every predictor must be there; None and NaN are missing.

        A large table is sent in batches. They share the deadline, and one version answers them all.
        """
        return self._run(exchanges.predict(model, rows, version, contributions), timeout)

    def models(self, timeout: float | None = None) -> list[ModelSummary]:
        return self._run(exchanges.models(), timeout)

    def describe(
        self, model: str, timeout: float | None = None, *, version: str | None = None
    ) -> ModelDescription:
        return self._run(exchanges.describe(model, version), timeout)

    def graph(self, model: str, timeout: float | None = None, *, version: str | None = None) -> CausalGraph:
        return self._run(exchanges.graph(model, version), timeout)

    def related(
        self,
        model: str,
        relation: Relation,
        node: str | None = None,
        timeout: float | None = None,
        *,
        version: str | None = None,
    ) -> list[str]:
        """The parents, children, ancestors, descendants or Markov blanket of a node, or of the outcome."""
        return self._run(exchanges.related(model, relation, node, version), timeout)

    def paths(
        self,
        model: str,
        source: str,
        target: str | None = None,
        limit: int = DEFAULT_PATHS,
        timeout: float | None = None,
        *,
        version: str | None = None,
    ) -> Paths:
        """Directed paths from `source` to `target`, or to the outcome."""
        return self._run(exchanges.paths(model, source, target, limit, version), timeout)

    def predict_stream(
        self,
        model: str,
        rows: Iterable[Row],
        *,
        version: str | None = None,
        contributions: bool = False,
        return_errors: bool = False,
    ) -> Iterator[Predictions | PrognographError]:
        """Predict each row as it comes, in order and with no deadline.

        A bad row raises. With `return_errors`, a row that the server refuses yields its error instead.
        """
        raised: list[Exception] = []

        def requests() -> Iterator[pb.PredictStreamRequest]:
            try:
                yield from (stream_request(model, row, version, contributions) for row in rows)
            except Exception as error:  # gRPC would log it, and raise another
                raised.append(error)

        call = self._stub.PredictStream(requests(), metadata=self._metadata)
        try:
            with typed_errors(self.address):
                yield from (streamed_predictions(reply, return_errors) for reply in call)
                if raised:
                    raise raised[0]
        finally:
            call.cancel()

    def _run(self, exchange: Exchange[Result], timeout: float | None) -> Result:
        deadline, answer = time.monotonic() + (self.timeout if timeout is None else timeout), None
        with typed_errors(self.address):
            while True:
                try:
                    calls = exchange.send(answer)
                except StopIteration as end:
                    result: Result = end.value
                    return result
                if isinstance(calls, Call):
                    answer = self._send(getattr(self._stub, calls.method), calls, deadline)
                else:
                    answer = list(self._replies(calls, deadline))

    def _replies(self, calls: Iterable[Call], deadline: float) -> Iterator[Any]:
        waiting: deque[tuple[int, grpc.Future[Any]]] = deque()
        calls = iter(calls)
        while True:
            if len(waiting) < CALLS_IN_FLIGHT and (call := next(calls, None)):
                waiting.append(
                    (call.first_row, self._send(getattr(self._stub, call.method).future, call, deadline))
                )
            elif waiting:
                first_row, future = waiting.popleft()
                with typed_errors(self.address, first_row):
                    yield future.result()
            else:
                return

    def _send(self, method: Any, call: Call, deadline: float) -> Any:
        return method(call.request, timeout=deadline - time.monotonic(), metadata=self._metadata)
