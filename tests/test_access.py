"""TLS, client certificates and tokens."""

import os

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

import prognograph_client as pc
from calls import INFER, MODEL, refusal, wait_until
from patients import run
from prognograph_core.errors import InputError
from prognograph_server.access import Tokens, tls_credentials
from prognograph_server.settings import ServerSettings

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def files(tmp_path):
    ours, strangers = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(tmp_path / "ca")
    for name, authority in [("server", ours), ("caller", ours), ("stranger", strangers)]:
        issued = authority.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(tmp_path / f"{name}.crt")
        issued.private_key_pem.write_to_path(tmp_path / f"{name}.key")
    (tmp_path / "tokens").write_text(f"\ufeffanother-token-for-them\r\n{TOKEN}\r\n")
    return tmp_path


def tls_options(files):
    return "--tls-cert", files / "server.crt", "--tls-key", files / "server.key"


def test_tokens_over_tls_and_their_revocation(start, files, patient):
    server = start(
        *tls_options(files), env=os.environ | {"PROGNOGRAPH_SERVE_TOKEN_FILE": str(files / "tokens")}
    )
    tls = pc.Tls(files / "ca")
    client = pc.Client(server.address, tls=tls, token=TOKEN + "\n")
    assert (
        client.predict(MODEL, patient).version == next(client.predict_stream(MODEL, [patient])).version == "1"
    )
    for token in (None, TOKEN[:-1]):
        stranger = pc.Client(server.address, tls=tls, token=token)
        with pytest.raises(pc.UnauthenticatedError):
            stranger.models()
        with pytest.raises(pc.UnauthenticatedError):
            next(stranger.predict_stream(MODEL, [patient]))
    with grpc.secure_channel(server.address, tls.credentials()) as channel:
        assert refusal(channel.unary_unary(f"/{INFER}"), b"")[0] == "UNAUTHENTICATED"
        assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
    environment = os.environ | {"PROGNOGRAPH_CA": str(files / "ca"), "PROGNOGRAPH_TOKEN": TOKEN}
    assert "age" in run("graph", MODEL, "parents", "--server", server.address, env=environment).stdout

    def is_refused():
        try:
            return not client.models()
        except pc.UnauthenticatedError:
            return True

    (files / "tokens").write_text("")
    wait_until(is_refused)
    assert TOKEN not in server.log.read_text()


def test_client_certificates(start, files):
    server = start(*tls_options(files), "--client-ca", files / "ca")

    def models(name):
        identity = (files / f"{name}.crt", files / f"{name}.key") if name else ()
        return pc.Client(server.address, tls=pc.Tls(files / "ca", *identity)).models()

    assert models("caller")
    for attempt in (lambda: models(None), lambda: models("stranger"), server.client.models):
        with pytest.raises(pc.ServerUnavailableError):
            attempt()


def test_another_address_needs_tls_and_a_sign_in(files):
    tls = {"tls_cert": files / "server.crt", "tls_key": files / "server.key"}
    tokens = {"token_file": files / "tokens"}
    for settings in ({}, tls, tokens):
        with pytest.raises(InputError, match="not a loopback address"):
            ServerSettings("0.0.0.0", 0, 0, **settings)
    assert ServerSettings("0.0.0.0", 0, 0, **tls, **tokens).metrics_address == "127.0.0.1"
    assert ServerSettings("0.0.0.0", 0, 0, insecure=True).metrics_address == "0.0.0.0"


def test_bad_credentials_are_named(files):
    with pytest.raises(InputError, match="cannot use --tls-cert"):
        tls_credentials(
            ServerSettings("::1", 0, 0, tls_cert=files / "server.crt", tls_key=files / "caller.key")
        )
    (files / "tokens").write_text("short")
    with pytest.raises(InputError, match="16 ASCII characters"):
        Tokens(files / "tokens")
    with pytest.raises(pc.InvalidInputError, match="in the clear"):
        pc.Client("models.invalid:50051", token=TOKEN)
