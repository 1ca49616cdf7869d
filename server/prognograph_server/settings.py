"""Where the server listens, whom it lets in, and how much it takes on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from prognograph_core.errors import InputError
from prognograph_core.wire import is_loopback


@dataclass(frozen=True)
class ServerSettings:
    """A port of 0 asks for any free one. Times are in seconds."""

    host: str
    port: int
    metrics_port: int
    device: Literal["cpu", "cuda"] = "cpu"
    insecure: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    client_ca: Path | None = None
    token_file: Path | None = None
    metrics_host: str | None = None
    health_port: int | None = None
    workers: int = 2
    max_queue: int = 256
    max_streams: int = 256
    idle_time: float = 300
    connection_age: float = 120
    drain_delay: float = 0
    refresh_time: float = 1
    http_port: int | None = None

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key) or (self.client_ca and not self.tls_cert):
            raise InputError("--tls-cert and --tls-key go together, and --client-ca needs them")
        guarded = self.tls_cert and (self.client_ca or self.token_file)
        if not (guarded or self.insecure or is_loopback(self.host)):
            raise InputError(
                f"{self.host} is not a loopback address, "
                "so it needs --tls-cert and --tls-key, with --client-ca "
                "or --token-file. Pass --insecure instead if something in front of the server does that work"
            )

    @property
    def metrics_address(self) -> str:
        """Metrics have no sign-in, so guarding gRPC does not open them."""
        return self.metrics_host or (self.host if self.insecure or is_loopback(self.host) else "127.0.0.1")
