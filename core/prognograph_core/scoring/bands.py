"""Thresholds of risk, and the bands between them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from prognograph_core.columns.cells import NUMBER
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, LimitError, quoted

BAND = "band"
MAX_THRESHOLDS = 10


def thresholds_of(given: Iterable[str | float], outcome: Column) -> tuple[float, ...]:
    """
    >>> thresholds_of(["20%", 0.075], Column(name="died", kind="category", levels=("0", "1")))
    (0.075, 0.2)
    """
    thresholds = tuple(sorted({_risk(str(item).strip()) for item in given}))
    if len(thresholds) > MAX_THRESHOLDS:
        raise LimitError(f"give at most {MAX_THRESHOLDS} thresholds")
    if thresholds and len(outcome.levels) != 2:
        raise InputError(
            f"`threshold=` is for the risk of one event, but {quoted(outcome.name)} does not have two classes"
        )
    return thresholds


def threshold_name(threshold: float) -> str:
    return f"{100 * threshold:.6g}%"


def band_names(thresholds: Sequence[float]) -> list[str]:
    """
    >>> band_names([0.075, 0.2])
    ['under 7.5%', '7.5% to under 20%', '20% or more']
    """
    cuts = [*map(threshold_name, thresholds)]
    between = (f"{low} to under {high}" for low, high in pairwise(cuts))
    return [f"under {cuts[0]}", *between, f"{cuts[-1]} or more"]


def _risk(text: str) -> float:
    number = text.removesuffix("%").strip()
    risk = round(float(number) / (1 if number == text else 100), 12) if NUMBER.fullmatch(number) else 0
    if not 0 < risk < 1:
        raise InputError(f"`threshold=` takes risks between 0 and 1, such as 0.2 or 20%, not {quoted(text)}")
    return risk
