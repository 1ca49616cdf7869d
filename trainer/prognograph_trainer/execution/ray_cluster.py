"""Start or join a Ray cluster without exposing a port or reporting to anyone.

With its defaults Ray listens on every interface, probes cloud metadata addresses and reports usage.
What stops that is partly internal, so Ray is pinned and a test watches its sockets.
"""

import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from prognograph_core.errors import InputError

_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0", "ORT_DISABLE_TELEMETRY": "1"}


def cluster_address(asked: str | None) -> str | None:
    """The cluster to use, or None. Ray sets RAY_ADDRESS for the command of a job."""
    return asked or os.environ.get("RAY_ADDRESS") or None


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Join the cluster at `address`, or start a private one if that is "local"."""
    with private_environment() if address == "local" else _joining_environment(address):
        import ray

        if ray.is_initialized():
            raise InputError("this process is already connected to Ray: call ray.shutdown() first")
        try:
            ray.init(
                address=address,
                include_dashboard=False if address == "local" else None,
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot use the Ray cluster at {address}: {error}") from None
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def private_environment() -> Iterator[None]:
    """Settings under which a cluster stays on loopback, needs a token, and leaves no file behind."""
    constants = sys.modules.get("ray._private.ray_constants")
    if constants and constants.ENABLE_RAY_CLUSTER:
        raise InputError("ray was imported before the private cluster was set up, and would leave loopback")
    # Ray's socket paths overflow under a long temporary folder.
    with (
        tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as home,
        socket.socket() as dead_end,
    ):
        # Without this file Ray asks cloud metadata services where it is, even with reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        dead_end.bind(("127.0.0.1", 0))
        with _environment(
            **_LOOPBACK_ONLY,
            **_NO_REPORTS,
            HOME=home,
            PYTHONUSERBASE=site.getuserbase(),
            RAY_TMPDIR=home,
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=_token(),
            RAY_GRAFANA_HOST="DISABLED",
            RAY_USAGE_STATS_REPORT_URL=f"http://127.0.0.1:{dead_end.getsockname()[1]}",
        ):
            yield


def _joining_environment(address: str) -> AbstractContextManager[None]:
    if address == "auto" or "://" in address:
        return _environment(**_NO_REPORTS)
    try:
        parts = urlsplit(f"//{address}")
        # Ray itself would retry a wrong address for minutes.
        with socket.create_connection((parts.hostname, parts.port or 0), timeout=10) as probe:
            on_loopback = probe.getpeername()[0].startswith(("127.", "::1"))
    except (OSError, ValueError) as error:
        raise InputError(f"no Ray cluster answers at {address}: {error}") from None
    return _environment(**_NO_REPORTS, **(_LOOPBACK_ONLY if on_loopback else {}))


@cache
def _token() -> str:
    """One for the process, since Ray reads it only once."""
    return secrets.token_hex(32)


@contextmanager
def _environment(**settings: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)
