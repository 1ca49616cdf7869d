"""The calls of prognograph.v1.PrognographService, from request to reply."""

from collections.abc import Iterator

from prognograph.packed import extend_fixed
from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.cells import Floats
from prognograph_core.errors import InputError
from prognograph_core.graph import DEFAULT_PATHS, RELATIONS
from prognograph_core.schema import Column
from prognograph_server.models import Loaded
from prognograph_server.predicting import Answer, Predictor
from prognograph_server.requests import column_cells, row_cells

_RELATIONS = {pb.Relation.Value(f"RELATION_{name.upper()}"): name for name in RELATIONS}


class Service:
    """Each method has the name of its call. `handlers` adds statuses and metrics."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._models = predictor, predictor.models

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
        answer = self._predictor.table(model, column_cells(request.columns), request.contributions)
        schema, reply = model.scorer.schema, pb.PredictBatchResponse(model=model.name, version=model.version)
        for name, values in zip(schema.output_names, answer.outputs.T, strict=True):
            extend_fixed(reply.outputs.add(name=name), "values", values)
        for column, rows in answer.flags.unseen_levels.items():
            reply.unseen_levels.add(column=column, rows=rows)
        for column, rows in answer.flags.out_of_range.items():
            reply.out_of_range.add(column=column, rows=rows)
        for output, baseline, columns in _explanations(model, answer):
            explanation = reply.explanations.add(output=output, baseline=baseline)
            for name, values in columns:
                extend_fixed(explanation.contributions.add(name=name), "values", values)
        return reply

    def ListModels(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        return pb.ListModelsResponse(
            models=[
                pb.ModelSummary(
                    name=name, version=model.version, outcome=model.scorer.manifest.columns.outcome.name
                )
                for name, model in sorted(self._models.live.items())
            ]
        )

    def DescribeModel(self, request: pb.DescribeModelRequest) -> pb.DescribeModelResponse:
        model = self._models.get(request.model, request.version)
        manifest = model.scorer.manifest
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
        )

    def GetGraph(self, request: pb.GetGraphRequest) -> pb.GetGraphResponse:
        model = self._models.get(request.model, request.version)
        return pb.GetGraphResponse(
            model=model.name,
            version=model.version,
            nodes=model.scorer.graph.nodes,
            adjacency=[pb.Numbers(values=row) for row in model.scorer.graph.adjacency],
            edges=[pb.Edge(**edge.model_dump()) for edge in model.scorer.graph.edges],
        )

    def GetRelatedNodes(self, request: pb.GetRelatedNodesRequest) -> pb.GetRelatedNodesResponse:
        model = self._models.get(request.model, request.version)
        if request.relation not in _RELATIONS:
            raise InputError(f"relation must be one of {', '.join(map(pb.Relation.Name, _RELATIONS))}")
        node = request.node or model.scorer.manifest.columns.outcome.name
        nodes = model.scorer.graph.related(_RELATIONS[request.relation], node)
        return pb.GetRelatedNodesResponse(model=model.name, version=model.version, nodes=nodes)

    def FindPaths(self, request: pb.FindPathsRequest) -> pb.FindPathsResponse:
        model = self._models.get(request.model, request.version)
        target = request.target or model.scorer.manifest.columns.outcome.name
        found = model.scorer.graph.paths(request.source, target, request.limit or DEFAULT_PATHS)
        return pb.FindPathsResponse(
            model=model.name,
            version=model.version,
            paths=[pb.Path(nodes=path) for path in found.paths],
            truncated=found.truncated,
        )

    def _predict(self, request: pb.PredictRequest, reply: pb.PredictResponse) -> None:
        model = self._models.get(request.model, request.version)
        answer = self._predictor.row(model, row_cells(request.row), request.contributions)
        reply.model, reply.version, add = model.name, model.version, reply.outputs.add
        for name, value in zip(model.scorer.schema.output_names, answer.outputs.tolist()[0], strict=True):
            add(name=name, value=value)
        if any(answer.flags):
            reply.unseen_level_columns.extend(answer.flags.unseen_levels)
            reply.out_of_range_columns.extend(answer.flags.out_of_range)
        for output, baseline, columns in _explanations(model, answer):
            parts = [pb.Output(name=name, value=values[0]) for name, values in columns]
            reply.explanations.add(output=output, baseline=baseline, contributions=parts)


def _explanations(model: Loaded, answer: Answer) -> Iterator[tuple[str, float, Iterator[tuple[str, Floats]]]]:
    """Each output, with its baseline and each predictor's contribution in every row."""
    if answer.contributions:
        baseline, values = answer.contributions
        for place, output in enumerate(model.scorer.explained_outputs):
            yield (
                output,
                baseline[place],
                zip(model.scorer.schema.predictor_names, values[:, place].T, strict=True),
            )


def _column(column: Column) -> pb.Column:
    return pb.Column(name=column.name, kind=f"COLUMN_KIND_{column.kind.upper()}", levels=column.levels)
