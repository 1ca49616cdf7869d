"""Predictors that only follow-up can give: its length, and how other endpoints turned out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import Floats
from prognograph_core.timing.words import any_word, words_of
from prognograph_trainer.cohort.names import names_follow_up, names_later_event
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.sampling import Mask

# A bare "time" or "days" may be anything, so it takes a firmer relation to the outcome.
_VAGUE = any_word(r"time times hours days weeks months years yrs duration t of in total length len \d")
_DEVIATIONS, _CORRELATION_IF_VAGUE = 2.5, 0.1
_SAME_TIME, _OTHER_TIME = 0.98, 0.3
_MIN_ROWS = 20
_MIN_SHARE_EQUAL = 0.25


class Relation(NamedTuple):
    correlation: float  # of ranks
    deviations: float  # from none


def follow_up_among(predictors: TypedTable, outcome: str, classes: Floats) -> list[str]:
    """By name, and by their relation to [rows, c] classes. The likeliest to be the outcome's own is first."""
    found = {}
    for column, cells in predictors:
        if column.kind == "number" and _may_be_time(column.name, outcome, cells):
            relation = max((_relation(cells, target) for target in classes.T), key=_strength)
            if _is_related(column.name, relation):
                found[column.name] = (_kinship(column.name, outcome), relation.deviations)
    return sorted(found, key=found.__getitem__, reverse=True)


def other_times(predictors: TypedTable, outcome: str, time: Floats, ended: Mask) -> Iterator[tuple[str, str]]:
    """Each with the reason. The time to another event is this one for the patients who had neither."""
    for column, cells in predictors:
        if column.kind != "number":
            continue
        equal = cells == time
        by_chance = np.mean(np.sort(cells) == np.random.default_rng(0).permutation(time))
        if equal.mean() - by_chance > _MIN_SHARE_EQUAL and equal.sum() > _MIN_ROWS:
            yield column.name, f"it equals the follow-up time in {equal.mean():.0%} of rows"
        elif any(_relation(cells[rows], time[rows]).correlation >= _SAME_TIME for rows in (ended, ~ended)):
            yield column.name, "it is the time of follow-up again, perhaps in other units"
        elif _may_be_time(column.name, outcome, cells):
            relation = _relation(cells, time)
            if relation.correlation > _OTHER_TIME and _is_related(column.name, relation):
                yield column.name, "it seems to be another length of follow-up"


def later_events(predictors: TypedTable, classes: Floats) -> Iterator[str]:
    """Those named for a death, a relapse or a response, that go with the outcome."""
    for column, cells in predictors:
        if names_later_event(column.name):
            views = [np.isnan(cells) * 1.0, *((cells == code) * 1.0 for code in range(len(column.levels)))]
            if any(
                _relation(view, target).deviations > _DEVIATIONS
                for view in (cells, *views)
                for target in classes.T
            ):
                yield column.name


def _may_be_time(name: str, outcome: str, cells: Floats) -> bool:
    present = cells[~np.isnan(cells)]
    return (
        names_follow_up(name, outcome) and bool(np.mean(present < 0) < 0.05) and len(np.unique(present)) > 2
    )


def _is_related(name: str, relation: Relation) -> bool:
    is_vague = not _VAGUE.sub("", words_of(name)).strip()
    return relation.deviations > _DEVIATIONS and (
        not is_vague or abs(relation.correlation) > _CORRELATION_IF_VAGUE
    )


def _strength(relation: Relation) -> float:
    return relation.deviations


def _kinship(name: str, outcome: str) -> tuple[int, bool]:
    """OS_MONTHS goes with OS_STATUS, and dtime with death."""
    ours, theirs = words_of(name), words_of(outcome)
    return len(set(ours.split()) & set(theirs.split())), ours[:1] == theirs[:1]


def _relation(cells: Floats, target: Floats) -> Relation:
    both = pd.DataFrame({"cells": cells, "target": target}).dropna()
    if len(both) < _MIN_ROWS or both.nunique().min() < 2:
        return Relation(0, 0)
    correlation = float(np.corrcoef(both.rank().T)[0, 1])
    return Relation(correlation, abs(correlation) * np.sqrt(len(both) - 1))
