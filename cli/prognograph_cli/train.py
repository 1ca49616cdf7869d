"""`prognograph train`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from prognograph_cli import options
from prognograph_cli.output import print_columns, print_json, print_metrics, progress_bar, say
from prognograph_cli.reading import DEFAULT_READING, reads_tables
from prognograph_core.errors import InputError
from prognograph_core.tables.layout import Reading

if TYPE_CHECKING:
    from prognograph_core.columns.study import Study

_SCORES = ("metrics", "baselines", "differences", "calibration", "forward")


@reads_tables
def train(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=options.TABLE_HELP)],
    outcome: Annotated[str, typer.Option(metavar="COL", help="The column to predict.")],
    name: Annotated[str | None, typer.Option(help="The model's name. By default, the first file's.")] = None,
    features: options.FeaturesOption = None,
    ignore: options.IgnoreOption = None,
    categorical: options.CategoricalOption = None,
    numeric: options.NumericOption = None,
    allow: Annotated[
        list[str] | None, options.list_option("Keep these, though they seem to give the outcome away.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="The time to the event, or to leaving.")
    ] = None,
    horizon: Annotated[
        str | None,
        typer.Option(metavar="H|median", help="Predict the event before this time, in --time's units."),
    ] = None,
    event: options.EventOption = None,
    censored: Annotated[
        list[str] | None, options.list_option("The values that mean lost to follow-up. Any others compete.")
    ] = None,
    competing: Annotated[
        bool, typer.Option("--competing", help="Leaving rules the event out, as discharge alive does.")
    ] = False,
    year: Annotated[
        str | None, typer.Option(metavar="COL", help="A year or date: also test each year on those before.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COL", help="A patient or site, whose rows stay in one fold.")
    ] = None,
    subgroups: Annotated[
        list[str] | None, options.list_option("Also report results by these columns.")
    ] = None,
    knowledge: options.KnowledgeOption = None,
    graph: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Use exactly the edges of this .json or .dagitty graph."),
    ] = None,
    preset: Annotated[
        Literal["default", "paper"], typer.Option(help="`paper` is the published model, and slow.")
    ] = "default",
    baselines: Annotated[
        list[str] | None,
        options.list_option("Models to compare with, `all` or `none`. By default, linear,boosting."),
    ] = None,
    kappa: Annotated[
        list[str] | None,
        options.list_option("Weights of the outcome loss to try. By default, 0.1,0.25,0.5,0.75,0.9."),
    ] = None,
    folds: Annotated[int, typer.Option(help="Folds of cross-validation.")] = 10,
    ray: options.RayOption = None,
    device: options.DeviceOption = "auto",
    seed: options.SeedOption = 0,
    store: options.StoreOption = options.DEFAULT_STORE,
    reading: Reading = DEFAULT_READING,
    as_json: options.JsonOption = False,
) -> None:
    """Train an outcome model and its causal graph, and add them to the store."""
    from prognograph_core.bundles.bundle import REPORT_FILE
    from prognograph_core.store import Store
    from prognograph_core.tables import read_tables
    from prognograph_trainer.cohort import build_cohort
    from prognograph_trainer.discovery.knowledge_files import read_knowledge

    models = Store(store)
    name = name or re.sub(r"[^A-Za-z0-9_-]+", "-", files[0].name.split(".")[0]).strip("-_")[:64] or "model"
    models.check_writable(name)
    known = read_knowledge(knowledge, graph)
    study = _study(
        time=time,
        horizon=horizon,
        competing=competing,
        year=year,
        group=group,
        event=options.items(event),
        censored=options.items(censored),
        subgroups=options.items(subgroups),
    )
    choices = options.column_choices(features, ignore, numeric, categorical, allow)
    cohort = build_cohort(read_tables(files, reading), outcome, choices, study)
    print_columns(cohort.predictors, cohort)

    from prognograph_trainer import pipeline
    from prognograph_trainer.baselines import BASELINES
    from prognograph_trainer.tuning.settings import TrainSettings

    compared = options.items(baselines) or TrainSettings.baselines
    if compared in (("all",), ("none",)):
        compared = tuple(BASELINES) if compared == ("all",) else ()
    kappas = _numbers(options.items(kappa)) or TrainSettings.kappas
    settings = TrainSettings(
        preset, kappas, folds, compared, seed, known, device=device, ray=ray, checkpoints=models.root
    )
    with progress_bar("Training") as progress:
        bundle = pipeline.train(cohort, settings, progress)
    version = models.publish(name, bundle)

    path, live = models.path(name, version), models.live_version(name) == version
    if as_json:
        scores = bundle.manifest.model_dump(mode="json", include={*_SCORES, "kappa", "study"})
        print_json({"name": name, "version": version, "path": str(path), "live": live, **scores})
        return
    print_metrics(bundle.manifest)
    parents = ", ".join(bundle.graph.related("parents", outcome))
    say(f"Parents of {outcome} in the graph: {parents or 'none found'}")
    say(f"Saved {name} version {version} (κ = {bundle.manifest.kappa}) in {path}")
    say(f"Read its report: {path / REPORT_FILE}")
    say(
        "It is live."
        if live
        else f"To serve it: prognograph models promote {name} {version} --store {models.root}"
    )


def _study(**fields: object) -> "Study":
    from pydantic import ValidationError

    from prognograph_core.columns.study import Study

    try:
        return Study.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"]:
            raise InputError(f"--horizon takes a number or `median`, not {fields['horizon']!r}") from None
        raise InputError(first["msg"].removeprefix("Value error, ")) from None


def _numbers(items: tuple[str, ...]) -> tuple[float, ...]:
    try:
        return tuple(map(float, items))
    except ValueError:
        raise InputError(f"--kappa takes numbers, not {','.join(items)!r}") from None
