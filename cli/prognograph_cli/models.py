"""`prognograph models`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prognograph.console import print_table
from prognograph_cli.options import DEFAULT_STORE, JsonOption, ModelArgument, StoreOption
from prognograph_cli.output import as_flags, decision_json, print_json, print_metrics, print_verdict, say

if TYPE_CHECKING:
    from prognograph_core.store import Store

app = typer.Typer(help="List models, and choose which version is live.", no_args_is_help=True)

ReasonOption = Annotated[str, typer.Option(help="Why, for the record.")]


@app.command("list")
def list_models(store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """List the store's models and their versions."""
    models = _open(store)
    rows = [(name, models.pointer(name).served, models.versions(name)) for name in models.names()]
    if as_json:
        print_json({"models": [{"name": name, "live": live, "versions": kept} for name, live, kept in rows]})
    else:
        print_table(
            ["name", "live", "versions"],
            ([name, live or "none", ", ".join(kept)] for name, live, kept in rows),
        )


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
    decisions = models.history(name)
    manifest = bundle.manifest
    checked = models.last_validation(name, version)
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
    """Make a version live. A running server follows within a second or two."""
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
    """List each promotion, rollback and retraining, with its reason."""
    decisions = _open(store).history(name)
    if as_json:
        print_json({"name": name, "decisions": [decision_json(decision) for decision in decisions]})
    else:
        rows = (
            [f"{d.time:%Y-%m-%d %H:%M}", d.action.replace("_", " "), d.live, as_flags(d.reason)]
            for d in decisions
        )
        print_table(["time (UTC)", "action", "live", "reason"], rows)


def _print_live(name: str, version: str, as_json: bool) -> None:
    if as_json:
        print_json({"name": name, "live": version})
    else:
        say(f"{name} version {version} is live.")


def _open(root: Path) -> Store:
    from prognograph_core.store import Store

    return Store(root)
