"""TLS and bearer tokens."""

import hashlib
import ssl
import time
from collections.abc import Iterable
from pathlib import Path

import grpc

from prognograph_core.errors import InputError
from prognograph_server.settings import ServerSettings

_SHORTEST_TOKEN = 16
_TRUSTED_SECONDS = 120  # twice the longest time between two reads


class UnauthenticatedError(Exception):
    pass


class Tokens:
    """The first word of each line of a file, which is read again as the server runs."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.reload()

    def reload(self) -> None:
        """A file that cannot be read lets nobody in, as it may have been removed to revoke them all."""
        try:
            lines = self._path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        except OSError:
            lines = []
        words = {number: line.split()[0] for number, line in enumerate(lines, 1) if line.split()}
        words = {number: word for number, word in words.items() if not word.startswith("#")}
        bad = [number for number, word in words.items() if not _is_token(word)]
        self._digests = {_digest(word) for word in words.values() if _is_token(word)}
        self._expiry = time.monotonic() + _TRUSTED_SECONDS
        rule = f"a token of {_SHORTEST_TOKEN} ASCII characters or more"
        if bad:
            raise InputError(f"line {bad[0]} of {self._path} must start with {rule}, before any label")
        if not words:
            raise InputError(f"{self._path} must be readable, with {rule} on each line")

    def check(self, authorizations: Iterable[str]) -> None:
        if time.monotonic() > self._expiry:
            raise UnauthenticatedError("the server's own file of tokens has stopped answering")
        for authorization in authorizations:
            scheme, _, token = authorization.partition(" ")
            if scheme.lower() == "bearer" and _digest(token) in self._digests:
                return
        raise UnauthenticatedError("send a valid token, as `authorization: Bearer TOKEN`")


def tls_context(settings: ServerSettings) -> ssl.SSLContext | None:
    """For HTTP."""
    if not (settings.tls_cert and settings.tls_key):
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        if settings.client_ca:
            context.load_verify_locations(settings.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        raise InputError(f"cannot use --tls-cert, --tls-key or --client-ca as PEM files: {error}") from None
    return context


def tls_credentials(settings: ServerSettings) -> grpc.ServerCredentials | None:
    """For gRPC, which would report a bad file only as a port that it cannot bind."""
    if not (tls_context(settings) and settings.tls_cert and settings.tls_key):
        return None
    authority = settings.client_ca.read_bytes() if settings.client_ca else None
    pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=authority is not None)


def _is_token(word: str) -> bool:
    """One that ends in a colon is a label, put first."""
    return len(word) >= _SHORTEST_TOKEN and word.isascii() and not word.endswith(":")


def _digest(token: str) -> bytes:
    """Comparing hashes takes the same time however much of a token is right."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
