"""`prognograph describe`, `train` and `retrain`"""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import prognograph as pg
from prognograph.console import note, print_columns
from prognograph_cli import options
from prognograph_cli.output import as_flags, decision_json, print_decision, print_json, print_metrics, say
from prognograph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

KEPT_EXIT_CODE = 3
_PRINTED_FIELDS = {
    "metrics",
    "baselines",
    "differences",
    "calibration",
    "forward",
    "kappa",
    "blend",
    "study",
    "horizons",
    "curve",
    "verdict",
    "thresholds",
}
_STUDY = ("time", "horizon", "entry", "weight", "event", "censored", "competing", "year", "group")
_TUNING = ("knowledge", "assumptions", "preset", "baselines", "kappa", "folds", "ray", "device", "seed")


@options.keywords(*options.COLUMNS, *_STUDY, "knowledge", "assumptions")
def describe(
    files: options.TablesArgument,
    outcome: Annotated[str | None, typer.Option(metavar="COL", help="Also ask what training would.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.yaml", help="Draft a file for --knowledge.")
    ] = None,
    as_json: options.JsonOption = False,
    **keywords: Any,
) -> None:
    """Show each column as training would read it, and every open question."""
    summary = pg.describe(files, outcome, out=out, **keywords)
    questions = summary.attrs["questions"]
    if as_json:
        columns = summary.assign(question=summary["question"].map(as_flags)).reset_index()
        asked = [{"column": question.column, "text": as_flags(question.text)} for question in questions]
        print_json({"columns": json.loads(columns.to_json(orient="records")), "questions": asked})
        return
    print_columns(summary.drop(columns="question"), summary.attrs["notes"], stderr=False)
    if questions:
        say("Open questions. The table shows the columns as if each had its likeliest answer.")
    for number, question in enumerate(questions, 1):
        say(f"{number}. {as_flags(question.written(with_cell=sys.stdout.isatty()))}.")


@options.keywords(*options.COLUMNS, *_STUDY, "subgroups", "threshold", *_TUNING)
def train(
    files: options.TablesArgument,
    outcome: Annotated[
        str | None, typer.Option(metavar="COL", help="The column to predict, unless --knowledge says.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The model's name. By default, the first file's.")] = None,
    graph: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Use exactly the edges of this .json or .dagitty graph."),
    ] = None,
    export: options.ExportOption = None,
    out_of_fold: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"{options.OUT_HELP}, with each row's cross-validated prediction."),
    ] = None,
    keep: Annotated[
        list[str] | None, options.list_option("Copy these, such as an ID, to --out-of-fold.")
    ] = None,
    store: options.StoreOption = options.DEFAULT_STORE,
    as_json: options.JsonOption = False,
    **keywords: Any,
) -> None:
    """Train an outcome model and its causal graph, and add them to the store."""
    from prognograph_core.bundles.bundle import REPORT_FILE
    from prognograph_core.store import Store
    from prognograph_core.tables import write_table

    models = Store(store)
    name = name or re.sub(r"[^A-Za-z0-9_-]+", "-", files[0].name.split(".")[0]).strip("-_")[:64] or "model"
    models.check_writable(name)
    if export:
        options.check_folder_output(export)
    if out_of_fold:
        options.check_table_output(out_of_fold, *files)
    elif keep:
        raise InputError("--keep needs --out-of-fold")
    kept = _kept_columns(files, options.items(keep), keywords) if keep else None
    model = pg.fit(files, outcome, graph=graph, checkpoints=models.root, verbose=True, **keywords)
    path = model.save(store, name)
    version = path.name
    live = models.pointer(name).served == version
    if export and model.report:
        model.report.export(export)
    if out_of_fold and model.out_of_fold is not None:
        rows = model.out_of_fold.index
        numbered = model.out_of_fold.set_axis(rows + 1).reset_index(names="row")
        write_table(numbered, out_of_fold, None if kept is None else kept.iloc[rows].reset_index(drop=True))
    if as_json:
        scores = model.manifest.model_dump(mode="json", include=_PRINTED_FIELDS)
        print_json(
            {
                "name": name,
                "version": version,
                "path": str(path),
                "live": live,
                "question": model.manifest.question,
                **scores,
            }
        )
        return
    print_metrics(model.manifest)
    outcome = model.schema.outcome.name
    parents = ", ".join(
        e.source for e in model.graph.edges if e.directed and e.target == outcome and e.is_stable
    )
    say(f"Parents of {outcome} that most resamples find: {parents or 'none'}")
    say(f"Saved {name} version {version} (κ = {model.manifest.kappa}) in {path}")
    say(f"Read its report: {path / REPORT_FILE}")
    promotion = f"prognograph models promote {name} {version} --store {models.root}"
    if live:
        say("It is live.")
    elif model.manifest.is_usable:
        say(f"To serve it: {promotion}")
    else:
        say(f"No server offers it, because of its verdict. To serve it all the same: {promotion}")


def _kept_columns(files: list[Path], names: tuple[str, ...], keywords: dict[str, Any]) -> pd.DataFrame:
    import pandas as pd

    from prognograph.arguments import distinct_parts
    from prognograph_trainer.discovery.knowledge import read_knowledge

    known = read_knowledge(keywords.get("knowledge"))
    return pd.concat(
        options.open_table(file, dict(keywords), known).verbatim(names) for file in distinct_parts(files)
    )


@options.keywords("accept", "ray", "device")
def retrain(
    name: options.ModelArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="All cohorts so far, old and new.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be done, and change nothing.")
    ] = False,
    store: options.StoreOption = options.DEFAULT_STORE,
    as_json: options.JsonOption = False,
    **keywords: Any,
) -> None:
    """Test the live model on new patients, and promote a recalibrated or retrained one if it is not worse.

    Exits 0 if it promoted or had nothing to do, 3 if it kept the live model, and 1 or 2 if it failed.
    """
    decision = pg.retrain(store, name, files, dry_run=dry_run, verbose=True, **keywords)
    if as_json:
        print_json({"name": name, "dry_run": dry_run, **decision_json(decision)})
    elif decision.action == "unchanged":
        say(f"Nothing to do: {decision.reason}. Version {decision.live} is live.")
    else:
        print_decision(decision, dry_run)
    if decision.action == "failed":
        note(f"error: {decision.reason}")
    raise typer.Exit({"promoted": 0, "unchanged": 0, "kept": KEPT_EXIT_CODE}.get(decision.action, 1))
