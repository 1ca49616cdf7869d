"""`prognograph models`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prognograph.console import note, print_table
from prognograph_cli.options import DEFAULT_STORE, JsonOption, ModelArgument, StoreOption, check_output
from prognograph_cli.output import as_flags, decision_json, print_json, print_metrics, print_verdict, say
from prognograph_core.errors import NotFoundError

if TYPE_CHECKING:
    from prognograph_core.store import Store
    from prognograph_core.store.survey import Damage, Survey

app = typer.Typer(
    help="List, verify and move models, and choose which version is live.", no_args_is_help=True
)

ReasonOption = Annotated[str, typer.Option(help="Why, for the record.")]


@app.command("list")
def list_models(store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """List the store's models and their versions."""
    models = _open(store)
    surveys = {name: models.survey(name) for name in models.names()}
    for name, found in surveys.items():
        _note_damage(name, found)
    pointers = {name: found.pointer for name, found in surveys.items()}
    if as_json:
        listed = [
            {"name": name, "live": pointer.served, "versions": models.versions(name)}
            for name, pointer in pointers.items()
        ]
        print_json({"models": listed})
    else:
        rows = (
            [
                name,
                pointer.served or ("retired" if pointer.retired else "none"),
                ", ".join(models.versions(name)),
            ]
            for name, pointer in pointers.items()
        )
        print_table(["name", "live", "versions"], rows)


@app.command()
def show(
    name: ModelArgument,
    version: Annotated[str | None, typer.Argument(help="By default, the live one.")] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Show a version's columns and metrics."""
    from prognograph_core.bundles.bundle import REPORT_FILE

    models = _open(store)
    version = version or models.live_version(name)
    bundle = models.read(name, version)
    found = models.survey(name)
    _note_damage(name, found)
    decisions = found.history
    manifest = bundle.manifest
    checked = found.last_validation(version)
    if as_json:
        history = [decision_json(decision) for decision in decisions]
        print_json(
            {
                "name": name,
                "version": version,
                "question": manifest.question,
                **manifest.model_dump(mode="json"),
                "decisions": history,
                "validation": checked and checked.model_dump(mode="json"),
            }
        )
        return
    schema = manifest.columns
    say(f"{name} version {version}, trained {manifest.created:%Y-%m-%d}, predicts {manifest.question}, from:")
    print_table(
        ["column", "type", "levels"], ([c.name, c.kind, ", ".join(c.levels)] for c in schema.predictors)
    )
    print_metrics(manifest)
    if bundle.report:
        say(f"Its report: {models.path(name, version) / REPORT_FILE}")
    if checked:
        say(f"\nIt was checked against outcomes on {checked.time:%Y-%m-%d}.")
        print_verdict(checked.verdict)
    for last in decisions[-1:]:
        action = last.action.replace("_", " ")
        say(f"The last decision, on {last.time:%Y-%m-%d}, was {action}: {as_flags(last.reason)}.")


@app.command()
def promote(
    name: ModelArgument,
    version: Annotated[str, typer.Argument(help="The version to serve.")],
    reason: ReasonOption = "by hand",
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Make a version live, and repair its model. A running server follows within a second or two."""
    _open(store).promote(name, version, reason)
    _print_live(name, version, as_json)


@app.command()
def rollback(
    name: ModelArgument,
    reason: ReasonOption = "by hand",
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Go back to the version that was live before."""
    _print_live(name, _open(store).rollback(name, reason), as_json)


@app.command()
def retire(
    name: ModelArgument,
    reason: ReasonOption = "by hand",
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Have servers stop answering for a model, until a version is promoted. Nothing is deleted."""
    _open(store).retire(name, reason)
    if as_json:
        print_json({"name": name, "live": None})
    else:
        say(f"{name} is retired.")


@app.command()
def shadow(
    name: ModelArgument,
    version: Annotated[str, typer.Argument(help="The candidate, or `off`.")],
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Have servers also score a candidate, and report how far it is from the live version."""
    candidate = None if version == "off" else version
    _open(store).set_shadow(name, candidate)
    if as_json:
        print_json({"name": name, "shadow": candidate})
    else:
        say(f"{name} version {version} runs in shadow." if candidate else f"{name} has no shadow.")


@app.command()
def history(name: ModelArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """List each promotion, rollback, retraining and repair, with its reason."""
    found = _open(store).survey(name)
    _note_damage(name, found)
    decisions = found.history
    if as_json:
        print_json({"name": name, "decisions": [decision_json(decision) for decision in decisions]})
    else:
        rows = (
            [f"{d.time:%Y-%m-%d %H:%M}", d.action.replace("_", " "), d.live, as_flags(d.reason)]
            for d in decisions
        )
        print_table(["time (UTC)", "action", "live", "reason"], rows)


@app.command()
def verify(
    name: Annotated[str | None, typer.Argument(help="By default, every model.")] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Read every file, and say what is missing or changed. It writes nothing, and exits with 3 on damage."""
    models = _open(store)
    found = {own: models.verify(own) for own in ([name] if name else models.names())}
    if not found:
        raise NotFoundError(f"{models.root} holds no model")
    if as_json:
        listed = [
            {"name": own, "damage": [each._asdict() | {"path": str(each.path)} for each in damage]}
            for own, damage in found.items()
        ]
        print_json({"models": listed})
    else:
        for own, damage in found.items():
            say(_verified(own, damage, models))
    if any(found.values()):
        raise typer.Exit(3)


@app.command("export")
def export_version(
    name: ModelArgument,
    version: Annotated[str | None, typer.Argument(help="By default, the live one.")] = None,
    *,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, such as model.tar.")],
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Write one version to a file, for another site. Its fingerprints and history stay here."""
    check_output(out)
    models = _open(store)
    version = version or models.live_version(name)
    models.export_version(name, version, out)
    if as_json:
        print_json({"name": name, "version": version, "path": str(out)})
    else:
        say(f"Wrote {name} version {version} to {out}")


@app.command("import")
def import_version(
    name: Annotated[str, typer.Argument(help="The model to add it to, which may be new.")],
    file: Annotated[Path, typer.Argument(help="From `models export`.")],
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Verify an exported version, and add it under the next number. It replaces no live version."""
    models = _open(store)
    version = models.import_version(name, file)
    is_live = models.pointer(name).served == version
    manifest = models.read(name, version).manifest
    if as_json:
        path = str(models.path(name, version))
        print_json(
            {"name": name, "version": version, "path": path, "live": is_live, "question": manifest.question}
        )
        return
    say(f"Imported {name} version {version}, which predicts {manifest.question}.")
    if manifest.verdict:
        say(manifest.verdict.headline)
    say("It is live." if is_live else f"To serve it: {_promotion(name, version, models)}")


def _verified(name: str, damage: list[Damage], models: Store) -> str:
    pointer = models.pointer(name)
    if pointer.retired:
        return f"{name} is retired, and is not checked."
    if not damage:
        return f"{name} is whole."
    is_sound = pointer.served and models.root / name / pointer.served not in [found.path for found in damage]
    version = pointer.served if is_sound else "VERSION"
    repair = f"Put back what a backup has, and run: {_promotion(name, version, models)}"
    return "\n".join([f"{name} is damaged:", *(f"- {found}" for found in damage), repair])


def _promotion(name: str, version: str | None, models: Store) -> str:
    return f"prognograph models promote {name} {version} --store {models.root}"


def _note_damage(name: str, found: Survey) -> None:
    if found.damage and not found.pointer.retired:
        note(f"warning: {name} is damaged. Run: prognograph models verify {name}")


def _print_live(name: str, version: str, as_json: bool) -> None:
    if as_json:
        print_json({"name": name, "live": version})
    else:
        say(f"{name} version {version} is live.")


def _open(root: Path) -> Store:
    from prognograph_core.store import Store

    return Store(root)
