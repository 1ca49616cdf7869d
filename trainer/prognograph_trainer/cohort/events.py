"""Which values of the outcome's column mean the event, and which mean that follow-up was lost."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import BOOLEAN_KEYS, Values, level_key
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort.column_types import MAX_CLASSES, level_counts

# In these, as in CDISC's CNSR, 1 often means that there was no event.
_BACKWARDS_NAME = re.compile(r"cnsr|censor|alive|surviv", re.IGNORECASE)


class Endings(NamedTuple):
    """A row that is neither ended in a competing event."""

    event: NDArray[np.bool_]
    censored: NDArray[np.bool_]
    event_levels: tuple[str, ...]


def endings_of(name: str, values: Values, known: NDArray[np.bool_], study: Study) -> Endings:
    levels = sorted(level_counts(values))
    if len(levels) > MAX_CLASSES:
        raise InputError(f"the outcome {quoted(name)} has {len(levels)} values, so it does not mark an event")
    events = _named(name, study.event, levels) or _usual_event(name, levels)
    censored = _named(name, study.censored, levels)
    others = [level for level in levels if level not in events]
    if set(events) & set(censored):
        raise InputError("a value cannot be in both --event and --censored")
    if study.time and not (censored or study.competing):
        if len({_meaning(level) for level in others}) > 1:
            raise InputError(
                f"besides the event, {quoted(name)} has {listed(others)}: name those that mean lost to "
                "follow-up with --censored, or pass --competing if all of them rule the event out"
            )
        censored = others
    codes = Column(name=name, kind="category", levels=tuple(levels)).encode(_as_text(values))[known]
    is_event, is_censored = (
        np.isin(codes, [levels.index(level) for level in own]) for own in (events, censored)
    )
    return Endings(is_event, is_censored, tuple(events))


def _meaning(level: str) -> str | int:
    """1, yes and true are one value."""
    return BOOLEAN_KEYS.get(level_key(level), level_key(level))


def _as_text(values: Values) -> Values:
    return (
        values if isinstance(values, np.ndarray) else [str(c) if isinstance(c, bool) else c for c in values]
    )


def _named(name: str, wanted: tuple[str, ...], levels: list[str]) -> list[str]:
    meanings = [_meaning(level) for level in levels]
    if absent := [value for value in wanted if _meaning(value) not in meanings]:
        raise InputError(f"the outcome {quoted(name)} has no value {listed(absent)}; it has {listed(levels)}")
    return [level for level in levels if _meaning(level) in map(_meaning, wanted)]


def _usual_event(name: str, levels: list[str]) -> list[str]:
    if {_meaning(level) for level in levels} - {0, 1} or _BACKWARDS_NAME.search(name):
        raise InputError(
            f"say with --event which value of {quoted(name)} is the event: it has {listed(levels)}"
        )
    return _named(name, ("1",), levels)
