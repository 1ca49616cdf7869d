"""`prognograph models`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prognograph_cli.options import DEFAULT_STORE, JsonOption, ModelArgument, StoreOption
from prognograph_cli.output import print_json, print_metrics, print_table, say

if TYPE_CHECKING:
    from prognograph_core.store import Store

app = typer.Typer(help="List models, and choose which version is live.", no_args_is_help=True)


@app.command("list")
def list_models(store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """List the store's models and their versions."""
    models = _open(store)
    rows = [(name, models.live_version(name), models.versions(name)) for name in models.names()]
    if as_json:
        print_json({"models": [{"name": name, "live": live, "versions": kept} for name, live, kept in rows]})
    else:
        print_table(
            ["name", "live", "versions"], ([name, live, ", ".join(kept)] for name, live, kept in rows)
        )


@app.command()
def show(
    name: ModelArgument,
    version: Annotated[str | None, typer.Argument(help="By default, the live one.")] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Show a version's columns and metrics."""
    models = _open(store)
    version = version or models.live_version(name)
    manifest = models.read(name, version).manifest
    if as_json:
        print_json({"name": name, "version": version, **manifest.model_dump(mode="json")})
        return
    schema = manifest.columns
    say(
        f"{name} version {version}, trained {manifest.created:%Y-%m-%d}, predicts {schema.outcome.name} from:"
    )
    print_table(
        ["column", "type", "levels"], ([c.name, c.kind, ", ".join(c.levels)] for c in schema.predictors)
    )
    print_metrics(manifest)


@app.command()
def promote(
    name: ModelArgument,
    version: Annotated[str, typer.Argument(help="The version to serve.")],
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Make a version live. A running server follows within a second or two."""
    _open(store).promote(name, version)
    _print_live(name, version, as_json)


@app.command()
def rollback(name: ModelArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """Go back to the version that was live before."""
    _print_live(name, _open(store).rollback(name), as_json)


def _print_live(name: str, version: str, as_json: bool) -> None:
    if as_json:
        print_json({"name": name, "live": version})
    else:
        say(f"{name} version {version} is live.")


def _open(root: Path) -> "Store":
    from prognograph_core.store import Store

    return Store(root)
