"""Which extra has a missing module, and how to install it."""

import json

_EXTRAS = {
    "train": (
        "jinja2",
        "joblib",
        "lightgbm",
        "onnx",
        "psutil",
        "ray",
        "scipy",
        "sklearn",
        "threadpoolctl",
        "torch",
        "yaml",
    ),
    "server": (
        "aiohttp",
        "grpc_health",
        "grpc_reflection",
        "jiter",
        "onnxruntime",
        "prometheus_client",
        "uvloop",
    ),
    "all": ("causaldata",),
}


def extra_with(module: str | None) -> str | None:
    return next((extra for extra, modules in _EXTRAS.items() if module in modules), None)


def install_line(extra: str) -> str:
    """From wherever this copy came from, as the name is not on PyPI."""
    from importlib.metadata import distribution

    origin = json.loads(distribution("prognograph").read_text("direct_url.json") or "{}")
    if not origin or origin.get("dir_info", {}).get("editable"):
        return f'pip install ".[{extra}]", in the checkout'
    vcs = origin.get("vcs_info")
    url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
    url = url.replace("+file:///", "+file://localhost/")  # older versions of pip want a host
    return f'pip install "prognograph[{extra}] @ {url}"'
