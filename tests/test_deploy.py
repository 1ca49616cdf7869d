"""All of `deploy/` that can be checked with no Docker engine and no cluster."""

import json
import os
import shlex
import subprocess
from functools import cache
from pathlib import Path

import kubernetes_validate
import pytest
import trustme
import typer
import yaml

from calls import MODEL, SERVICE, wait_until
from patients import run
from prognograph_cli.main import app
from prognograph_client import Client, Tls
from tools import tool

DEPLOY = Path(__file__).parent.parent / "deploy"


def output(*line, **options):
    return subprocess.check_output([tool(line[0]), *map(str, line[1:])], text=True, timeout=60, **options)


@cache
def manifests(folder):
    return list(yaml.safe_load_all(output("kustomize", "build", DEPLOY / "kubernetes" / folder)))


def test_grpcurl_works_through_reflection(server, client, patient):
    def call(method, body):
        return json.loads(output("grpcurl", "-plaintext", "-d", json.dumps(body), server.address, method))

    assert {SERVICE, "inference.GRPCInferenceService"} <= set(
        output("grpcurl", "-plaintext", server.address, "list").split()
    )
    reply = call(f"{SERVICE}/Predict", {"model": MODEL, "row": patient})
    assert reply["outputs"][1] == {"name": "p_1", "value": client.predict(MODEL, patient)["p_1"][0]}
    assert call("inference.GRPCInferenceService/ModelReady", {"name": MODEL}) == {"ready": True}


def test_compose_publishes_only_on_loopback_and_mounts_what_is_there():
    line = ("docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    services = json.loads(output(*line, env=os.environ | {"GRAFANA_PASSWORD": "x"}))["services"]
    assert [port["host_ip"] for service in services.values() for port in service["ports"]] == [
        "127.0.0.1"
    ] * 3
    mounts = [
        volume for service in services.values() for volume in service["volumes"] if volume["type"] == "bind"
    ]
    assert all(Path(mount["source"]).exists() and mount["read_only"] for mount in mounts)


@pytest.mark.parametrize("folder", ["base", "gpu", "ray"])
def test_manifests_fit_kubernetes_schemas(folder):
    for manifest in manifests(folder):
        if manifest["kind"] == "RayJob":  # its own schema is the operator's, but its pods' are not
            cluster = manifest["spec"]["rayClusterSpec"]
            pods = [manifest["spec"]["submitterPodTemplate"], cluster["headGroupSpec"]["template"]]
            for pod in [*pods, cluster["workerGroupSpecs"][0]["template"]]:
                kubernetes_validate.validate({"apiVersion": "v1", "kind": "Pod", **pod}, "1.35", strict=True)
        else:
            kubernetes_validate.validate(manifest, "1.35", strict=True)


def test_the_deployments_settings_start_a_guarded_server(start, tmp_path):
    (deployment,) = (manifest for manifest in manifests("base") if manifest["kind"] == "Deployment")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    settings = {item["name"]: item["value"].replace("/secrets", str(tmp_path)) for item in container["env"]}
    assert int(settings["PROGNOGRAPH_SERVE_HEALTH_PORT"]) == container["readinessProbe"]["grpc"]["port"]
    for folder in ("tls", "tokens"):
        (tmp_path / folder).mkdir()
    issued = (authority := trustme.CA()).issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "tls/tls.crt")
    issued.private_key_pem.write_to_path(tmp_path / "tls/tls.key")
    (tmp_path / "tokens/tokens").write_text("t" * 20)
    server = start(
        "--health-port", 0, "--metrics-host", "127.0.0.1", "--drain-delay", 0, env=os.environ | settings
    )
    assert Client(server.address, tls=Tls(tmp_path / "ca"), token="t" * 20).models()
    assert "SERVING" in output("grpcurl", "-plaintext", server.health_address, "grpc.health.v1.Health/Check")


def job_container(name):
    (job,) = (manifest for manifest in manifests("base") if manifest["metadata"]["name"] == name)
    return job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]


def test_the_rollback_job_brings_back_the_version_before(start, patient):
    server = start("--refresh-time", 0.05)
    server.store.promote(MODEL, "2")
    wait_until(lambda: server.client.predict(MODEL, patient).version == "2")
    run(
        *(own.replace("$(MODEL)", MODEL) for own in job_container("prognograph-rollback")["args"]),
        "--store",
        server.store.root,
    )
    wait_until(lambda: server.client.predict(MODEL, patient).version == "1")


@pytest.mark.parametrize(("code", "expected"), [(0, 0), (3, 0), (2, 2), (1, 1)])
@pytest.mark.parametrize("command", ["retrain", "validate"])
def test_a_scheduled_job_fails_only_when_its_command_does(command, code, expected, tmp_path):
    container = job_container(f"prognograph-{command}")
    _, name, *arguments = shlex.split(container["args"][0].split(";")[0])
    typer.main.get_command(app).commands[command].make_context(name, arguments)
    (tmp_path / "prognograph").write_text(f"#!/bin/sh\nexit {code}\n")
    (tmp_path / "prognograph").chmod(0o755)
    path = f"{tmp_path}:{os.defpath}"
    assert (
        subprocess.call([*container["command"], *container["args"]], env={"PATH": path, "MODEL": "m"})
        == expected
    )
