"""`prognograph graph`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from prognograph_cli.options import (
    DEFAULT_STORE,
    GRAPH_FORMATS,
    JsonOption,
    ModelArgument,
    ServerOption,
    StoreOption,
    check_graph_output,
    server_client,
)
from prognograph_cli.output import note, print_edges, print_json, say
from prognograph_core.errors import InputError

if TYPE_CHECKING:
    from prognograph_core.graph import CausalGraph, Relation

Query = Literal["show", "parents", "children", "ancestors", "descendants", "markov-blanket", "paths"]


def graph(
    name: ModelArgument,
    query: Annotated[Query, typer.Argument(help="What to ask.")] = "show",
    nodes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NODE]...",
            help="The node, or for `paths` a source and a target. The last defaults to the outcome.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"Also write the whole graph: {GRAPH_FORMATS}.")
    ] = None,
    limit: Annotated[int, typer.Option(help="The most paths to list.")] = 100,
    server: ServerOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Show, export or query a model's causal graph."""
    learnt, outcome = _fetch(name, server, store)
    wanted = {"show": 0, "paths": 2}.get(query, 1)
    nodes = nodes or []
    if len(nodes) == wanted - 1:
        nodes.append(outcome)
    if len(nodes) != wanted:
        raise InputError(f"{query} takes {('no node', 'one node', 'a source and a target')[wanted]}")
    if out:
        from prognograph_core.graph_files import write_graph

        check_graph_output(out)
        write_graph(learnt, out, outcome)

    result: object
    if query == "show":
        result, lines = learnt.model_dump(), None
    elif query == "paths":
        found = learnt.paths(nodes[0], nodes[1], limit)
        result, lines = found._asdict(), [" -> ".join(path) for path in found.paths]
        if found.truncated:
            note(f"There are more than {limit} paths: raise --limit to see them.")
    else:
        lines = learnt.related(cast("Relation", query.replace("-", "_")), nodes[0])
        result = {"node": nodes[0], "nodes": lines}

    if as_json:
        print_json(result)
    elif lines is None:
        print_edges(sorted(learnt.edges, key=lambda e: (e.target != outcome, -e.stability, -e.weight)))
    elif lines:
        say("\n".join(lines))
    else:
        note("None found.")


def _fetch(name: str, server: str | None, store: Path) -> tuple["CausalGraph", str]:
    """The graph and the outcome's name."""
    if server:
        with server_client(server) as client:
            return client.graph(name), client.describe(name).schema.outcome.name
    from prognograph_core.store import Store

    bundle = Store(store).read(name)
    return bundle.graph, bundle.manifest.columns.outcome.name
