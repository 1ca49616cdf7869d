"""How a table's columns make an outcome and arrange its validation."""

import math
from typing import Literal, Self

from pydantic import BaseModel, model_validator


class Study(BaseModel, frozen=True):
    """With a `time`, the outcome is an `event` before the `horizon`.

    Any other ending is a loss to follow-up, unless `censored` names the values that are, or `competing`
    says that none is. Rows of one `group` stay in one fold, and a `year` adds forward validation.
    `weight` is a column of sampling weights.
    """

    time: str | None = None
    horizon: float | Literal["median"] | None = None
    event: tuple[str, ...] = ()
    censored: tuple[str, ...] = ()
    competing: bool = False
    year: str | None = None
    group: str | None = None
    subgroups: tuple[str, ...] = ()
    weight: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.time is None) != (self.horizon is None):
            raise ValueError("`time=` and `horizon=` go together")
        if isinstance(self.horizon, float) and not 0 < self.horizon < math.inf:
            raise ValueError(f"the horizon must be above 0, not {self.horizon:g}")
        if (self.censored or self.competing) and not self.time:
            raise ValueError("`censored=` and `competing=True` need `time=`")
        if self.censored and self.competing:
            raise ValueError(
                "pass `censored=` or `competing=True`, not both: values that are not censored compete"
            )
        if self.weight and self.time:
            raise ValueError("sampling weights cannot yet be combined with follow-up")
        return self

    @property
    def derives_outcome(self) -> bool:
        """Whether the table's own column means something other than the model's classes."""
        return bool(self.time or self.event)

    def question(self, outcome: str) -> str:
        """What a model of that column predicts, in words."""
        event = f" = {' or '.join(self.event)}" if self.event else ""
        return outcome + event + (f" before {self.time} reaches {self.horizon:g}" if self.time else "")

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.time, self.year, self.group, self.weight, *self.subgroups) if name]
