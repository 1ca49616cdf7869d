"""The questions that the predictors raise once the outcome is known."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prognograph_core.errors import OpenQuestion, OpenQuestionsError, listed, quoted
from prognograph_trainer.cohort.names import names_follow_up, names_sampling_weight
from prognograph_trainer.cohort.outcome import Classes, Outcome, TimeToEvent
from prognograph_trainer.cohort.outcome.hindsight import follow_up_among, later_events, other_times
from prognograph_trainer.cohort.outcome.leaks import Finding, without_signs
from prognograph_trainer.cohort.preparation import about_names
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.survival import CENSORED, EVENT


class Screened(NamedTuple):
    predictors: TypedTable  # with a note on each doubt
    leaks: tuple[str, ...]  # that the user has vouched for


def screened(predictors: TypedTable, outcome: Outcome) -> Screened:
    choices, name = predictors.choices, outcome.column.name
    findings = without_signs(outcome.leaks(predictors), predictors, name)
    findings |= {column: Finding(reason) for column, reason in _hindsight(predictors, outcome)}
    times = []
    if isinstance(outcome, Classes) and not isinstance(outcome, TimeToEvent):
        times = follow_up_among(predictors, name, outcome.targets)
        findings |= {time: Finding("it seems to be a length of follow-up") for time in times}
    leaks = [column for column, finding in findings.items() if finding.is_leak]
    open_leaks = [
        column for column in leaks if choices.asks and column not in (*choices.features, *choices.allow)
    ]
    time = next((time for time in times if time in open_leaks), None)
    # Another length of follow-up is asked about once that one is the time, if it is no part of it.
    waiting = [leak for leak in open_leaks if time and names_follow_up(leak, name)]
    questions = [_about_time(time, waiting)] if time else []
    questions += [_about_leak(leak, findings[leak]) for leak in open_leaks if leak not in waiting]
    if questions := [*questions, *about_names(predictors)]:
        raise OpenQuestionsError(*questions)
    notes = dict(predictors.notes)
    for column, finding in findings.items():
        notes[column] = "; ".join(
            filter(None, [notes.get(column), f"is it known beforehand? {finding.reason}"])
        )
    return Screened(replace(predictors, notes=notes), tuple(leaks))


def _hindsight(predictors: TypedTable, outcome: Outcome) -> Iterator[tuple[str, str]]:
    if not isinstance(outcome, Classes):
        return
    rows = outcome.episodes if isinstance(outcome, TimeToEvent) else None
    classes = outcome.targets if rows is None else (rows.cause == EVENT)[:, None].astype(np.float64)
    for name in later_events(predictors, classes):
        yield name, "by its name, it is known only after follow-up"
    if rows is not None:
        yield from other_times(predictors, outcome.column.name, rows.time, rows.cause != CENSORED)


def _about_time(name: str, all_times: list[str]) -> OpenQuestion:
    others = [other for other in all_times if other != name]
    text = (
        f"{quoted(name)} seems to be the length of "
        f"follow-up{f' (as does {listed(others)})' if others else ''}, "
        "which is no predictor: pass it to `time=`. If everyone's outcome is known, pass it to `ignore=`. "
        "If it is known beforehand, pass it to `allow=`"
    )
    return OpenQuestion(name, text, {"time": name})


def _about_leak(name: str, finding: Finding) -> OpenQuestion:
    if names_sampling_weight(name):
        text = (
            f"{quoted(name)} seems to be a sampling weight, without which risks would be those of the sample "
            "and not of the patients: pass it to `weight=`"
        )
        return OpenQuestion(name, text, {"weight": name})
    text = (
        f"{quoted(name)} gives the outcome away: {finding.reason}. Pass it to `ignore=`, or to `allow=` if "
        "it is known at the time of prediction"
    )
    return OpenQuestion(name, text, {"ignore": (name,)})
