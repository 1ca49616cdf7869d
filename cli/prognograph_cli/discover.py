"""`prognograph discover`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from prognograph_cli import options
from prognograph_cli.output import print_columns, print_edges, print_json, progress_bar


def discover(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV or Parquet, one row for each patient.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help=f"The graph to write: {options.GRAPH_FORMATS}.")],
    method: Annotated[
        Literal["joint", "order"], typer.Option(help="`order` is quicker, and assumes that effects add up.")
    ] = "joint",
    knowledge: options.KnowledgeOption = None,
    features: options.FeaturesOption = None,
    ignore: options.IgnoreOption = None,
    categorical: options.CategoricalOption = None,
    numeric: options.NumericOption = None,
    seed: options.SeedOption = 0,
    as_json: options.JsonOption = False,
) -> None:
    """Learn a causal graph of a table, with no outcome."""
    from prognograph_core.graph_files import write_graph
    from prognograph_core.tables import read_table
    from prognograph_trainer.cohort import type_table
    from prognograph_trainer.discovery.knowledge_files import read_knowledge

    options.check_graph_output(out, file)
    known = read_knowledge(knowledge)
    table = type_table(read_table(file), options.column_choices(features, ignore, numeric, categorical))
    print_columns(table)

    from prognograph_trainer.discovery.discover import discover as learn

    with progress_bar("Searching") as progress:
        graph = learn(table, method, known, seed, progress)
    write_graph(graph, out)
    if as_json:
        print_json(graph.model_dump())
    else:
        print_edges(sorted(graph.edges, key=lambda edge: (-edge.stability, -edge.weight)))
