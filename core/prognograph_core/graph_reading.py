"""Read a user's own graph."""

from pathlib import Path

from pydantic import BaseModel

from prognograph_core.documents import document
from prognograph_core.graphs.dagitty import parse_dagitty
from prognograph_core.graphs.edges import Edge
from prognograph_core.graphs.graph import CausalGraph

MAX_GRAPH_BYTES = 16 * 2**20


class _Written(BaseModel):
    """As `graph.json`, of which only the edges are needed."""

    edges: list[Edge]
    nodes: list[str] = []
    unobserved: list[str] = []
    selected: list[str] = []
    learnt: bool = False


def read_graph(path: Path | str) -> CausalGraph:
    """Read the file at `path`, which holds JSON or dagitty's model code."""
    with document(Path(path), MAX_GRAPH_BYTES) as content:
        text = content.decode("utf-8-sig")
        if not text.lstrip().startswith(("{", "[")):
            return parse_dagitty(text)
        written = _Written.model_validate_json(text)
        ends = (end for edge in written.edges for end in (edge.source, edge.target))
        return CausalGraph.of(
            [*written.nodes, *ends],
            written.edges,
            unobserved=written.unobserved,
            selected=written.selected,
            learnt=written.learnt or any(edge.stability is not None for edge in written.edges),
        )
