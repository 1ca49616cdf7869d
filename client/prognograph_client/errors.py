"""One exception for each thing that a caller can do something about."""

import grpc


class PrognographError(Exception):
    """A call failed. This is the base of all the client's errors."""


class InvalidInputError(PrognographError, ValueError):
    """A column, value or node is wrong. The message names it."""


class ModelNotFoundError(PrognographError, LookupError):
    """The server has no live model of that name."""


class LimitExceededError(PrognographError):
    """The request is past one of the server's limits."""


class ServerUnavailableError(PrognographError, ConnectionError):
    """The server cannot be reached or is stopping. Every call is safe to repeat."""


class DeadlineExceededError(PrognographError, TimeoutError):
    """No answer came in time."""


def typed_error(error: grpc.RpcError, address: str) -> PrognographError:
    match error.code():
        case grpc.StatusCode.INVALID_ARGUMENT:
            return InvalidInputError(error.details())
        case grpc.StatusCode.NOT_FOUND:
            return ModelNotFoundError(error.details())
        case grpc.StatusCode.RESOURCE_EXHAUSTED:
            return LimitExceededError(error.details())
        # A stopping server cancels the calls that it has received but not begun.
        case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.CANCELLED:
            return ServerUnavailableError(f"no server answers at {address}: {error.details()}")
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return DeadlineExceededError(f"{address} did not answer before the deadline")
    return PrognographError(f"{error.code().name}: {error.details()}")
