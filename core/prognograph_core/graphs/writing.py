"""Write a graph in the format that a file's name asks for."""

import json
from collections.abc import Callable
from pathlib import Path

import networkx as nx

from prognograph_core.documents import replacing
from prognograph_core.errors import InputError, printable
from prognograph_core.graphs.dagitty import RESERVED_NAMES
from prognograph_core.graphs.graph import CausalGraph


def check_graph_file(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot write {path}: the name must end in {', '.join(_FORMATS)}")


def write_graph(graph: CausalGraph, path: Path, outcome: str | None = None) -> None:
    check_graph_file(path)
    with replacing(path) as draft:
        draft.write_text(_FORMATS[path.suffix.lower()](graph, outcome) + "\n", encoding="utf-8")


def _json(graph: CausalGraph, outcome: str | None) -> str:
    return graph.model_dump_json(indent=2)


def _dot(graph: CausalGraph, outcome: str | None) -> str:
    lines = [_quoted(name) + (" [peripheries=2]" if name == outcome else "") for name in graph.nodes]
    for edge in graph.edges:
        found, this_way = edge.drawn_stabilities
        shares = (
            "" if edge.stability is None else f", stability={found:.2f}, direction_stability={this_way:.2f}"
        )
        basis = f', basis="{edge.basis}"' if edge.basis else ""
        lines.append(
            f"{_quoted(edge.source)} -> {_quoted(edge.target)} "
            f"[dir={'forward' if edge.directed else 'none'}, "
            f"style={'solid' if edge.is_stable else 'dashed'}, "
            f'penwidth={0.5 + 1.5 * found:.2f}, strength="{edge.weight:.4g}"{shares}{basis}]'
        )
    return "\n  ".join(["digraph {", "node [shape=box]", *lines]) + "\n}"


def _graphml(graph: CausalGraph, outcome: str | None) -> str:
    digraph: nx.DiGraph[str] = nx.DiGraph()
    digraph.add_nodes_from((printable(name), {"outcome": name == outcome}) for name in graph.nodes)
    for edge in graph.edges:
        fields = edge.model_dump(exclude={"source", "target"}, exclude_none=True)
        digraph.add_edge(printable(edge.source), printable(edge.target), **fields)
    return "\n".join(nx.generate_graphml(digraph, named_key_ids=True))


def _dagitty(graph: CausalGraph, outcome: str | None) -> str:
    written = {}
    nodes = []
    for name in graph.nodes:
        marked = {"latent": graph.unobserved, "selected": graph.selected, "outcome": [outcome]}
        attributes = [mark for mark, names in marked.items() if name in names]
        stand_in = printable(name).replace('"', '\\"')
        if name in RESERVED_NAMES:
            attributes.append(f'label="{name}"')
            while stand_in in graph.nodes:
                stand_in += "_"
        # A last backslash would escape the closing mark, so an escaped line break goes between them.
        written[name] = f'"{stand_in}"' if not name.endswith("\\") else f'"{stand_in}\\\n"'
        nodes.append(written[name] + (f" [{','.join(attributes)}]" if attributes else ""))
    edges = (f"{written[e.source]} {'->' if e.directed else '--'} {written[e.target]}" for e in graph.edges)
    kind = "dag" if all(edge.directed for edge in graph.edges) else "pdag"
    return "\n".join([kind + " {", *nodes, *edges, "}"])


def _quoted(name: str) -> str:
    return json.dumps(printable(name), ensure_ascii=False)


_FORMATS: dict[str, Callable[[CausalGraph, str | None], str]] = {
    ".json": _json,
    ".svg": CausalGraph.to_svg,
    ".dot": _dot,
    ".gv": _dot,
    ".graphml": _graphml,
    ".dagitty": _dagitty,
}
