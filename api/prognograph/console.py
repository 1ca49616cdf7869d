"""What `verbose=True` shows on standard error: how columns were read, and progress."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from prognograph_core.errors import printable

if TYPE_CHECKING:
    import pandas as pd

_SECONDS_BETWEEN_LINES = 20  # of progress, where there is no terminal to draw a bar on


def note(text: str) -> None:
    sys.stderr.write(printable_lines(text) + "\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], stderr: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        *(Column(printable_lines(name), overflow="fold") for name in header),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*map(printable_lines, row))
    # A column called "[bold]" or ":pill:" is a name, not markup.
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def print_columns(summary: pd.DataFrame, notes: Sequence[str] = (), stderr: bool = True) -> None:
    """`summary` is what `describe` returns."""
    missing = summary["missing"].map(
        lambda share: f"{share:.0%}" if share >= 0.01 else "<1%" if share > 0 else ""
    )
    table = summary.assign(missing=missing).reset_index()
    print_table(list(table.columns), table.to_numpy().tolist(), stderr)
    for line in notes:
        note(line)


@contextmanager
def progress_bar(description: str, shown: bool) -> Iterator[Callable[[float], None]]:
    if not shown:
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (description, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    logged = time.monotonic()

    def show(done: float) -> None:
        nonlocal logged
        bar.update(task, completed=int(1000 * done), refresh=True)
        if not console.is_terminal and time.monotonic() - logged > _SECONDS_BETWEEN_LINES:
            note(f"{description}: {done:.0%}")
            logged = time.monotonic()

    # Drawn by the caller: workers are forked, and must not inherit a lock that a drawing thread holds.
    with Progress(*columns, console=console, auto_refresh=False) as bar:
        task = bar.add_task(description, total=1000)
        yield show
        bar.update(task, completed=1000)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
