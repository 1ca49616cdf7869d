"""`manifest.json`: what a bundle predicts, how it was made and how well it did."""

from datetime import datetime
from typing import TypeAlias

from pydantic import BaseModel, Field, JsonValue

from prognograph_core.schema import Schema

FORMAT_VERSION = 1


class Interval(BaseModel, frozen=True):
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float


Metrics: TypeAlias = dict[str, Interval]


class KappaScore(BaseModel, frozen=True):
    kappa: float
    metrics: Metrics


class Manifest(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    format_version: int = FORMAT_VERSION
    created: datetime
    columns: Schema = Field(validation_alias="schema", serialization_alias="schema")
    settings: dict[str, JsonValue]
    rows: int
    data_hash: str
    kappa: float
    metrics: Metrics
    kappa_curve: tuple[KappaScore, ...]
    baselines: dict[str, Metrics]
    checksums: dict[str, str] = {}
