"""`prognograph predict`"""

from pathlib import Path
from typing import Annotated

import typer

from prognograph_cli.options import (
    DEFAULT_STORE,
    JsonOption,
    ServerOption,
    StoreOption,
    check_output,
    server_client,
)
from prognograph_cli.output import note, print_json, say

_ROWS_NAMED = 5
_DEADLINE_SECONDS = 3600


def predict(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="CSV or Parquet with the model's columns. Others are not read."),
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model's name.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="CSV or Parquet to write: a row for each input row.")
    ],
    version: Annotated[str | None, typer.Option(help="By default, the live one.")] = None,
    contributions: Annotated[
        bool, typer.Option("--contributions", help="Also write each input's share in the prediction.")
    ] = False,
    server: ServerOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Predict for every patient in a file."""
    from prognograph_core.tables import read_table, write_table

    check_output(out, file)
    frame = read_table(file)
    if server:
        with server_client(server) as client:
            # Identifiers and other unread columns stay on this machine.
            read = frame.filter(client.describe(model, version=version).schema.predictor_names)
            predictions = client.predict(
                model, read, timeout=_DEADLINE_SECONDS, version=version, contributions=contributions
            )
    else:
        from prognograph_core.scoring import score
        from prognograph_core.store import Store

        predictions = score(Store(store), model, frame, version, contributions)
    write_table(predictions.to_frame(), out)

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
        more = f" and {len(rows) - _ROWS_NAMED:,} more" if len(rows) > _ROWS_NAMED else ""
        note(f"warning: {column!r} has {problem}: row {', '.join(map(str, rows[:_ROWS_NAMED]))}{more}")
    return counted
