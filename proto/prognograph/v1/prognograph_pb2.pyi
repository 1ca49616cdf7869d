import datetime

from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ColumnKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COLUMN_KIND_UNSPECIFIED: _ClassVar[ColumnKind]
    COLUMN_KIND_NUMBER: _ClassVar[ColumnKind]
    COLUMN_KIND_BOOLEAN: _ClassVar[ColumnKind]
    COLUMN_KIND_CATEGORY: _ClassVar[ColumnKind]

class Relation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RELATION_UNSPECIFIED: _ClassVar[Relation]
    RELATION_PARENTS: _ClassVar[Relation]
    RELATION_CHILDREN: _ClassVar[Relation]
    RELATION_ANCESTORS: _ClassVar[Relation]
    RELATION_DESCENDANTS: _ClassVar[Relation]
    RELATION_MARKOV_BLANKET: _ClassVar[Relation]
COLUMN_KIND_UNSPECIFIED: ColumnKind
COLUMN_KIND_NUMBER: ColumnKind
COLUMN_KIND_BOOLEAN: ColumnKind
COLUMN_KIND_CATEGORY: ColumnKind
RELATION_UNSPECIFIED: Relation
RELATION_PARENTS: Relation
RELATION_CHILDREN: Relation
RELATION_ANCESTORS: Relation
RELATION_DESCENDANTS: Relation
RELATION_MARKOV_BLANKET: Relation

class PredictRequest(_message.Message):
    __slots__ = ("model", "row", "version", "contributions", "horizons", "whole_curve")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ROW_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    HORIZONS_FIELD_NUMBER: _ClassVar[int]
    WHOLE_CURVE_FIELD_NUMBER: _ClassVar[int]
    model: str
    row: _struct_pb2.Struct
    version: str
    contributions: bool
    horizons: _containers.RepeatedScalarFieldContainer[float]
    whole_curve: bool
    def __init__(self, model: _Optional[str] = ..., row: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., version: _Optional[str] = ..., contributions: bool = ..., horizons: _Optional[_Iterable[float]] = ..., whole_curve: bool = ...) -> None: ...

class PredictResponse(_message.Message):
    __slots__ = ("model", "version", "outputs", "unseen_level_columns", "out_of_range_columns", "explanations", "question", "blank_columns")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    UNSEEN_LEVEL_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    OUT_OF_RANGE_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    EXPLANATIONS_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    BLANK_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    outputs: _containers.RepeatedCompositeFieldContainer[Output]
    unseen_level_columns: _containers.RepeatedScalarFieldContainer[str]
    out_of_range_columns: _containers.RepeatedScalarFieldContainer[str]
    explanations: _containers.RepeatedCompositeFieldContainer[Explanation]
    question: str
    blank_columns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., outputs: _Optional[_Iterable[_Union[Output, _Mapping]]] = ..., unseen_level_columns: _Optional[_Iterable[str]] = ..., out_of_range_columns: _Optional[_Iterable[str]] = ..., explanations: _Optional[_Iterable[_Union[Explanation, _Mapping]]] = ..., question: _Optional[str] = ..., blank_columns: _Optional[_Iterable[str]] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("output", "baseline", "contributions")
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    output: str
    baseline: float
    contributions: _containers.RepeatedCompositeFieldContainer[Output]
    def __init__(self, output: _Optional[str] = ..., baseline: _Optional[float] = ..., contributions: _Optional[_Iterable[_Union[Output, _Mapping]]] = ...) -> None: ...

class PredictStreamRequest(_message.Message):
    __slots__ = ("id", "request")
    ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    id: str
    request: PredictRequest
    def __init__(self, id: _Optional[str] = ..., request: _Optional[_Union[PredictRequest, _Mapping]] = ...) -> None: ...

class PredictStreamResponse(_message.Message):
    __slots__ = ("id", "response", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: str
    response: PredictResponse
    error: StreamError
    def __init__(self, id: _Optional[str] = ..., response: _Optional[_Union[PredictResponse, _Mapping]] = ..., error: _Optional[_Union[StreamError, _Mapping]] = ...) -> None: ...

class StreamError(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...

class PredictBatchRequest(_message.Message):
    __slots__ = ("model", "columns", "version", "contributions", "horizons", "whole_curve")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    HORIZONS_FIELD_NUMBER: _ClassVar[int]
    WHOLE_CURVE_FIELD_NUMBER: _ClassVar[int]
    model: str
    columns: _containers.RepeatedCompositeFieldContainer[InputColumn]
    version: str
    contributions: bool
    horizons: _containers.RepeatedScalarFieldContainer[float]
    whole_curve: bool
    def __init__(self, model: _Optional[str] = ..., columns: _Optional[_Iterable[_Union[InputColumn, _Mapping]]] = ..., version: _Optional[str] = ..., contributions: bool = ..., horizons: _Optional[_Iterable[float]] = ..., whole_curve: bool = ...) -> None: ...

class InputColumn(_message.Message):
    __slots__ = ("name", "numbers", "texts", "booleans", "coded_texts", "missing_rows")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    BOOLEANS_FIELD_NUMBER: _ClassVar[int]
    CODED_TEXTS_FIELD_NUMBER: _ClassVar[int]
    MISSING_ROWS_FIELD_NUMBER: _ClassVar[int]
    name: str
    numbers: Numbers
    texts: Texts
    booleans: Booleans
    coded_texts: CodedTexts
    missing_rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., numbers: _Optional[_Union[Numbers, _Mapping]] = ..., texts: _Optional[_Union[Texts, _Mapping]] = ..., booleans: _Optional[_Union[Booleans, _Mapping]] = ..., coded_texts: _Optional[_Union[CodedTexts, _Mapping]] = ..., missing_rows: _Optional[_Iterable[int]] = ...) -> None: ...

class Numbers(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class Texts(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, values: _Optional[_Iterable[str]] = ...) -> None: ...

class CodedTexts(_message.Message):
    __slots__ = ("texts", "codes")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    CODES_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    codes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., codes: _Optional[_Iterable[int]] = ...) -> None: ...

class Booleans(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[bool]
    def __init__(self, values: _Optional[_Iterable[bool]] = ...) -> None: ...

class PredictBatchResponse(_message.Message):
    __slots__ = ("model", "version", "outputs", "unseen_levels", "out_of_range", "explanations", "question", "blank")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    UNSEEN_LEVELS_FIELD_NUMBER: _ClassVar[int]
    OUT_OF_RANGE_FIELD_NUMBER: _ClassVar[int]
    EXPLANATIONS_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    BLANK_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    outputs: _containers.RepeatedCompositeFieldContainer[OutputColumn]
    unseen_levels: _containers.RepeatedCompositeFieldContainer[UnseenLevels]
    out_of_range: _containers.RepeatedCompositeFieldContainer[OutOfRange]
    explanations: _containers.RepeatedCompositeFieldContainer[BatchExplanation]
    question: str
    blank: _containers.RepeatedCompositeFieldContainer[UnusualBlanks]
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., outputs: _Optional[_Iterable[_Union[OutputColumn, _Mapping]]] = ..., unseen_levels: _Optional[_Iterable[_Union[UnseenLevels, _Mapping]]] = ..., out_of_range: _Optional[_Iterable[_Union[OutOfRange, _Mapping]]] = ..., explanations: _Optional[_Iterable[_Union[BatchExplanation, _Mapping]]] = ..., question: _Optional[str] = ..., blank: _Optional[_Iterable[_Union[UnusualBlanks, _Mapping]]] = ...) -> None: ...

class BatchExplanation(_message.Message):
    __slots__ = ("output", "baseline", "contributions")
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    output: str
    baseline: float
    contributions: _containers.RepeatedCompositeFieldContainer[OutputColumn]
    def __init__(self, output: _Optional[str] = ..., baseline: _Optional[float] = ..., contributions: _Optional[_Iterable[_Union[OutputColumn, _Mapping]]] = ...) -> None: ...

class OutOfRange(_message.Message):
    __slots__ = ("column", "rows")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    column: str
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, column: _Optional[str] = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class UnusualBlanks(_message.Message):
    __slots__ = ("column", "rows")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    column: str
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, column: _Optional[str] = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class OutputColumn(_message.Message):
    __slots__ = ("name", "values")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class UnseenLevels(_message.Message):
    __slots__ = ("column", "rows")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    column: str
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, column: _Optional[str] = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ModelSummary]
    def __init__(self, models: _Optional[_Iterable[_Union[ModelSummary, _Mapping]]] = ...) -> None: ...

class ModelSummary(_message.Message):
    __slots__ = ("name", "version", "outcome", "question")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: str
    outcome: str
    question: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ..., outcome: _Optional[str] = ..., question: _Optional[str] = ...) -> None: ...

class DescribeModelRequest(_message.Message):
    __slots__ = ("model", "version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class DescribeModelResponse(_message.Message):
    __slots__ = ("model", "version", "create_time", "predictors", "outcome", "unused_columns", "metrics", "training_rows", "kappa", "question", "event", "follow_up", "thresholds", "bounds_risks", "shadow_columns")
    class MetricsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Interval
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Interval, _Mapping]] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    PREDICTORS_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    UNUSED_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    TRAINING_ROWS_FIELD_NUMBER: _ClassVar[int]
    KAPPA_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_UP_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    BOUNDS_RISKS_FIELD_NUMBER: _ClassVar[int]
    SHADOW_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    create_time: _timestamp_pb2.Timestamp
    predictors: _containers.RepeatedCompositeFieldContainer[Column]
    outcome: Column
    unused_columns: _containers.RepeatedScalarFieldContainer[str]
    metrics: _containers.MessageMap[str, Interval]
    training_rows: int
    kappa: float
    question: str
    event: _containers.RepeatedScalarFieldContainer[str]
    follow_up: FollowUp
    thresholds: _containers.RepeatedScalarFieldContainer[float]
    bounds_risks: bool
    shadow_columns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., predictors: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., outcome: _Optional[_Union[Column, _Mapping]] = ..., unused_columns: _Optional[_Iterable[str]] = ..., metrics: _Optional[_Mapping[str, Interval]] = ..., training_rows: _Optional[int] = ..., kappa: _Optional[float] = ..., question: _Optional[str] = ..., event: _Optional[_Iterable[str]] = ..., follow_up: _Optional[_Union[FollowUp, _Mapping]] = ..., thresholds: _Optional[_Iterable[float]] = ..., bounds_risks: bool = ..., shadow_columns: _Optional[_Iterable[str]] = ...) -> None: ...

class FollowUp(_message.Message):
    __slots__ = ("clock", "horizon", "curve_times", "competing_endings")
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    CURVE_TIMES_FIELD_NUMBER: _ClassVar[int]
    COMPETING_ENDINGS_FIELD_NUMBER: _ClassVar[int]
    clock: str
    horizon: float
    curve_times: _containers.RepeatedScalarFieldContainer[float]
    competing_endings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, clock: _Optional[str] = ..., horizon: _Optional[float] = ..., curve_times: _Optional[_Iterable[float]] = ..., competing_endings: _Optional[_Iterable[str]] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("name", "kind", "levels", "unit", "source", "label")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: ColumnKind
    levels: _containers.RepeatedScalarFieldContainer[str]
    unit: str
    source: str
    label: str
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[ColumnKind, str]] = ..., levels: _Optional[_Iterable[str]] = ..., unit: _Optional[str] = ..., source: _Optional[str] = ..., label: _Optional[str] = ...) -> None: ...

class Interval(_message.Message):
    __slots__ = ("estimate", "low", "high")
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    estimate: float
    low: float
    high: float
    def __init__(self, estimate: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class GetGraphRequest(_message.Message):
    __slots__ = ("model", "version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class GetGraphResponse(_message.Message):
    __slots__ = ("model", "version", "nodes", "adjacency", "edges", "learnt")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    ADJACENCY_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    LEARNT_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    nodes: _containers.RepeatedScalarFieldContainer[str]
    adjacency: _containers.RepeatedCompositeFieldContainer[Numbers]
    edges: _containers.RepeatedCompositeFieldContainer[Edge]
    learnt: bool
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., nodes: _Optional[_Iterable[str]] = ..., adjacency: _Optional[_Iterable[_Union[Numbers, _Mapping]]] = ..., edges: _Optional[_Iterable[_Union[Edge, _Mapping]]] = ..., learnt: bool = ...) -> None: ...

class Edge(_message.Message):
    __slots__ = ("source", "target", "directed", "weight", "stability", "direction_stability", "basis")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    DIRECTED_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    STABILITY_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_STABILITY_FIELD_NUMBER: _ClassVar[int]
    BASIS_FIELD_NUMBER: _ClassVar[int]
    source: str
    target: str
    directed: bool
    weight: float
    stability: float
    direction_stability: float
    basis: str
    def __init__(self, source: _Optional[str] = ..., target: _Optional[str] = ..., directed: bool = ..., weight: _Optional[float] = ..., stability: _Optional[float] = ..., direction_stability: _Optional[float] = ..., basis: _Optional[str] = ...) -> None: ...

class GetRelatedNodesRequest(_message.Message):
    __slots__ = ("model", "relation", "node", "version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    RELATION_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    relation: Relation
    node: str
    version: str
    def __init__(self, model: _Optional[str] = ..., relation: _Optional[_Union[Relation, str]] = ..., node: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class GetRelatedNodesResponse(_message.Message):
    __slots__ = ("model", "version", "nodes")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    nodes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., nodes: _Optional[_Iterable[str]] = ...) -> None: ...

class FindPathsRequest(_message.Message):
    __slots__ = ("model", "source", "target", "limit", "version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    source: str
    target: str
    limit: int
    version: str
    def __init__(self, model: _Optional[str] = ..., source: _Optional[str] = ..., target: _Optional[str] = ..., limit: _Optional[int] = ..., version: _Optional[str] = ...) -> None: ...

class FindPathsResponse(_message.Message):
    __slots__ = ("model", "version", "paths", "truncated")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    paths: _containers.RepeatedCompositeFieldContainer[Path]
    truncated: bool
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., paths: _Optional[_Iterable[_Union[Path, _Mapping]]] = ..., truncated: bool = ...) -> None: ...

class Path(_message.Message):
    __slots__ = ("nodes",)
    NODES_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, nodes: _Optional[_Iterable[str]] = ...) -> None: ...

class CheckSeparationRequest(_message.Message):
    __slots__ = ("model", "source", "target", "given", "version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    GIVEN_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    source: str
    target: str
    given: _containers.RepeatedScalarFieldContainer[str]
    version: str
    def __init__(self, model: _Optional[str] = ..., source: _Optional[str] = ..., target: _Optional[str] = ..., given: _Optional[_Iterable[str]] = ..., version: _Optional[str] = ...) -> None: ...

class CheckSeparationResponse(_message.Message):
    __slots__ = ("model", "version", "separated", "open_path")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SEPARATED_FIELD_NUMBER: _ClassVar[int]
    OPEN_PATH_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    separated: bool
    open_path: str
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., separated: bool = ..., open_path: _Optional[str] = ...) -> None: ...

class GetEquivalenceClassRequest(_message.Message):
    __slots__ = ("model", "version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class GetEquivalenceClassResponse(_message.Message):
    __slots__ = ("model", "version", "nodes", "edges", "learnt")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    LEARNT_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    nodes: _containers.RepeatedScalarFieldContainer[str]
    edges: _containers.RepeatedCompositeFieldContainer[Edge]
    learnt: bool
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., nodes: _Optional[_Iterable[str]] = ..., edges: _Optional[_Iterable[_Union[Edge, _Mapping]]] = ..., learnt: bool = ...) -> None: ...

class IdentifyEffectRequest(_message.Message):
    __slots__ = ("model", "treatment", "outcome", "unobserved", "version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TREATMENT_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    UNOBSERVED_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    treatment: str
    outcome: str
    unobserved: _containers.RepeatedScalarFieldContainer[str]
    version: str
    def __init__(self, model: _Optional[str] = ..., treatment: _Optional[str] = ..., outcome: _Optional[str] = ..., unobserved: _Optional[_Iterable[str]] = ..., version: _Optional[str] = ...) -> None: ...

class IdentifyEffectResponse(_message.Message):
    __slots__ = ("model", "version", "method", "minimal", "optimal", "front_door", "open_path", "assumes")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    MINIMAL_FIELD_NUMBER: _ClassVar[int]
    OPTIMAL_FIELD_NUMBER: _ClassVar[int]
    FRONT_DOOR_FIELD_NUMBER: _ClassVar[int]
    OPEN_PATH_FIELD_NUMBER: _ClassVar[int]
    ASSUMES_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    method: str
    minimal: NodeSet
    optimal: NodeSet
    front_door: NodeSet
    open_path: str
    assumes: _containers.RepeatedCompositeFieldContainer[Edge]
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., method: _Optional[str] = ..., minimal: _Optional[_Union[NodeSet, _Mapping]] = ..., optimal: _Optional[_Union[NodeSet, _Mapping]] = ..., front_door: _Optional[_Union[NodeSet, _Mapping]] = ..., open_path: _Optional[str] = ..., assumes: _Optional[_Iterable[_Union[Edge, _Mapping]]] = ...) -> None: ...

class NodeSet(_message.Message):
    __slots__ = ("nodes",)
    NODES_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, nodes: _Optional[_Iterable[str]] = ...) -> None: ...

class WhatIfRequest(_message.Message):
    __slots__ = ("model", "target", "given", "interventions", "patient", "counterfactual", "seed", "version", "horizons", "whole_curve")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    GIVEN_FIELD_NUMBER: _ClassVar[int]
    INTERVENTIONS_FIELD_NUMBER: _ClassVar[int]
    PATIENT_FIELD_NUMBER: _ClassVar[int]
    COUNTERFACTUAL_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    HORIZONS_FIELD_NUMBER: _ClassVar[int]
    WHOLE_CURVE_FIELD_NUMBER: _ClassVar[int]
    model: str
    target: str
    given: _struct_pb2.Struct
    interventions: _struct_pb2.Struct
    patient: _struct_pb2.Struct
    counterfactual: bool
    seed: int
    version: str
    horizons: _containers.RepeatedScalarFieldContainer[float]
    whole_curve: bool
    def __init__(self, model: _Optional[str] = ..., target: _Optional[str] = ..., given: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., interventions: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., patient: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., counterfactual: bool = ..., seed: _Optional[int] = ..., version: _Optional[str] = ..., horizons: _Optional[_Iterable[float]] = ..., whole_curve: bool = ...) -> None: ...

class WhatIfResponse(_message.Message):
    __slots__ = ("model", "version", "target", "outputs", "baseline", "difference", "warnings", "held_fixed", "unknown_order", "question")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    HELD_FIXED_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_ORDER_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    target: str
    outputs: _containers.RepeatedCompositeFieldContainer[NamedInterval]
    baseline: _containers.RepeatedCompositeFieldContainer[NamedInterval]
    difference: _containers.RepeatedCompositeFieldContainer[NamedInterval]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    held_fixed: _containers.RepeatedScalarFieldContainer[str]
    unknown_order: _containers.RepeatedScalarFieldContainer[str]
    question: str
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., target: _Optional[str] = ..., outputs: _Optional[_Iterable[_Union[NamedInterval, _Mapping]]] = ..., baseline: _Optional[_Iterable[_Union[NamedInterval, _Mapping]]] = ..., difference: _Optional[_Iterable[_Union[NamedInterval, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., held_fixed: _Optional[_Iterable[str]] = ..., unknown_order: _Optional[_Iterable[str]] = ..., question: _Optional[str] = ...) -> None: ...

class NamedInterval(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: Interval
    def __init__(self, name: _Optional[str] = ..., value: _Optional[_Union[Interval, _Mapping]] = ...) -> None: ...

class SamplePatientsRequest(_message.Message):
    __slots__ = ("model", "rows", "interventions", "seed", "version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    INTERVENTIONS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    rows: int
    interventions: _struct_pb2.Struct
    seed: int
    version: str
    def __init__(self, model: _Optional[str] = ..., rows: _Optional[int] = ..., interventions: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., seed: _Optional[int] = ..., version: _Optional[str] = ...) -> None: ...

class SamplePatientsResponse(_message.Message):
    __slots__ = ("model", "version", "columns", "warnings")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    columns: _containers.RepeatedCompositeFieldContainer[InputColumn]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., columns: _Optional[_Iterable[_Union[InputColumn, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class FillMissingRequest(_message.Message):
    __slots__ = ("model", "columns", "seed", "version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    columns: _containers.RepeatedCompositeFieldContainer[InputColumn]
    seed: int
    version: str
    def __init__(self, model: _Optional[str] = ..., columns: _Optional[_Iterable[_Union[InputColumn, _Mapping]]] = ..., seed: _Optional[int] = ..., version: _Optional[str] = ...) -> None: ...

class FillMissingResponse(_message.Message):
    __slots__ = ("model", "version", "cells")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    cells: _containers.RepeatedCompositeFieldContainer[FilledCell]
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., cells: _Optional[_Iterable[_Union[FilledCell, _Mapping]]] = ...) -> None: ...

class FilledCell(_message.Message):
    __slots__ = ("row", "column", "value", "low", "high", "probability")
    ROW_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    row: int
    column: str
    value: _struct_pb2.Value
    low: float
    high: float
    probability: float
    def __init__(self, row: _Optional[int] = ..., column: _Optional[str] = ..., value: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., probability: _Optional[float] = ...) -> None: ...
