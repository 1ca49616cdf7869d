"""The list of commands, and the exit code for each kind of failure."""

import atexit
import gc
import sys

import typer

from prognograph.console import printable_lines
from prognograph_cli import (
    demo,
    discover,
    effect,
    graph,
    models,
    predict,
    serve,
    simulate,
    train,
    validate,
    whatif,
)
from prognograph_cli.extras import extra_with, install_line
from prognograph_cli.output import as_flags
from prognograph_core.errors import InputError, OpenQuestionsError

app = typer.Typer(
    help="Predict a clinical outcome, and learn the causal graph around it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, and so patients' values
)
for command in (
    demo.demo,
    train.describe,
    train.train,
    train.retrain,
    validate.validate,
    predict.predict,
    validate.explain,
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
    except OpenQuestionsError as error:
        _fail(printable_lines(as_flags(error.written(with_cells=sys.stderr.isatty()))), 2)
    except InputError as error:
        _fail(as_flags(str(error)), 2)
    except ModuleNotFoundError as error:  # also what a missing distribution raises
        extra = extra_with(error.name)
        if extra is None:
            raise
        extra = "all" if sys.argv[1:2] == ["demo"] else extra
        _fail(f"this needs {error.name}. Run: {install_line(extra)}", 1)
    except OSError as error:
        _fail(str(error), 1)


def _fail(message: str, code: int) -> None:
    typer.echo(f"error: {message}", err=True)
    sys.exit(code)
