"""The images and manifests, as far as they can be run with no Docker engine and no cluster."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import kubernetes_validate
import pandas as pd
import pytest
import trustme
import typer

from containers import DEPLOY, container, container_of, images, manifest, manifests, output, pods
from prognograph_cli.main import app
from prognograph_client import Client, Tls, UnauthenticatedError
from prognograph_core.store import Store

FOLDERS = sorted(folder.name for folder in (DEPLOY / "kubernetes").iterdir())
STORES = Path(__file__).with_name("stores")
PATIENTS = STORES / "simulated_patients.csv"
TOKEN = "t" * 20


@pytest.fixture
def volumes(tmp_path):
    """By the names of their claims and secrets. The store has two versions of `model`, and 2 is live."""
    folders = {f"prognograph-{name}": tmp_path / name for name in ("store", "cohorts", "tls", "tokens")}
    for folder in folders.values():
        folder.mkdir()
    shutil.copytree(STORES / "format-1-retrained/m", tmp_path / "store/model")
    (tmp_path / "cohorts/model").mkdir()
    issued = (authority := trustme.CA()).issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "tls/tls.crt")
    issued.private_key_pem.write_to_path(tmp_path / "tls/tls.key")
    (tmp_path / "tokens/tokens").write_text(TOKEN)
    return folders


def base_container(kind, name, folder, volumes, overlay="base"):
    (pod,) = pods(manifest(overlay, kind, name))
    return container_of(pod, folder / name, volumes)


def run(started, code=0):
    done = subprocess.run(**started, capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stderr
    return done


def on_loopback(server):
    """Free ports, in place of those that the container has to itself."""
    settings = {"HOST": "127.0.0.1", "METRICS_HOST": "127.0.0.1", "PORT": "0", "METRICS_PORT": "0"}
    settings |= {"DRAIN_DELAY": "0", "AS_JSON": "1"}
    env = {name: "0" if name.endswith("_PORT") else value for name, value in server["env"].items()}
    return server | {"env": env | {f"PROGNOGRAPH_SERVE_{name}": value for name, value in settings.items()}}


@contextmanager
def running(server):
    with subprocess.Popen(**on_loopback(server), stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()
    assert process.returncode == 0


def serve_options(server):
    """What `serve` makes of the container's own settings, every one of which must be an option's."""
    command = typer.main.get_command(app).commands["serve"]
    options = {option.name: option.default for option in command.params}
    for name, value in server["env"].items():
        if name.startswith("PROGNOGRAPH_SERVE_"):
            option = name.removeprefix("PROGNOGRAPH_SERVE_").lower()
            assert option in options
            options[option] = value
    return options


def test_the_server_image_alone_refuses_to_serve_the_network_unguarded(tmp_path, volumes):
    server = container("server", tmp_path / "c", {"/store": volumes["prognograph-store"]})
    assert "--insecure" in run(server, code=2).stderr


@pytest.mark.parametrize("target", ["trainer", "trainer-gpu"])
def test_a_trainer_image_alone_prints_its_help(target, tmp_path):
    assert "retrain" in run(container(target, tmp_path / "c", {})).stdout


@pytest.mark.parametrize("target", ["server-gpu", "trainer-gpu"])
def test_a_gpu_image_looks_for_the_driver_where_gke_mounts_it(target):
    assert images()[target]["ENV"]["LD_LIBRARY_PATH"] == "/usr/local/nvidia/lib64"


def test_compose_serves_the_store_and_publishes_only_on_loopback(tmp_path, volumes):
    line = ("docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    settings = {"GRAFANA_PASSWORD": "x", "PROGNOGRAPH_STORE": str(volumes["prognograph-store"])}
    services = json.loads(output(*line, env=os.environ | settings))["services"]
    assert {port["host_ip"] for service in services.values() for port in service["ports"]} == {"127.0.0.1"}
    binds = [
        mount for service in services.values() for mount in service["volumes"] if mount["type"] == "bind"
    ]
    assert all(Path(mount["source"]).exists() and mount["read_only"] for mount in binds)

    service = services["server"]
    mounts = {mount["target"]: mount["source"] for mount in service["volumes"]}
    server = container(service["build"]["target"], tmp_path / "c", mounts, service["environment"])
    options = serve_options(server)
    assert options["insecure"] and service["ports"][0]["target"] == options["port"]
    assert f"server:{options['metrics_port']}" in (DEPLOY / "prometheus/prometheus.yml").read_text()
    with running(server) as addresses, Client(addresses["address"]) as client:
        assert client.predict("model", pd.read_csv(PATIENTS)[:1]).version == "2"


@pytest.mark.parametrize("folder", FOLDERS)
def test_manifests_fit_kubernetes_schemas(folder):
    for document in manifests(folder):
        # A RayJob's own schema is the operator's, but its pods' is not.
        as_pods = [{"apiVersion": "v1", "kind": "Pod", **pod} for pod in pods(document)]
        for part in as_pods if document["kind"] == "RayJob" else [document]:
            kubernetes_validate.validate(part, "1.35", strict=True)


def image_names(documents):
    return {spec["name"]: spec["image"] for pod in pods(documents) for spec in pod["spec"]["containers"]}


def test_each_pod_gets_its_own_image_from_the_registry_that_is_named(tmp_path):
    copy = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes")

    def point_at_registry(folder):
        for name in re.findall(
            r"- name: (prognograph-\S+)", (copy / folder / "kustomization.yaml").read_text()
        ):
            output("kustomize", "edit", "set", "image", f"{name}=example.org/{name}:7", cwd=copy / folder)

    point_at_registry("base")
    assert image_names(manifests.__wrapped__(copy / "gpu"))["server"].startswith("prognograph-server-gpu:")
    for folder in set(FOLDERS) - {"base"}:
        point_at_registry(folder)
    targets = {"server": "server-gpu", "retrain": "trainer", "validate": "trainer"}
    targets |= dict.fromkeys(["rollback", "chown"], "server")
    targets |= dict.fromkeys(["submitter", "ray-head", "ray-worker"], "trainer-gpu")
    assert image_names([manifests(copy / folder) for folder in ("gpu", "nfs", "ray")]) == {
        name: f"example.org/prognograph-{target}:7" for name, target in targets.items()
    }


def test_the_deployment_starts_a_guarded_server_that_its_probes_reach(tmp_path, volumes):
    server = base_container("Deployment", "prognograph", tmp_path, volumes)
    (pod,) = pods(manifest("base", "Deployment", "prognograph"))
    (spec,) = pod["spec"]["containers"]
    options = serve_options(server)
    ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
    assert (ports["grpc"], ports["metrics"]) == (options["port"], options["metrics_port"])
    probed = {spec[f"{name}Probe"]["grpc"]["port"] for name in ("startup", "readiness", "liveness")}
    assert probed == {int(options["health_port"])}
    with running(server) as addresses:
        assert Client(addresses["address"], tls=Tls(tmp_path / "ca"), token=TOKEN).models()
        with pytest.raises(UnauthenticatedError):
            Client(addresses["address"], tls=Tls(tmp_path / "ca")).models()
        health = output("grpcurl", "-plaintext", addresses["health_address"], "grpc.health.v1.Health/Check")
        assert json.loads(health) == {"status": "SERVING"}


def test_the_gpu_overlay_does_not_serve_from_the_cpu_image(tmp_path, volumes):
    (pod,) = pods(manifest("gpu", "Deployment", "prognograph"))
    (spec,) = pod["spec"]["containers"]
    mistaken = {"spec": pod["spec"] | {"containers": [spec | {"image": "prognograph-server"}]}}
    assert "CUDA" in run(on_loopback(container_of(mistaken, tmp_path / "c", volumes)), code=2).stderr


def test_the_scheduled_jobs_read_the_cohorts_and_write_the_store(tmp_path, volumes):
    retrain, validate, rollback = (
        base_container("CronJob", f"prognograph-{name}", tmp_path, volumes)
        for name in ("retrain", "validate", "rollback")
    )
    cohorts, patients = volumes["prognograph-cohorts"] / "model", pd.read_csv(PATIENTS)
    patients[:200].to_csv(cohorts / "first year.csv", index=False)
    patients[200:].to_csv(cohorts / "second year.csv", index=False)
    assert json.loads(run(retrain).stdout)["action"] == "unchanged"

    store = Store(volumes["prognograph-store"])
    run(rollback)
    assert store.pointer("model").served == "1"

    before = set(store.root.rglob("*"))
    assert json.loads(run(validate).stdout)["rows"] == 200
    assert set(store.root.rglob("*")) > before


@pytest.mark.parametrize(("code", "expected"), [(0, 0), (3, 0), (2, 2), (1, 1)])
@pytest.mark.parametrize("command", ["retrain", "validate"])
def test_a_scheduled_job_fails_only_when_its_command_does(command, code, expected, tmp_path, volumes):
    job = base_container("CronJob", f"prognograph-{command}", tmp_path, volumes)
    (tmp_path / "prognograph").write_text(f"#!/bin/sh\nexit {code}\n")
    (tmp_path / "prognograph").chmod(0o755)
    job["env"]["PATH"] = f"{tmp_path}:{os.defpath}"
    run(job, code=expected)


@pytest.mark.skipif(os.geteuid() != 0, reason="the job runs as root")
def test_the_nfs_job_gives_the_store_to_the_user_of_every_other_pod(tmp_path, volumes):
    job = base_container("Job", "prognograph-own-store", tmp_path, volumes, overlay="nfs")
    run(job)
    users = {
        pod["spec"]["securityContext"]["runAsUser"] for pod in pods([manifests("gpu"), manifests("ray")])
    }
    store = volumes["prognograph-store"]
    assert {path.stat().st_uid for path in [store, *store.rglob("*")]} == users


def test_the_ray_job_gives_kuberay_what_it_needs_to_start_ray():
    """test_ray.py runs its pods."""
    cluster = manifest("ray", "RayJob", "prognograph-train")["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]


@pytest.mark.parametrize(
    ("labels", "admitted"),
    [
        pytest.param({"name": "kuberay-operator", "component": "kuberay-operator"}, True, id="helm"),
        pytest.param({"name": "kuberay", "component": "kuberay-operator"}, True, id="kustomize"),
        pytest.param({"name": "prognograph-train"}, True, id="ray"),
        pytest.param({"name": "kuberay"}, False, id="another-cluster"),
    ],
)
def test_only_rays_own_pods_and_its_operator_reach_it(labels, admitted):
    policy = manifest("ray", "NetworkPolicy", "prognograph-train")["spec"]
    assert all(
        pod["metadata"]["labels"] == policy["podSelector"]["matchLabels"] for pod in pods(manifests("ray"))
    )
    carried = {(f"app.kubernetes.io/{key}", value) for key, value in labels.items()}
    wanted = [peer["podSelector"]["matchLabels"] for rule in policy["ingress"] for peer in rule["from"]]
    assert any(selector.items() <= carried for selector in wanted) == admitted
