"""Start what `deploy/` describes as a container runtime would, but from this environment and on loopback.

A container is a folder with a link for each volume that it mounts. Paths into volumes are made relative to
that folder, so a container does not see a volume that it lacks.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import yaml

from tools import tool

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"
# What a test sets for every process, such as to spare the cores.
_INHERITED = re.compile(r"PYTHON.*|.*_NUM_THREADS|OPENBLAS_.*|LOKY_.*|RAY_worker_niceness")


def output(*line, **options):
    return subprocess.check_output([tool(line[0]), *map(str, line[1:])], text=True, timeout=60, **options)


@cache
def manifests(folder):
    return list(yaml.safe_load_all(output("kustomize", "build", DEPLOY / "kubernetes" / folder)))


def manifest(folder, kind, name):
    (found,) = (m for m in manifests(folder) if (m["kind"], m["metadata"]["name"]) == (kind, name))
    return found


def pods(document):
    """Every pod template in a manifest, at any depth."""
    match document:
        case {"spec": {"containers": _}}:
            return [document]
        case dict():
            return pods(list(document.values()))
        case list():
            return [pod for part in document for pod in pods(part)]
    return []


@cache
def images():
    """The environment, entrypoint and command of each stage of the Dockerfile."""
    stages = {}
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "FROM":
            parent, _, name = rest.split()
            stage = stages[name] = dict(stages.get(parent, {"ENV": {}, "ENTRYPOINT": [], "CMD": []}))
        elif instruction == "ENV":
            stage["ENV"] = stage["ENV"] | dict(pair.split("=", 1) for pair in shlex.split(rest))
        elif instruction in ("ENTRYPOINT", "CMD"):
            stage[instruction] = json.loads(rest)
    return stages


def relocated(text):
    return re.sub(r"(?<!\S)/(store|cohorts|secrets)\b", r"./\1", text)


def container(target, folder, mounts, env=(), command=None, args=None):
    """The keywords for `subprocess`. `mounts` maps paths in the container to folders."""
    image = images()[target]
    folder.mkdir()
    for path, volume in mounts.items():
        link = folder / path.lstrip("/")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(volume)
    settings = {name: relocated(value) for name, value in (image["ENV"] | dict(env)).items()}
    search = settings["PATH"].replace("/opt/prognograph/bin", str(Path(sys.executable).parent))
    settings |= {"PATH": search.replace("$PATH", os.defpath), "HOME": str(folder)}
    settings |= {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    words = [*command, *(args or [])] if command else [*image["ENTRYPOINT"], *(args or image["CMD"])]
    return {"args": [*map(relocated, words)], "env": settings, "cwd": folder}


def container_of(pod, folder, volumes):
    """As the kubelet would. `volumes` maps the names of claims and secrets to folders."""
    (spec,) = pod["spec"]["containers"]
    sources = {
        volume["name"]: volume.get("persistentVolumeClaim", {}).get("claimName")
        or volume["secret"]["secretName"]
        for volume in pod["spec"].get("volumes", [])
        if "emptyDir" not in volume
    }
    mounts = {
        m["mountPath"]: volumes[sources[m["name"]]]
        for m in spec.get("volumeMounts", [])
        if m["name"] in sources
    }
    env = {item["name"]: item["value"] for item in spec.get("env", [])}
    command, args = (
        [
            re.sub(r"\$\((\w+)\)", lambda found: env.get(found[1], found[0]), word)
            for word in spec.get(key, [])
        ]
        for key in ("command", "args")
    )
    target = spec["image"].removeprefix("prognograph-").partition(":")[0]
    return container(target, folder, mounts, env, command, args)
