"""Open a model in the store, or on a server with TLS and a token from the environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import prognograph as pg
from prognograph_core.errors import InputError

if TYPE_CHECKING:
    from prognograph.model import AnyModel
    from prognograph_client import Client


@contextmanager
def open_model(name: str, version: str | None, server: str | None, store: Path) -> Iterator[AnyModel]:
    if not server:
        yield pg.load(store, name, version)
        return
    from prognograph.served import ServedModel

    with server_client(server) as client:
        yield ServedModel(client, name, version)


@contextmanager
def server_client(address: str) -> Iterator[Client]:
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
        with Client(address, tls=tls, token=token) as client:
            yield client
    except (InvalidInputError, LimitExceededError, ModelNotFoundError) as error:
        raise InputError(str(error)) from None
    except PrognographError as error:
        raise ConnectionError(str(error)) from None
