"""What is assumed of a column before any graph is searched for. A manifest stores it."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel


class Stage(StrEnum):
    """A stretch of a patient's course. One comes before another only if it ends before the other starts."""

    EXOGENOUS = "nothing causes it"
    EARLY_LIFE = "early life"
    PAST = "past history"
    BACKGROUND = "history"
    UP_TO_BASELINE = "by baseline"
    BASELINE = "presentation"
    MEASUREMENT = "measurement"
    TREATMENT = "treatment"
    UP_TO_TREATMENT = "before follow-up"
    LATER_WAVE = "a later wave"
    FOLLOW_UP = "follow-up"
    ENDING = "outcome"
    DEATH = "death"
    UNKNOWN = ""

    @property
    def span(self) -> tuple[int, int]:
        return _SPANS[self]


# 0 birth, 1 growing up, 2 the past, 3 the present illness, 4 presentation, 5 treatment, 6 follow-up, 7 death.
_SPANS = {
    Stage.EXOGENOUS: (0, 0),
    Stage.EARLY_LIFE: (1, 1),
    Stage.PAST: (2, 2),
    Stage.BACKGROUND: (2, 3),
    Stage.UP_TO_BASELINE: (2, 4),
    Stage.BASELINE: (4, 4),
    Stage.MEASUREMENT: (4, 5),
    Stage.TREATMENT: (5, 5),
    Stage.UP_TO_TREATMENT: (2, 5),
    Stage.LATER_WAVE: (5, 6),
    Stage.FOLLOW_UP: (6, 6),
    Stage.ENDING: (6, 7),
    Stage.DEATH: (7, 7),
    Stage.UNKNOWN: (1, 6),
}


class Visit(BaseModel, frozen=True):
    """A time that a name marks. Two can be compared if they are on one clock."""

    clock: Literal["day", "visit", "year"]
    time: float

    def __str__(self) -> str:
        return f"{self.clock} {self.time:.4g}"


class Assumption(BaseModel, frozen=True):
    """A column comes after its `parts`. If it `is_computed`, the rows show that they alone decide it."""

    stage: Stage = Stage.UNKNOWN
    visit: Visit | None = None
    parts: tuple[str, ...] = ()
    is_computed: bool = False

    def precedes(self, other: Assumption) -> bool:
        """By their visits if those differ, and otherwise by their stages."""
        here, there = self.visit, other.visit
        if here and there and here.clock == there.clock and here.time != there.time:
            return here.time < there.time
        return self.stage.span[1] < other.stage.span[0]

    def __str__(self) -> str:
        parts = ", ".join(self.parts[:4]) + (", …" if len(self.parts) > 4 else "")
        follows = parts and f"{'computed from' if self.is_computed else 'follows'} {parts}"
        return "; ".join(filter(None, [self.stage.value, str(self.visit or ""), follows]))
