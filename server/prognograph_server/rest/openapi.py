"""The OpenAPI document, made from the same types that requests are checked against."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, TypedDict

from pydantic import TypeAdapter

from prognograph_server.endpoint import PROBES
from prognograph_server.rest.messages import Route


class Error(TypedDict):
    """`status` is the gRPC status that the same call would end with."""

    error: str
    status: str


def openapi_document(routes: Sequence[Route], needs_token: bool) -> dict[str, Any]:
    forms = {Error, *(route.reply for route in routes), *(route.request for route in routes if route.request)}
    schemas, shared = TypeAdapter.json_schemas(
        [(form, "validation", TypeAdapter(form)) for form in forms],
        ref_template="#/components/schemas/{model}",
    )

    def body(form: Any, description: str) -> dict[str, Any]:
        content = {"application/json": {"schema": schemas[form, "validation"]}}
        return {"description": description, "content": content}

    def operation(route: Route, path: str) -> dict[str, Any]:
        names = re.findall(r"{(\w+)}", path)
        fields: dict[str, Any] = {
            "operationId": route.method + ("AtVersion" if "version" in names else ""),
            "summary": route.summary,
            "parameters": [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names
            ],
            "responses": {"200": body(route.reply, "The answer"), "default": body(Error, "A refusal")},
        }
        if route.request:
            fields["requestBody"] = body(route.request, "UTF-8 JSON") | {"required": True}
        if needs_token and route.method not in PROBES:
            fields["security"] = [{"token": []}]
        return {route.verb.lower(): fields}

    return {
        "openapi": "3.1.0",
        "info": {"title": "Prognograph", "version": version("prognograph")},
        "paths": {path: operation(route, path) for route in routes for path in route.paths},
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
