"""TLS and bearer tokens."""

import hashlib
import ssl
from collections.abc import Iterable
from pathlib import Path

import grpc

from prognograph_core.errors import InputError
from prognograph_server.settings import ServerSettings

_SHORTEST_TOKEN = 16


class UnauthenticatedError(Exception):
    pass


class Tokens:
    """One token on each line of a file, which is read again as the server runs."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.reload()

    def reload(self) -> None:
        """A file that has gone bad lets nobody in, as it may have been emptied to revoke them all."""
        try:
            tokens = self._path.read_text(encoding="utf-8-sig").split()
        except OSError, UnicodeDecodeError:
            tokens = []
        valid = bool(tokens) and all(len(token) >= _SHORTEST_TOKEN and token.isascii() for token in tokens)
        self._digests = {_digest(token) for token in tokens if valid}
        if not valid:
            raise InputError(
                f"{self._path} must be readable, "
                f"with a token of {_SHORTEST_TOKEN} ASCII characters or more on each line"
            )

    def check(self, metadata: Iterable[tuple[str, str | bytes]] | None) -> None:
        for key, value in metadata or ():
            if key == "authorization" and isinstance(value, str):
                scheme, _, token = value.partition(" ")
                if scheme.lower() == "bearer" and _digest(token) in self._digests:
                    return
        raise UnauthenticatedError("send a valid token, as `authorization: Bearer TOKEN`")


def tls_credentials(settings: ServerSettings) -> grpc.ServerCredentials | None:
    if not (settings.tls_cert and settings.tls_key):
        return None
    # gRPC would report a bad file only as a port that it cannot bind.
    try:
        check = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        check.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        if settings.client_ca:
            check.load_verify_locations(settings.client_ca)
    except OSError as error:
        raise InputError(f"cannot use --tls-cert, --tls-key or --client-ca as PEM files: {error}") from None
    authority = settings.client_ca.read_bytes() if settings.client_ca else None
    pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=authority is not None)


def _digest(token: str) -> bytes:
    """Comparing hashes takes the same time however much of a token is right."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
