"""The Open Inference Protocol's REST form, with Triton's binary tensors."""

from http import HTTPStatus
from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import FailFast, SkipValidation, TypeAdapter

from prognograph.inference import inference_pb2 as oip
from prognograph_core.columns.cells import Cell, Values
from prognograph_core.errors import InputError, quoted
from prognograph_server.inference_service import (
    InferenceService,
    ModelTensors,
    TensorMetadata,
    cost_of_outputs,
    datatype_of,
)
from prognograph_server.models import Models
from prognograph_server.requests import check_new_column, check_width
from prognograph_server.rest.bodies import column_of, parsed
from prognograph_server.rest.messages import Accepted, Received, Reply, Route, without_body
from prognograph_server.tensors import rows_in, tensor_values, wrong_length

JSON_LENGTH = "Inference-Header-Content-Length"


class Parameters(TypedDict, total=False):
    """For binary tensors, which follow the JSON. Any others are not read."""

    binary_data_size: int
    binary_data: bool
    binary_data_output: bool


class InputTensor(TypedDict):
    """One column, of shape [rows] or [rows, 1]. Null is missing."""

    name: str
    datatype: str
    shape: Annotated[list[int], FailFast()]
    data: NotRequired[SkipValidation[list[Cell | list[Cell]]]]
    parameters: NotRequired[Parameters | None]


class RequestedOutput(TypedDict):
    name: str
    parameters: NotRequired[Parameters | None]


class InferenceRequest(TypedDict):
    inputs: Annotated[list[InputTensor], FailFast()]
    outputs: NotRequired[Annotated[list[RequestedOutput], FailFast()] | None]
    id: NotRequired[str | None]
    parameters: NotRequired[Parameters | None]


class OutputTensor(TensorMetadata):
    data: NotRequired[list[float | bool]]
    parameters: NotRequired[Parameters]


class InferenceResponse(TypedDict):
    model_name: str
    model_version: str
    id: str
    parameters: dict[str, str]
    outputs: list[OutputTensor]


class ServerMetadata(TypedDict):
    name: str
    version: str
    extensions: list[str]


_REQUEST = TypeAdapter(InferenceRequest)


def inference_routes(service: InferenceService, models: Models) -> list[Route]:
    def server_ready(*_: str) -> Reply:
        is_ready = service.ServerReady(oip.ServerReadyRequest()).ready
        return Reply({"ready": is_ready}, HTTPStatus.OK if is_ready else HTTPStatus.SERVICE_UNAVAILABLE)

    def model_ready(name: str, version: str) -> Reply:
        models.get(name, version)
        return server_ready()

    def server_metadata(*_: str) -> Reply:
        own = service.ServerMetadata(oip.ServerMetadataRequest())
        return Reply(ServerMetadata(name=own.name, version=own.version, extensions=["binary_tensor_data"]))

    def infer(got: Received) -> Accepted:
        end = _json_length(got)
        request = parsed(got.payload[:end], _REQUEST)
        outputs = [output["name"] for output in request.get("outputs") or ()]

        def work() -> Reply:
            model = models.get(got.model, got.version)
            inferred = service.infer(model, _table(request["inputs"], got.payload, end), outputs)
            is_binary = (request.get("parameters") or {}).get("binary_data_output", False)
            asked_as = {own["name"]: own.get("parameters") or {} for own in request.get("outputs") or ()}
            tensors: list[OutputTensor] = []
            parts = []
            for name, values in inferred.tensors.items():
                datatype, dtype = datatype_of(values)
                tensors.append({"name": name, "datatype": datatype, "shape": list(values.shape)})
                if asked_as.get(name, {}).get("binary_data", is_binary):
                    parts.append(values.astype(dtype, copy=False).tobytes())
                    tensors[-1]["parameters"] = {"binary_data_size": len(parts[-1])}
                else:
                    tensors[-1]["data"] = values.ravel().tolist()
            reply = InferenceResponse(
                model_name=model.name,
                model_version=model.version,
                id=request.get("id") or "",
                parameters=inferred.parameters,
                outputs=tensors,
            )
            return Reply(reply, binary=b"".join(parts) if parts else None)

        return Accepted(work, (got.model, got.version, cost_of_outputs(outputs)))

    live = without_body(lambda *_: Reply({"live": True}))
    metadata = without_body(lambda name, version: Reply(service.metadata(name, version)))
    config = without_body(lambda name, version: Reply(service.config(name, version)))
    model = "/v2/models/{model}"
    flag = dict[str, bool]
    return [
        Route(
            "ModelInfer",
            f"{model}/infer",
            "Predict from a tensor for each column",
            infer,
            InferenceResponse,
            InferenceRequest,
        ),
        Route("ModelMetadata", model, "A model's tensors", metadata, ModelTensors),
        Route("ModelConfig", f"{model}/config", "The same, for Triton's tools", config, dict[str, Any]),
        Route("ModelReady", f"{model}/ready", "Whether a model is served", without_body(model_ready), flag),
        Route("ServerMetadata", "/v2", "The server's release", without_body(server_metadata), ServerMetadata),
        Route("ServerLive", "/v2/health/live", "Whether the server runs", live, flag),
        Route("ServerReady", "/v2/health/ready", "Whether it wants calls", without_body(server_ready), flag),
    ]


def _json_length(got: Received) -> int:
    text = got.headers.get(JSON_LENGTH)
    if text is None:
        return len(got.payload)
    if not (text.isdecimal() and len(text) < 10 and int(text) <= len(got.payload)):
        raise InputError(f"{JSON_LENGTH} must be a number of bytes within the body")
    return int(text)


def _table(tensors: list[InputTensor], payload: bytes, start: int) -> dict[str, Values]:
    """Any binary tensors begin at `start`."""
    check_width(len(tensors))
    table: dict[str, Values] = {}
    for tensor in tensors:
        name = tensor["name"]
        datatype = tensor["datatype"]
        check_new_column(name, table)
        rows = rows_in(name, datatype, tensor["shape"])
        size = (tensor.get("parameters") or {}).get("binary_data_size")
        cells: Any = tensor.get("data")
        if (size is None) == (cells is None) or (size or 0) < 0:
            raise InputError(f"column {quoted(name)} needs either data or a binary_data_size")
        if size is not None:
            table[name] = tensor_values(name, datatype, rows, payload[start : start + size])
            start += size
            continue
        if type(cells) is list and len(tensor["shape"]) == 2:
            cells = [cell for row in cells for cell in (row if type(row) is list else [row])]
        if type(cells) is not list or len(cells) != rows:
            raise wrong_length(name, datatype, rows)
        table[name] = column_of(name, cells)
    if start != len(payload):
        raise InputError("the inputs' binary_data_size do not add up to the bytes after the JSON")
    return table
