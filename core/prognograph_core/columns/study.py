"""How a table's columns make an outcome and arrange its validation."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError, model_validator

from prognograph_core.columns.cells import level_name
from prognograph_core.errors import InputError

MAX_TRAINED_HORIZONS = 10
NO_GROUP = "none"
BLANK = "blank"  # in `censored`, for a patient who has a time but no outcome


class Study(BaseModel, frozen=True):
    """With a `time`, the outcome is the time to an `event`, and class 1 is that event before the `horizon`.

    Any other ending is a loss to follow-up, unless `censored` names the values that are, or `competing`
    says that none is. Rows of one `group` stay in one fold, and a `year` adds forward validation.
    `weight` is a column of sampling weights, and `entry` one of the times at which follow-up began.
    """

    time: str | None = None
    horizon: float | Literal["median"] | None = None
    other_horizons: tuple[float, ...] = ()  # at which the model is also validated
    event: tuple[str, ...] = ()
    censored: tuple[str, ...] = ()
    competing: bool = False
    entry: str | None = None
    year: str | None = None
    group: str | None = None
    subgroups: tuple[str, ...] = ()
    weight: str | None = None
    independent: bool = False  # each row is another patient's, however alike they are
    # The rest is settled in reading the table.
    origin: str | None = None  # the column, such as a date, that `time` is counted from
    event_time: str | None = None  # the column that has it for those who had an event
    patient: str | None = None  # the column whose rows follow one another, from start to stop
    in_days: bool = False  # whether dates or durations were turned into days
    time_unit: str = ""  # as the knowledge gives it
    start: float | None = None  # the time that risk is counted from, if patients enter late
    time_varying: bool = False  # whether predictors change between a patient's rows

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.time and (self.horizon is not None or self.entry):
            raise ValueError("`horizon=` and `entry=` need `time=`")
        for horizon in self.horizons:
            if not 0 < horizon < math.inf:
                raise ValueError(f"the horizon must be above 0, not {horizon:g}")
        if len(self.other_horizons) >= MAX_TRAINED_HORIZONS:
            raise ValueError(
                f"give at most {MAX_TRAINED_HORIZONS} horizons: a model predicts at any other too"
            )
        if (self.censored or self.competing) and not self.time:
            raise ValueError("`censored=` and `competing=True` need `time=`")
        if self.censored and self.competing:
            raise ValueError(
                "pass `censored=` or `competing=True`, not both: values that are not censored compete"
            )
        return self

    @classmethod
    def checked(cls, horizons: Sequence[str | float], **fields: Any) -> Self:
        """From a caller's keywords, which any error names."""
        if fields.get("group") == NO_GROUP:
            fields |= {"group": None, "independent": True}
        try:
            return cls.model_validate(
                {"horizon": next(iter(horizons), None), "other_horizons": horizons[1:], **fields}
            )
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["loc"][:1] in (("horizon",), ("other_horizons",)):
                raise InputError(
                    f"`horizon=` takes a number, several, or `median`, not {','.join(map(str, horizons))!r}"
                ) from None
            where = "".join(f"`{name}=`: " for name in fault["loc"][:1])
            raise InputError(where + fault["msg"].removeprefix("Value error, ")) from None

    @property
    def horizons(self) -> tuple[float, ...]:
        first = [self.horizon] if isinstance(self.horizon, float) else []
        return tuple(dict.fromkeys([*first, *self.other_horizons]))

    @property
    def derives_outcome(self) -> bool:
        """Whether the table's own column means something other than the model's classes."""
        return bool(self.time or self.event)

    @property
    def clock(self) -> str:
        """What a horizon is a value of, in words."""
        if self.origin:
            return f"{'days' if self.in_days else 'time'} since {self.origin}"
        return f"{self.event_time or self.time}{' in days' if self.in_days else ''}"

    def question(self, outcome: str, by: str | None = None) -> str:
        """What a model of that column predicts, in words: before its horizon, or else `by` another."""
        text = outcome + (f" = {' or '.join(self.event)}" if self.event else "")
        if self.time:
            text += f" before {self.clock} reaches {by or level_name(self.horizon)}"
        if self.start:
            text += f", if free of it at {level_name(self.start)}"
        return text + (", were the predictors to keep their values" if self.time_varying else "")

    @property
    def follow_up_columns(self) -> list[str]:
        return [name for name in (self.time, self.event_time, self.entry, self.origin) if name]

    @property
    def columns(self) -> list[str]:
        others = (self.patient, self.year, self.group, self.weight, *self.subgroups)
        return list(dict.fromkeys([*self.follow_up_columns, *filter(None, others)]))
