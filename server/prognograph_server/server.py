"""Start the server, keep its models current, and stop it without dropping a call."""

import asyncio
import logging
from collections.abc import Callable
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
from prognograph_server.endpoint import Shared
from prognograph_server.handlers import add_service
from prognograph_server.inference_service import InferenceService
from prognograph_server.logs import where_raised
from prognograph_server.metrics import ServerMetrics
from prognograph_server.models import Models
from prognograph_server.predicting import Predictor
from prognograph_server.rest.inference import inference_routes
from prognograph_server.rest.patients import patient_routes
from prognograph_server.service import Service
from prognograph_server.settings import ServerSettings

_OWN = pb.DESCRIPTOR.services_by_name["PrognographService"]
_INFERENCE = oip.DESCRIPTOR.services_by_name["GRPCInferenceService"]
_DRAIN_SECONDS = 20.0
_SWEEP_SECONDS = 0.25
# Calls that gRPC holds for the event loop, under a second's worth. It cancels any more by itself.
_MAX_PENDING_CALLS = 4000
_log = logging.getLogger(__name__)


class Server:
    """Serves from entering its `async with` block until leaving it."""

    address: str
    metrics_url: str
    health_address: str | None = None
    http_url: str | None = None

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
                else "no model is live, as each is retired or its verdict is not to use it: "
                "see `prognograph models list`"
            )
        admission = Admission(settings)
        self._shared = Shared(models, ServerMetrics(models, lambda: admission.queued), admission, tokens)
        self._predictor = Predictor(models, self._shared.metrics)
        self._service = Service(self._predictor)
        self._inference = InferenceService(self._predictor, lambda: admission.ready)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as undo:
            undo.callback(self._shared.admission.close)
            self._start_metrics(undo)
            checks = health.aio.HealthServicer()
            await self._start_grpc(checks, undo)
            await self._start_http(undo)
            undo.callback(asyncio.create_task(self._keep_up()).cancel)
            undo.push_async_callback(self._drain, checks)
            self._undo = undo.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._undo.aclose()

    async def _keep_up(self) -> None:
        """Each chore has a thread to itself, so that one that hangs in a read holds up no other."""
        shared = self._shared
        chores: list[Callable[[], None]] = [shared.models.refresh, self._predictor.shadow.score_waiting]
        if shared.tokens:
            chores.append(shared.tokens.reload)
        async with asyncio.TaskGroup() as running:
            for chore in chores:
                running.create_task(self._repeat(chore))
            while True:
                await asyncio.sleep(_SWEEP_SECONDS)
                shared.admission.end_overdue()

    async def _repeat(self, chore: Callable[[], None]) -> None:
        last_fault = None
        while True:
            await asyncio.sleep(self._settings.refresh_time)
            try:
                await asyncio.to_thread(chore)
                last_fault = None
            except Exception as error:  # such as a store that cannot be reached, which must not end serving
                fault = {"reason": str(error)} if isinstance(error, InputError) else where_raised(error)
                if fault != last_fault:
                    _log.error("a background task failed", extra={"fields": fault})
                last_fault = fault

    async def _start_http(self, undo: AsyncExitStack) -> None:
        if self._settings.http_port is not None:
            from prognograph_server.rest.app import listening  # aiohttp takes a tenth of a second to import

            routes = [
                *patient_routes(self._predictor, self._service),
                *inference_routes(self._inference, self._shared.models),
            ]
            self.http_url = await undo.enter_async_context(listening(self._settings, self._shared, routes))

    def _start_metrics(self, undo: AsyncExitStack) -> None:
        host, port = self._settings.metrics_address, self._settings.metrics_port
        try:
            http, _ = prometheus_client.start_http_server(port, host, self._shared.metrics.registry)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {address_of(host, port)}: {error.strerror}") from None
        undo.callback(http.server_close)
        undo.callback(http.shutdown)
        self.metrics_url = f"http://{address_of(host, http.server_port)}/metrics"

    async def _start_grpc(self, checks: Any, undo: AsyncExitStack) -> None:
        settings = self._settings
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
                # Callers ping to find a frozen replica, which gRPC would take for abuse.
                ("grpc.http2.max_ping_strikes", 0),
            ]
        )
        add_service(server, _OWN, self._service, self._shared)
        add_service(server, _INFERENCE, self._inference, self._shared)
        reflection.enable_server_reflection(
            [_OWN.full_name, _INFERENCE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        self.address = await self._listen(server, checks, settings.port, self._credentials, undo)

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
