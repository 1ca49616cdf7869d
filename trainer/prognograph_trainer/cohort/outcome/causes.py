"""What each value of an outcome's column means: the event, a loss to follow-up, or another ending."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import MIN_PATIENTS, NUMBER, Values, level_key, level_meaning
from prognograph_core.columns.events import event_among
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import BLANK, Study
from prognograph_core.errors import InputError, OpenQuestion, OpenQuestionsError, listed, quoted
from prognograph_trainer.cohort.column_types import MAX_CLASSES, level_counts, listed_levels
from prognograph_trainer.cohort.names import names_being_event_free
from prognograph_trainer.cohort.outcome.incidence import OTHER_ENDING
from prognograph_trainer.statistics.sampling import Rows
from prognograph_trainer.statistics.survival import CENSORED, EVENT

_LOST = re.compile(r"lost\b.*|ltfu|withdr[ae]wn?\b.*|dropped out|refused|pending")


class Causes(NamedTuple):
    event: tuple[str, ...]  # the levels that mean it
    competing: tuple[str, ...]
    codes: Rows  # each row's


def levels_named(what: str, wanted: Sequence[str], counts: Counter[str]) -> tuple[str, ...]:
    """The levels that the user means by these values, however they are spelt."""
    if absent := [value for value in wanted if level_meaning(value) not in map(level_meaning, counts)]:
        raise InputError(f"{what} has no value {listed(map(str, absent))}; it has {listed_levels(counts)}")
    return tuple(level for level in sorted(counts) if level_meaning(level) in map(level_meaning, wanted))


def read_causes(name: str, cells: Values, study: Study, patients: Rows | None, is_vouched: bool) -> Causes:
    what = f"the outcome {quoted(name)}"
    counts = level_counts(cells, patients)
    levels = tuple(sorted(counts))
    if len(levels) > MAX_CLASSES:
        raise InputError(f"{what} has {len(levels)} values, so it does not mark an event")
    event = levels_named(what, study.event or [_evident_event(name, counts)], counts)
    censored = levels_named(what, [value for value in study.censored if value != BLANK], counts)
    if set(event) & set(censored):
        raise InputError("a value cannot be in both `event=` and `censored=`")
    competing = tuple(level for level in levels if level not in event + censored)
    if not (study.time or is_vouched):
        _check_known(name, counts, competing)
    if study.time and not (censored or study.competing):
        if len(set(map(level_meaning, competing))) > 1:
            others = Counter({level: counts[level] for level in competing})
            text = (
                f"besides the event, {quoted(name)} has {listed_levels(others)}: name those that mean lost "
                "to follow-up with `censored=`, or pass `competing=True` if all of them rule the event out"
            )
            (commonest, _), *_, (rarest, _) = others.most_common()
            cell = rarest if others[rarest] < MIN_PATIENTS else None
            raise OpenQuestionsError(OpenQuestion(name, text, {"censored": (commonest,)}, cell))
        competing = ()
    # A rare ending teaches little, and its name could be a patient's.
    names = {level: level if counts[level] >= MIN_PATIENTS else OTHER_ENDING for level in competing}
    endings = tuple(dict.fromkeys(names.values()))
    cause_of = dict.fromkeys(event, EVENT) | {
        level: EVENT + 1 + endings.index(names[level]) for level in competing
    }
    codes = np.nan_to_num(Column(name=name, kind="category", levels=levels).encode(cells), nan=len(levels))
    causes = np.array([*(cause_of.get(level, CENSORED) for level in levels), CENSORED])
    return Causes(event, endings, causes[codes.astype(int)])


def _evident_event(name: str, counts: Counter[str]) -> str:
    levels = sorted(counts)
    is_flag = set(map(level_meaning, levels)) <= {0, 1}
    if is_flag and not names_being_event_free(name):
        return "1"
    if event := event_among(levels):
        return event
    common = [level for level in levels if counts[level] >= MIN_PATIENTS] or levels
    pairs = filter(None, map(event_among, combinations(common, 2)))
    guess = "0" if is_flag else next(pairs, min(common, key=counts.__getitem__))
    text = f"say with `event=` which value of {quoted(name)} is the event: it has {listed_levels(counts)}"
    raise OpenQuestionsError(OpenQuestion(name, text, {"event": (guess,)}))


def _check_known(name: str, counts: Counter[str], others: Sequence[str]) -> None:
    """With no follow-up, any other value counts as no event. Beside a plain no, one may rather be unknown."""
    has_no = len(others) > 1 and {0, 1} <= set(map(level_meaning, counts))
    doubtful = [
        level
        for level in others
        if _LOST.fullmatch(level_key(level))
        or (has_no and level_meaning(level) != 0 and not NUMBER.fullmatch(level))
    ]
    if doubtful:
        shown = listed_levels(Counter({level: counts[level] for level in doubtful}))
        text = (
            f"the outcome {quoted(name)} has {shown}, which would count as no event. If it means unknown, "
            "pass it to `missing=`. If not, pass the column to `allow=`"
        )
        guess = {"missing": tuple(f"{name}={level}" for level in doubtful)}
        raise OpenQuestionsError(OpenQuestion(name, text, guess, min(doubtful, key=counts.__getitem__)))
