"""From a table to a cohort."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import Floats, Values
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, OpenQuestion, OpenQuestionsError, listed, quoted
from prognograph_trainer.cohort.cohort import Cohort
from prognograph_trainer.cohort.column_types import type_predictor
from prognograph_trainer.cohort.names import names_identifier, names_period, names_site
from prognograph_trainer.cohort.outcome import Incidence, TimeToEvent, read_outcome
from prognograph_trainer.cohort.outcome.follow_up_columns import unnamed_entry, with_follow_up_columns
from prognograph_trainer.cohort.outcome.knots import curve_of
from prognograph_trainer.cohort.outcome.reading import BeyondFollowUpError
from prognograph_trainer.cohort.preparation import Prepared, prepared, with_guesses
from prognograph_trainer.cohort.questions import Provisional, guessed, provisionally
from prognograph_trainer.cohort.roles import ColumnChoices, groups_of, years_of
from prognograph_trainer.cohort.screening import screened
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.sampling import Mask, Rows

_MAX_SITES_SHOWN = 12


def build_cohort(
    frame: pd.DataFrame,
    outcome: str,
    choices: ColumnChoices | None = None,
    study: Study | None = None,
    periods: Rows | None = None,
    classes: Column | None = None,
) -> Cohort:
    """Type and encode a table to learn from. Rows with no outcome are set aside.

    Args:
        frame: The table.
        outcome: The column to predict.
        choices: Which columns to use, and how to read them.
        study: The follow-up, event, year and group.
        periods: A code for each row. With no year, follow-up is weighed within these.
        classes: The outcome as an earlier model has it, whose callers expect the same.

    >>> frame = pd.DataFrame({"age": [50.5, 61.0, 72.5] * 8, "died": ["no", "yes"] * 12})
    >>> build_cohort(frame, "died").schema.outcome.levels
    ('no', 'yes')
    """
    return draft_cohort(
        frame, outcome, choices or ColumnChoices(), study or Study(), periods, classes
    ).settled()


def draft_cohort(
    frame: pd.DataFrame,
    outcome: str,
    choices: ColumnChoices,
    study: Study,
    periods: Rows | None = None,
    classes: Column | None = None,
) -> Provisional[Cohort]:
    """As `build_cohort`, but open questions are listed, and given their likeliest answers."""
    return provisionally(
        lambda guesses: _cohort(
            frame, outcome, with_guesses(choices, guesses), guessed(study, guesses), periods, classes
        )
    )


def _cohort(
    frame: pd.DataFrame,
    outcome: str,
    choices: ColumnChoices,
    study: Study,
    periods: Rows | None,
    classes: Column | None,
) -> Cohort:
    names = [str(name) for name in frame.columns]
    choices = choices.for_columns(names)
    study = with_follow_up_columns(study, frame, outcome)
    study = study.model_copy(update={"time_unit": choices.units.get(study.time or "", study.time_unit)})
    answers = (*study.event, *study.censored, *(classes.levels if classes else ()))
    table = prepared(frame, choices.roles(names, outcome, study), choices, study, answers)
    study, frame = table.study, table.tidy.frame
    if entry := unnamed_entry(study, frame, (outcome, *choices.features, *choices.allow)):
        text = (
            f"{quoted(entry)} seems to be when follow-up began, on the scale of {quoted(study.clock)}. "
            "Nobody could have had the event before entering, so risks would be too low: pass it to "
            "`entry=`. If everyone was followed from 0, pass it to `allow=`"
        )
        raise OpenQuestionsError(OpenQuestion(entry, text, {"entry": entry}))
    columns = frame_values(frame, only=[outcome, *study.columns])
    years, periods = years_and_periods(study, columns, periods)
    kind = classes or choices.declared(outcome)
    values, used, study, notes = read_outcome(
        outcome, columns, study, kind, periods, table.spare, table.grouping, outcome in choices.allow
    )
    values = replace(values, column=table.tidy.labelled(values.column))
    values.check_learnable()
    predictors = table.predictors(used)
    if (stubs := values.telling_stubs(predictors)).any():
        notes.append(
            f"{stubs.sum():,} rows are nearly empty and share one outcome. They are left out, "
            "or the model would learn that outcome from blanks."
        )
        used[used] = ~stubs
        values = values.take(~stubs)
        values.check_learnable()
        predictors = table.predictors(used)
    predictors, leaks = screened(predictors, values)
    values = values.weighted_for_losses(predictors)
    if isinstance(values, TimeToEvent):
        values.check_learnable()
        for horizon in study.other_horizons:
            if not values.is_followed_to(horizon):
                raise BeyondFollowUpError(horizon, study)
        values = Incidence.of(
            values, curve_of(values.episodes, study.start or 0, study.horizons, values.competing)
        )
    if study.patient and (changing := _changing(predictors, groups_of(columns[study.patient])[used])):
        study = study.model_copy(update={"time_varying": True})
        notes.append(
            f"{listed(changing)} changes over follow-up, so a prediction is the risk were it to keep its "
            "value. For the risk given only how patients start, keep one row for each."
        )
    return Cohort(
        predictors,
        values,
        np.flatnonzero(used),
        study,
        None if years is None else years[used],
        subgroups_of(table, columns, used),
        leaks,
        (*table.notes, *notes, *values.notes()),
    )


def _changing(predictors: TypedTable, patients: Rows) -> list[str]:
    counts = pd.DataFrame(predictors.cells).groupby(patients).nunique().max()
    return [column.name for column, count in zip(predictors.columns, counts, strict=True) if count > 1]


def years_and_periods(
    study: Study, columns: Mapping[str, Values], periods: Rows | None = None
) -> tuple[Floats | None, Rows | None]:
    """Each row's year, and the period within which its follow-up is weighed."""
    if not study.year:
        return None, periods
    years = years_of(study.year, columns[study.year])
    return years, np.unique(years, return_inverse=True)[1]


def subgroups_of(
    table: Prepared, columns: Mapping[str, Values], used: Mask
) -> tuple[tuple[Column, Floats], ...]:
    """Those asked for, and the group if it is a few sites."""
    study = table.study
    declared = {name: table.tidy.choices.declared(name) for name in study.subgroups}
    declared |= {name: "category" for name in study.subgroups if names_site(name) or names_period(name)}
    site = study.group
    if site and (
        site in declared or (not names_identifier(site) and groups_of(columns[site]).max() < _MAX_SITES_SHOWN)
    ):
        declared[site] = "category"
    subgroups = []
    for name, kind in declared.items():
        typed = type_predictor(name, columns[name], kind, False, table.grouping.patients)
        if typed.column:
            subgroups.append((table.tidy.labelled(typed.column), typed.column.encode(columns[name])[used]))
        elif name in study.subgroups:
            raise InputError(f"column {quoted(name)} cannot make subgroups: {typed.note}")
    return tuple(subgroups)
