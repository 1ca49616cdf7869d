"""`prognograph predict`"""

from pathlib import Path
from typing import Annotated

import typer

from prognograph_cli.options import (
    DEFAULT_STORE,
    OUT_HELP,
    JsonOption,
    KeepOption,
    ServerOption,
    StoreOption,
    VersionOption,
    check_table_output,
    items,
)
from prognograph_cli.output import note, print_json, say
from prognograph_cli.reading import DEFAULT_READING, reads_tables
from prognograph_cli.remote import TABLE_SECONDS, server_client
from prognograph_core.tables.layout import Reading

_ROWS_NAMED = 5


@reads_tables
def predict(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table with the model's columns. Others are not read.")
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model's name.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help=f"{OUT_HELP}, with a row for each input row.")],
    keep: KeepOption = None,
    version: VersionOption = None,
    contributions: Annotated[
        bool, typer.Option("--contributions", help="Also write each input's share in the prediction.")
    ] = False,
    server: ServerOption = None,
    store: StoreOption = DEFAULT_STORE,
    reading: Reading = DEFAULT_READING,
    as_json: JsonOption = False,
) -> None:
    """Predict for every patient in a file."""
    from prognograph_core.columns.cells import MISSING_TEXT
    from prognograph_core.tables import TableFile, write_table

    check_table_output(out, file)
    table = TableFile(file, reading)
    kept = table.verbatim(items(keep))
    if server:
        with server_client(server) as client:
            # Identifiers and other unread columns stay on this machine.
            frame = table.frame(client.describe(model, version=version).schema.predictor_names)
            predictions = client.predict(
                model, frame, timeout=TABLE_SECONDS, version=version, contributions=contributions
            )
    else:
        from prognograph_core.store import Store
        from prognograph_core.stored_scoring import score

        models = Store(store)
        version = version or models.live_version(model)
        frame = table.frame(models.read(model, version).manifest.columns.predictor_names)
        predictions = score(models, model, frame, version, contributions)
    write_table(predictions.to_frame(), out, kept)

    if len(blank := frame.index[(frame.isna() | frame.isin(MISSING_TEXT)).all(axis=1)] + 1):
        note(f"warning: every predictor is blank, so the prediction is no one's own: {_rows(blank.tolist())}")
    flags = {
        "unseen_levels": _warn(
            predictions.unseen_levels, "a level unseen or rare in training, read as missing"
        ),
        "out_of_range": _warn(predictions.out_of_range, "a value far outside the training range"),
    }
    if as_json:
        print_json(
            {
                "model": model,
                "version": predictions.version,
                "rows": len(predictions),
                "out": str(out),
                **flags,
            }
        )
    else:
        say(f"Wrote {len(predictions):,} predictions from {model} version {predictions.version} to {out}")


def _warn(flagged: dict[str, list[int]], problem: str) -> dict[str, list[int]]:
    """Returns the rows counted from 1, as they are told."""
    counted = {column: [row + 1 for row in rows] for column, rows in flagged.items()}
    for column, rows in counted.items():
        note(f"warning: {column!r} has {problem}: {_rows(rows)}")
    return counted


def _rows(rows: list[int]) -> str:
    more = f" and {len(rows) - _ROWS_NAMED:,} more" if len(rows) > _ROWS_NAMED else ""
    return f"row {', '.join(map(str, rows[:_ROWS_NAMED]))}{more}"
