"""Protobuf replies into Python's terms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client.errors import PrognographError
from prognograph_core.columns.cells import Floats, level_name
from prognograph_core.columns.schema import Column, Schema
from prognograph_core.graphs.edges import Edge
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.intervals import Interval, Metrics
from prognograph_core.scoring.horizons import ENDS, WHOLE_CURVE, Horizons, risk_name
from prognograph_core.scoring.predictions import Explanation, Predictions
from prognograph_core.whatif.questions import Answer, FilledCell


@dataclass(frozen=True)
class ModelSummary:
    name: str
    version: str
    outcome: str
    question: str


@dataclass(frozen=True)
class FollowUp:
    """`p_1` is for the `horizon`. Any other from the first of `curve_times` to the last can be asked for."""

    clock: str
    horizon: float
    curve_times: tuple[float, ...]
    competing_endings: tuple[str, ...]


@dataclass(frozen=True)
class ModelDescription:
    name: str
    version: str
    created: datetime
    schema: Schema
    metrics: Metrics
    training_rows: int
    kappa: float
    question: str
    event: tuple[str, ...]
    follow_up: FollowUp | None
    thresholds: tuple[float, ...]


def description_of(reply: pb.DescribeModelResponse) -> ModelDescription:
    schema = Schema(
        predictors=tuple(map(_column, reply.predictors)),
        outcome=_column(reply.outcome),
        unused=tuple(reply.unused_columns),
        bounds_risks=reply.bounds_risks,
    )
    metrics = {
        name: Interval.model_validate(interval, from_attributes=True)
        for name, interval in sorted(reply.metrics.items())
    }
    created = reply.create_time.ToDatetime(UTC)
    sent = reply.follow_up
    follow_up = FollowUp(sent.clock, sent.horizon, tuple(sent.curve_times), tuple(sent.competing_endings))
    return ModelDescription(
        reply.model,
        reply.version,
        created,
        schema,
        metrics,
        reply.training_rows,
        reply.kappa,
        reply.question,
        tuple(reply.event),
        follow_up if reply.HasField("follow_up") else None,
        tuple(reply.thresholds),
    )


def graph_of(reply: pb.GetGraphResponse | pb.GetEquivalenceClassResponse) -> CausalGraph:
    edges = (
        Edge.model_validate(
            {name: getattr(edge, name) for name in Edge.model_fields} | {"basis": edge.basis or None}
        )
        for edge in reply.edges
    )
    return CausalGraph.of(reply.nodes, edges, learnt=reply.learnt)


def answer_of(reply: pb.WhatIfResponse, horizons: Horizons) -> Answer:
    names = _as_typed([entry.name for entry in reply.outputs], horizons)
    outputs, baseline, difference = (
        {
            name: Interval.model_validate(table[index].value, from_attributes=True)
            for name, index in names.items()
            if table
        }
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
        question=reply.question,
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


def row_predictions(reply: pb.PredictResponse, horizons: Horizons) -> Predictions:
    names = _as_typed([output.name for output in reply.outputs], horizons)
    values = [reply.outputs[index].value for index in names.values()]
    unseen, far, blank = (
        {column: [0] for column in columns}
        for columns in (reply.unseen_level_columns, reply.out_of_range_columns, reply.blank_columns)
    )
    explanations = {
        explanation.output: Explanation(
            explanation.baseline,
            pd.DataFrame([{part.name: part.value for part in explanation.contributions}]),
        )
        for explanation in reply.explanations
    }
    return Predictions(
        reply.model,
        reply.version,
        tuple(names),
        np.array([values]),
        unseen,
        None,
        far,
        explanations,
        reply.question,
        blank,
    )


def table_predictions(
    replies: Sequence[pb.PredictBatchResponse], index: pd.Index, horizons: Horizons
) -> Predictions:
    """The replies cover the table's rows in order."""
    unseen: defaultdict[str, list[int]] = defaultdict(list)
    far: defaultdict[str, list[int]] = defaultdict(list)
    blank: defaultdict[str, list[int]] = defaultdict(list)
    first, start = replies[0], 0
    for reply in replies:
        for flags, flagged in (
            (unseen, reply.unseen_levels),
            (far, reply.out_of_range),
            (blank, reply.blank),
        ):
            for flag in flagged:
                flags[flag.column] += [start + row for row in flag.rows]
        start += len(reply.outputs[0].values)
    explanations = {}
    for position, head in enumerate(first.explanations):
        values = _stacked(reply.explanations[position].contributions for reply in replies)
        table = pd.DataFrame(values, index, [column.name for column in head.contributions])
        explanations[head.output] = Explanation(head.baseline, table)
    names = _as_typed([output.name for output in first.outputs], horizons)
    values = _stacked([reply.outputs[position] for position in names.values()] for reply in replies)
    return Predictions(
        first.model,
        first.version,
        tuple(names),
        values,
        dict(unseen),
        index,
        dict(far),
        explanations,
        first.question,
        dict(blank),
    )


def _as_typed(names: Sequence[str], horizons: Horizons) -> dict[str, int]:
    """Each output's position, under the caller's spelling of its horizon. The server knows only numbers."""
    positions = {name: index for index, name in enumerate(names)}
    if not horizons:
        return positions
    risks = [name for name in names if name.startswith(risk_name(""))]
    if not risks:
        raise PrognographError("the server gave no risks for the horizons: it needs upgrading")
    if horizons == WHOLE_CURVE:
        return positions
    endings = dict.fromkeys("".join(name.split("_", 2)[2:]) for name in risks)
    spellings = [(typed, level_name(time)) for typed, time in horizons.items()]
    renamed = [
        *((risk_name(typed, end), risk_name(sent, end)) for end in endings for typed, sent in spellings),
        *((f"{end}_{typed}", f"{end}_{sent}") for end in ENDS for typed, sent in spellings),
    ]
    return {name: positions[name] for name in names[: names.index(risks[0])]} | {
        typed: positions[sent] for typed, sent in renamed if sent in positions
    }


def _stacked(batches: Iterable[Sequence[pb.OutputColumn]]) -> Floats:
    return np.concatenate([np.column_stack([column.values for column in batch]) for batch in batches])


def _column(column: pb.Column) -> Column:
    kind = pb.ColumnKind.Name(column.kind).removeprefix("COLUMN_KIND_").lower()
    fields = {name: getattr(column, name) for name in ("name", "levels", "unit", "source", "label")}
    return Column.model_validate(fields | {"kind": kind})
