"""`prognograph discover`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from prognograph_cli import options
from prognograph_cli.output import print_columns, print_edges, print_json, progress_bar
from prognograph_cli.reading import DEFAULT_READING, reads_tables
from prognograph_core.tables.layout import Reading


@reads_tables
def discover(
    file: options.TableArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help=f"The graph to write: {options.GRAPH_FORMATS}.")],
    method: Annotated[
        Literal["joint", "order", "pc", "ges", "hill-climb", "mmhc"],
        typer.Option(
            help="`joint` and `order` learn curves. The others leave an edge undirected if the data do."
        ),
    ] = "joint",
    test: Annotated[
        Literal["mixed", "fisher-z", "chi2", "g2"] | None,
        typer.Option(help="For pc and mmhc. By default, mixed."),
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The test's level. By default, 0.05.")] = None,
    score: Annotated[
        Literal["bic", "aic", "bdeu"] | None,
        typer.Option(help="For ges, hill-climb, mmhc and order. By default bic, or bdeu if all is discrete."),
    ] = None,
    resamples: Annotated[
        int, typer.Option(help="Searches on random halves, for each edge's stability.")
    ] = 20,
    knowledge: options.KnowledgeOption = None,
    features: options.FeaturesOption = None,
    ignore: options.IgnoreOption = None,
    categorical: options.CategoricalOption = None,
    numeric: options.NumericOption = None,
    seed: options.SeedOption = 0,
    reading: Reading = DEFAULT_READING,
    as_json: options.JsonOption = False,
) -> None:
    """Learn a causal graph of a table, with no outcome."""
    from prognograph_core.graphs.writing import write_graph
    from prognograph_core.tables import read_table
    from prognograph_trainer.cohort import type_table
    from prognograph_trainer.discovery.knowledge_files import read_knowledge

    options.check_graph_output(out, file)
    known = read_knowledge(knowledge)
    table = type_table(
        read_table(file, reading), options.column_choices(features, ignore, numeric, categorical)
    )
    print_columns(table)

    from prognograph_trainer.discovery.discover import discover as learn

    with progress_bar("Searching") as progress:
        graph = learn(
            table, method, known, seed, progress, test=test, score=score, alpha=alpha, resamples=resamples
        )
    write_graph(graph, out)
    if as_json:
        print_json(graph.model_dump())
    else:
        print_edges(graph.edges)
