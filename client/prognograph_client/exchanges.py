"""What each method sends and makes of the replies, for the blocking and the asyncio client alike."""

import inspect
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client import replies
from prognograph_client.errors import PrognographError
from prognograph_client.requests import Asked, Row, batch_requests, row_request
from prognograph_core.columns.frames import as_frame
from prognograph_core.scoring.horizons import Times, horizons_of
from prognograph_core.scoring.predictions import Predictions

# So that the server scores one batch while the next is built.
CALLS_IN_FLIGHT = 3
_ATTEMPTS = 3


class Call(NamedTuple):
    method: str
    request: Any
    timeout: float | None  # counted from the start of the exchange
    first_row: int = 0


# It yields a call and is sent its reply, or yields many and is sent a list.
type Exchange[Result] = Generator[Call | Iterable[Call], Any, Result]
type _Patients = Row | pd.Series | Sequence[Row] | pd.DataFrame


@dataclass(frozen=True)
class Finished[Result]:
    result: Result


def advanced[Result](exchange: Exchange[Result], answer: Any) -> Call | Iterable[Call] | Finished[Result]:
    try:
        return exchange.send(answer)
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

    A large table is sent in batches. They share the deadline, and one version answers them all.
    With a `horizon`, or several, or "all", a model of a time to event also gives the risk before each.
    """
    asked = Asked(model, version, contributions, horizons_of(horizon))
    if isinstance(rows, Mapping | pd.Series):
        return replies.row_predictions(
            (yield Call("Predict", row_request(asked, rows), timeout)), asked.horizons
        )
    frame = as_frame(rows)
    if frame.columns.empty and len(frame) == 0:
        described = yield from describe(model, timeout, version=version)
        frame = pd.DataFrame(columns=list(described.schema.predictor_names), dtype=float)
    for _ in range(_ATTEMPTS):
        batches = batch_requests(asked, frame)
        answered = yield (Call("PredictBatch", request, timeout, start) for start, request in batches)
        if len({reply.version for reply in answered}) == 1:
            return replies.table_predictions(answered, frame.index, asked.horizons)
    raise PrognographError(f"the live version of {model!r} kept changing while it was scoring")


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
