"""The calls of prognograph.v1.PrognographService about graphs and what-if, from request to reply."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from prognograph.packed import extend_fixed
from prognograph.v1 import prognograph_pb2 as pb
from prognograph_core.columns.cells import Coded
from prognograph_core.errors import InputError, LimitError
from prognograph_core.graphs.graph import DEFAULT_PATHS, RELATIONS, CausalGraph
from prognograph_core.graphs.orientations import equivalence_class
from prognograph_core.graphs.separation import separation
from prognograph_core.identification import identify
from prognograph_core.intervals import Metrics
from prognograph_core.whatif.questions import Question
from prognograph_core.wire import MAX_FILLED_CELLS, MAX_SENT_SAMPLE_CELLS
from prognograph_server.models import Loaded, Models
from prognograph_server.requests import column_cells, conditions, optional_struct, row_cells, times_of

_RELATIONS = {pb.Relation.Value(f"RELATION_{name.upper()}"): name for name in RELATIONS}


class _Versioned(Protocol):
    model: str
    version: str


class CausalService:
    def __init__(self, models: Models) -> None:
        self._models = models

    def GetGraph(self, request: pb.GetGraphRequest) -> pb.GetGraphResponse:
        model, reply = self._begin(request, pb.GetGraphResponse())
        reply.adjacency.extend(pb.Numbers(values=row) for row in model.scorer.graph.adjacency)
        _add_graph(reply, model.scorer.graph)
        return reply

    def GetEquivalenceClass(self, request: pb.GetEquivalenceClassRequest) -> pb.GetEquivalenceClassResponse:
        model, reply = self._begin(request, pb.GetEquivalenceClassResponse())
        _add_graph(reply, equivalence_class(model.scorer.graph))
        return reply

    def GetRelatedNodes(self, request: pb.GetRelatedNodesRequest) -> pb.GetRelatedNodesResponse:
        model, reply = self._begin(request, pb.GetRelatedNodesResponse())
        if request.relation not in _RELATIONS:
            raise InputError(f"relation must be one of {', '.join(map(pb.Relation.Name, _RELATIONS))}")
        reply.nodes.extend(
            model.scorer.graph.related(_RELATIONS[request.relation], request.node or model.outcome)
        )
        return reply

    def FindPaths(self, request: pb.FindPathsRequest) -> pb.FindPathsResponse:
        model, reply = self._begin(request, pb.FindPathsResponse())
        paths, reply.truncated = model.scorer.graph.paths(
            request.source, request.target or model.outcome, request.limit or DEFAULT_PATHS
        )
        reply.paths.extend(pb.Path(nodes=path) for path in paths)
        return reply

    def CheckSeparation(self, request: pb.CheckSeparationRequest) -> pb.CheckSeparationResponse:
        model, reply = self._begin(request, pb.CheckSeparationResponse())
        found = separation(model.scorer.graph, request.source, request.target or model.outcome, request.given)
        reply.separated, reply.open_path = found.separated, found.open_path
        return reply

    def IdentifyEffect(self, request: pb.IdentifyEffectRequest) -> pb.IdentifyEffectResponse:
        model, reply = self._begin(request, pb.IdentifyEffectResponse())
        found, *_ = identify(
            model.scorer.graph, request.treatment, request.outcome or model.outcome, request.unobserved
        )
        reply.method, reply.open_path = found.method, found.open_path
        reply.assumes.extend(pb.Edge(source=a, target=b, directed=True) for a, b in found.assumes)
        for name in ("minimal", "optimal", "front_door"):
            if (nodes := getattr(found, name)) is not None:
                getattr(reply, name).CopyFrom(pb.NodeSet(nodes=nodes))
        return reply

    def WhatIf(self, request: pb.WhatIfRequest) -> pb.WhatIfResponse:
        model, reply = self._begin(request, pb.WhatIfResponse())
        do = row_cells(optional_struct(request, "interventions"))
        patient = row_cells(optional_struct(request, "patient"))
        answer = model.network.ask(
            Question(
                request.target,
                conditions(optional_struct(request, "given")),
                do,
                patient,
                request.counterfactual,
                request.seed,
                times_of(request),
            )
        )
        reply.question = answer.question
        reply.target = answer.target
        reply.warnings.extend(answer.warnings)
        reply.held_fixed.extend(answer.held_fixed)
        reply.unknown_order.extend(answer.unknown_order)
        for name in ("outputs", "baseline", "difference"):
            getattr(reply, name).extend(_named(getattr(answer, name)))
        return reply

    def SamplePatients(self, request: pb.SamplePatientsRequest) -> pb.SamplePatientsResponse:
        model, reply = self._begin(request, pb.SamplePatientsResponse())
        if request.rows > (most := MAX_SENT_SAMPLE_CELLS // len(model.scorer.schema.columns)):
            raise LimitError(f"a call samples at most {most:,} rows of this model, not {request.rows:,}")
        columns, warnings = model.network.sample(
            request.rows, row_cells(optional_struct(request, "interventions")), request.seed
        )
        reply.warnings.extend(warnings)
        for name, values in columns.items():
            column = reply.columns.add(name=name)
            if not isinstance(values, Coded):
                extend_fixed(column.numbers, "values", np.asarray(values))
            elif isinstance(values.cells[0], bool):
                extend_fixed(column.booleans, "values", values.codes, "?")
            else:
                column.coded_texts.texts.extend(values.cells)
                extend_fixed(column.coded_texts, "codes", values.codes, "<u4")
        return reply

    def FillMissing(self, request: pb.FillMissingRequest) -> pb.FillMissingResponse:
        model, reply = self._begin(request, pb.FillMissingResponse())
        table = column_cells(request.columns)
        if (cells := sum(map(len, table.values()))) > MAX_FILLED_CELLS:
            raise LimitError(f"filling takes at most {MAX_FILLED_CELLS:,} cells in a request, not {cells:,}")
        for cell in model.network.fill(table, request.seed):
            kind = {str: "string_value", bool: "bool_value", float: "number_value"}[type(cell.value)]
            reply.cells.add(**cell._asdict() | {"value": {kind: cell.value}})
        return reply

    def _begin[Reply: _Versioned](self, request: _Versioned, reply: Reply) -> tuple[Loaded, Reply]:
        model = self._models.get(request.model, request.version)
        reply.model, reply.version = model.name, model.version
        return model, reply


def _add_graph(reply: pb.GetGraphResponse | pb.GetEquivalenceClassResponse, graph: CausalGraph) -> None:
    reply.nodes.extend(graph.nodes)
    reply.learnt = graph.learnt
    reply.edges.extend(pb.Edge(**edge.model_dump()) for edge in graph.edges)


def _named(intervals: Metrics) -> Iterator[pb.NamedInterval]:
    return (
        pb.NamedInterval(name=name, value=pb.Interval(**interval.model_dump()))
        for name, interval in intervals.items()
    )
