"""The calls of the Open Inference Protocol, from request to reply."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple, TypedDict

import numpy as np
from google.protobuf.json_format import ParseDict

from prognograph.inference import inference_pb2 as oip
from prognograph.packed import extend_fixed
from prognograph_core.columns.cells import NUMBER, Values, level_name
from prognograph_core.errors import InputError, unknown_name
from prognograph_core.scoring.horizons import horizons_of
from prognograph_server.endpoint import cost_of
from prognograph_server.models import Loaded
from prognograph_server.predicting import Predictor
from prognograph_server.tensors import tensor_cells

CONTRIBUTIONS = "contributions"
_FLAGGED = "flagged"
_CURVE = "curve"
_RISK = re.compile(rf"(?:risk|low|high)_({NUMBER.pattern})(_.*)?", re.S)
_DATATYPES = {"number": "FP64", "boolean": "FP64", "category": "BYTES"}


class TensorMetadata(TypedDict):
    name: str
    datatype: str
    shape: list[int]


class ModelTensors(TypedDict):
    """An input for each column, and every output that can be asked for."""

    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    properties: dict[str, str]


class Inferred(NamedTuple):
    tensors: dict[str, np.ndarray]
    parameters: dict[str, str]


def cost_of_outputs(names: Collection[str]) -> int:
    return cost_of(CONTRIBUTIONS in names, _CURVE in names or any(map(_RISK.fullmatch, names)))


def datatype_of(values: np.ndarray) -> tuple[str, str]:
    """The protocol's name, and NumPy's for its raw form."""
    return ("BOOL", "?") if values.dtype == bool else ("FP64", "<f8")


class InferenceService:
    """A method with the name of a call is its gRPC form. HTTP shares the others."""

    def __init__(self, predictor: Predictor, is_ready: Callable[[], bool]) -> None:
        self._predictor = predictor
        self._models = predictor.models
        self._is_ready = is_ready
        self._version = version("prognograph")

    def ServerLive(self, request: oip.ServerLiveRequest) -> oip.ServerLiveResponse:
        return oip.ServerLiveResponse(live=True)

    def ServerReady(self, request: oip.ServerReadyRequest) -> oip.ServerReadyResponse:
        return oip.ServerReadyResponse(ready=self._is_ready())

    def ServerMetadata(self, request: oip.ServerMetadataRequest) -> oip.ServerMetadataResponse:
        return oip.ServerMetadataResponse(name="prognograph", version=self._version)

    def ModelReady(self, request: oip.ModelReadyRequest) -> oip.ModelReadyResponse:
        try:
            self._models.get(request.name, request.version)
        except InputError:
            return oip.ModelReadyResponse(ready=False)
        return oip.ModelReadyResponse(ready=self._is_ready())

    def ModelMetadata(self, request: oip.ModelMetadataRequest) -> oip.ModelMetadataResponse:
        return ParseDict(dict(self.metadata(request.name, request.version)), oip.ModelMetadataResponse())

    def ModelConfig(self, request: oip.ModelConfigRequest) -> oip.ModelConfigResponse:
        return oip.ModelConfigResponse(config=self.config(request.name, request.version))

    def ModelInfer(self, request: oip.ModelInferRequest) -> oip.ModelInferResponse:
        model = self._models.get(request.model_name, request.model_version)
        inferred = self.infer(model, tensor_cells(request), [output.name for output in request.outputs])
        reply = oip.ModelInferResponse(model_name=model.name, model_version=model.version, id=request.id)
        for name, text in inferred.parameters.items():
            reply.parameters[name].string_param = text
        for name, values in inferred.tensors.items():
            datatype, dtype = datatype_of(values)
            tensor = reply.outputs.add(name=name, datatype=datatype, shape=values.shape)
            if request.raw_input_contents:
                reply.raw_output_contents.append(values.astype(dtype, copy=False).tobytes())
            else:
                extend_fixed(tensor.contents, f"{datatype.lower()}_contents", values.ravel(), dtype)
        return reply

    def metadata(self, name: str, version: str) -> ModelTensors:
        model = self._models.get(name, version)
        scorer = model.scorer
        predictors = scorer.schema.predictors
        outputs = [_tensor(output, "FP64") for output in scorer.output_names]
        outputs.append(_tensor(_FLAGGED, "BOOL", len(predictors)))
        outputs.append(_tensor(CONTRIBUTIONS, "FP64", len(scorer.explained_outputs), len(predictors)))
        properties = {"question": scorer.question}
        if thresholds := scorer.manifest.thresholds:
            properties["thresholds"] = json.dumps(thresholds)
        if curve := scorer.manifest.curve:
            outputs.append(_tensor(_CURVE, "FP64", curve.causes, curve.intervals))
            properties["curve_times"] = json.dumps(curve.times[1:])
            properties["competing_endings"] = json.dumps(curve.competing)
        return {
            "name": model.name,
            "versions": [model.version],
            "platform": "prognograph",
            "inputs": [_tensor(column.name, _DATATYPES[column.kind]) for column in predictors],
            "outputs": outputs,
            "properties": properties,
        }

    def config(self, name: str, version: str) -> dict[str, Any]:
        """The metadata, in Triton's terms."""
        metadata = self.metadata(name, version)
        inputs, outputs = (
            [
                {
                    "name": tensor["name"],
                    "data_type": "TYPE_" + tensor["datatype"].replace("BYTES", "STRING"),
                    "dims": tensor["shape"],
                }
                for tensor in tensors
            ]
            for tensors in (metadata["inputs"], metadata["outputs"])
        )
        return {
            "name": name,
            "platform": metadata["platform"],
            "max_batch_size": 0,
            "input": inputs,
            "output": outputs,
        }

    def infer(self, model: Loaded, table: Mapping[str, Values], outputs: Sequence[str]) -> Inferred:
        names = model.scorer.output_names
        wanted = dict.fromkeys(outputs or names)
        curve = model.scorer.manifest.curve
        knots = [level_name(time) for time in curve.times[1:]] if curve and _CURVE in wanted else []
        others = [name for name in wanted if name not in names]
        times = dict.fromkeys([*knots, *(found[1] for found in map(_RISK.fullmatch, others) if found)])
        answer = self._predictor.table(model, table, CONTRIBUTIONS in wanted, horizons_of(times or None))
        tensors: dict[str, np.ndarray] = dict(zip(answer.names, answer.outputs.T, strict=True))
        if curve and knots:
            risks = answer.outputs[:, len(names) : len(names) + curve.causes * len(times)]
            risks = risks.reshape(len(risks), curve.causes, len(times))
            tensors[_CURVE] = risks[:, :, : len(knots)]
        for name in others:
            if name not in tensors and name not in (_FLAGGED, CONTRIBUTIONS):
                raise InputError(unknown_name("output", name, [*tensors, _FLAGGED, CONTRIBUTIONS]))
        if _FLAGGED in wanted:
            tensors[_FLAGGED] = model.scorer.flagged(answer.inputs)
        if answer.contributions:
            tensors[CONTRIBUTIONS] = answer.contributions.values
        flags = zip(answer.flags._fields, answer.flags, strict=True)
        parameters = {kind: json.dumps(list(columns)) for kind, columns in flags if columns}
        if model.scorer.manifest.study.derives_outcome:
            parameters["question"] = model.scorer.question
        return Inferred({name: tensors[name] for name in wanted}, parameters)


def _tensor(name: str, datatype: str, *axes: int) -> TensorMetadata:
    return {"name": name, "datatype": datatype, "shape": [-1, *axes]}
