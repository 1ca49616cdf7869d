"""The calls of the Open Inference Protocol, from request to reply."""

import json
import re
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

from prognograph.inference import inference_pb2 as oip
from prognograph.packed import extend_fixed
from prognograph_core.columns.cells import NUMBER, level_name
from prognograph_core.errors import InputError, unknown_name
from prognograph_core.scoring.horizons import horizons_of
from prognograph_server.predicting import Predictor
from prognograph_server.tensors import tensor_cells

CONTRIBUTIONS = "contributions"
_FLAGGED = "flagged"
_CURVE = "curve"
_RISK = re.compile(rf"(?:risk|low|high)_({NUMBER.pattern})(_.*)?", re.S)
_DATATYPES = {"number": "FP64", "boolean": "FP64", "category": "BYTES"}


def asks_for_risks(output: str) -> bool:
    return output == _CURVE or bool(_RISK.fullmatch(output))


class InferenceService:
    """Each method has the name of its call."""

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
        model = self._models.get(request.name, request.version)
        schema = model.scorer.schema
        reply = oip.ModelMetadataResponse(name=model.name, platform="prognograph")
        reply.versions.append(model.version)
        for column in schema.predictors:
            reply.inputs.add(name=column.name, datatype=_DATATYPES[column.kind], shape=[-1])
        for name in model.scorer.output_names:
            reply.outputs.add(name=name, datatype="FP64", shape=[-1])
        reply.outputs.add(name=_FLAGGED, datatype="BOOL", shape=[-1, len(schema.predictors)])
        shape = [-1, len(model.scorer.explained_outputs), len(schema.predictors)]
        reply.outputs.add(name=CONTRIBUTIONS, datatype="FP64", shape=shape)
        reply.properties["question"] = model.scorer.question
        if thresholds := model.scorer.manifest.thresholds:
            reply.properties["thresholds"] = json.dumps(thresholds)
        if curve := model.scorer.manifest.curve:
            reply.outputs.add(name=_CURVE, datatype="FP64", shape=[-1, curve.causes, curve.intervals])
            reply.properties["curve_times"] = json.dumps(curve.times[1:])
            reply.properties["competing_endings"] = json.dumps(curve.competing)
        return reply

    def ModelInfer(self, request: oip.ModelInferRequest) -> oip.ModelInferResponse:
        model = self._models.get(request.model_name, request.model_version)
        names = model.scorer.output_names
        wanted = dict.fromkeys([output.name for output in request.outputs] or names)
        curve = model.scorer.manifest.curve
        knots = [level_name(time) for time in curve.times[1:]] if curve and _CURVE in wanted else []
        others = [name for name in wanted if name not in names]
        times = dict.fromkeys([*knots, *(found[1] for found in map(_RISK.fullmatch, others) if found)])
        answer = self._predictor.table(
            model, tensor_cells(request), CONTRIBUTIONS in wanted, horizons_of(times)
        )
        tensors: dict[str, np.ndarray] = dict(zip(answer.names, answer.outputs.T, strict=True))
        if curve and knots:
            risks = answer.outputs[:, len(names) : len(names) + curve.causes * len(times)]
            risks = risks.reshape(len(risks), curve.causes, len(times))
            tensors[_CURVE] = risks[:, :, : len(knots)]
        for name in wanted:
            if name not in tensors and name not in (_FLAGGED, CONTRIBUTIONS):
                raise InputError(unknown_name("output", name, [*tensors, _FLAGGED, CONTRIBUTIONS]))
        if _FLAGGED in wanted:
            tensors[_FLAGGED] = model.scorer.flagged(answer.inputs)
        if answer.contributions:
            tensors[CONTRIBUTIONS] = answer.contributions.values

        reply = oip.ModelInferResponse(model_name=model.name, model_version=model.version, id=request.id)
        if model.scorer.manifest.study.derives_outcome:
            reply.parameters["question"].string_param = model.scorer.question
        for kind, columns in zip(answer.flags._fields, answer.flags, strict=True):
            if columns:
                reply.parameters[kind].string_param = json.dumps(list(columns))
        for name in wanted:
            values = tensors[name]
            datatype, dtype, field = (
                ("BOOL", "?", "bool_contents") if name == _FLAGGED else ("FP64", "<f8", "fp64_contents")
            )
            tensor = reply.outputs.add(name=name, datatype=datatype, shape=values.shape)
            if request.raw_input_contents:
                reply.raw_output_contents.append(values.astype(dtype, copy=False).tobytes())
            else:
                extend_fixed(tensor.contents, field, values.ravel(), dtype)
        return reply
