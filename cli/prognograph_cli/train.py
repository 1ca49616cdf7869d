"""`prognograph train`"""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from prognograph_cli.options import DEFAULT_STORE, JsonOption, StoreOption
from prognograph_cli.output import note, print_json, print_metrics, print_table, progress_bar, say
from prognograph_core.errors import InputError

if TYPE_CHECKING:
    from prognograph_trainer.cohort import Cohort


def _list_option(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="A,B", help=text, show_default=False)
    return option


def train(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="CSV or Parquet, one row for each patient.")
    ],
    outcome: Annotated[str, typer.Option(metavar="COL", help="The column to predict.")],
    name: Annotated[str | None, typer.Option(help="The model's name. By default, the first file's.")] = None,
    features: Annotated[list[str] | None, _list_option("Use only these columns.")] = None,
    ignore: Annotated[
        list[str] | None, _list_option("Leave these out: anything known only after the outcome.")
    ] = None,
    categorical: Annotated[
        list[str] | None, _list_option("Read these as categories, even if coded as numbers.")
    ] = None,
    numeric: Annotated[list[str] | None, _list_option("Read these as quantities.")] = None,
    preset: Annotated[
        Literal["default", "paper"], typer.Option(help="`paper` is the published model, and slow.")
    ] = "default",
    baselines: Annotated[
        list[str] | None,
        _list_option("Models to compare with, `all` or `none`. By default, linear,boosting."),
    ] = None,
    kappa: Annotated[
        list[str] | None,
        _list_option("Weights of the outcome loss to try. By default, 0.1,0.25,0.5,0.75,0.9."),
    ] = None,
    folds: Annotated[int, typer.Option(help="Folds of cross-validation.")] = 10,
    ray: Annotated[
        str | None, typer.Option(metavar="local|ADDRESS", help="Run on a private or an existing Ray cluster.")
    ] = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="`auto` takes a GPU if there is one.")
    ] = "auto",
    seed: Annotated[int, typer.Option(help="The same seed repeats a run.")] = 0,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Train an outcome model and its causal graph, and add them to the store."""
    from prognograph_core.store import Store
    from prognograph_core.tables import read_tables

    models = Store(store)
    name = name or re.sub(r"[^A-Za-z0-9_-]+", "-", files[0].name.split(".")[0]).strip("-_")[:64] or "model"
    models.check_writable(name)
    table = read_tables(files)

    from prognograph_trainer.cohort import ColumnChoices, build_cohort

    cohort = build_cohort(
        table, outcome, ColumnChoices(*map(_items, (features, ignore, numeric, categorical)))
    )
    print_columns(cohort)

    from prognograph_trainer import pipeline
    from prognograph_trainer.baselines import BASELINES
    from prognograph_trainer.tuning.settings import TrainSettings

    compared = _items(baselines) or TrainSettings.baselines
    if compared in (("all",), ("none",)):
        compared = tuple(BASELINES) if compared == ("all",) else ()
    kappas = _numbers(_items(kappa)) or TrainSettings.kappas
    settings = TrainSettings(preset, kappas, folds, compared, seed, device=device, ray=ray)
    with progress_bar("Training") as progress:
        bundle = pipeline.train(cohort, settings, progress)
    version = models.publish(name, bundle)

    path, live = models.path(name, version), models.live_version(name) == version
    if as_json:
        scores = bundle.manifest.model_dump(include={"metrics", "baselines", "kappa"})
        print_json({"name": name, "version": version, "path": str(path), "live": live, **scores})
        return
    print_metrics(bundle.manifest)
    parents = ", ".join(bundle.graph.related("parents", outcome))
    say(f"Parents of {outcome} in the graph: {parents or 'none found'}")
    say(f"Saved {name} version {version} (κ = {bundle.manifest.kappa}) in {path}")
    say(
        "It is live."
        if live
        else f"To serve it: prognograph models promote {name} {version} --store {models.root}"
    )


def print_columns(cohort: "Cohort") -> None:
    outcome = cohort.schema.outcome
    kinds = {column.name: column.kind for column in cohort.schema.predictors}
    missing = {
        name: f"{share:.0%}" if share >= 0.01 else "<1%"
        for name, share in cohort.missing_shares().items()
        if share
    }
    rows = [
        [name, kinds.get(name, "left out"), missing.get(name, ""), text]
        for name, text in cohort.notes.items()
    ]
    classes = ", ".join(f"{level} ({count:,} rows)" for level, count in cohort.class_counts().items())
    rows.append([outcome.name, "outcome", "", f"classes {classes}" if classes else "a number"])
    print_table(["column", "type", "missing", "note"], rows, stderr=True)
    if cohort.rows_without_outcome:
        note(f"{cohort.rows_without_outcome:,} rows have no outcome and are left out.")


def _items(options: list[str] | None) -> tuple[str, ...]:
    """Read each use of an option as a CSV line, so that a name with a comma can be quoted."""
    return tuple(
        item.strip()
        for line in csv.reader(options or [], skipinitialspace=True)
        for item in line
        if item.strip()
    )


def _numbers(items: tuple[str, ...]) -> tuple[float, ...]:
    try:
        return tuple(map(float, items))
    except ValueError:
        raise InputError(f"--kappa takes numbers, not {','.join(items)!r}") from None
