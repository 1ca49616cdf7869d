"""The record of each change to a model's live version, and of each retraining that made none."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from prognograph_core.intervals import Metrics

# The last is only ever returned, and never recorded.
type Action = Literal["promoted", "rolled_back", "kept", "failed", "unchanged"]
type CandidateName = Literal["live", "recalibrated", "retrained"]


class Drift(BaseModel, frozen=True):
    """A column in the new patients, against those that the live model was fitted on."""

    psi: float  # the population stability index, less what chance alone would give
    missing_before: float
    missing_now: float


class Candidate(BaseModel, frozen=True):
    metrics: Metrics
    less_live: Metrics = {}  # paired differences


class RetrainingEvidence(BaseModel, frozen=True):
    """What a retraining found. Candidates are scored on new patients that none was fitted on."""

    old_rows: int = 0
    new_rows: int = 0
    drift: dict[str, Drift] = {}
    live_calibration: dict[str, Metrics] = {}
    candidates: dict[CandidateName, Candidate] = {}
    chosen: CandidateName = "live"
    edges_added: tuple[tuple[str, str], ...] = ()
    edges_removed: tuple[tuple[str, str], ...] = ()


class Decision(BaseModel, frozen=True):
    """`before` and `live` are versions. `data` is a hash of what a retraining was given."""

    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Action
    reason: str
    before: str | None = None
    live: str
    data: str | None = None
    evidence: RetrainingEvidence | None = None

    @property
    def is_retraining(self) -> bool:
        return self.data is not None or self.action == "failed"
