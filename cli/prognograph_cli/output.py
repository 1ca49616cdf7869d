"""Results go to standard output, and everything else to standard error."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from prognograph_core.errors import printable

if TYPE_CHECKING:
    from prognograph_core.bundles.decisions import Decision
    from prognograph_core.bundles.manifest import Manifest
    from prognograph_core.graphs.edges import Edge
    from prognograph_core.intervals import Metrics
    from prognograph_trainer.cohort import Cohort, TypedTable

_NOTABLE_PSI = 0.1
_SECONDS_BETWEEN_LINES = 20  # of progress, where there is no terminal to draw a bar on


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


def print_columns(table: "TypedTable", cohort: "Cohort | None" = None) -> None:
    kinds = {column.name: column.kind for column in table.columns}
    missing = {
        name: f"{share:.0%}" if share >= 0.01 else "<1%"
        for name, share in table.missing_shares().items()
        if share
    }
    rows = [
        [name, kinds.get(name, "left out"), missing.get(name, ""), text] for name, text in table.notes.items()
    ]
    if cohort:
        classes = ", ".join(f"{level} ({count:,} rows)" for level, count in cohort.class_counts().items())
        rows.append(
            [cohort.outcome_column.name, "outcome", "", f"classes {classes}" if classes else "a number"]
        )
    print_table(["column", "type", "missing", "note"], rows, stderr=True)
    for line in cohort.notes if cohort else ():
        note(line)


def print_edges(edges: Iterable["Edge"], outcome: str | None = None) -> None:
    """The outcome's come first, and then the most stable."""
    edges = sorted(edges, key=lambda edge: (edge.target != outcome, -(edge.stability or 0), -edge.weight))
    rows = (
        [e.source, "->" if e.directed else "--", e.target, f"{e.weight:.2f}"]
        + ["" if share is None else f"{share:.0%}" for share in (e.stability, e.direction_stability)]
        for e in edges
    )
    print_table(["from", "", "to", "weight", "found in resamples", "pointing this way"], rows)
    if not all(edge.directed for edge in edges):
        note("An edge marked -- could point either way.")
    note("Edges learnt from observational data are leads to check, not proof of cause.")


def print_metrics(manifest: "Manifest") -> None:
    say(f"Cross-validated on {manifest.rows:,} rows, with 95% intervals:")
    _print_scores({"prognograph": manifest.metrics} | manifest.baselines)
    if forward := manifest.forward:
        say(
            "Trained on earlier years and tested on the next, "
            f"from {min(forward.years)} to {max(forward.years)}:"
        )
        _print_scores({"prognograph": forward.metrics} | forward.baselines)


def print_decision(decision: "Decision") -> None:
    if (evidence := decision.evidence) and evidence.candidates:
        say(f"On {evidence.new_rows:,} new patients, none of whom a model was fitted on when it was scored:")
        _print_scores({name: candidate.metrics for name, candidate in evidence.candidates.items()})
        for output, fit in evidence.live_calibration.items():
            say(
                f"The live model's {output} has calibration slope "
                f"{fit['slope']} and intercept {fit['intercept']}."
            )
        drifted = [
            f"{name} ({own.psi:.2f})" for name, own in evidence.drift.items() if own.psi >= _NOTABLE_PSI
        ]
        say(f"Columns that drifted, with their stability index: {', '.join(drifted) or 'none'}")
        for word, edges in (("came", evidence.edges_added), ("went", evidence.edges_removed)):
            if edges:
                say(f"Edges that {word}: {', '.join(f'{source} -> {target}' for source, target in edges)}")
    verb = {"promoted": "Promoted", "rolled_back": "Rolled back to"}.get(decision.action, "Kept")
    say(f"{verb} version {decision.live}: {decision.reason}.")


def _print_scores(models: Mapping[str, "Metrics"]) -> None:
    header = ["model", *next(iter(models.values()))]
    print_table(header, ([name, *map(str, metrics.values())] for name, metrics in models.items()))


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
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


def _printable(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
