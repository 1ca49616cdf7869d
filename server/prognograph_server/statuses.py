"""The status that each error ends a call with."""

import logging
from http import HTTPStatus
from typing import NamedTuple

import grpc
from google.protobuf.message import DecodeError

from prognograph_core.errors import BundleError, InputError, LimitError, NotFoundError
from prognograph_server.access import UnauthenticatedError
from prognograph_server.admission import IdleError, UnavailableError
from prognograph_server.lanes import BusyError
from prognograph_server.logs import where_raised

# gRPC drops a status whose escaped text passes 8 KiB, and an escaped character takes up to 12 bytes.
_LONGEST_MESSAGE = 600
_STATUSES: dict[type[Exception], tuple[grpc.StatusCode, HTTPStatus]] = {
    NotFoundError: (grpc.StatusCode.NOT_FOUND, HTTPStatus.NOT_FOUND),
    LimitError: (grpc.StatusCode.RESOURCE_EXHAUSTED, HTTPStatus.CONTENT_TOO_LARGE),
    BusyError: (grpc.StatusCode.RESOURCE_EXHAUSTED, HTTPStatus.TOO_MANY_REQUESTS),
    BundleError: (grpc.StatusCode.FAILED_PRECONDITION, HTTPStatus.CONFLICT),
    InputError: (grpc.StatusCode.INVALID_ARGUMENT, HTTPStatus.BAD_REQUEST),
    UnauthenticatedError: (grpc.StatusCode.UNAUTHENTICATED, HTTPStatus.UNAUTHORIZED),
    IdleError: (grpc.StatusCode.DEADLINE_EXCEEDED, HTTPStatus.REQUEST_TIMEOUT),
    UnavailableError: (grpc.StatusCode.UNAVAILABLE, HTTPStatus.SERVICE_UNAVAILABLE),
}
_log = logging.getLogger(__name__)


class Failure(NamedTuple):
    code: grpc.StatusCode
    http_status: HTTPStatus
    message: str


def status_of(method: str, error: Exception) -> Failure:
    if isinstance(error, DecodeError):
        error = InputError(f"the message is not a {method}Request")
    for kind, statuses in _STATUSES.items():
        if isinstance(error, kind):
            return Failure(*statuses, str(error)[:_LONGEST_MESSAGE])
    # The error's own text may hold a patient's value, so neither the log nor the caller gets it.
    _log.error("a call failed", extra={"fields": {"method": method, **where_raised(error)}})
    return Failure(
        grpc.StatusCode.INTERNAL, HTTPStatus.INTERNAL_SERVER_ERROR, "the server failed; its log says where"
    )
