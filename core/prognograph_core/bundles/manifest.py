"""`manifest.json`: what a bundle predicts, how it was made and how well it did."""

from datetime import datetime

from pydantic import BaseModel, Field, JsonValue

from prognograph_core.bundles.verdicts import Verdict
from prognograph_core.columns.curve import RiskCurve
from prognograph_core.columns.profile import Profile
from prognograph_core.columns.schema import Schema
from prognograph_core.columns.study import Study
from prognograph_core.intervals import Interval, Metrics
from prognograph_core.timing.assumptions import Assumption

FORMAT_VERSION = 2


class KappaScore(BaseModel, frozen=True):
    kappa: float
    metrics: Metrics


class Scores(BaseModel, frozen=True):
    metrics: Metrics
    baselines: dict[str, Metrics]
    differences: dict[str, Metrics]  # the model's metrics less each baseline's, paired by patient


class HorizonScores(Scores, frozen=True):
    """Of the risk before one horizon."""

    calibration: Metrics
    events: int


class Forward(Scores, frozen=True):
    """Each year's patients, predicted by models of the years before."""

    years: dict[int, Metrics]


class Blend(BaseModel, frozen=True):
    """The model is a weighted mean of the joint model and of those baselines that have a weight."""

    weights: dict[str, float]  # the joint model has the rest
    joint: Metrics  # of the joint model alone, in cross-validation

    @property
    def shares(self) -> str:
        weights = {"joint": 1 - sum(self.weights.values())} | self.weights
        return ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items())


class Manifest(Scores, frozen=True, validate_by_name=True, serialize_by_alias=True):
    format_version: int = FORMAT_VERSION
    created: datetime
    columns: Schema = Field(validation_alias="schema", serialization_alias="schema")
    study: Study
    settings: dict[str, JsonValue]
    rows: int
    class_counts: dict[str, int]
    data_hash: str
    kappa: float
    kappa_curve: tuple[KappaScore, ...]
    blend: Blend | None = None
    calibration: dict[str, Metrics]  # each output's slope and intercept
    curve: RiskCurve | None = None
    horizons: dict[str, HorizonScores] = {}
    forward: Forward | None = None
    importance: dict[str, Interval]
    profiles: dict[str, Profile]  # of each column
    assumptions: dict[str, Assumption]  # in force, of the columns that have any
    recalibrates: str | None = None  # the version whose predictions this one adjusts
    baseline_rows: int | None = None  # the newest patients, if their risk set the model's level
    thresholds: tuple[float, ...] = ()  # of the event's risk, between its bands
    verdict: Verdict | None = None
    checksums: dict[str, str] = {}

    @property
    def is_usable(self) -> bool:
        return self.verdict is None or self.verdict.usable

    @property
    def question(self) -> str:
        """What `p_1`, or any other output, is of."""
        return self.study.question(self.columns.outcome.name)
