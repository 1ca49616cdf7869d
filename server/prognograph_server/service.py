"""The calls of prognograph.v1.PrognographService, from request to reply."""

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.errors import InputError
from prognograph_core.graph import DEFAULT_PATHS, RELATIONS
from prognograph_core.schema import Column
from prognograph_server.metrics import Metrics
from prognograph_server.models import LiveModels
from prognograph_server.requests import column_cells, row_cells

_RELATIONS = {pb.Relation.Value(f"RELATION_{name.upper()}"): name for name in RELATIONS}


class Service:
    """Each method has the name of its call. `handlers` adds statuses and metrics."""

    def __init__(self, models: LiveModels, metrics: Metrics) -> None:
        self.models = models
        self.metrics = metrics

    def Predict(self, request: pb.PredictRequest) -> pb.PredictResponse:
        model = self.models[request.model]
        schema = model.manifest.columns
        inputs = schema.encode_row(row_cells(request.row))
        reply = pb.PredictResponse(model=model.name, version=model.version)
        for name, value in zip(schema.output_names, model.runner.run(inputs)[0].tolist(), strict=True):
            reply.outputs.add(name=name, value=value)
        reply.unseen_level_columns.extend(schema.unseen_levels(inputs))
        self.metrics.record_rows(model.name, 1)
        return reply

    def PredictBatch(self, request: pb.PredictBatchRequest) -> pb.PredictBatchResponse:
        model = self.models[request.model]
        schema = model.manifest.columns
        inputs = schema.encode(column_cells(request.columns))
        reply = pb.PredictBatchResponse(model=model.name, version=model.version)
        for name, values in zip(schema.output_names, model.runner.run(inputs).T.tolist(), strict=True):
            reply.outputs.add(name=name, values=values)
        for column, rows in schema.unseen_levels(inputs).items():
            reply.unseen_levels.add(column=column, rows=rows)
        self.metrics.record_rows(model.name, len(inputs))
        return reply

    def ListModels(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        return pb.ListModelsResponse(
            models=[
                pb.ModelSummary(name=name, version=model.version, outcome=model.manifest.columns.outcome.name)
                for name, model in sorted(self.models.loaded.items())
            ]
        )

    def DescribeModel(self, request: pb.DescribeModelRequest) -> pb.DescribeModelResponse:
        model = self.models[request.model]
        manifest = model.manifest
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
        model = self.models[request.model]
        return pb.GetGraphResponse(
            model=model.name,
            version=model.version,
            nodes=model.graph.nodes,
            adjacency=[pb.Numbers(values=row) for row in model.graph.adjacency],
            edges=[pb.Edge(**edge.model_dump()) for edge in model.graph.edges],
        )

    def GetRelatedNodes(self, request: pb.GetRelatedNodesRequest) -> pb.GetRelatedNodesResponse:
        model = self.models[request.model]
        if request.relation not in _RELATIONS:
            raise InputError(f"relation must be one of {', '.join(map(pb.Relation.Name, _RELATIONS))}")
        node = request.node or model.manifest.columns.outcome.name
        nodes = model.graph.related(_RELATIONS[request.relation], node)
        return pb.GetRelatedNodesResponse(model=model.name, version=model.version, nodes=nodes)

    def FindPaths(self, request: pb.FindPathsRequest) -> pb.FindPathsResponse:
        model = self.models[request.model]
        target = request.target or model.manifest.columns.outcome.name
        found = model.graph.paths(request.source, target, request.limit or DEFAULT_PATHS)
        return pb.FindPathsResponse(
            model=model.name,
            version=model.version,
            paths=[pb.Path(nodes=path) for path in found.paths],
            truncated=found.truncated,
        )


def _column(column: Column) -> pb.Column:
    return pb.Column(name=column.name, kind=f"COLUMN_KIND_{column.kind.upper()}", levels=column.levels)
