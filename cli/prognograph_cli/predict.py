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
    model: Annotated[str, typer.Option(metavar="NAME", help="The model, whose live version is used.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="CSV or Parquet to write: a row for each input row.")
    ],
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
            read = frame.filter(client.describe(model).schema.predictor_names)
            predictions = client.predict(model, read, timeout=_DEADLINE_SECONDS)
    else:
        from prognograph_core.scoring import score
        from prognograph_core.store import Store

        predictions = score(Store(store), model, frame)
    write_table(predictions.to_frame(), out)

    unseen = {column: [row + 1 for row in rows] for column, rows in predictions.unseen_levels.items()}
    for column, rows in unseen.items():
        more = f" and {len(rows) - _ROWS_NAMED:,} more" if len(rows) > _ROWS_NAMED else ""
        named = ", ".join(map(str, rows[:_ROWS_NAMED]))
        note(
            f"warning: {column!r} has a level unseen or rare in training, read as missing: row {named}{more}"
        )
    if as_json:
        summary = {"model": model, "version": predictions.version, "rows": len(predictions)}
        print_json(summary | {"out": str(out), "unseen_levels": unseen})
    else:
        say(f"Wrote {len(predictions):,} predictions from {model} version {predictions.version} to {out}")
