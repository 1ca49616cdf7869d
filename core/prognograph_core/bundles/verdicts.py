"""Whether a model is any good: in training, and in each later check against outcomes."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from prognograph_core.intervals import Metrics

type Quality = Literal["calibration", "discrimination"]


class Verdict(BaseModel, frozen=True):
    """In plain words. `lost` is what a validation shows to have gone, by enough to matter."""

    tone: Literal["good", "fair", "poor"]
    headline: str
    points: tuple[str, ...]
    usable: bool = True
    lost: tuple[Quality, ...] = ()


class ValidationRecord(BaseModel, frozen=True):
    """What the store keeps of a validation. `data` is a hash of the rows that were scored."""

    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    data: str
    question: str
    rows: int
    metrics: Metrics
    calibration: dict[str, Metrics]
    verdict: Verdict
