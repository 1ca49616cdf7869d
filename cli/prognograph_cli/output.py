"""Results go to standard output, and everything else to standard error."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from prognograph_core.manifest import Interval, Manifest


def say(text: str = "") -> None:
    typer.echo(_printable(text))


def note(text: str) -> None:
    typer.echo(_printable(text), err=True)


def print_json(result: object) -> None:
    typer.echo(json.dumps(result))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], stderr: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        *(Column(_printable(name), overflow="fold") for name in header), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in rows:
        table.add_row(*map(_printable, row))
    # A column called "[bold]" or ":pill:" is a name, not markup.
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def print_metrics(manifest: "Manifest") -> None:
    say(f"Cross-validated on {manifest.rows:,} rows, with 95% intervals:")
    models = {"prognograph": manifest.metrics} | manifest.baselines
    print_table(
        ["model", *manifest.metrics],
        ([name, *map(interval_text, metrics.values())] for name, metrics in models.items()),
    )


def interval_text(interval: "Interval") -> str:
    style = ".3f" if 0.01 < interval.high < 100 else ".4g"
    return f"{interval.estimate:{style}} ({interval.low:{style}} to {interval.high:{style}})"


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (description, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task(description, total=1000)
        yield lambda done: bar.update(task, completed=int(1000 * done))
        bar.update(task, completed=1000)


def _printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
