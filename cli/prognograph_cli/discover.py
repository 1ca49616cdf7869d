"""`prognograph discover`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import prognograph as pg
from prognograph_cli import options
from prognograph_cli.output import print_edges, print_json


@options.keywords(
    "method", "test", "alpha", "score", "resamples", "knowledge", "assumptions", *options.COLUMNS, "seed"
)
def discover(
    file: options.TableArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help=f"The graph to write: {options.GRAPH_FORMATS}.")],
    as_json: options.JsonOption = False,
    **keywords: Any,
) -> None:
    """Learn a causal graph of a table, with no outcome."""
    from prognograph_core.graphs.writing import write_graph

    options.check_graph_output(out, file)
    graph = pg.discover(file, verbose=True, **keywords)
    write_graph(graph, out)
    if as_json:
        print_json(graph.model_dump())
    else:
        print_edges(graph.edges)
