"""The plain calls: patients by column name in, and a prediction for each out."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from pydantic import FailFast, SkipValidation, StrictBool, StrictFloat, TypeAdapter, with_config

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.columns.cells import Cell, Values
from prognograph_core.columns.schema import Schema
from prognograph_core.errors import InputError
from prognograph_core.scoring.bands import BAND
from prognograph_core.scoring.horizons import horizons_of
from prognograph_server.endpoint import cost_of
from prognograph_server.models import Loaded
from prognograph_server.predicting import Predictor, Scored
from prognograph_server.requests import check_length, check_width
from prognograph_server.rest.bodies import column_of, parsed
from prognograph_server.rest.messages import Accepted, Received, Reply, Route, without_body
from prognograph_server.service import Service


@with_config(extra="forbid")
class PatientsRequest(TypedDict):
    """Each patient has every predictor by name, with null for a value that is not known."""

    patients: SkipValidation[list[dict[str, Cell]]]
    horizons: NotRequired[Annotated[list[StrictFloat], FailFast()] | Literal["all"]]
    contributions: NotRequired[StrictBool]


class Explanation(TypedDict):
    """The output is the baseline plus the contributions. They describe the model, and are not effects."""

    baseline: float
    contributions: dict[str, float]


class Prediction(TypedDict):
    """`outputs` has each `p_<class>` or the `prediction`, with its interval. The lists flag columns."""

    outputs: dict[str, float]
    unseen_levels: list[str]
    out_of_range: list[str]
    blank: list[str]
    explanations: NotRequired[dict[str, Explanation]]


class PatientsResponse(TypedDict):
    """A prediction for each patient, in order. `question` says what is predicted, and by when."""

    model: str
    version: str
    question: str
    predictions: list[Prediction]


_REQUEST = TypeAdapter(PatientsRequest)


def patient_routes(predictor: Predictor, service: Service) -> list[Route]:
    def predict(got: Received) -> Accepted:
        request = parsed(got.payload, _REQUEST)
        explains = request.get("contributions", False)

        def work() -> Reply:
            model = predictor.models.get(got.model, got.version)
            table = _table(request["patients"], model.scorer.schema)
            answer = predictor.table(model, table, explains, horizons_of(request.get("horizons")))
            reply = PatientsResponse(
                model=model.name,
                version=model.version,
                question=model.scorer.question,
                predictions=_predictions(model, answer),
            )
            return Reply(reply)

        return Accepted(work, (got.model, got.version, cost_of(explains, request.get("horizons"))))

    models = without_body(lambda *_: _as_json(service.ListModels(pb.ListModelsRequest())))
    describe = without_body(
        lambda name, version: _as_json(
            service.DescribeModel(pb.DescribeModelRequest(model=name, version=version))
        )
    )
    model = "/v1/models/{model}"
    return [
        Route(
            "PredictPatients",
            f"{model}/predict",
            "Predict for patients given by column name",
            predict,
            PatientsResponse,
            PatientsRequest,
        ),
        Route("DescribeModel", model, "A model's columns, levels and metrics", describe, dict[str, Any]),
        Route("ListModels", "/v1/models", "The live models", models, dict[str, Any]),
    ]


def _as_json(message: Message) -> Reply:
    return Reply(
        MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
    )


def _table(patients: Any, schema: Schema) -> dict[str, Values]:
    if type(patients) is not list or not set(map(type, patients)) <= {dict}:
        raise InputError("patients must be a list of objects, each with the predictors by name")
    check_length(len(patients))
    names = dict.fromkeys(() if patients else schema.predictor_names)
    before: Mapping[str, Any] | None = None
    for number, patient in enumerate(patients, 1):
        if before is None or patient.keys() != before.keys():
            check_width(len(patient))
            if before and any((source in patient) != (source in before) for source in schema.sources):
                raise InputError(f"give pressures in one form for all patients, as is not so in row {number}")
            try:
                schema.check_names(schema.split_row(dict.fromkeys(patient)))
            except InputError as error:
                raise InputError(f"{error} in row {number}") from None
            names |= dict.fromkeys(patient)
            before = patient
    return {name: column_of(name, [patient.get(name) for patient in patients]) for name in names}


def _predictions(model: Loaded, answer: Scored) -> list[Prediction]:
    predictions: list[Prediction] = [
        {
            "outputs": dict(zip(answer.names, row, strict=True)),
            "unseen_levels": [],
            "out_of_range": [],
            "blank": [],
        }
        for row in answer.outputs.tolist()
    ]
    if BAND in answer.names:
        for prediction in predictions:
            prediction["outputs"][BAND] = int(prediction["outputs"][BAND])
    for kind in ("unseen_levels", "out_of_range", "blank"):
        for column, rows in getattr(answer.flags, kind).items():
            for row in rows:
                predictions[row][kind].append(column)
    if answer.contributions:
        scorer = model.scorer
        baselines = answer.contributions.baseline.tolist()
        for prediction, shares in zip(predictions, answer.contributions.values.tolist(), strict=True):
            prediction["explanations"] = {
                output: {
                    "baseline": baseline,
                    "contributions": dict(zip(scorer.schema.predictor_names, own, strict=True)),
                }
                for output, baseline, own in zip(scorer.explained_outputs, baselines, shares, strict=True)
            }
    return predictions
