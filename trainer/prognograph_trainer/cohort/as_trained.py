"""Another table, with its outcome read as a fitted model reads it."""

import numpy as np
import pandas as pd

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.curve import RiskCurve
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.missing_codes import declared_among
from prognograph_core.columns.schema import Schema
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError
from prognograph_trainer.cohort.building import subgroups_of, years_and_periods
from prognograph_trainer.cohort.cohort import Cohort
from prognograph_trainer.cohort.fingerprints import training_rows
from prognograph_trainer.cohort.names import names_period, names_site
from prognograph_trainer.cohort.outcome import Incidence, Outcome, TimeToEvent, has_outcome, read_outcome
from prognograph_trainer.cohort.outcome.reading import BeyondFollowUpError, ReadOutcome
from prognograph_trainer.cohort.preparation import Prepared, prepared
from prognograph_trainer.cohort.roles import ColumnChoices, Role, check_columns
from prognograph_trainer.cohort.typed_table import MIN_ROWS, TypedTable
from prognograph_trainer.statistics.sampling import Mask

_MAX_SITES = 100


class NoNewPatientsError(InputError):
    """A table holds next to none but the model's own patients."""


def validation_cohort(
    frame: pd.DataFrame,
    manifest: Manifest,
    fingerprints: bytes,
    study: Study | None = None,
    may_shorten: bool = False,
) -> Cohort:
    """A table as a fitted model reads it, less the model's own patients.

    With no `study` of its own it has the model's, less any year or group that the table lacks.
    If follow-up is short and it `may_shorten` the horizon, that becomes a time that follow-up reaches.
    """
    schema = manifest.columns
    study = study or study_for(frame, manifest)
    table = as_trained(frame, schema, study)
    study = table.study
    columns = frame_values(table.tidy.frame, only=[schema.outcome.name, *study.columns])
    years, periods = years_and_periods(study, columns)
    inputs = schema.encode(frame_values(table.tidy.frame, only=schema.input_names))
    seen = None
    if fingerprints and (study.year or not manifest.study.year):  # they cover the model's year
        seen = training_rows(inputs, years if manifest.study.year else None, fingerprints)
    overlap = _overlap_notes(seen, table.spare | ~has_outcome(schema.outcome.name, columns, study))
    excluded = table.spare if seen is None else table.spare | seen
    is_vouched = schema.outcome.name in schema.allowed

    def read(study: Study) -> ReadOutcome:
        return read_outcome(
            schema.outcome.name, columns, study, schema.outcome, periods, excluded, table.grouping, is_vouched
        )

    try:
        values, used, study, notes = read(study)
    except BeyondFollowUpError as error:
        if not (may_shorten and error.reach and manifest.curve):
            raise
        reached = sorted((time for time in study.horizons if time <= error.reach), reverse=True)
        first, *others = dict.fromkeys([error.reach, *reached])
        values, used, study, notes = read(
            study.model_copy(update={"horizon": first, "other_horizons": tuple(others)})
        )
    if used.sum() < MIN_ROWS:
        raise InputError(f"validation needs {MIN_ROWS} rows with an outcome, but there are {used.sum()}")
    predictors = TypedTable(schema.predictors, inputs[used])
    subgroups = subgroups_of(table, columns, used)
    # A site may follow its patients for less long than the others do.
    bearing = [*predictors, *(pair for pair in subgroups if pair[0].name not in schema.predictor_names)]
    on_losses = TypedTable(
        tuple(column for column, _ in bearing), np.column_stack([cells for _, cells in bearing])
    )
    values = for_model(values.weighted_for_losses(on_losses), manifest.curve)
    years = None if years is None else years[used]
    notes = [*overlap, *table.notes, *notes, *values.notes()]
    return Cohort(predictors, values, np.flatnonzero(used), study, years, subgroups, notes=tuple(notes))


def study_for(frame: pd.DataFrame, manifest: Manifest) -> Study:
    """The model's, as far as this table has its columns. Any of a few sites or periods become subgroups."""
    names = [str(name) for name in frame.columns]
    schema, study = manifest.columns, manifest.study
    check_columns([schema.outcome.name, *study.follow_up_columns], names)
    absent = [role for role in ("year", "weight", "patient", "group") if getattr(study, role) not in names]
    subgroups = [
        name
        for name in names
        if name in study.subgroups
        or (
            (names_site(name) or names_period(name))
            and name not in (study.year, schema.outcome.name, *study.follow_up_columns)
            and 1 < frame[name].nunique() <= min(_MAX_SITES, len(frame) / MIN_ROWS)
        )
    ]
    return study.model_copy(update=dict.fromkeys(absent) | {"subgroups": tuple(subgroups)})


def as_trained(frame: pd.DataFrame, schema: Schema, study: Study) -> Prepared:
    """With its outcome and follow-up read as a model's were. The schema reads the predictors."""
    outcome = schema.outcome
    roles = dict.fromkeys(map(str, frame.columns), Role.IGNORED) | dict.fromkeys(
        study.follow_up_columns, Role.FOLLOW_UP
    )
    choices = ColumnChoices(
        numeric=() if outcome.levels else (outcome.name,),
        allow=tuple(name for name in (*schema.allowed, *schema.input_names) if name in roles),
        missing=declared_among(schema.declared_missing, roles),
        units={outcome.name: outcome.unit},
        asks=False,
    )
    answers = (*study.event, *study.censored) if study.derives_outcome else outcome.levels
    return prepared(frame, roles | {outcome.name: Role.OUTCOME}, choices, study, answers)


def for_model(outcome: Outcome, curve: RiskCurve | None) -> Outcome:
    """As a model with that curve, or with none, predicts it."""
    return (
        Incidence.of(outcome, curve) if curve and isinstance(outcome, TimeToEvent) else outcome.as_classes()
    )


def _overlap_notes(seen: Mask | None, unusable: Mask) -> list[str]:
    """What to say of the model's own patients in a table. It refuses one that has next to no others."""
    if seen is None:
        return ["The model's own patients cannot be recognised in this table, so every row is taken for new."]
    if not seen.any():
        return []
    found = f"{seen.sum():,} rows match patients that the model was fitted on"
    if np.sum(~seen & ~unusable) < MIN_ROWS:
        raise NoNewPatientsError(
            f"{found}, and validation needs {MIN_ROWS} others: see the model's `metrics` instead"
        )
    return [f"{found}, and are left out."]
