"""`prognograph effect`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from prognograph_cli import options
from prognograph_cli.output import note, print_json, print_table, say
from prognograph_cli.reading import DEFAULT_READING, reads_tables
from prognograph_core.errors import InputError
from prognograph_core.tables.layout import Reading

if TYPE_CHECKING:
    from prognograph_trainer.effects import Effect


@reads_tables
def effect(
    file: options.TableArgument,
    treatment: Annotated[str, typer.Option(metavar="COL", help="Two or more arms.")],
    outcome: Annotated[str, typer.Option(metavar="COL", help="A number, or an event.")],
    graph: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .json or .dagitty graph, to find what to adjust for."),
    ] = None,
    adjust: Annotated[
        list[str] | None, options.list_option("The confounders. With --graph, it checks them.")
    ] = None,
    randomised: Annotated[
        bool, typer.Option("--randomised", "--randomized", help="Chance chose the treatment.")
    ] = False,
    population: Annotated[
        Literal["all", "treated"], typer.Option(help="Whose average effect it is.")
    ] = "all",
    treated: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The main arm. By default, the last.")
    ] = None,
    control: Annotated[
        str | None,
        typer.Option(metavar="VALUE", help="By default 0, no, placebo or the like, or else the first."),
    ] = None,
    event: options.EventOption = None,
    by: Annotated[
        list[str] | None, options.list_option("Also estimate within subgroups of these columns.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COL", help="A patient or site that has several rows.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"{options.OUT_HELP}, with each patient's effect.")
    ] = None,
    keep: options.KeepOption = None,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html", help="Write a page with plots of overlap, balance and sensitivity."
        ),
    ] = None,
    knowledge: options.KnowledgeOption = None,
    categorical: options.CategoricalOption = None,
    numeric: options.NumericOption = None,
    seed: options.SeedOption = 0,
    reading: Reading = DEFAULT_READING,
    as_json: options.JsonOption = False,
) -> None:
    """Estimate a treatment's effect from a table."""
    from prognograph_core.graph_reading import read_graph
    from prognograph_core.tables import TableFile, write_table
    from prognograph_trainer.discovery.knowledge_files import read_knowledge
    from prognograph_trainer.effects import Design, estimate_effect

    if out:
        options.check_table_output(out, file)
    if report:
        options.check_output(report, file)
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"cannot write {report}: the name must end in .html")
    design = Design(
        treatment,
        outcome,
        graph=read_graph(graph) if graph else None,
        adjust=None if adjust is None else options.items(adjust),
        randomised=randomised,
        population=population,
        treated=treated,
        control=control,
        event=options.items(event),
        by=options.items(by),
        group=group,
        knowledge=read_knowledge(knowledge),
        numeric=options.items(numeric),
        categorical=options.items(categorical),
        per_patient=out is not None,
        seed=seed,
    )
    table = TableFile(file, reading)
    kept = table.verbatim(options.items(keep))
    found = estimate_effect(table.frame(), design)
    if out and found.per_patient is not None:
        write_table(found.per_patient, out, kept)
    if report:
        from prognograph_trainer.report.effect_page import render_effect

        report.write_text(render_effect(found), encoding="utf-8")
    for warning in found.warnings:
        (note if as_json else say)(f"Warning: {warning}")
    if as_json:
        print_json(found.model_dump())
    else:
        _print_effect(found)


def _print_effect(found: "Effect") -> None:
    from prognograph_trainer.effects import wording

    say(wording.headline(found))
    for analysis in found.analyses:
        say("\n" + wording.method(analysis))
        print_table(*wording.contrast_table(found, analysis))
        for line in wording.checks(found, analysis):
            say(line)
    for line in found.notes:
        say(line)
