"""From a table to a cohort."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import Floats, Values
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.schema import Column, Schema
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort.cohort import Cohort
from prognograph_trainer.cohort.column_types import type_predictor
from prognograph_trainer.cohort.fingerprints import training_rows
from prognograph_trainer.cohort.outcome import read_outcome
from prognograph_trainer.cohort.outcome.leaks import Finding
from prognograph_trainer.cohort.roles import (
    ColumnChoices,
    check_columns,
    group_column,
    groups_of,
    names_identifier,
    years_of,
)
from prognograph_trainer.cohort.typed_table import MIN_ROWS, TypedTable, type_table
from prognograph_trainer.statistics.sampling import Mask, Rows

_MAX_SITES_SHOWN = 12


def build_cohort(
    frame: pd.DataFrame,
    outcome: str,
    choices: ColumnChoices | None = None,
    study: Study | None = None,
    periods: Rows | None = None,
) -> Cohort:
    """Type and encode a table to learn from. Rows with no outcome are set aside.

    Args:
        frame: The table.
        outcome: The column to predict.
        choices: Which columns to use, and how to read them.
        study: The follow-up, event, year and group.
        periods: A code for each row. With no year, follow-up is weighed within these.

    >>> frame = pd.DataFrame({"age": [50.5, 61.0, 72.5] * 8, "died": ["no", "yes"] * 12})
    >>> build_cohort(frame, "died").schema.outcome.levels
    ('no', 'yes')
    """
    choices = choices or ColumnChoices()
    study = study or Study()
    taken = [outcome, *choices.features, *choices.numeric, *choices.categorical]
    study = study.model_copy(update={"group": study.group or group_column(frame, taken)})
    roles = choices.roles([str(name) for name in frame.columns], outcome, study)
    columns = frame_values(frame, only=[outcome, *study.columns])
    years, periods = _years(study, columns, periods)
    values, used, study, notes = read_outcome(outcome, columns, study, choices.declared(outcome), periods)
    values.check_learnable()
    predictors = type_table(frame, choices, used, roles)
    if (stubs := values.telling_stubs(predictors)).any():
        notes.append(
            f"{stubs.sum():,} rows are nearly empty and share one outcome. They are left out, "
            "or the model would learn that outcome from blanks."
        )
        used[used] = ~stubs
        values = values.take(~stubs)
        values.check_learnable()
        predictors = type_table(frame, choices, used, roles)
    values = values.weighted_for_losses(predictors)
    findings = values.leaks(predictors)
    return Cohort(
        _screened(predictors, findings, choices),
        values,
        np.flatnonzero(used),
        study,
        None if years is None else years[used],
        _subgroups(study, columns, used),
        tuple(name for name, finding in findings.items() if finding.is_leak),
        (*notes, *values.notes()),
    )


def validation_cohort(frame: pd.DataFrame, schema: Schema, study: Study, fingerprints: bytes) -> Cohort:
    """A table as a fitted model reads it, less the model's own patients. It may lack the year and group."""
    names = [str(name) for name in frame.columns]
    check_columns([schema.outcome.name, *filter(None, [study.time])], names)
    present = {
        role: getattr(study, role) if getattr(study, role) in names else None for role in ("year", "weight")
    }
    group = study.group if study.group in names else group_column(frame, schema.node_names)
    is_comparable = bool(fingerprints) and present["year"] == study.year  # they cover the year
    study = study.model_copy(update=present | {"group": group, "subgroups": ()})
    columns = frame_values(frame, only=[schema.outcome.name, *study.columns])
    years, periods = _years(study, columns)
    inputs = schema.encode(frame_values(frame, only=schema.predictor_names))
    seen = training_rows(inputs, years, fingerprints) if is_comparable else None
    overlap = _overlap_notes(seen)
    values, used, study, notes = read_outcome(
        schema.outcome.name, columns, study, schema.outcome, periods, seen
    )
    if used.sum() < MIN_ROWS:
        raise InputError(f"validation needs {MIN_ROWS} rows with an outcome, but there are {used.sum()}")
    predictors = TypedTable(schema.predictors, inputs[used])
    values = values.weighted_for_losses(predictors)
    years = None if years is None else years[used]
    notes = [*overlap, *notes, *values.notes()]
    return Cohort(predictors, values, np.flatnonzero(used), study, years, notes=tuple(notes))


def _overlap_notes(seen: Mask | None) -> list[str]:
    """What to say of the model's own patients in a table. It refuses one that has next to no others."""
    if seen is None:
        return ["The model's own patients cannot be recognised in this table, so every row is taken for new."]
    if not seen.any():
        return []
    found = f"{seen.sum():,} rows match patients that the model was fitted on"
    if np.sum(~seen) < MIN_ROWS:
        raise InputError(
            f"{found}, and validation needs {MIN_ROWS} others: see the model's `metrics` instead"
        )
    return [f"{found}, and are left out."]


def _years(
    study: Study, columns: Mapping[str, Values], periods: Rows | None = None
) -> tuple[Floats | None, Rows | None]:
    """Each row's year, and the period within which its follow-up is weighed."""
    if not study.year:
        return None, periods
    years = years_of(study.year, columns[study.year])
    return years, np.unique(years, return_inverse=True)[1]


def _screened(predictors: TypedTable, findings: Mapping[str, Finding], choices: ColumnChoices) -> TypedTable:
    vouched = {*choices.features, *choices.allow}
    if leaks := [name for name, finding in findings.items() if finding.is_leak and name not in vouched]:
        reasons = "; ".join(f"{quoted(name)}: {findings[name].reason}" for name in leaks)
        raise InputError(
            "a column gives the outcome away, "
            f"and would make the model look far better than it is. {reasons}. "
            "Pass it to `ignore=`. If it really is known at the time of prediction, "
            "pass it to `allow=` or `features=`"
        )
    doubts = {name: f"is it known beforehand? {finding.reason}" for name, finding in findings.items()}
    return replace(predictors, notes=predictors.notes | doubts)


def _subgroups(study: Study, columns: Mapping[str, Values], used: Mask) -> tuple[tuple[Column, Floats], ...]:
    """Those asked for, and the group if it is a few sites."""
    declared = dict.fromkeys(study.subgroups)
    site = study.group
    if site and not names_identifier(site) and groups_of(columns[site]).max() < _MAX_SITES_SHOWN:
        declared[site] = "category"
    subgroups = []
    for name, kind in declared.items():
        typed = type_predictor(name, columns[name], kind, wanted=False)
        if typed.column:
            subgroups.append((typed.column, typed.column.encode(columns[name])[used]))
        elif name in study.subgroups:
            raise InputError(f"column {quoted(name)} cannot make subgroups: {typed.note}")
    return tuple(subgroups)
