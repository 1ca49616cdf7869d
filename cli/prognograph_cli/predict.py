"""`prognograph predict`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from prognograph_cli import options
from prognograph_cli.output import noted_warnings, print_json, say
from prognograph_cli.remote import open_model


@options.keywords("horizon")
def predict(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table with the model's columns. Others are not read.")
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model's name.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help=f"{options.OUT_HELP}, with a row for each input row.")
    ],
    keep: options.KeepOption = None,
    version: options.VersionOption = None,
    contributions: Annotated[
        bool, typer.Option("--contributions", help="Also write each input's share in the prediction.")
    ] = False,
    server: options.ServerOption = None,
    store: options.StoreOption = options.DEFAULT_STORE,
    as_json: options.JsonOption = False,
    **keywords: Any,
) -> None:
    """Predict for every patient in a file. `--horizon all` gives the whole curve of risk."""
    from prognograph_core.tables import write_table

    options.check_table_output(out, file)
    table = options.open_table(file, keywords)
    kept = table.verbatim(options.items(keep))
    with open_model(model, version, server, store) as predictor, noted_warnings():
        found = predictor.predictions(
            table.frame(predictor.schema.input_names), contributions=contributions, **keywords
        )
    write_table(found.to_frame(), out, kept)
    if as_json:
        flags = {
            "unseen_levels": _from_one(found.unseen_levels),
            "out_of_range": _from_one(found.out_of_range),
            "blank": _from_one(found.blank),
        }
        print_json(
            {
                "model": model,
                "version": found.version,
                "rows": len(found),
                "out": str(out),
                "question": found.question,
                **flags,
            }
        )
    else:
        say(f"Wrote {len(found):,} predictions from {model} version {found.version} to {out}")
        say(f"They are of {found.question}.")
        if "band" in found.columns:
            say("The column band is how many of the model's thresholds the risk reaches: see `models show`.")
        if "horizon" in keywords:
            say("A column risk_H is the same before H, and risk_H_ENDING is the risk of that ending instead.")


def _from_one(flagged: dict[str, list[int]]) -> dict[str, list[int]]:
    return {column: [row + 1 for row in rows] for column, rows in flagged.items()}
