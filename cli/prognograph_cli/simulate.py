"""`prognograph simulate`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from prognograph_cli.options import JsonOption, SeedOption, check_output
from prognograph_cli.output import print_json, say


def simulate(
    mechanism: Annotated[
        Literal["case1", "case2", "linear", "additive", "neural"],
        typer.Argument(help="How a column depends on its parents. The two cases are the paper's."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="CSV or Parquet to write. The outcome is y.")],
    graph: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Also write the true graph.")
    ] = None,
    rows: Annotated[int, typer.Option(help="Patients.")] = 1000,
    columns: Annotated[int, typer.Option(help="Columns, counting the outcome.")] = 20,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Draw a table from a random causal graph."""
    from prognograph_core.tables import write_table
    from prognograph_trainer import simulate as generators

    check_output(out)
    if graph:
        check_output(graph, suffix=".json")
    simulation = generators.simulate(mechanism, rows, columns, seed)
    write_table(simulation.table, out)
    truth = simulation.graph()
    if graph:
        truth.write(graph)
    if as_json:
        print_json({"out": str(out), "rows": rows, "columns": columns, "edges": len(truth.edges)})
    else:
        say(f"Wrote {rows:,} rows of {columns} columns, joined by {len(truth.edges)} edges, to {out}")
