"""The parts of an effect: its contrasts, and their checks."""

from typing import Literal

from pydantic import BaseModel

from prognograph_core.graphs.edges import Arrow
from prognograph_core.intervals import Interval

type EstimationMethod = Literal["doubly robust", "front-door", "plain comparison", "no effect"]


class Comparison(BaseModel, frozen=True):
    """Of the mean outcome, or the risk, had everyone had one treatment and had everyone had the other."""

    difference: Interval
    ratio: Interval | None = None  # of risks
    treated_mean: float
    control_mean: float


class Subgroup(Comparison, frozen=True):
    column: str
    level: str
    rows: int


class Overlap(BaseModel, frozen=True):
    """`lacking` is the share of the population who had next to no chance of one of the two treatments.

    Each arm's shares are by its chance of being treated, in equal bins from 0 to 1.
    """

    lacking: float
    treated_shares: tuple[float, ...] = ()
    control_shares: tuple[float, ...] = ()


class Balance(BaseModel, frozen=True):
    """The arms' standardised difference. A category's is that of its worst level."""

    column: str
    before: float
    after: float


class Sensitivity(BaseModel, frozen=True):
    """A hidden confounder that explains a share r of what is left of both treatment and outcome can move the
    difference by `reach` × r / √(1 − r). `robustness` is the share that takes it to 0.
    """

    reach: float
    robustness: float
    robustness_of_interval: float
    e_value: float | None = None


class CurvePoint(BaseModel, frozen=True):
    """The risk before a time, with each treatment."""

    time: float
    treated: Interval
    control: Interval
    difference: Interval


class DosePoint(BaseModel, frozen=True):
    """The mean outcome, or the risk, had everyone had a dose."""

    dose: float
    mean: Interval


class Contrast(Comparison, frozen=True):
    treated: str
    control: str
    crude: Interval
    subgroups: tuple[Subgroup, ...] = ()
    overlap: Overlap | None = None
    balance: tuple[Balance, ...] = ()
    placebo: Interval | None = None
    sensitivity: Sensitivity | None = None
    # With follow-up: the curves, the mean time free of any event up to the horizon, and the other endings.
    curve: tuple[CurvePoint, ...] = ()
    restricted_mean: Comparison | None = None
    competing: dict[str, Comparison] = {}


class Analysis(BaseModel, frozen=True):
    """The first contrast is the main one."""

    method: EstimationMethod
    adjusted_for: tuple[str, ...]
    mediators: tuple[str, ...]
    assumes: tuple[Arrow, ...]
    contrasts: tuple[Contrast, ...]
    dose_response: tuple[DosePoint, ...] = ()

    def description(self) -> str:
        method = {
            "doubly robust": f"Doubly robust and cross-fitted, adjusted for {', '.join(self.adjusted_for)}",
            "front-door": f"By the front door, through {', '.join(self.mediators)}",
            "plain comparison": "A plain comparison of the doses"
            if self.dose_response
            else "A plain comparison of the arms",
            "no effect": "The outcome causes the treatment, so there is no effect",
        }[self.method]
        if self.assumes:
            method += f", if {', '.join(' -> '.join(arrow) for arrow in self.assumes)}"
        return f"{method}. Ranges are 95% intervals."
