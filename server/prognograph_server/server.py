"""Start the server, keep its models current, and stop it without dropping a call."""

import ipaddress
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import grpc
import prometheus_client
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from prognograph_core.errors import InputError
from prognograph_core.store import Store
from prognograph_server.handlers import SERVICE, add_service
from prognograph_server.metrics import Metrics
from prognograph_server.models import LiveModels
from prognograph_server.service import Service

MAX_REQUEST_BYTES = 32 * 2**20
_WORKERS = 8
_REFRESH_SECONDS = 1.0
_DRAIN_SECONDS = 20.0


@dataclass(frozen=True)
class ServerSettings:
    """A port of 0 asks for any free one. `insecure` allows an address other than loopback."""

    host: str
    port: int
    metrics_port: int
    device: Literal["cpu", "cuda"] = "cpu"
    insecure: bool = False


class Server:
    """Serves from entering its `with` block until leaving it."""

    address: str
    metrics_url: str

    def __init__(self, store: Store, settings: ServerSettings) -> None:
        if not (settings.insecure or _is_loopback(settings.host)):
            raise InputError(
                f"{settings.host} is not a loopback address, and the server has no TLS or sign-in: "
                "pass --insecure if something in front of it provides them"
            )
        if not store.names():
            raise InputError(f"{store.root} holds no model: train one, or pass --store")
        self._settings = settings
        self.models = LiveModels(store, settings.device)
        self.models.refresh()
        if not self.models.loaded:
            raise InputError("no model could be loaded: " + "; ".join(self.models.failures.values()))

    def __enter__(self) -> Self:
        metrics = Metrics(self.models)
        with ExitStack() as undo:
            self._start_metrics(metrics, undo)
            self._start_grpc(metrics, undo)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def follow_store(self, until: threading.Event) -> None:
        while not until.wait(_REFRESH_SECONDS):
            self.models.refresh()

    def _start_metrics(self, metrics: Metrics, undo: ExitStack) -> None:
        port = self._settings.metrics_port
        try:
            http, _ = prometheus_client.start_http_server(port, self._settings.host, metrics.registry)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {self._at(port)}: {error.strerror}") from None
        undo.callback(http.server_close)
        undo.callback(http.shutdown)
        self.metrics_url = f"http://{self._at(http.server_port)}/metrics"

    def _start_grpc(self, metrics: Metrics, undo: ExitStack) -> None:
        options = [
            ("grpc.so_reuseport", 0),  # or a second server would silently share the port
            ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
        ]
        server = grpc.server(undo.enter_context(ThreadPoolExecutor(_WORKERS)), options=options)
        add_service(server, Service(self.models, metrics))
        checks = health.HealthServicer()
        # With threads of its own, health answers even while predictions queue.
        checks.Check = partial(checks.Check)
        checks.Check.experimental_thread_pool = undo.enter_context(ThreadPoolExecutor(2))
        checks.set(SERVICE.full_name, "SERVING")
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        reflection.enable_server_reflection(
            [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        try:
            self.address = self._at(server.add_insecure_port(self._at(self._settings.port)))
        except RuntimeError:
            raise InputError(
                f"cannot listen on {self._at(self._settings.port)}: is the port in use?"
            ) from None
        server.start()
        undo.callback(lambda: server.stop(_DRAIN_SECONDS).wait())
        undo.callback(checks.enter_graceful_shutdown)

    def _at(self, port: int) -> str:
        host = self._settings.host
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
