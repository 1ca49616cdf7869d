"""All of `deploy/` that can be checked with no Docker engine and no cluster."""

import json
import os
import re
import shlex
import socket
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress
from functools import cache
from pathlib import Path

import kubernetes_validate
import pytest
import trustme
import typer
import yaml

import prognograph as pg
from calls import MODEL, SERVICE, wait_until
from patients import make_patients, run
from prognograph_cli.main import app
from prognograph_client import Client, Tls
from prognograph_core.bundles.decisions import Decision
from tools import tool

DEPLOY = Path(__file__).parent.parent / "deploy"


def output(*line, **options):
    return subprocess.check_output([tool(line[0]), *map(str, line[1:])], text=True, timeout=60, **options)


@cache
def manifests(folder):
    return list(yaml.safe_load_all(output("kustomize", "build", DEPLOY / "kubernetes" / folder)))


def test_every_alert_fires_and_is_quiet():
    output("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output("promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yml")
    alerts, tests = ((DEPLOY / "prometheus" / name).read_text() for name in ("alerts.yml", "alerts_test.yml"))
    assert re.findall(r"alert: Prognograph(\w+)", alerts) == re.findall(r"name: (\w+) fires", tests)


def test_a_real_prometheus_has_data_for_every_panel_and_fires_after_a_bad_validation(start, tmp_path):
    server, table = start("--refresh-time", 0.1), make_patients(100).assign(ward="maternity")
    server.store.set_shadow(MODEL, "2")
    server.store.record(MODEL, Decision(action="kept", reason="a test", before="1", live="1", data="x"))
    settings = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    model, labelled = pg.load(server.store.root, MODEL), make_patients(600, seed=1)
    model.validate(labelled, record=True)
    settings["global"] = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    settings["rule_files"] = [str(DEPLOY / "prometheus/alerts.yml")]
    settings["scrape_configs"][0]["static_configs"] = [{"targets": [server.metrics_url.split("/")[2]]}]
    (tmp_path / "prometheus.yml").write_text(yaml.dump(settings))
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"

    panels = json.loads((DEPLOY / "grafana/dashboards/prognograph.json").read_text())["panels"]
    queries = {target["expr"] for panel in panels for target in panel["targets"]}
    queries |= set(
        re.findall(r"\b(?:prognograph|process)_\w+", (DEPLOY / "prometheus/alerts.yml").read_text())
    )

    def series_of(query):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with suppress(OSError), urllib.request.urlopen(url) as reply:
            return json.load(reply)["data"]["result"]
        return []

    def all_have_data():
        server.client.predict(MODEL, table)
        for query in list(queries):
            filled = query.replace("$model", MODEL).replace("$__rate_interval", "1m")
            if any(series["value"][1] != "NaN" for series in series_of(filled)):
                queries.remove(query)
        return not queries

    def firing():
        return [series["metric"]["alertname"] for series in series_of('ALERTS{alertstate="firing"}')]

    line = [
        tool("prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            wait_until(all_have_data, lambda: queries)
            assert not firing()
            model.validate(labelled.assign(died=labelled["died"] | (labelled["age"] > 58)), record=True)
            wait_until(lambda: firing() == ["PrognographCalibrationLost"], firing)
            server.store.promote(MODEL, "3")
            wait_until(lambda: not firing(), firing)
        finally:
            prometheus.kill()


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
