"""`prognograph retrain`"""

from pathlib import Path
from typing import Annotated

import typer

from prognograph_cli import options
from prognograph_cli.output import note, print_decision, print_json, progress_bar, say
from prognograph_cli.reading import DEFAULT_READING, reads_tables
from prognograph_core.tables.layout import Reading

KEPT_EXIT_CODE = 3


@reads_tables
def retrain(
    name: options.ModelArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="All cohorts so far, old and new.")],
    accept: Annotated[
        list[str] | None, options.list_option("Columns whose change is real, and no fault in the data.")
    ] = None,
    ray: options.RayOption = None,
    device: options.DeviceOption = "auto",
    store: options.StoreOption = options.DEFAULT_STORE,
    reading: Reading = DEFAULT_READING,
    as_json: options.JsonOption = False,
) -> None:
    """Test the live model on new patients, and promote a recalibrated or retrained one if it is not worse.

    Exits 0 if it promoted or had nothing to do, 3 if it kept the live model, and 1 or 2 if it failed.
    """
    from prognograph_core.store import Store

    models = Store(store)
    models.live_version(name)
    models.check_writable(name)

    from prognograph_trainer.retraining.retrain import retrain as decide

    with progress_bar("Retraining") as progress:
        decision = decide(models, name, files, options.items(accept), device, ray, progress, reading)
    if decision is None:
        live, reason = models.live_version(name), "these data have been decided on before"
        if as_json:
            print_json({"name": name, "action": "unchanged", "reason": reason, "live": live})
        else:
            say(f"Nothing to do: {reason}. Version {live} is live.")
        return
    if as_json:
        print_json({"name": name, **decision.model_dump(mode="json")})
    else:
        print_decision(decision)
    if decision.action == "failed":
        note(f"error: {decision.reason}")
    raise typer.Exit({"promoted": 0, "kept": KEPT_EXIT_CODE}.get(decision.action, 1))
