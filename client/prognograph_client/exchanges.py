"""What each method sends and makes of the replies, for the blocking and the asyncio client alike."""

import inspect
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client import replies
from prognograph_client.columns import ModelColumns
from prognograph_client.errors import InvalidInputError, PrognographError
from prognograph_client.requests import Asked, Row, batch_requests, row_request
from prognograph_core.columns.frames import as_frame
from prognograph_core.scoring.horizons import Times, horizons_of
from prognograph_core.scoring.predictions import Predictions

# So that the server scores one batch while the next is built.
CALLS_IN_FLIGHT = 3
_ATTEMPTS = 3
_KEPT_SECONDS = 60


class Call(NamedTuple):
    method: str
    request: Any
    timeout: float | None  # counted from the start of the exchange
    first_row: int = 0


class Recall:
    """Asks for what the client has kept."""


class KeptColumns(NamedTuple):
    columns: ModelColumns
    expiry: float


# By model and version.
type KnownColumns = dict[tuple[str, str | None], KeptColumns]
type Step = Call | Iterable[Call] | Recall
# It yields a call and is sent its reply, or yields many and is sent a list. A refusal is raised in it.
type Exchange[Result] = Generator[Step, Any, Result]
type _Patients = Row | pd.Series | Sequence[Row] | pd.DataFrame


@dataclass(frozen=True)
class Finished[Result]:
    result: Result


def advanced[Result](exchange: Exchange[Result], answer: Any) -> Step | Finished[Result]:
    try:
        return exchange.throw(answer) if isinstance(answer, InvalidInputError) else exchange.send(answer)
    except StopIteration as end:
        return Finished(end.value)


def described_as[Method: Callable[..., Any]](begin: Callable[..., Any], method: Method) -> Method:
    """So that `help` shows a client's method with its exchange's name, arguments and words."""
    parameters = [
        inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY),
        *inspect.signature(begin).parameters.values(),
    ]
    method.__name__, method.__doc__ = begin.__name__, begin.__doc__
    method.__dict__["__signature__"] = inspect.Signature(parameters)
    return method


def predict(
    model: str,
    rows: _Patients,
    timeout: float | None = None,
    *,
    version: str | None = None,
    horizon: Times = None,
    contributions: bool = False,
) -> Exchange[Predictions]:
    """Predict for one patient or many. Every predictor must be there; None and NaN are missing.

    Only the columns that the model reads are sent.
    A large table is sent in batches. They share the deadline, and one version answers them all.
    With a `horizon`, or several, or "all", a model of a time to event also gives the risk before each.
    """
    asked = Asked(model, version, contributions, horizons_of(horizon))
    known: KnownColumns = yield Recall()
    kept = known.get((model, version))
    refusal = None
    if kept and kept.expiry > time.monotonic():
        try:
            return (yield from _predict(asked, rows, kept.columns, timeout))
        except InvalidInputError as error:  # a version that reads other columns may have gone live
            refusal = error
    columns = yield from columns_of(model, timeout, version=version)
    known[model, version] = KeptColumns(columns, time.monotonic() + _KEPT_SECONDS)
    if refusal and kept and columns.has_names_of(kept.columns):
        raise refusal
    return (yield from _predict(asked, rows, columns, timeout))


def columns_of(
    model: str, timeout: float | None = None, *, version: str | None = None
) -> Exchange[ModelColumns]:
    reply = yield Call("DescribeModel", pb.DescribeModelRequest(model=model, version=version), timeout)
    return ModelColumns(replies.description_of(reply).schema, reply.shadow_columns)


def _predict(
    asked: Asked, rows: _Patients, columns: ModelColumns, timeout: float | None
) -> Exchange[Predictions]:
    if isinstance(rows, Mapping | pd.Series):
        reply = yield Call("Predict", row_request(asked, columns.of_row(rows)), timeout)
        return replies.row_predictions(reply, asked.horizons)
    frame = columns.of_frame(as_frame(rows))
    for _ in range(_ATTEMPTS):
        batches = batch_requests(asked, frame)
        answered = yield (Call("PredictBatch", request, timeout, start) for start, request in batches)
        if len({reply.version for reply in answered}) == 1:
            return replies.table_predictions(answered, frame.index, asked.horizons)
    raise PrognographError(f"the live version of {asked.model!r} kept changing while it was scoring")


def models(timeout: float | None = None) -> Exchange[list[replies.ModelSummary]]:
    reply = yield Call("ListModels", pb.ListModelsRequest(), timeout)
    return [
        replies.ModelSummary(model.name, model.version, model.outcome, model.question)
        for model in reply.models
    ]


def describe(
    model: str, timeout: float | None = None, *, version: str | None = None
) -> Exchange[replies.ModelDescription]:
    request = pb.DescribeModelRequest(model=model, version=version)
    return replies.description_of((yield Call("DescribeModel", request, timeout)))
