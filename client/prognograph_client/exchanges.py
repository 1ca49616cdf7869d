"""What each method sends and makes of the replies, for the blocking and the asyncio client alike."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client import replies
from prognograph_client.errors import InvalidInputError, PrognographError
from prognograph_client.requests import Row, as_frame, batch_requests, row_request
from prognograph_core.graph import RELATIONS, CausalGraph, Paths, Relation
from prognograph_core.predictions import Predictions

# So that the server scores one batch while the next is built.
CALLS_IN_FLIGHT = 3
_ATTEMPTS = 3


class Call(NamedTuple):
    method: str
    request: Any
    first_row: int = 0


Result = TypeVar("Result")
# It yields a call and is sent its reply, or yields many and is sent a list. They all share one deadline.
Exchange: TypeAlias = Generator[Call | Iterable[Call], Any, Result]
Rows: TypeAlias = Row | pd.Series | Sequence[Row] | pd.DataFrame


def predict(model: str, rows: Rows, version: str | None, contributions: bool) -> Exchange[Predictions]:
    if isinstance(rows, Mapping | pd.Series):
        return replies.row_predictions(
            (yield Call("Predict", row_request(model, rows, version, contributions)))
        )
    frame = rows if isinstance(rows, pd.DataFrame) else as_frame(rows)
    if frame.columns.empty and len(frame) == 0:
        described = yield from describe(model, version)
        names = described.schema.output_names
        return Predictions(model, described.version, names, np.empty((0, len(names))), {})
    for _ in range(_ATTEMPTS):
        batches = batch_requests(model, frame, version, contributions)
        answered = yield (Call("PredictBatch", request, start) for start, request in batches)
        if len({reply.version for reply in answered}) == 1:
            return replies.table_predictions(answered, frame.index)
    raise PrognographError(f"the live version of {model!r} kept changing while it was scoring")


def models() -> Exchange[list[replies.ModelSummary]]:
    reply = yield Call("ListModels", pb.ListModelsRequest())
    return [replies.ModelSummary(model.name, model.version, model.outcome) for model in reply.models]


def describe(model: str, version: str | None) -> Exchange[replies.ModelDescription]:
    return replies.description_of(
        (yield Call("DescribeModel", pb.DescribeModelRequest(model=model, version=version)))
    )


def graph(model: str, version: str | None) -> Exchange[CausalGraph]:
    return replies.graph_of((yield Call("GetGraph", pb.GetGraphRequest(model=model, version=version))))


def related(model: str, relation: Relation, node: str | None, version: str | None) -> Exchange[list[str]]:
    if relation not in RELATIONS:
        raise InvalidInputError(f"relation must be one of {', '.join(RELATIONS)}, not {relation!r}")
    request = pb.GetRelatedNodesRequest(
        model=model, relation=f"RELATION_{relation.upper()}", node=node, version=version
    )
    return list((yield Call("GetRelatedNodes", request)).nodes)


def paths(model: str, source: str, target: str | None, limit: int, version: str | None) -> Exchange[Paths]:
    request = pb.FindPathsRequest(model=model, source=source, target=target, limit=limit, version=version)
    reply = yield Call("FindPaths", request)
    return Paths([list(path.nodes) for path in reply.paths], reply.truncated)
