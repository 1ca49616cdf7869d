"""How a client reaches its server: TLS, a token, retries and load balancing.

gRPC is imported by the first connection. From then on, training in this process cannot fork its workers.
"""

import json
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from prognograph_client.errors import InvalidInputError
from prognograph_client.exchanges import Call, KnownColumns
from prognograph_core.wire import is_loopback

_SERVICE_CONFIG = {
    # Over all the addresses that the name resolves to.
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{"service": "prognograph.v1.PrognographService"}],
            # No call changes anything, so any can be repeated. One refused for load is left to the caller.
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.1s",
                "maxBackoff": "1s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE"],
            },
        }
    ],
}
_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.enable_http_proxy", 0),  # or patients' values would go through whatever `http_proxy` names
    ("grpc.max_receive_message_length", 64 * 2**20),
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.per_rpc_retry_buffer_size", 16 * 2**20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # A replica that answers no ping for 3 s is dropped, and its calls are tried on another.
    ("grpc.keepalive_time_ms", 1000),
    ("grpc.keepalive_timeout_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 3000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
]


@dataclass(frozen=True)
class Tls:
    """PEM files: the authority to trust, if not a public one, and a client certificate with its key."""

    ca: Path | str | None = None
    cert: Path | str | None = None
    key: Path | str | None = None

    def credentials(self) -> Any:
        import grpc

        if bool(self.cert) != bool(self.key):
            raise InvalidInputError("a client certificate and its key go together")
        ca, key, cert = (Path(file).read_bytes() if file else None for file in (self.ca, self.key, self.cert))
        return grpc.ssl_channel_credentials(ca, key, cert)


class Connection:
    _transport: str  # gRPC's blocking or asyncio module

    def __init__(
        self, address: str, timeout: float = 60.0, *, tls: Tls | None = None, token: str | None = None
    ) -> None:
        from prognograph.v1.prognograph_pb2_grpc import PrognographServiceStub

        transport = import_module(self._transport)
        self.address = address
        self.timeout = timeout
        self._metadata = _metadata_for(address, tls, token)
        self._channel = (
            transport.secure_channel(address, tls.credentials(), _OPTIONS)
            if tls
            else transport.insecure_channel(address, _OPTIONS)
        )
        self._stub = PrognographServiceStub(self._channel)
        self._known: KnownColumns = {}

    def _send(self, call: Call, started: float, as_future: bool = False) -> Any:
        method = getattr(self._stub, call.method)
        timeout = self.timeout if call.timeout is None else call.timeout
        left = started + timeout - time.monotonic()
        return (method.future if as_future else method)(call.request, timeout=left, metadata=self._metadata)


def _metadata_for(address: str, tls: Tls | None, token: str | None) -> tuple[tuple[str, str], ...] | None:
    if token is None:
        return None
    if not (tls or is_loopback(urlsplit(f"//{address}").hostname or "")):
        raise InvalidInputError(f"a token would travel to {address} in the clear: use TLS")
    if not (token.strip().isascii() and token.strip().isprintable()):
        raise InvalidInputError("a token must be one line of ASCII")
    return (("authorization", f"Bearer {token.strip()}"),)
