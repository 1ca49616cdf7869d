"""TLS, client certificates and tokens."""

import os
import ssl
import time

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

import prognograph_client as pc
from calls import HTTP_PREDICT, INFER, MODEL, http, refusal, scrape, total, wait_until
from patients import run
from prognograph.v1 import prognograph_pb2 as pb
from prognograph.v1.prognograph_pb2_grpc import PrognographServiceStub
from prognograph_core.errors import InputError
from prognograph_server.access import Tokens, UnauthenticatedError, tls_credentials
from prognograph_server.settings import ServerSettings

TOKEN = "a-token-for-these-tests"
OLD_TOKEN = "a-token-that-was-revoked"
LABEL = "the-cardiology-ward"


@pytest.fixture
def files(tmp_path):
    ours, strangers = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(tmp_path / "ca")
    for name, authority in [("server", ours), ("caller", ours), ("stranger", strangers)]:
        issued = authority.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(tmp_path / f"{name}.crt")
        issued.private_key_pem.write_to_path(tmp_path / f"{name}.key")
    (tmp_path / "tokens").write_text(
        f"\ufeff# The wards' systems\r\n#{OLD_TOKEN}\r\n\r\n{TOKEN}  {LABEL}\r\n"
    )
    return tmp_path


def tls_options(files):
    return "--tls-cert", files / "server.crt", "--tls-key", files / "server.key"


def trusting(files, name=None):
    context = ssl.create_default_context(cafile=files / "ca")
    if name:
        context.load_cert_chain(files / f"{name}.crt", files / f"{name}.key")
    return context


def test_tokens_over_tls_and_their_revocation_while_the_store_hangs(start, files, patient):
    environment = os.environ | {"PROGNOGRAPH_SERVE_TOKEN_FILE": str(files / "tokens")}
    server = start(*tls_options(files), "--http-port", 0, "--refresh-time", 0.05, env=environment)

    def over_http(token, path=HTTP_PREDICT):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        body = {"patients": [patient]} if path == HTTP_PREDICT else None
        return http(server, path, body, headers, trusting(files))[0]

    assert over_http(TOKEN) == over_http(None, "/v2/health/ready") == 200
    tls = pc.Tls(files / "ca")
    client = pc.Client(server.address, tls=tls, token=TOKEN + "\n")
    assert (
        client.predict(MODEL, patient).version == next(client.predict_stream(MODEL, [patient])).version == "1"
    )
    for token in (None, TOKEN[:-1], LABEL, OLD_TOKEN, f"#{OLD_TOKEN}"):
        assert over_http(token) == over_http(token, "/v1/models") == 401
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

    # Reading a pipe that nobody writes to hangs, as a lost network mount does.
    for file in ("live.json", "2/manifest.json"):
        os.mkfifo(files / "pipe")
        (files / "pipe").replace(server.store.root / MODEL / file)
    with grpc.secure_channel(server.address, tls.credentials()) as channel:
        stub, metadata = PrognographServiceStub(channel), [("authorization", f"Bearer {TOKEN}")]
        request = pb.PredictRequest(model=MODEL, row=patient, version="2")
        pinned = [stub.Predict.future(request, metadata=metadata) for _ in range(4)]
        wait_until(lambda: total(scrape(server), "prognograph_queued_calls") == 4)
        assert len(client.predict(MODEL, [patient] * 1000)) == 1000
        (files / "tokens").write_text("")
        wait_until(is_refused)
        assert over_http(TOKEN) == 401
        server.process.terminate()
        assert server.process.wait(10) == 0 and {call.code().name for call in pinned} == {"UNAVAILABLE"}
    assert TOKEN not in server.log.read_text()


def test_client_certificates(start, files):
    server = start(*tls_options(files), "--client-ca", files / "ca", "--http-port", 0)
    assert http(server, "/v1/models", tls=trusting(files, "caller"))[0] == 200
    for name in (None, "stranger"):
        with pytest.raises(OSError):
            http(server, "/v1/models", tls=trusting(files, name))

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
    for line in ("short", f"{LABEL}: {TOKEN}"):
        (files / "tokens").write_text(f"{TOKEN}\n{line}")
        with pytest.raises(InputError, match=r"line 2 of .* 16 ASCII characters"):
            Tokens(files / "tokens")
    with pytest.raises(pc.InvalidInputError, match="in the clear"):
        pc.Client("models.invalid:50051", token=TOKEN)


def test_tokens_lapse_if_their_own_file_stops_answering(files, monkeypatch):
    tokens = Tokens(files / "tokens")
    tokens.check([f"Bearer {TOKEN}"])
    later = time.monotonic() + 121
    with monkeypatch.context() as patch, pytest.raises(UnauthenticatedError, match="stopped answering"):
        patch.setattr(time, "monotonic", lambda: later)
        tokens.check([f"Bearer {TOKEN}"])
