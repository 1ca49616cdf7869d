"""`prognograph whatif`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from prognograph.console import print_table
from prognograph_cli import options
from prognograph_cli.output import noted_warnings, print_json, say
from prognograph_cli.remote import open_model
from prognograph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from prognograph_core.whatif.questions import Answer


@options.keywords("horizon")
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
    server: options.ServerOption = None,
    store: options.StoreOption = options.DEFAULT_STORE,
    as_json: options.JsonOption = False,
    **keywords: Any,
) -> None:
    """Ask what follows from some evidence or an intervention, sample patients, or fill in blanks."""
    from prognograph_cli.conditions import conditions_of, settings_of

    asks = bool(given or target or patient or counterfactual or "horizon" in keywords)
    if (sample is not None) + bool(fill) + asks > 1 or (fill and do):
        raise InputError("--sample goes only with --do, and --fill with neither")
    if bool(out) != (sample is not None or bool(fill)) or (row is not None and not patient):
        raise InputError("--out goes with --sample or --fill, and --row with --patient")
    if out:
        options.check_table_output(out, fill)
    settings = settings_of(do)
    with open_model(name, version, server, store) as model, noted_warnings() as warnings:
        schema, missing = model.schema, keywords.get("missing", ())
        if out is None:
            record = None
            if patient:
                from prognograph_core.columns.inputs import without_declared

                frame = options.open_table(patient, keywords).frame([*schema.node_names, *schema.sources])
                record = _row(without_declared(frame, schema, missing), row)
            answer = model.whatif(
                do=settings,
                given=conditions_of(given),
                target=target,
                patient=record,
                counterfactual=counterfactual,
                horizon=keywords.get("horizon"),
                seed=seed,
            )
            return print_json(answer.model_dump()) if as_json else _print_answer(answer, counterfactual)
        from prognograph_core.tables import write_table

        if fill:
            source = options.open_table(fill, keywords)
            table = model.fill(source.frame(schema.input_names), seed=seed, missing=missing)
            write_table(table, out, source.verbatim(source.others(schema.input_names)))
        else:
            table = model.sample(sample or 0, do=settings, seed=seed)
            write_table(table, out)
    if as_json:
        return print_json({"model": name, "rows": len(table), "out": str(out), "warnings": warnings})
    return say(f"Wrote {len(table):,} rows to {out}")


def _row(frame: pd.DataFrame, row: int | None) -> pd.DataFrame:
    if not (1 <= row <= len(frame) if row is not None else len(frame) == 1):
        raise InputError(f"the file has {len(frame):,} rows: choose the patient with --row")
    return frame.iloc[[(row or 1) - 1]]


def _print_answer(answer: Answer, counterfactual: bool) -> None:
    for warning in answer.warnings:
        say(f"Warning: {warning}")
    tables = [table for table in (answer.outputs, answer.baseline, answer.difference) if table]
    titles = ["would have been", "as it was"] if counterfactual else ["with the intervention", "without"]
    header = [answer.target, *([*titles, "difference"] if answer.baseline else ["estimate"])]
    print_table(header, ([name, *(str(table[name]) for table in tables)] for name in answer.outputs))
    if answer.question not in ("", answer.target):
        others = ", and risk_H is the same before H" if len(answer.outputs) > 2 else ""
        say(f"p_1 is the risk of {answer.question}{others}.")
    if answer.held_fixed:
        say(f"Held fixed, as not known to follow the change: {', '.join(answer.held_fixed)}.")
    if counterfactual:
        say("This assumes that a number keeps its noise, and that a level changes as seldom as it can.")
    say("The intervals are 95% ones" + (", and assume no hidden common cause." if answer.baseline else "."))
