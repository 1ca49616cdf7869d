"""Read `--knowledge` and `--graph`."""

from pathlib import Path

import yaml

from prognograph_core.documents import document, named
from prognograph_core.errors import InputError
from prognograph_core.graph_reading import read_graph
from prognograph_trainer.discovery.knowledge import Knowledge

MAX_KNOWLEDGE_BYTES = 256 * 2**10
_MAX_NESTING = 3


def read_knowledge(knowledge_file: Path | None, graph_file: Path | None = None) -> Knowledge:
    """A graph file fixes every edge, and must agree with the knowledge file if there is one."""
    knowledge = Knowledge()
    if knowledge_file:
        with document(knowledge_file, MAX_KNOWLEDGE_BYTES) as content:
            knowledge = Knowledge.model_validate(_fields(content))
    if graph_file:
        edges = read_graph(graph_file).edges
        with named(graph_file):
            if loose := next((edge for edge in edges if not edge.directed), None):
                raise InputError(f"the edge between {loose.source} and {loose.target} needs a direction")
            arrows = tuple((edge.source, edge.target) for edge in edges)
            if absent := set(knowledge.required).difference(arrows):
                raise InputError(f"it lacks the required edge {' -> '.join(min(absent))}")
            knowledge = Knowledge(
                tiers=knowledge.tiers, required=arrows, forbidden=knowledge.forbidden, complete=True
            )
    return knowledge


def _fields(content: bytes) -> object:
    try:
        _check_plain(content)
        # BaseLoader leaves every scalar as text, so that a column may be called "no" or "1971".
        fields = yaml.load(content, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise InputError(str(error)) from None
    return (
        {key: value for key, value in fields.items() if value != ""} if isinstance(fields, dict) else fields
    )


def _check_plain(content: bytes) -> None:
    """Aliases and deep nesting let a small file take any amount of time."""
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_NESTING or isinstance(event, yaml.AliasEvent):
            raise InputError("it must hold plain lists of column names, with no aliases or deeper lists")
    node = yaml.compose(content, yaml.BaseLoader)
    keys = [str(key.value) for key, _ in node.value] if isinstance(node, yaml.MappingNode) else []
    if len(set(keys)) < len(keys):
        raise InputError("a heading is given twice, and the first would be lost")
