"""The calls of prognograph.v1.PrognographService, from request to reply."""

from collections.abc import Iterator

from prognograph.packed import extend_fixed
from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_core.scoring.horizons import horizons_of
from prognograph_server.causal_service import CausalService
from prognograph_server.models import Loaded
from prognograph_server.predicting import Predictor, Scored
from prognograph_server.requests import column_cells, row_cells, times_of


class Service(CausalService):
    """Each method has the name of its call. `handlers` adds statuses and metrics."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__(predictor.models)
        self._predictor = predictor

    def Predict(self, request: pb.PredictRequest) -> pb.PredictResponse:
        reply = pb.PredictResponse()
        self._predict(request, reply)
        return reply

    def PredictStream(self, message: pb.PredictStreamRequest) -> pb.PredictStreamResponse:
        reply = pb.PredictStreamResponse(id=message.id)
        self._predict(message.request, reply.response)
        return reply

    def PredictBatch(self, request: pb.PredictBatchRequest) -> pb.PredictBatchResponse:
        model = self._models.get(request.model, request.version)
        answer = self._predictor.table(
            model, column_cells(request.columns), request.contributions, horizons_of(times_of(request))
        )
        reply = pb.PredictBatchResponse(
            model=model.name, version=model.version, question=model.scorer.question
        )
        for name, values in zip(answer.names, answer.outputs.T, strict=True):
            extend_fixed(reply.outputs.add(name=name), "values", values)
        for column, rows in answer.flags.unseen_levels.items():
            reply.unseen_levels.add(column=column, rows=rows)
        for column, rows in answer.flags.out_of_range.items():
            reply.out_of_range.add(column=column, rows=rows)
        for column, rows in answer.flags.blank.items():
            reply.blank.add(column=column, rows=rows)
        for output, baseline, columns in _explanations(model, answer):
            explanation = reply.explanations.add(output=output, baseline=baseline)
            for name, values in columns:
                extend_fixed(explanation.contributions.add(name=name), "values", values)
        return reply

    def ListModels(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        return pb.ListModelsResponse(
            models=[
                pb.ModelSummary(
                    name=name, version=model.version, outcome=model.outcome, question=model.scorer.question
                )
                for name, model in sorted(self._models.live.items())
            ]
        )

    def DescribeModel(self, request: pb.DescribeModelRequest) -> pb.DescribeModelResponse:
        model = self._models.get(request.model, request.version)
        manifest = model.scorer.manifest
        shadow = self._predictor.shadow_of(model)
        return pb.DescribeModelResponse(
            model=model.name,
            version=model.version,
            create_time=manifest.created,
            predictors=map(_column, manifest.columns.predictors),
            outcome=_column(manifest.columns.outcome),
            unused_columns=manifest.columns.unused,
            metrics={name: pb.Interval(**value.model_dump()) for name, value in manifest.metrics.items()},
            training_rows=manifest.rows,
            kappa=manifest.kappa,
            question=manifest.question,
            event=manifest.study.event,
            follow_up=_follow_up(manifest),
            thresholds=manifest.thresholds,
            bounds_risks=manifest.columns.bounds_risks,
            shadow_columns=shadow.scorer.schema.input_names if shadow else (),
        )

    def _predict(self, request: pb.PredictRequest, reply: pb.PredictResponse) -> None:
        model = self._models.get(request.model, request.version)
        answer = self._predictor.row(
            model, row_cells(request.row), request.contributions, horizons_of(times_of(request))
        )
        reply.model = model.name
        reply.version = model.version
        reply.question = model.scorer.question
        add = reply.outputs.add
        for name, value in zip(answer.names, answer.outputs.tolist()[0], strict=True):
            add(name=name, value=value)
        if any(answer.flags):
            reply.unseen_level_columns.extend(answer.flags.unseen_levels)
            reply.out_of_range_columns.extend(answer.flags.out_of_range)
            reply.blank_columns.extend(answer.flags.blank)
        for output, baseline, columns in _explanations(model, answer):
            parts = [pb.Output(name=name, value=values[0]) for name, values in columns]
            reply.explanations.add(output=output, baseline=baseline, contributions=parts)


def _explanations(model: Loaded, answer: Scored) -> Iterator[tuple[str, float, Iterator[tuple[str, Floats]]]]:
    """Each output, with its baseline and each predictor's contribution in every row."""
    if answer.contributions:
        baseline, values = answer.contributions
        for index, output in enumerate(model.scorer.explained_outputs):
            yield (
                output,
                baseline[index],
                zip(model.scorer.schema.predictor_names, values[:, index].T, strict=True),
            )


def _follow_up(manifest: Manifest) -> pb.FollowUp | None:
    study, curve = manifest.study, manifest.curve
    if not study.time:
        return None
    return pb.FollowUp(
        clock=study.clock,
        horizon=study.horizons[0],
        curve_times=curve.times if curve else (),
        competing_endings=curve.competing if curve else (),
    )


def _column(column: Column) -> pb.Column:
    return pb.Column(
        kind=f"COLUMN_KIND_{column.kind.upper()}", **column.model_dump(exclude={"kind", "missing"})
    )
