"""`prognograph effect`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import prognograph as pg
from prognograph.console import note, print_table
from prognograph_cli import options
from prognograph_cli.output import print_json, say
from prognograph_core.errors import InputError

_DESIGN = ("adjust", "randomised", "population", "treated", "control", "event", "by", "group", "knowledge")
_FOLLOW_UP = ("time", "horizon", "censored", "competing", "weight", "ignore")


@options.keywords(*_DESIGN, *_FOLLOW_UP, "categorical", "numeric", "allow", "seed")
def effect(
    file: options.TableArgument,
    treatment: Annotated[str, typer.Option(metavar="COL", help="Two or more arms, or a dose.")],
    outcome: Annotated[str, typer.Option(metavar="COL", help="A number, or an event.")],
    graph: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .json or .dagitty graph, to find what to adjust for."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"{options.OUT_HELP}, with each patient's effect.")
    ] = None,
    keep: options.KeepOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with plots of the checks.")
    ] = None,
    as_json: options.JsonOption = False,
    **keywords: Any,
) -> None:
    """Estimate a treatment's effect from a table."""
    from prognograph_core.tables import write_table
    from prognograph_trainer.discovery.knowledge import read_knowledge

    if out:
        options.check_table_output(out, file)
    if report:
        options.check_output(report, file)
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"cannot write {report}: the name must end in .html")
    keywords["knowledge"] = known = read_knowledge(keywords.get("knowledge"))
    table = options.open_table(file, keywords, known)
    kept = table.verbatim(options.items(keep))
    found = pg.effect(table.frame(), treatment, outcome, graph=graph, per_patient=bool(out), **keywords)
    if out and found.per_patient is not None:
        write_table(found.per_patient, out, kept)
    if report:
        found.report.save(report)
    if as_json:
        for warning in found.warnings:
            note(f"Warning: {warning}")
        print_json(found.model_dump())
        return
    say(str(found))
    for analysis in found.analyses:
        say("\n" + analysis.description())
        print_table(*found.table(analysis))
        if analysis.dose_response:
            print_table(*found.dose_table(analysis))
        for line in found.checks(analysis):
            say(line)
    for line in found.notes:
        say(line)
