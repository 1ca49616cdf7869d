"""Check the files against the live model, and tell its new patients from its old."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.frames import column_array, frame_values
from prognograph_core.columns.inputs import without_declared
from prognograph_core.columns.missing_codes import declared_among, stored_declarations
from prognograph_core.columns.redcap import layout_columns
from prognograph_core.documents import named
from prognograph_core.errors import InputError, listed
from prognograph_trainer.cohort import Cohort, ColumnChoices, Role, build_cohort
from prognograph_trainer.cohort.as_trained import as_trained
from prognograph_trainer.cohort.cohort import data_hash
from prognograph_trainer.cohort.fingerprints import are_among, count_of
from prognograph_trainer.cohort.outcome import has_outcome
from prognograph_trainer.cohort.roles import years_of
from prognograph_trainer.statistics.sampling import Rows

_MIN_SHARE_OF_OLD = 0.5


@dataclass(frozen=True)
class Intake:
    """The arrays have a row for each of the cohort's."""

    cohort: Cohort
    live_inputs: Floats  # encoded for the live model
    is_new: NDArray[np.bool_]
    files: NDArray[np.str_]
    waiting: int  # new patients who have not been followed for long enough

    @property
    def old(self) -> Rows:
        return np.flatnonzero(~self.is_new)

    @property
    def new(self) -> Rows:
        return np.flatnonzero(self.is_new)

    def batches(self) -> dict[str, Rows]:
        """The new rows, together and by file and year. A fault in one could hide among the others."""
        batches = {"the new patients": self.new}
        labels = {f"the new patients of {file}": self.files == file for file in np.unique(self.files)}
        if self.cohort.years is not None:
            labels |= {
                f"the new patients of {y:g}": self.cohort.years == y for y in np.unique(self.cohort.years)
            }
        for name, marked in labels.items():
            rows = np.flatnonzero(marked & self.is_new)
            if len(rows) and not any(np.array_equal(rows, batch) for batch in batches.values()):
                batches[name] = rows
        return batches


def digest_of(tables: Mapping[str, pd.DataFrame], accepted: tuple[str, ...]) -> str:
    """The same for the same rows, in any order and any files."""
    frame = pd.concat(tables.values()).sort_index(axis=1)
    rows = np.sort(pd.util.hash_pandas_object(frame, index=False).to_numpy())
    return (
        "sha256:"
        + hashlib.sha256(repr((list(frame), sorted(accepted))).encode() + rows.tobytes()).hexdigest()
    )


def take_in(
    tables: Mapping[str, pd.DataFrame], live: Manifest, fingerprints: bytes, missing: Sequence[str] = ()
) -> Intake:
    schema, study = live.columns, live.study
    frame = pd.concat(
        [_checked(file, table, live, missing) for file, table in tables.items()], ignore_index=True
    )
    tidy = as_trained(frame, schema, study).tidy.frame
    inputs = schema.encode(frame_values(tidy, only=schema.input_names))
    columns = frame_values(tidy, only=[schema.outcome.name, *study.columns])
    known = has_outcome(schema.outcome.name, columns, study)
    is_new = np.zeros(len(frame), bool)
    if fingerprints:
        years = years_of(study.year, columns[study.year])[known] if study.year else None
        is_new[known] = ~are_among(inputs[known], years, fingerprints)
        _check_history(int(np.sum(known & ~is_new)), count_of(fingerprints))
    else:
        first = np.flatnonzero(known)[: live.rows]
        outcome = columns[schema.outcome.name]
        if (
            study.derives_outcome
            or data_hash(schema, inputs[first], schema.outcome.encode(outcome)[first]) != live.data_hash
        ):
            raise InputError(
                "the store has no fingerprints of the live version's patients, "
                "and the files do not start with "
                "exactly its cohort: give that first, or run `train` and `models promote` once"
            )
        is_new[first[-1] + 1 :] = True

    classes = schema.outcome if schema.outcome.levels and not study.derives_outcome else None
    choices = _choices(live, [*frame.columns], missing)
    cohort = build_cohort(frame, schema.outcome.name, choices, study, is_new.astype(np.intp), classes)
    # Callers may go on sending the columns that the live model lets through.
    others = [*schema.unused, *(str(name) for table in tables.values() for name in table.columns)]
    roles = {name: Role.IGNORED for name in others if name not in schema.sources} | cohort.predictors.roles
    sources = {column.name: column.source for column in schema.predictors}
    predictors = tuple(c.changed(source=sources[c.name]) for c in cohort.predictors.columns)
    declared = replace(choices, missing=(*schema.declared_missing, *missing))
    cohort = replace(
        cohort, predictors=replace(cohort.predictors, columns=predictors, roles=roles, choices=declared)
    )
    rows = cohort.table_rows
    files = np.repeat(list(tables), [len(table) for table in tables.values()])
    return Intake(
        cohort, inputs[rows], is_new[rows], files[rows], int(np.sum(is_new & known) - is_new[rows].sum())
    )


def _checked(file: str, table: pd.DataFrame, live: Manifest, missing: Sequence[str]) -> pd.DataFrame:
    """The columns that the live model needs, with any pressures as their two sides."""
    schema = live.columns
    table = table.rename(columns=str)
    needed = dict.fromkeys([*layout_columns([*table.columns]), *schema.node_names, *live.study.columns])
    with named(file):
        table = without_declared(table.filter([*needed, *schema.sources]), schema, missing)
        columns = schema.split_table(frame_values(table))
    if absent := [name for name in needed if name not in columns]:
        raise InputError(f"{file} has no column {listed(absent)}, which the live model needs")
    with named(file):
        schema.encode({name: columns[name] for name in schema.predictor_names})
    return pd.DataFrame({name: column_array(columns[name]) for name in needed})


def _check_history(found: int, expected: int) -> None:
    if found < _MIN_SHARE_OF_OLD * expected:
        raise InputError(
            f"the files hold only {found:,} of the {expected:,} patients that the live model was fitted on: "
            "give all cohorts so far. If their values have been recoded, run `train` and `models promote`"
        )


def _choices(live: Manifest, names: Collection[str], missing: Sequence[str]) -> ColumnChoices:
    """The live model's predictors, typed and read as they were. Levels are learnt anew."""
    schema = live.columns
    columns = (*schema.predictors, *([] if schema.outcome.levels else [schema.outcome]))
    numeric, categorical = (
        tuple(c.name for c in columns if c.kind == kind) for kind in ("number", "category")
    )
    codes = [f"{column.name}={code}" for column in schema.predictors for code in column.missing]
    declared = stored_declarations(
        [*schema.declared_missing, *missing], [*names, *schema.unused, *schema.sources]
    )
    return ColumnChoices(
        schema.predictor_names,
        numeric=numeric,
        categorical=categorical,
        allow=tuple(name for name in schema.allowed if name in names),
        missing=declared_among([*declared, *codes], names),
        labels={column.name: column.label for column in schema.columns},
        units={column.name: column.unit for column in schema.columns},
        asks=False,
    )
