"""`manifest.json`: what a bundle predicts, how it was made and how well it did."""

from datetime import datetime
from typing import TypeAlias

from pydantic import BaseModel, Field, JsonValue

from prognograph_core.profile import Profile
from prognograph_core.schema import Schema
from prognograph_core.study import Study

FORMAT_VERSION = 1


class Interval(BaseModel, frozen=True, allow_inf_nan=False):
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        size = max(abs(self.low), abs(self.high))
        style = ".3f" if 0.01 < size < 100 or not size else ".4f" if 0.001 < size < 100 else ".4g"
        return f"{self.estimate:{style}} ({self.low:{style}} to {self.high:{style}})"


Metrics: TypeAlias = dict[str, Interval]


class KappaScore(BaseModel, frozen=True):
    kappa: float
    metrics: Metrics


class Scores(BaseModel, frozen=True):
    metrics: Metrics
    baselines: dict[str, Metrics]
    differences: dict[str, Metrics] = {}  # the model's metrics less each baseline's, paired by patient


class Forward(Scores, frozen=True):
    """Each year's patients, predicted by models of the years before."""

    years: dict[int, Metrics]


class Manifest(Scores, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """A field with a default may be absent from a bundle."""

    format_version: int = FORMAT_VERSION
    created: datetime
    columns: Schema = Field(validation_alias="schema", serialization_alias="schema")
    study: Study = Study()
    settings: dict[str, JsonValue]
    rows: int
    class_counts: dict[str, int] = {}
    data_hash: str
    kappa: float
    kappa_curve: tuple[KappaScore, ...]
    calibration: dict[str, Metrics] = {}  # each output's slope and intercept
    forward: Forward | None = None
    importance: dict[str, Interval] = {}
    profiles: dict[str, Profile] = {}  # of each predictor, and of a numeric outcome
    recalibrates: str | None = None  # the version whose predictions this one adjusts
    checksums: dict[str, str] = {}
