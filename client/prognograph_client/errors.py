"""One exception for each thing that a caller can do something about."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from prognograph_core.errors import InputError


class PrognographError(Exception):
    """A call failed. This is the base of all the client's errors."""


class InvalidInputError(PrognographError, ValueError):
    """A column, value or node is wrong. The message names it."""


class ModelNotFoundError(PrognographError, LookupError):
    """The server has no such model or version."""


class LimitExceededError(PrognographError):
    """The request is past one of the server's limits, or the server is too busy for it."""


class ServerUnavailableError(PrognographError, ConnectionError):
    """The server cannot be reached or is stopping. Every call is safe to repeat."""


class DeadlineExceededError(PrognographError, TimeoutError):
    """No answer came in time."""


class UnauthenticatedError(PrognographError, PermissionError):
    """The server wants a token, and was given none or a wrong one."""


_ERRORS = {
    "INVALID_ARGUMENT": InvalidInputError,
    "NOT_FOUND": ModelNotFoundError,
    "RESOURCE_EXHAUSTED": LimitExceededError,
    "UNAUTHENTICATED": UnauthenticatedError,
}


@contextmanager
def typed_errors(address: str, first_row: int = 0) -> Iterator[None]:
    import grpc

    try:
        yield
    except InputError as error:
        raise InvalidInputError(str(error)) from None
    except grpc.RpcError as error:
        code = error.code().name
        details = error.details() or ""
        if code in ("UNAVAILABLE", "CANCELLED"):
            raise ServerUnavailableError(f"no server answers at {address}: {details}") from None
        if code == "DEADLINE_EXCEEDED":
            raise DeadlineExceededError(f"{address} did not answer before the deadline") from None
        # The server counts rows within the batch, and the caller within the whole table.
        raise _error(
            code, re.sub(r"(?<= in row )\d+$", lambda row: str(first_row + int(row[0])), details)
        ) from None


def stream_error(number: int, message: str) -> PrognographError:
    import grpc

    return _error(next(code.name for code in grpc.StatusCode if code.value[0] == number), message)


def _error(code: str, message: str) -> PrognographError:
    return _ERRORS[code](message) if code in _ERRORS else PrognographError(f"{code}: {message}")
