"""Calls to one server."""

import re
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

import grpc
import numpy as np
import pandas as pd

from prognograph.v1 import prognograph_pb2 as pb
from prognograph.v1.prognograph_pb2_grpc import PrognographServiceStub
from prognograph_client.errors import InvalidInputError, PrognographError, typed_error
from prognograph_client.requests import Row, as_frame, batch_requests, row_request
from prognograph_core.errors import InputError
from prognograph_core.graph import DEFAULT_PATHS, RELATIONS, CausalGraph, Edge, Paths, Relation
from prognograph_core.manifest import Interval, Metrics
from prognograph_core.predictions import Predictions
from prognograph_core.schema import Column, Schema

_BATCHES_IN_FLIGHT = 3
_ATTEMPTS = 3


@dataclass(frozen=True)
class ModelSummary:
    name: str
    version: str
    outcome: str


@dataclass(frozen=True)
class ModelDescription:
    name: str
    version: str
    created: datetime
    schema: Schema
    metrics: Metrics
    training_rows: int
    kappa: float


class Client:
    """A connection that threads may share. `timeout` is each call's deadline, in seconds.

    with Client("127.0.0.1:50051") as client:
        risk = client.predict("heart", {"age": 61, "sex": "male", "bmi": None})["p_1"][0]
    """

    def __init__(self, address: str, timeout: float = 60.0) -> None:
        self.address = address
        self.timeout = timeout
        # gRPC would otherwise send patients' values through whatever `http_proxy` names.
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", 64 * 2**20)]
        self._channel = grpc.insecure_channel(address, options)
        self._stub = PrognographServiceStub(self._channel)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def predict(
        self, model: str, rows: Row | pd.Series | Sequence[Row] | pd.DataFrame, timeout: float | None = None
    ) -> Predictions:
        """Predict for one patient or many. Every predictor must be there; None and NaN are missing.

        A large table is sent in batches. They share the deadline, and one version answers them all.
        """
        with self._typed_errors():
            if isinstance(rows, Mapping | pd.Series):
                return self._predict_row(model, dict(rows), self._seconds(timeout))
            frame = rows if isinstance(rows, pd.DataFrame) else as_frame(rows)
            if frame.columns.empty and len(frame) == 0:
                described = self.describe(model, timeout)
                names = described.schema.output_names
                return Predictions(model, described.version, names, np.empty((0, len(names))), {})
            deadline = time.monotonic() + self._seconds(timeout)
            for _ in range(_ATTEMPTS):
                replies = list(self._replies(model, frame, deadline))
                if len({reply.version for _, reply in replies}) == 1:
                    return _joined(replies, frame.index)
            raise PrognographError(f"the live version of {model!r} kept changing while it was scoring")

    def models(self, timeout: float | None = None) -> list[ModelSummary]:
        reply = self._call(self._stub.ListModels, pb.ListModelsRequest(), timeout)
        return [ModelSummary(model.name, model.version, model.outcome) for model in reply.models]

    def describe(self, model: str, timeout: float | None = None) -> ModelDescription:
        reply = self._call(self._stub.DescribeModel, pb.DescribeModelRequest(model=model), timeout)
        schema = Schema(
            predictors=tuple(map(_column, reply.predictors)),
            outcome=_column(reply.outcome),
            unused=tuple(reply.unused_columns),
        )
        metrics = {
            name: Interval.model_validate(interval, from_attributes=True)
            for name, interval in sorted(reply.metrics.items())
        }
        created = reply.create_time.ToDatetime(UTC)
        return ModelDescription(
            model, reply.version, created, schema, metrics, reply.training_rows, reply.kappa
        )

    def graph(self, model: str, timeout: float | None = None) -> CausalGraph:
        reply = self._call(self._stub.GetGraph, pb.GetGraphRequest(model=model), timeout)
        return CausalGraph(
            nodes=tuple(reply.nodes),
            adjacency=tuple(tuple(row.values) for row in reply.adjacency),
            edges=tuple(Edge.model_validate(edge, from_attributes=True) for edge in reply.edges),
        )

    def related(
        self, model: str, relation: Relation, node: str | None = None, timeout: float | None = None
    ) -> list[str]:
        """The parents, children, ancestors, descendants or Markov blanket of a node, or of the outcome."""
        if relation not in RELATIONS:
            raise InvalidInputError(f"relation must be one of {', '.join(RELATIONS)}, not {relation!r}")
        request = pb.GetRelatedNodesRequest(model=model, relation=f"RELATION_{relation.upper()}", node=node)
        return list(self._call(self._stub.GetRelatedNodes, request, timeout).nodes)

    def paths(
        self,
        model: str,
        source: str,
        target: str | None = None,
        limit: int = DEFAULT_PATHS,
        timeout: float | None = None,
    ) -> Paths:
        """Directed paths from `source` to `target`, or to the outcome."""
        request = pb.FindPathsRequest(model=model, source=source, target=target, limit=limit)
        reply = self._call(self._stub.FindPaths, request, timeout)
        return Paths([list(path.nodes) for path in reply.paths], reply.truncated)

    def _predict_row(self, model: str, row: Row, seconds: float) -> Predictions:
        reply = self._stub.Predict(row_request(model, row), timeout=seconds)
        names, values = zip(*((output.name, output.value) for output in reply.outputs), strict=True)
        unseen = {column: [0] for column in reply.unseen_level_columns}
        return Predictions(model, reply.version, names, np.array([values]), unseen)

    def _replies(
        self, model: str, frame: pd.DataFrame, deadline: float
    ) -> Iterator[tuple[int, pb.PredictBatchResponse]]:
        """Keep a few batches in flight, so that the server scores one while the next is built."""
        waiting: deque[tuple[int, grpc.Future[pb.PredictBatchResponse]]] = deque()
        for start, request in batch_requests(model, frame):
            waiting.append(
                (start, self._stub.PredictBatch.future(request, timeout=deadline - time.monotonic()))
            )
            if len(waiting) == _BATCHES_IN_FLIGHT:
                yield self._reply(*waiting.popleft())
        for start, call in waiting:
            yield self._reply(start, call)

    def _reply(
        self, start: int, call: "grpc.Future[pb.PredictBatchResponse]"
    ) -> tuple[int, pb.PredictBatchResponse]:
        try:
            return start, call.result()
        except grpc.RpcError as error:
            # The server counts rows within the batch, and the caller within the whole table.
            typed = typed_error(error, self.address)
            message = re.sub(r"(?<= in row )\d+$", lambda row: str(start + int(row[0])), str(typed))
            raise type(typed)(message) from None

    def _call(self, method: Any, request: object, timeout: float | None) -> Any:
        with self._typed_errors():
            return method(request, timeout=self._seconds(timeout))

    def _seconds(self, timeout: float | None) -> float:
        return self.timeout if timeout is None else timeout

    @contextmanager
    def _typed_errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise typed_error(error, self.address) from None
        except InputError as error:
            raise InvalidInputError(str(error)) from None


def _joined(replies: list[tuple[int, pb.PredictBatchResponse]], index: pd.Index) -> Predictions:
    unseen: defaultdict[str, list[int]] = defaultdict(list)
    for start, reply in replies:
        for flagged in reply.unseen_levels:
            unseen[flagged.column] += [start + row for row in flagged.rows]
    values = np.concatenate([np.column_stack([out.values for out in reply.outputs]) for _, reply in replies])
    first = replies[0][1]
    return Predictions(
        first.model, first.version, tuple(out.name for out in first.outputs), values, dict(unseen), index
    )


def _column(column: pb.Column) -> Column:
    kind = pb.ColumnKind.Name(column.kind).removeprefix("COLUMN_KIND_").lower()
    return Column.model_validate({"name": column.name, "kind": kind, "levels": column.levels})
