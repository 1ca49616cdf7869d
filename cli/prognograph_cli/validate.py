"""`prognograph validate` and `explain`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import prognograph as pg
from prognograph.console import note, print_table
from prognograph_cli import options
from prognograph_cli.output import print_json, print_scores, print_verdict, say
from prognograph_core.errors import InputError

if TYPE_CHECKING:
    from prognograph_trainer.validation.result import Validation

NOTHING_NEW_EXIT_CODE = 3


@options.keywords("horizon", "compare", "threshold", "subgroups")
def validate(
    name: options.ModelArgument,
    files: options.TablesArgument,
    version: options.VersionOption = None,
    group: Annotated[
        str | None, typer.Option(metavar="COL", help="A site or patient, whose rows are alike. Or `none`.")
    ] = None,
    year: Annotated[
        str | None, typer.Option(metavar="COL", help="A year or date to report results by.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the whole report.")] = None,
    export: options.ExportOption = None,
    record: Annotated[
        bool, typer.Option("--record", help="Keep the result in the store, for servers to export as metrics.")
    ] = False,
    store: options.StoreOption = options.DEFAULT_STORE,
    as_json: options.JsonOption = False,
    **keywords: Any,
) -> None:
    """Test a stored model on other patients, whose outcomes are known.

    Exits 0 whatever the verdict. With --record, it exits 3 if the files hold no new patients yet.
    """
    from prognograph_trainer.cohort.as_trained import NoNewPatientsError

    if report:
        options.check_output(report, *files)
    if export:
        options.check_folder_output(export)
    model = pg.load(store, name, version)
    try:
        found = model.validate(files, group=group, year=year, record=record, **keywords)
    except NoNewPatientsError as error:
        if not record:
            raise
        note(f"Nothing to record: {error}.")
        raise typer.Exit(NOTHING_NEW_EXIT_CODE) from None
    if report:
        found.report.save(report)
    if export:
        found.report.export(export)
    if as_json:
        print_json({"name": name, "version": model.version, **found.to_dict()})
        return
    say(f"{name} version {model.version}, predicting {found.question}:")
    _print_validation(found)
    if report:
        say(f"Read the report: {report}")
    if export:
        say(f"Its tables and figures are in {export}")
    if record:
        say(
            "It is recorded."
            if found.recorded
            else "These outcomes were recorded last time, and are not again."
        )


def _print_validation(found: Validation) -> None:
    from prognograph_core.scoring.bands import threshold_name

    print_verdict(found.verdict)
    differences = {f"prognograph less {name}": metrics for name, metrics in found.differences.items()}
    print_scores({"prognograph": found.metrics} | found.baselines | differences)
    print_scores(found.calibration, "calibration of")
    if len(found.horizons) > 1:
        print_scores({name: at.metrics | at.calibration for name, at in found.horizons.items()}, "before")
    if found.thresholds:
        shares = ["flagged", "sensitivity", "specificity", "ppv", "npv"]
        rows = (
            [
                threshold_name(threshold),
                *(at[name].in_percent() if name in at else "" for name in shares),
                at["net_benefit"].written(".3f"),
            ]
            for threshold, at in found.thresholds.items()
        )
        print_table(["threshold", *shares, "net_benefit"], rows)
    for line in found.notes:
        note(line)


@options.keywords()
def explain(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table with the model's columns.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model's name.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    row: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Which patient, counted from 1 below the header.")
    ] = None,
    keep: Annotated[
        list[str] | None, options.list_option("Print these columns, such as an ID, on the page.")
    ] = None,
    version: options.VersionOption = None,
    store: options.StoreOption = options.DEFAULT_STORE,
    **keywords: Any,
) -> None:
    """Write one page on one patient: the prediction, how sure it is, and what moves it."""
    from prognograph_core.columns.inputs import predictors_of

    options.check_output(out, file)
    loaded = pg.load(store, model, version)
    table = options.open_table(file, keywords)
    kept = table.verbatim(options.items(keep))
    frame = predictors_of(table.frame(loaded.schema.input_names), loaded.schema, keywords.get("missing", ()))
    row = row or (1 if len(frame) == 1 else None)
    if row is None or row > len(frame):
        raise InputError(f"{file} has {len(frame):,} rows: choose one with --row")
    label = ", ".join(f"{name} {cells.iloc[row - 1]}" for name, cells in kept.items())
    loaded.explain(frame.iloc[[row - 1]], label=label or f"Row {row} of {file.name}").save(out)
    say(f"Wrote the explanation of row {row}, by {model} version {loaded.version}, to {out}")
