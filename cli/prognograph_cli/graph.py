"""`prognograph graph`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

import prognograph as pg
from prognograph.console import note
from prognograph_cli import options
from prognograph_cli.output import print_edges, print_json, say
from prognograph_cli.remote import open_model
from prognograph_core.errors import InputError

if TYPE_CHECKING:
    from prognograph_core.graphs.graph import CausalGraph, Relation
    from prognograph_core.identification import Identification

_QueryName = Literal[
    "show",
    "parents",
    "children",
    "ancestors",
    "descendants",
    "markov-blanket",
    "paths",
    "separated",
    "equivalence-class",
    "identify",
]
_NODES_TAKEN = {"show": 0, "equivalence-class": 0, "paths": 2, "separated": 2, "identify": 2}
_ALONG_ARROWS = ("parents", "children", "ancestors", "descendants", "paths")
_FILE_SUFFIXES = (".json", ".dagitty", ".dag", ".txt")


def graph(
    name: Annotated[str, typer.Argument(metavar="NAME|FILE", help="A model, or a .json or .dagitty graph.")],
    query: Annotated[
        _QueryName, typer.Argument(help="What to ask. `identify` finds what to adjust for.")
    ] = "show",
    nodes: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NODE]...", help="One node, or two. The last defaults to a model's outcome."),
    ] = None,
    given: Annotated[
        list[str] | None, options.list_option("For `separated`: the nodes to condition on.")
    ] = None,
    unobserved: Annotated[
        list[str] | None, options.list_option("For `identify`: nodes that were not measured.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"Also write the whole graph: {options.GRAPH_FORMATS}."),
    ] = None,
    limit: Annotated[int, typer.Option(help="The most paths to list.")] = 100,
    server: options.ServerOption = None,
    store: options.StoreOption = options.DEFAULT_STORE,
    as_json: options.JsonOption = False,
) -> None:
    """Show, export or query a causal graph."""
    from prognograph_core.graphs.orientations import equivalence_class
    from prognograph_core.graphs.separation import separation

    if (given and query != "separated") or (unobserved and query != "identify"):
        raise InputError("--given is for `separated`, and --unobserved is for `identify`")
    causal, outcome = _fetch(name, server, store)
    wanted = _NODES_TAKEN.get(query, 1)
    nodes = nodes or []
    if outcome and len(nodes) == wanted - 1:
        nodes.append(outcome)
    if len(nodes) != wanted:
        raise InputError(f"{query} takes {('no node', 'one node', 'a source and a target')[wanted]}")
    if query == "equivalence-class":
        causal = equivalence_class(causal)
    if out:
        from prognograph_core.graphs.writing import write_graph

        options.check_graph_output(out, Path(name))
        write_graph(causal, out, outcome)

    result: object
    if not wanted:
        result = causal.model_dump()
        lines = None
    elif query == "paths":
        found = causal.paths(nodes[0], nodes[1], limit)
        result = found._asdict()
        lines = [" -> ".join(path) for path in found.paths]
        if found.truncated:
            note(f"There are more than {limit} paths: raise --limit to see them.")
    elif query == "separated":
        apart = separation(causal, nodes[0], nodes[1], options.items(given))
        result = apart.model_dump()
        lines = ["Separated." if apart.separated else f"Not separated. This path is open: {apart.open_path}"]
    elif query == "identify":
        answers = pg.identify(causal, nodes[0], nodes[1], options.items(unobserved))
        for doubt in causal.direction_warnings(nodes[0]):
            note(f"warning: {doubt}")
        if causal.learnt:
            note("A search misses weak edges, and so weak confounders: adjust too for any that you know of.")
        result = {"answers": [answer.model_dump() for answer in answers]}
        lines = [line for answer in answers for line in _explained(answer)]
    else:
        lines = causal.related(cast("Relation", query.replace("-", "_")), nodes[0])
        result = {"node": nodes[0], "nodes": lines, "undirected": causal.neighbours(nodes[0])}

    if query in _ALONG_ARROWS:
        _note_doubts(causal, query, nodes[0])
    if as_json:
        print_json(result)
    elif lines is None:
        print_edges(causal.edges, outcome)
    elif lines:
        say("\n".join(lines))
    else:
        note("None found.")


def _note_doubts(causal: CausalGraph, query: str, node: str) -> None:
    if neighbours := causal.neighbours(node):
        note(f"Also joined to {node}, in no settled direction: {', '.join(neighbours)}")
    unstable = [e.source for e in causal.edges if e.directed and e.target == node and not e.is_stable]
    if query == "parents" and unstable:
        note(f"Found in under half of the resamples: {', '.join(unstable)}")
    if query == "paths" and causal.learnt:
        note("A search misses weak edges, so no path is no evidence of no effect.")


def _explained(answer: Identification) -> list[str]:
    lines = [f"If {', '.join(' -> '.join(arrow) for arrow in answer.assumes)}:"] if answer.assumes else []
    if answer.method == "no effect":
        return [
            *lines,
            "By the graph's directions, the treatment cannot reach the outcome, so it has no effect.",
        ]
    if answer.open_path:
        start = (
            "No back-door set" if answer.front_door else "Not identifiable by a back-door or front-door set"
        )
        lines.append(f"{start}. This path stays open: {answer.open_path}")
    sets = {
        "Minimal back-door": answer.minimal,
        "Optimal back-door": answer.optimal,
        "Front-door": answer.front_door,
    }
    return lines + [
        f"{kind} set: {', '.join(nodes) or 'nothing'}" for kind, nodes in sets.items() if nodes is not None
    ]


def _fetch(name: str, server: str | None, store: Path) -> tuple[CausalGraph, str | None]:
    """The graph, and a model's outcome."""
    from prognograph_core.store import Store

    if not server and name.lower().endswith(_FILE_SUFFIXES) and name not in Store(store).names():
        return pg.read_graph(name), None
    with open_model(name, None, server, store) as model:
        return model.graph, model.schema.outcome.name
