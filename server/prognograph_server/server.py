"""Start the server, keep its models current, and stop it without dropping a call."""

import asyncio
import logging
from contextlib import AsyncExitStack
from typing import Any, Self

import grpc
import prometheus_client
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from prognograph.inference import inference_pb2 as oip
from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.errors import InputError
from prognograph_core.store import Store
from prognograph_core.wire import MAX_REQUEST_BYTES, address_of
from prognograph_server.access import Tokens, tls_credentials
from prognograph_server.admission import Admission
from prognograph_server.handlers import Shared, add_service
from prognograph_server.inference_service import InferenceService
from prognograph_server.logs import where_raised
from prognograph_server.metrics import ServerMetrics
from prognograph_server.models import Models
from prognograph_server.predicting import Predictor
from prognograph_server.service import Service
from prognograph_server.settings import ServerSettings

_OWN = pb.DESCRIPTOR.services_by_name["PrognographService"]
_INFERENCE = oip.DESCRIPTOR.services_by_name["GRPCInferenceService"]
_DRAIN_SECONDS = 20.0
# Calls that gRPC holds for the event loop, under a second's worth. It cancels any more by itself.
_MAX_PENDING_CALLS = 4000
_log = logging.getLogger(__name__)


class Server:
    """Serves from entering its `async with` block until leaving it."""

    address: str
    metrics_url: str
    health_address: str | None = None

    def __init__(self, store: Store, settings: ServerSettings) -> None:
        self._settings = settings
        self._credentials = tls_credentials(settings)
        tokens = Tokens(settings.token_file) if settings.token_file else None
        if not store.names():
            raise InputError(f"{store.root} holds no model: train one, or pass --store")
        models = Models(store, settings.device)
        models.refresh()
        if not models.live:
            reasons = "; ".join(models.failing.values())
            raise InputError(
                f"no model could be loaded: {reasons}"
                if reasons
                else "no model is live, as each one's verdict is not to use it: see `prognograph models list`"
            )
        admission = Admission(settings)
        self._shared = Shared(
            models, ServerMetrics(models, lambda: admission.large.queued), admission, tokens
        )
        self._faults: list[dict[str, object]] = []
        self._predictor = Predictor(models, self._shared.metrics)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as undo:
            undo.callback(self._shared.admission.large.close)
            undo.callback(self._shared.admission.queries.close)
            self._start_metrics(undo)
            await self._start_grpc(undo)
            self._undo = undo.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._undo.aclose()

    async def follow_store(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(self._settings.refresh_time)
            self._shared.admission.end_idle()
            await asyncio.to_thread(self._refresh)

    def _refresh(self) -> None:
        chores = [self._shared.models.refresh, self._predictor.shadow.score_waiting]
        tokens = self._shared.tokens
        faults: list[dict[str, object]] = []
        for chore in [*chores, tokens.reload] if tokens else chores:
            try:
                chore()
            except Exception as error:  # such as a store that cannot be reached, which must not end serving
                faults.append(
                    {"reason": str(error)} if isinstance(error, InputError) else where_raised(error)
                )
                if faults[-1] not in self._faults:
                    _log.error("a background task failed", extra={"fields": faults[-1]})
        self._faults = faults

    def _start_metrics(self, undo: AsyncExitStack) -> None:
        host, port = self._settings.metrics_address, self._settings.metrics_port
        try:
            http, _ = prometheus_client.start_http_server(port, host, self._shared.metrics.registry)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {address_of(host, port)}: {error.strerror}") from None
        undo.callback(http.server_close)
        undo.callback(http.shutdown)
        self.metrics_url = f"http://{address_of(host, http.server_port)}/metrics"

    async def _start_grpc(self, undo: AsyncExitStack) -> None:
        settings, admission = self._settings, self._shared.admission
        checks = health.aio.HealthServicer()
        for name in ("", _OWN.full_name, _INFERENCE.full_name):
            await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
        if settings.health_port is not None:  # for probes that speak no TLS, as Kubernetes' do not
            probed = grpc.aio.server(
                options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", 1024)]
            )
            reflection.enable_server_reflection([health.SERVICE_NAME], probed)
            self.health_address = await self._listen(probed, checks, settings.health_port, None, undo)

        server = grpc.aio.server(
            options=[
                ("grpc.so_reuseport", 0),  # or a second server would silently share the port
                ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
                ("grpc.server.max_pending_requests", _MAX_PENDING_CALLS),
                ("grpc.server.max_pending_requests_hard_limit", _MAX_PENDING_CALLS + 1),
                # Or gRPC would widen its windows, and take in every batch that is waiting to be read.
                ("grpc.http2.bdp_probe", 0),
                # Callers then reconnect, and so find new replicas. Calls under way go on.
                ("grpc.max_connection_age_ms", int(1000 * settings.connection_age)),
            ]
        )
        add_service(server, _OWN, Service(self._predictor), self._shared)
        add_service(
            server, _INFERENCE, InferenceService(self._predictor, lambda: admission.ready), self._shared
        )
        reflection.enable_server_reflection(
            [_OWN.full_name, _INFERENCE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        self.address = await self._listen(server, checks, settings.port, self._credentials, undo)
        undo.push_async_callback(self._drain, checks)

    async def _listen(
        self,
        server: grpc.aio.Server,
        checks: Any,
        port: int,
        credentials: grpc.ServerCredentials | None,
        undo: AsyncExitStack,
    ) -> str:
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        asked = address_of(self._settings.host, port)
        try:
            port = (
                server.add_secure_port(asked, credentials) if credentials else server.add_insecure_port(asked)
            )
        except RuntimeError:
            raise InputError(f"cannot listen on {asked}: is the port in use?") from None
        await server.start()
        undo.push_async_callback(server.stop, 2)  # for the last replies to be sent
        return address_of(self._settings.host, port)

    async def _drain(self, checks: Any) -> None:
        """Not ready first, so that a load balancer has the delay to notice."""
        _log.info("stopping")
        self._shared.admission.ready = False
        await checks.enter_graceful_shutdown()
        await asyncio.sleep(self._settings.drain_delay)
        await self._shared.admission.drain(_DRAIN_SECONDS)
