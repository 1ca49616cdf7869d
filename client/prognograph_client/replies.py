"""Protobuf replies into Python's terms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client.errors import PrognographError, stream_error
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column, Schema
from prognograph_core.graphs.edges import Edge
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.intervals import Interval, Metrics
from prognograph_core.scoring.predictions import Explanation, Predictions
from prognograph_core.whatif.questions import Answer, FilledCell


@dataclass(frozen=True)
class ModelSummary:
    name: str
    version: str
    outcome: str


@dataclass(frozen=True)
class ModelDescription:
    name: str
    version: str
    created: datetime
    schema: Schema
    metrics: Metrics
    training_rows: int
    kappa: float


def description_of(reply: pb.DescribeModelResponse) -> ModelDescription:
    schema = Schema(
        predictors=tuple(map(_column, reply.predictors)),
        outcome=_column(reply.outcome),
        unused=tuple(reply.unused_columns),
    )
    metrics = {
        name: Interval.model_validate(interval, from_attributes=True)
        for name, interval in sorted(reply.metrics.items())
    }
    created = reply.create_time.ToDatetime(UTC)
    return ModelDescription(
        reply.model, reply.version, created, schema, metrics, reply.training_rows, reply.kappa
    )


def graph_of(reply: pb.GetGraphResponse | pb.GetEquivalenceClassResponse) -> CausalGraph:
    edges = (
        Edge.model_validate(
            {name: getattr(edge, name) for name in Edge.model_fields} | {"basis": edge.basis or None}
        )
        for edge in reply.edges
    )
    return CausalGraph.of(reply.nodes, edges, learnt=reply.learnt)


def answer_of(reply: pb.WhatIfResponse) -> Answer:
    outputs, baseline, difference = (
        {entry.name: Interval.model_validate(entry.value, from_attributes=True) for entry in table}
        for table in (reply.outputs, reply.baseline, reply.difference)
    )
    return Answer(
        model=reply.model,
        version=reply.version,
        target=reply.target,
        outputs=outputs,
        baseline=baseline,
        difference=difference,
        warnings=tuple(reply.warnings),
        held_fixed=tuple(reply.held_fixed),
        unknown_order=tuple(reply.unknown_order),
    )


def sampled_frame(columns: Iterable[pb.InputColumn]) -> pd.DataFrame:
    def cells(column: pb.InputColumn) -> np.ndarray:
        if column.HasField("coded_texts"):
            return np.array(column.coded_texts.texts, object).take(column.coded_texts.codes)
        return np.array(column.numbers.values or column.booleans.values)

    return pd.DataFrame({column.name: cells(column) for column in columns})


def filled_cell(cell: pb.FilledCell, first_row: int) -> FilledCell:
    known = (getattr(cell, name) if cell.HasField(name) else None for name in ("low", "high", "probability"))
    return FilledCell(first_row + cell.row, cell.column, cell.value.ListFields()[0][1], *known)


def row_predictions(reply: pb.PredictResponse) -> Predictions:
    names, values = zip(*((output.name, output.value) for output in reply.outputs), strict=True)
    unseen, far = (
        {column: [0] for column in columns}
        for columns in (reply.unseen_level_columns, reply.out_of_range_columns)
    )
    explanations = {
        explanation.output: Explanation(
            explanation.baseline,
            pd.DataFrame([{part.name: part.value for part in explanation.contributions}]),
        )
        for explanation in reply.explanations
    }
    return Predictions(reply.model, reply.version, names, np.array([values]), unseen, None, far, explanations)


def streamed_predictions(
    reply: pb.PredictStreamResponse, return_errors: bool
) -> Predictions | PrognographError:
    if not reply.HasField("error"):
        return row_predictions(reply.response)
    error = stream_error(reply.error.code, reply.error.message)
    if return_errors:
        return error
    raise error


def table_predictions(replies: Sequence[pb.PredictBatchResponse], index: pd.Index) -> Predictions:
    """The replies cover the table's rows in order."""
    unseen: defaultdict[str, list[int]] = defaultdict(list)
    far: defaultdict[str, list[int]] = defaultdict(list)
    first, start = replies[0], 0
    for reply in replies:
        for flags, flagged in ((unseen, reply.unseen_levels), (far, reply.out_of_range)):
            for flag in flagged:
                flags[flag.column] += [start + row for row in flag.rows]
        start += len(reply.outputs[0].values)
    explanations = {}
    for position, head in enumerate(first.explanations):
        values = _stacked(reply.explanations[position].contributions for reply in replies)
        table = pd.DataFrame(values, index, [column.name for column in head.contributions])
        explanations[head.output] = Explanation(head.baseline, table)
    names = tuple(output.name for output in first.outputs)
    values = _stacked(reply.outputs for reply in replies)
    return Predictions(
        first.model, first.version, names, values, dict(unseen), index, dict(far), explanations
    )


def _stacked(batches: Iterable[Sequence[pb.OutputColumn]]) -> Floats:
    return np.concatenate([np.column_stack([column.values for column in batch]) for batch in batches])


def _column(column: pb.Column) -> Column:
    kind = pb.ColumnKind.Name(column.kind).removeprefix("COLUMN_KIND_").lower()
    return Column.model_validate({"name": column.name, "kind": kind, "levels": column.levels})
