"""Reach a server, with TLS and a token from the environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from prognograph_core.errors import InputError

if TYPE_CHECKING:
    from prognograph_client import Client


TABLE_SECONDS = 3600  # the deadline of a call that sends a whole table


@contextmanager
def server_client(address: str, timeout: float = 60) -> Iterator["Client"]:
    """A client whose errors end the command as the same faults would offline."""
    from prognograph_client import (
        Client,
        InvalidInputError,
        LimitExceededError,
        ModelNotFoundError,
        PrognographError,
        Tls,
    )

    ca, cert, key, token = (
        os.environ.get(f"PROGNOGRAPH_{name}") or None for name in ("CA", "CERT", "KEY", "TOKEN")
    )
    tls = Tls(ca, cert, key) if ca or cert or key or os.environ.get("PROGNOGRAPH_TLS") == "1" else None
    try:
        with Client(address, timeout, tls=tls, token=token) as client:
            yield client
    except (InvalidInputError, LimitExceededError, ModelNotFoundError) as error:
        raise InputError(str(error)) from None
    except PrognographError as error:
        raise ConnectionError(str(error)) from None
