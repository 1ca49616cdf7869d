"""From a table to a cohort."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prognograph_core.columns.cells import Values
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort import roles
from prognograph_trainer.cohort.cohort import Cohort
from prognograph_trainer.cohort.column_types import type_predictor
from prognograph_trainer.cohort.identifiers import looks_like_identifier
from prognograph_trainer.cohort.leaks import Finding, telling_stubs
from prognograph_trainer.cohort.outcome import read_outcome
from prognograph_trainer.cohort.typed_table import ColumnChoices, TypedTable, check_column, type_table

_MAX_SITES_SHOWN = 12


def build_cohort(
    frame: pd.DataFrame,
    outcome: str,
    choices: ColumnChoices | None = None,
    study: Study | None = None,
    periods: NDArray[np.intp] | None = None,
) -> Cohort:
    """Type and encode a table. Rows with no outcome are set aside.

    Follow-up is weighed within each year. With no year, it is weighed within `periods`, if given.

    >>> frame = pd.DataFrame({"age": [50.5, 61.0, 72.5] * 8, "died": ["no", "yes"] * 12})
    >>> build_cohort(frame, "died").schema.outcome.levels
    ('no', 'yes')
    """
    choices, study = choices or ColumnChoices(), study or Study()
    names = [str(name) for name in frame.columns]
    _check_roles(outcome, names, choices, study)
    identifiers = [
        name
        for name in names
        if looks_like_identifier(name)
        and name not in (outcome, *choices.features)
        and not choices.declared(name)
    ]
    columns = frame_values(frame, only=[outcome, *study.columns, *identifiers])
    group = study.group or roles.repeated_identifier({name: columns[name] for name in identifiers})
    study = study.model_copy(update={"group": group})
    years = roles.years_of(study.year, columns[study.year]) if study.year else None
    if years is not None or periods is None:
        periods = np.zeros(len(frame), np.intp) if years is None else np.unique(years, return_inverse=True)[1]

    read = read_outcome(outcome, columns, study, choices.declared(outcome), periods)
    others = frame.loc[:, [name != outcome for name in names]]
    predictors = type_table(others, choices.without(outcome), read.used, _set_aside(study, choices))
    if read.column.levels and not study.time and (stubs := telling_stubs(predictors, read.values)).any():
        note = (
            f"{stubs.sum():,} rows are nearly empty and share one outcome. They are left out, "
            "or the model would learn that outcome from blanks."
        )
        used = read.used.copy()
        used[used] = ~stubs
        read = replace(read, used=used, values=read.values[~stubs], notes=(*read.notes, note))
        predictors = type_table(others, choices.without(outcome), used, _set_aside(study, choices))
    weights, losses_depend_on = read.weighting(predictors)
    findings = read.findings(predictors, weights)
    predictors = _screened(predictors, findings, choices)
    notes = list(read.notes)
    if losses_depend_on:
        notes.append(
            f"Being lost depends on {', '.join(map(quoted, losses_depend_on))}, which the weights allow for."
        )
    return Cohort(
        predictors,
        read.column,
        read.values,
        weights,
        np.flatnonzero(read.used),
        read.study,
        None if years is None else years[read.used],
        np.unique(roles.groups_of(columns[group])[read.used], return_inverse=True)[1] if group else None,
        _subgroups(study, columns, read.used),
        losses_depend_on,
        tuple(name for name, finding in findings.items() if finding.is_leak),
        tuple(notes),
    )


def _check_roles(outcome: str, names: list[str], choices: ColumnChoices, study: Study) -> None:
    for name in (outcome, *study.columns):
        check_column(name, names)
    if outcome in choices.features + choices.ignore:
        raise InputError(f"the outcome {outcome!r} cannot be in --features or --ignore")
    if outcome in study.columns:
        raise InputError(f"the outcome {outcome!r} cannot also be the time, year, group or a subgroup")
    if study.time in choices.features:
        raise InputError(f"the time {study.time!r} is part of the outcome, and cannot be in --features")


def _set_aside(study: Study, choices: ColumnChoices) -> dict[str, str]:
    reasons = [
        (study.group, "the group: its rows stay in one fold"),
        (study.year, "the year"),
        (study.time, "the follow-up time"),
    ]
    return {name: reason for name, reason in reasons if name and name not in choices.features}


def _screened(predictors: TypedTable, findings: Mapping[str, Finding], choices: ColumnChoices) -> TypedTable:
    vouched = {*choices.features, *choices.allow}
    if leaks := [name for name, finding in findings.items() if finding.is_leak and name not in vouched]:
        reasons = "; ".join(f"{quoted(name)}: {findings[name].reason}" for name in leaks)
        raise InputError(
            "a column gives the outcome away, "
            f"and would make the model look far better than it is. {reasons}. "
            "Pass it to --ignore. If it really is known at the time of prediction, "
            "pass it to --allow or --features"
        )
    doubts = {name: f"is it known beforehand? {finding.reason}" for name, finding in findings.items()}
    return replace(predictors, notes=predictors.notes | doubts)


def _subgroups(
    study: Study, columns: Mapping[str, Values], used: NDArray[np.bool_]
) -> tuple[roles.Strata, ...]:
    """Those asked for, and the group if it is a few sites."""
    declared = dict.fromkeys(study.subgroups)
    site = study.group
    if (
        site
        and not looks_like_identifier(site)
        and len(np.unique(roles.groups_of(columns[site]))) <= _MAX_SITES_SHOWN
    ):
        declared[site] = "category"
    strata = []
    for name, kind in declared.items():
        typed = type_predictor(name, columns[name], kind, wanted=False)
        if typed.column:
            strata.append(roles.Strata(typed.column, typed.column.encode(columns[name])[used]))
        elif name in study.subgroups:
            raise InputError(f"column {quoted(name)} cannot make subgroups: {typed.note}")
    return tuple(strata)
