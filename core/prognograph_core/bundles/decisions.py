"""The record of each change to a model's live version, and of each retraining or repair that made none."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from prognograph_core.columns.drift import Drift
from prognograph_core.intervals import Metrics

NUMBER = re.compile(r"[1-9][0-9]{0,17}")  # of a version or a record
type Version = Annotated[str, Field(pattern=f"^{NUMBER.pattern}$")]
# The last is only ever returned, and never recorded.
type Action = Literal[
    "promoted", "withheld", "rolled_back", "retired", "repaired", "kept", "failed", "unchanged"
]
type CandidateName = Literal["live", "recalibrated", "retrained"]


class Candidate(BaseModel, frozen=True):
    metrics: Metrics
    less_live: Metrics = {}  # paired differences


class RetrainingEvidence(BaseModel, frozen=True):
    """What a retraining found. Candidates are scored on new patients that none was fitted on."""

    old_rows: int = 0
    new_rows: int = 0
    corrected_rows: int = 0  # old patients whose outcome has changed
    repeated_rows: int = 0  # that were in more than one file, and counted once
    held: dict[str, str] = {}  # each column that a person must look at, with the reason
    accepted: tuple[str, ...] = ()
    drift: dict[str, Drift] = {}
    live_calibration: dict[str, Metrics] = {}
    candidates: dict[CandidateName, Candidate] = {}
    chosen: CandidateName = "live"
    edges_added: tuple[tuple[str, str], ...] = ()
    edges_removed: tuple[tuple[str, str], ...] = ()


class Decision(BaseModel, frozen=True):
    """`before` is the version that was live. `data` is a hash of what a retraining was given."""

    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Action
    reason: str
    before: str | None = None
    live: Version
    data: str | None = None
    evidence: RetrainingEvidence | None = None

    @property
    def is_held(self) -> bool:
        return bool(self.evidence and self.evidence.held)

    @property
    def is_retraining(self) -> bool:
        return self.data is not None or self.action == "failed"
