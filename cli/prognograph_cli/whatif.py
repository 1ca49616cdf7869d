"""`prognograph whatif`"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from prognograph_cli import options
from prognograph_cli.output import note, print_json, print_table, say
from prognograph_cli.reading import DEFAULT_READING, reads_tables
from prognograph_cli.remote import TABLE_SECONDS, server_client
from prognograph_core.errors import InputError
from prognograph_core.tables.layout import Reading

if TYPE_CHECKING:
    from prognograph_core.columns.cells import Cell
    from prognograph_core.whatif.questions import Answer


@reads_tables
def whatif(
    name: options.ModelArgument,
    do: Annotated[list[str] | None, typer.Option(metavar="COL=VALUE,...", help="Set these values.")] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=VALUE,...", help="Who is meant: sex=female, 'ward=a|b' or 'age>=65'."),
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="By default, the outcome.")] = None,
    patient: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with the patient's record.")
    ] = None,
    row: Annotated[int | None, typer.Option(help="The patient's row in it, from 1.")] = None,
    counterfactual: Annotated[
        bool,
        typer.Option(
            "--counterfactual", help="Take what is given as what happened, and ask what would have."
        ),
    ] = False,
    sample: Annotated[
        int | None, typer.Option(metavar="ROWS", help="Write synthetic patients to --out.")
    ] = None,
    fill: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write this table to --out, with its blanks filled.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=f"{options.OUT_HELP}.")] = None,
    seed: options.SeedOption = 0,
    version: options.VersionOption = None,
    reading: Reading = DEFAULT_READING,
    server: options.ServerOption = None,
    store: options.StoreOption = options.DEFAULT_STORE,
    as_json: options.JsonOption = False,
) -> None:
    """Ask what follows from some evidence or an intervention, sample patients, or fill in blanks."""
    from prognograph_cli.conditions import conditions_of, settings_of
    from prognograph_core.whatif.questions import Question

    asks = bool(given or target or patient or counterfactual)
    if (sample is not None) + bool(fill) + asks > 1 or (fill and do):
        raise InputError("--sample goes only with --do, and --fill with neither")
    if bool(out) != (sample is not None or bool(fill)) or (row is not None and not patient):
        raise InputError("--out goes with --sample or --fill, and --row with --patient")
    if out:
        options.check_table_output(out, fill)
    settings = settings_of(do)
    with _model(name, version, server, store) as model:
        if out is None:
            record = _record(patient, row, model.names, reading) if patient else {}
            answer = model.ask(Question(target, conditions_of(given), settings, record, counterfactual, seed))
            return print_json(answer.model_dump()) if as_json else _print_answer(answer, counterfactual)
        from prognograph_core.tables import TableFile, write_table
        from prognograph_core.whatif.filled_tables import with_filled

        warnings: list[str] = []
        if fill:
            source = TableFile(fill, reading)
            frame, kept = source.frame(model.names[:-1]), source.verbatim(source.others(model.names[:-1]))
            table = with_filled(frame, model.fill(frame, seed))
        else:
            (table, warnings), kept = model.sample(sample, settings, seed), None
    write_table(table, out, kept)
    for warning in warnings:
        note(f"warning: {warning}")
    if as_json:
        return print_json({"model": name, "rows": len(table), "out": str(out), "warnings": warnings})
    return say(f"Wrote {len(table):,} rows to {out}")


class _Model(NamedTuple):
    names: tuple[str, ...]
    ask: Any
    sample: Any
    fill: Any


@contextmanager
def _model(name: str, version: str | None, server: str | None, store: Path) -> Iterator[_Model]:
    if server:
        with server_client(server, TABLE_SECONDS) as client:
            described = client.describe(name, version=version)
            calls = (client.whatif, client.sample, client.fill)
            yield _Model(
                described.schema.node_names, *(partial(own, name, version=described.version) for own in calls)
            )
    else:
        from prognograph_core.store import Store
        from prognograph_core.whatif.stored import StoredNetwork

        network = StoredNetwork(Store(store), name, version)
        yield _Model(network.schema.node_names, network.ask, network.sample, network.fill)


def _record(file: Path, row: int | None, names: tuple[str, ...], reading: Reading) -> dict[str, "Cell"]:
    from prognograph_core.columns.frames import frame_values
    from prognograph_core.tables import TableFile

    frame = TableFile(file, reading).frame(names)
    if not (1 <= row <= len(frame) if row is not None else len(frame) == 1):
        raise InputError(f"{file} has {len(frame):,} rows: choose the patient with --row")
    if absent := [name for name in names[:-1] if name not in frame]:
        note(f"warning: {file} lacks {', '.join(absent)}, so that is taken as unknown.")
    place = (row or 1) - 1
    return {name: next(iter(cells[place : place + 1])) for name, cells in frame_values(frame).items()}


def _print_answer(answer: "Answer", counterfactual: bool) -> None:
    for warning in answer.warnings:
        say(f"Warning: {warning}")
    tables = [table for table in (answer.outputs, answer.baseline, answer.difference) if table]
    titles = ["would have been", "as it was"] if counterfactual else ["with the intervention", "without"]
    header = [answer.target, *([*titles, "difference"] if answer.baseline else ["estimate"])]
    print_table(header, ([name, *(str(table[name]) for table in tables)] for name in answer.outputs))
    if counterfactual:
        say("This assumes that a number keeps its noise, and that a level changes as seldom as it can.")
    say(
        "The 95% intervals take the graph as right"
        + (", with no hidden common cause." if answer.baseline else ".")
    )
