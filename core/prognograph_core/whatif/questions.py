"""What-if questions and their answers, the same offline and from a server."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel

from prognograph_core.columns.cells import Cell
from prognograph_core.intervals import Metrics
from prognograph_core.scoring.horizons import Times


class Between(NamedTuple):
    """Both ends are included."""

    low: float = -math.inf
    high: float = math.inf


# A value, a range of numbers, or a list of levels.
type Condition = Cell | Between | Sequence[Cell]


@dataclass(frozen=True)
class Question:
    """How the `target`, or the outcome, is distributed among those `given`, if the values in `do` were set.

    A `patient` is a record from before the intervention, and what the intervention affects moves from there.
    A `counterfactual` takes `given` and `patient` as what happened, and asks what would have.
    With a `horizon`, or several, or "all", a model of a time to event also gives the risk before each.
    """

    target: str | None = None
    given: Mapping[str, Condition] = field(default_factory=dict)
    do: Mapping[str, Cell] = field(default_factory=dict)
    patient: Mapping[str, Cell] = field(default_factory=dict)
    counterfactual: bool = False
    seed: int = 0
    horizon: Times = None


class Answer(BaseModel, frozen=True):
    """`outputs` has `p_<level>` for each level, or the `mean` of a number, and any `risk_<horizon>`.

    With an intervention, `baseline` is the same without it, and `difference` is outputs less baseline.
    The estimate takes the columns that are `held_fixed` as unaffected. Those of `unknown_order` may in truth
    follow the intervention, and the intervals allow for that.
    """

    model: str
    version: str
    target: str
    outputs: Metrics
    baseline: Metrics = {}
    difference: Metrics = {}
    warnings: tuple[str, ...] = ()
    held_fixed: tuple[str, ...] = ()
    unknown_order: tuple[str, ...] = ()
    question: str = ""  # what the outcome's outputs are of, if it is the target


class FilledCell(NamedTuple):
    """A number's mean with its 95% range, or the likeliest level with its probability. Rows count from 0."""

    row: int
    column: str
    value: Cell
    low: float | None = None
    high: float | None = None
    probability: float | None = None
