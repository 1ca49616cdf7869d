"""The list of commands, and the exit code for each kind of failure."""

import atexit
import gc
import sys

import typer

from prognograph_cli import (
    demo,
    discover,
    effect,
    graph,
    models,
    predict,
    retrain,
    serve,
    simulate,
    train,
    whatif,
)
from prognograph_core.errors import InputError

_EXTRAS = {
    "train": (
        "jinja2",
        "joblib",
        "onnx",
        "psutil",
        "ray",
        "scipy",
        "sklearn",
        "threadpoolctl",
        "torch",
        "yaml",
    ),
    "server": ("grpc_health", "grpc_reflection", "onnxruntime", "prometheus_client", "uvloop"),
    "all": ("causaldata",),
}

app = typer.Typer(
    help="Predict a clinical outcome, and learn the causal graph around it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, and so patients' values
)
for command in (
    demo.demo,
    train.train,
    retrain.retrain,
    predict.predict,
    serve.serve,
    graph.graph,
    whatif.whatif,
    discover.discover,
    effect.effect,
    simulate.simulate,
):
    app.command(context_settings=serve.SETTINGS if command is serve.serve else None)(command)
app.add_typer(models.app, name="models")


def main() -> None:
    # Importing torch and the rest makes a million objects that last. Searching them for garbage as
    # they load, and again at exit, would take a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="prognograph")
    except InputError as error:
        _fail(str(error), 2)
    except ModuleNotFoundError as error:  # also what a missing distribution raises
        extra = next((extra for extra, modules in _EXTRAS.items() if error.name in modules), None)
        if extra is None:
            raise
        if sys.argv[1:2] == ["demo"]:
            extra = "all"
        _fail(f'this needs {error.name}. In the checkout, run: pip install ".[{extra}]"', 1)
    except OSError as error:
        _fail(str(error), 1)


def _fail(message: str, code: int) -> None:
    typer.echo(f"error: {message}", err=True)
    sys.exit(code)
