"""What every call shares: parsing, the status for each error, and metrics."""

import logging
import time
import traceback
from collections.abc import Callable

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.errors import InputError, LimitError, NotFoundError
from prognograph_server.service import Service

SERVICE = pb.DESCRIPTOR.services_by_name["PrognographService"]
# gRPC drops a status whose escaped text passes 8 KiB, and an escaped character takes up to 12 bytes.
_LONGEST_MESSAGE = 600
_log = logging.getLogger(__name__)


def add_service(server: grpc.Server, service: Service) -> None:
    handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        method.name: grpc.unary_unary_rpc_method_handler(_handler(service, method))
        for method in SERVICE.methods
    }
    server.add_registered_method_handlers(SERVICE.full_name, handlers)


def _handler(service: Service, method: MethodDescriptor) -> Callable[[bytes, grpc.ServicerContext], bytes]:
    """Handlers take bytes, so that a request that does not parse is refused and counted too."""
    name = method.name
    parse = GetMessageClass(method.input_type).FromString
    answer = getattr(service, name)

    def handle(payload: bytes, context: grpc.ServicerContext) -> bytes:
        started = time.perf_counter()
        model, status, reply = "", "OK", b""
        try:
            request = parse(payload)
            if (asked := getattr(request, "model", "")) in service.models.loaded:
                model = asked
            reply = answer(request).SerializeToString()
        except Exception as error:
            code, message = _status(name, error)
            context.set_code(code)
            context.set_details(message[:_LONGEST_MESSAGE])
            status = code.name
        service.metrics.record_call(name, model, status, time.perf_counter() - started)
        return reply

    return handle


def _status(method: str, error: Exception) -> tuple[grpc.StatusCode, str]:
    match error:
        case NotFoundError():
            return grpc.StatusCode.NOT_FOUND, str(error)
        case LimitError():
            return grpc.StatusCode.RESOURCE_EXHAUSTED, str(error)
        case InputError():
            return grpc.StatusCode.INVALID_ARGUMENT, str(error)
        case DecodeError():
            return grpc.StatusCode.INVALID_ARGUMENT, f"the message is not a {method}Request"
    # The error's own text may hold a patient's value, so neither the log nor the caller gets it.
    where = "".join(traceback.format_tb(error.__traceback__))
    _log.error("%s failed with %s\n%s", method, type(error).__name__, where)
    return grpc.StatusCode.INTERNAL, "the server failed; its log says where"
