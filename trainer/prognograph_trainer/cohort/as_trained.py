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
from prognograph_trainer.cohort.building import years_and_periods
from prognograph_trainer.cohort.cohort import Cohort
from prognograph_trainer.cohort.fingerprints import training_rows
from prognograph_trainer.cohort.outcome import Incidence, Outcome, TimeToEvent, read_outcome
from prognograph_trainer.cohort.preparation import Prepared, prepared
from prognograph_trainer.cohort.roles import ColumnChoices, Role, check_columns
from prognograph_trainer.cohort.typed_table import MIN_ROWS, TypedTable
from prognograph_trainer.statistics.sampling import Mask


def validation_cohort(frame: pd.DataFrame, manifest: Manifest, fingerprints: bytes) -> Cohort:
    """A table as a fitted model reads it, less the model's own patients. It may lack the year and group."""
    names = [str(name) for name in frame.columns]
    schema, study = manifest.columns, manifest.study
    check_columns([schema.outcome.name, *study.follow_up_columns], names)
    present = {
        role: getattr(study, role) if getattr(study, role) in names else None
        for role in ("year", "weight", "patient")
    }
    is_comparable = bool(fingerprints) and present["year"] == study.year  # they cover the year
    study = study.model_copy(
        update=present | {"group": study.group if study.group in names else None, "subgroups": ()}
    )
    table = as_trained(frame, schema, study)
    study = table.study
    columns = frame_values(table.tidy.frame, only=[schema.outcome.name, *study.columns])
    years, periods = years_and_periods(study, columns)
    inputs = schema.encode(frame_values(table.tidy.frame, only=schema.input_names))
    seen = training_rows(inputs, years, fingerprints) if is_comparable else None
    overlap = _overlap_notes(seen)
    values, used, study, notes = read_outcome(
        schema.outcome.name,
        columns,
        study,
        schema.outcome,
        periods,
        table.spare if seen is None else table.spare | seen,
        table.grouping,
        schema.outcome.name in schema.allowed,
    )
    if used.sum() < MIN_ROWS:
        raise InputError(f"validation needs {MIN_ROWS} rows with an outcome, but there are {used.sum()}")
    predictors = TypedTable(schema.predictors, inputs[used])
    values = for_model(values.weighted_for_losses(predictors), manifest.curve)
    years = None if years is None else years[used]
    notes = [*overlap, *table.notes, *notes, *values.notes()]
    return Cohort(predictors, values, np.flatnonzero(used), study, years, notes=tuple(notes))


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
