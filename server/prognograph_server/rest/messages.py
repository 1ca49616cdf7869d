"""What a route is given, and what it gives back."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from prognograph_server.endpoint import Asked


class Received(NamedTuple):
    model: str
    version: str
    headers: Mapping[str, str]
    payload: bytes


class Reply(NamedTuple):
    fields: Any
    status: HTTPStatus = HTTPStatus.OK
    binary: bytes | None = None  # tensors that follow the JSON


class Accepted(NamedTuple):
    """A request that has been parsed."""

    work: Callable[[], Reply]
    asked: Asked


class Route(NamedTuple):
    """A path with `{model}` also has a form with `/versions/{version}` after that."""

    method: str  # its name in metrics
    path: str
    summary: str
    accept: Callable[[Received], Accepted]
    reply: Any  # types, for the OpenAPI document
    request: Any = None

    @property
    def verb(self) -> str:
        return "POST" if self.request else "GET"

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys([self.path, self.path.replace("{model}", "{model}/versions/{version}")]))


def without_body(answer: Callable[[str, str], Reply]) -> Callable[[Received], Accepted]:
    """`answer` takes the path's model and version."""
    return lambda got: Accepted(lambda: answer(got.model, got.version), (got.model, got.version, 1))
