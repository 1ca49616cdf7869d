"""Lines and intervals on two axes, for `chart.html`. A plotting library would add a second to each run."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Interval

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0060a0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#000000")
GREY = "#6b7280"


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    percent: bool = False

    @classmethod
    def around(cls, title: str, values: Iterable[float], percent: bool = False, whole: bool = False) -> Axis:
        """With round ticks that take in all the values."""
        values = list(values)
        low = min(values)
        high = max(values)
        rough = max((high - low) / 6, whole, abs(high) * 1e-4) or 0.1
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = math.floor(low / step + 1e-9)
        return cls(
            title,
            [step * k for k in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)],
            percent,
        )

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])

    def label(self, tick: float) -> str:
        return f"{100 * tick:.4g}%" if self.percent else f"{tick:.7g}"


@dataclass(frozen=True)
class Line:
    """With no name, it is left out of the legend."""

    name: str
    colour: str
    x: Floats | Sequence[float]
    y: Floats | Sequence[float]
    dashed: bool = False
    intervals: Sequence[Interval] = ()
    has_band: bool = False
    is_joined: bool = True

    @classmethod
    def through(cls, name: str, colour: str, x: Sequence[float], intervals: Sequence[Interval]) -> Line:
        return cls(name, colour, x, [interval.estimate for interval in intervals], intervals=intervals)

    @classmethod
    def banded(cls, name: str, colour: str, x: Sequence[float], intervals: Sequence[Interval]) -> Line:
        return replace(cls.through(name, colour, x, intervals), has_band=True)


@dataclass(frozen=True)
class Chart:
    """With no `y`, it has named `rows` in place of lines."""

    title: str
    caption: str
    x: Axis
    y: Axis | None
    lines: Sequence[Line]
    rows: Sequence[tuple[str, Interval]] = ()


def extent(intervals: Iterable[Interval]) -> list[float]:
    return [end for interval in intervals for end in (interval.low, interval.high)]
