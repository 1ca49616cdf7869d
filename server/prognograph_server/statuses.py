"""The status that each error ends a call with."""

import logging

import grpc
from google.protobuf.message import DecodeError

from prognograph_core.errors import BundleError, InputError, LimitError, NotFoundError
from prognograph_server.access import UnauthenticatedError
from prognograph_server.admission import IdleError, StoppingError
from prognograph_server.lanes import BusyError
from prognograph_server.logs import where_raised

type Failure = tuple[grpc.StatusCode, str]

# gRPC drops a status whose escaped text passes 8 KiB, and an escaped character takes up to 12 bytes.
_LONGEST_MESSAGE = 600
_STATUSES: dict[type[Exception], grpc.StatusCode] = {
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    LimitError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    BusyError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    BundleError: grpc.StatusCode.FAILED_PRECONDITION,
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    UnauthenticatedError: grpc.StatusCode.UNAUTHENTICATED,
    IdleError: grpc.StatusCode.DEADLINE_EXCEEDED,
    StoppingError: grpc.StatusCode.UNAVAILABLE,
}
_log = logging.getLogger(__name__)


def status_of(method: str, error: Exception) -> Failure:
    if isinstance(error, DecodeError):
        return grpc.StatusCode.INVALID_ARGUMENT, f"the message is not a {method}Request"
    for kind, code in _STATUSES.items():
        if isinstance(error, kind):
            return code, str(error)[:_LONGEST_MESSAGE]
    # The error's own text may hold a patient's value, so neither the log nor the caller gets it.
    _log.error("a call failed", extra={"fields": {"method": method, **where_raised(error)}})
    return grpc.StatusCode.INTERNAL, "the server failed; its log says where"
