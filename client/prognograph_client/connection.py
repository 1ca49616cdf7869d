"""How a client reaches its server: TLS, a token, retries and load balancing."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc

from prognograph_client.errors import InvalidInputError
from prognograph_core.hosts import is_loopback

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
OPTIONS: list[tuple[str, Any]] = [
    ("grpc.enable_http_proxy", 0),  # or patients' values would go through whatever `http_proxy` names
    ("grpc.max_receive_message_length", 64 * 2**20),
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.per_rpc_retry_buffer_size", 16 * 2**20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
]


@dataclass(frozen=True)
class Tls:
    """PEM files: the authority to trust, if not a public one, and a client certificate with its key."""

    ca: Path | str | None = None
    cert: Path | str | None = None
    key: Path | str | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        if bool(self.cert) != bool(self.key):
            raise InvalidInputError("a client certificate and its key go together")
        ca, key, cert = (Path(file).read_bytes() if file else None for file in (self.ca, self.key, self.cert))
        return grpc.ssl_channel_credentials(ca, key, cert)


def metadata_for(address: str, tls: Tls | None, token: str | None) -> tuple[tuple[str, str], ...] | None:
    if token is None:
        return None
    if not (tls or is_loopback(urlsplit(f"//{address}").hostname or "")):
        raise InvalidInputError(f"a token would travel to {address} in the clear: use TLS")
    if not (token.strip().isascii() and token.strip().isprintable()):
        raise InvalidInputError("a token must be one line of ASCII")
    return (("authorization", f"Bearer {token.strip()}"),)
