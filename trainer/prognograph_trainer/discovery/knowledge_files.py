"""Read `--knowledge` and `--graph`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from pydantic import BaseModel, ValidationError

from prognograph_core.errors import InputError, LimitError
from prognograph_trainer.discovery.knowledge import Knowledge

MAX_KNOWLEDGE_BYTES = 256 * 2**10
MAX_GRAPH_BYTES = 16 * 2**20
_MAX_NESTING = 3


class _Edge(BaseModel):
    source: str
    target: str
    directed: bool = True


class _Graph(BaseModel):
    edges: list[_Edge]


def read_knowledge(knowledge_file: Path | None, graph_file: Path | None = None) -> Knowledge:
    """A graph file fixes every edge, and must agree with the knowledge file if there is one."""
    knowledge = Knowledge()
    if knowledge_file:
        with _content(knowledge_file, MAX_KNOWLEDGE_BYTES) as content:
            _check_plain(content)
            # BaseLoader leaves every scalar as text, so that a column may be called "no" or "1971".
            fields = yaml.load(content, yaml.BaseLoader) or {}
            knowledge = Knowledge.model_validate(
                {k: v for k, v in fields.items() if v != ""} if isinstance(fields, dict) else fields
            )
    if graph_file:
        with _content(graph_file, MAX_GRAPH_BYTES) as content:
            edges = _Graph.model_validate_json(content).edges
            if loose := next((edge for edge in edges if not edge.directed), None):
                raise InputError(f"the edge between {loose.source} and {loose.target} needs a direction")
            arrows = tuple((edge.source, edge.target) for edge in edges)
            if absent := set(knowledge.required).difference(arrows):
                raise InputError(f"it lacks the required edge {' -> '.join(min(absent))}")
            knowledge = Knowledge(
                tiers=knowledge.tiers, required=arrows, forbidden=knowledge.forbidden, complete=True
            )
    return knowledge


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


@contextmanager
def _content(path: Path, most_bytes: int) -> Iterator[bytes]:
    """Yield a file's bytes, and put its name on any error in reading them."""
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    if path.stat().st_size > most_bytes:
        raise LimitError(f"{path} is larger than the limit of {most_bytes:,} bytes")
    try:
        yield path.read_bytes()
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(
            f"{f'item {part + 1}' if isinstance(part, int) else part}: " for part in first["loc"][:2]
        )
        is_edge = first["loc"][:1] in (("required",), ("forbidden",)) and len(first["loc"]) > 1
        problem = (
            "write an edge as cause -> effect" if is_edge else first["msg"].removeprefix("Value error, ")
        )
        raise InputError(f"{path}: {where}{problem.replace('a valid tuple', 'a list')}") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
