"""`prognograph simulate`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from prognograph_cli.options import OUT_HELP, JsonOption, SeedOption, check_graph_output, check_table_output
from prognograph_cli.output import print_json, say
from prognograph_core.errors import InputError


def simulate(
    mechanism: Annotated[
        Literal["case1", "case2", "linear", "additive", "neural", "years"],
        typer.Argument(
            help="How a column depends on its parents. The two cases are the paper's. "
            "`years` gives yearly cohorts."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help=f"{OUT_HELP}.")],
    graph: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Also write the true graph.")
    ] = None,
    rows: Annotated[int, typer.Option(help="Patients, or with `years` patients a year.")] = 1000,
    columns: Annotated[int, typer.Option(help="Columns, counting the outcome.")] = 20,
    years: Annotated[int, typer.Option(help="With `years`: how many.")] = 3,
    drift: Annotated[float, typer.Option(help="With `years`: the yearly rise in log hazard.")] = 0.3,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Draw a table from a random causal graph, with outcome y, or yearly cohorts that drift."""
    from prognograph_core.graphs.writing import write_graph
    from prognograph_core.tables import write_table
    from prognograph_trainer import simulate as generators

    check_table_output(out)
    if graph:
        check_graph_output(graph)
    if mechanism == "years":
        if graph:
            raise InputError("`years` has no true graph to write")
        table = generators.simulate_years(rows, years, drift, seed).table
        edges = {}
    else:
        simulation = generators.simulate(mechanism, rows, columns, seed)
        table = simulation.table
        truth = simulation.graph()
        edges = {"edges": len(truth.edges)}
        if graph:
            write_graph(truth, graph, generators.OUTCOME)
    write_table(table, out)
    if as_json:
        print_json({"out": str(out), "rows": len(table), "columns": table.shape[1], **edges})
    else:
        joined = f", joined by {edges['edges']} edges," if edges else ""
        say(f"Wrote {len(table):,} rows of {table.shape[1]} columns{joined} to {out}")
