"""Check the files against the live model, and tell its new patients from its old."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.frames import column_array, frame_values
from prognograph_core.columns.inputs import without_declared
from prognograph_core.columns.missing_codes import declared_among, stored_declarations
from prognograph_core.columns.redcap import layout_columns
from prognograph_core.documents import named
from prognograph_core.errors import InputError, listed
from prognograph_trainer.cohort import Cohort, ColumnChoices, Role, build_cohort
from prognograph_trainer.cohort.as_trained import as_trained
from prognograph_trainer.cohort.cohort import data_hash
from prognograph_trainer.cohort.fingerprints import are_among, count_of, outcomes_differ
from prognograph_trainer.cohort.names import names_identifier
from prognograph_trainer.cohort.outcome import has_outcome
from prognograph_trainer.cohort.overlap import once_each
from prognograph_trainer.cohort.roles import years_of
from prognograph_trainer.statistics.sampling import Mask, Rows

_MIN_SHARE_OF_OLD = 0.5
_MIN_SHARE_CORRECTED = 0.01


@dataclass(frozen=True)
class Intake:
    """The arrays have a row for each of the cohort's."""

    cohort: Cohort
    live_inputs: Floats  # encoded for the live model
    is_new: Mask
    files: NDArray[np.str_]
    is_corrected: Mask  # old patients whose outcome has changed since the live model was fitted
    waiting: int  # new patients who have not been followed for long enough
    repeats: int  # rows that were in more than one file

    @property
    def old(self) -> Rows:
        return np.flatnonzero(~self.is_new)

    @property
    def new(self) -> Rows:
        return np.flatnonzero(self.is_new)

    @cached_property
    def is_revised(self) -> Mask:
        """The old rows of each file's year in which many outcomes were corrected.

        The corrected rows alone would be a sample chosen by its outcomes.
        """
        years = np.zeros(len(self.files)) if self.cohort.years is None else self.cohort.years
        corrected = pd.Series(self.is_corrected).groupby([self.files, years, self.is_new], dropna=False)
        is_many = corrected.transform("sum") >= MIN_PATIENTS
        return np.asarray(is_many & (corrected.transform("mean") >= _MIN_SHARE_CORRECTED))

    def with_revised_as_new(self) -> Intake:
        return replace(self, is_new=self.is_new | self.is_revised)

    def batches(self) -> dict[str, Rows]:
        """The new rows by file and year, and then together. A fault in one could hide among the others."""
        return self._batches("the new patients", self.is_new)

    def revised_batches(self) -> dict[str, Rows]:
        return self._batches("the corrected outcomes", self.is_revised)

    def latest(self, rows: Rows, patients: int, events: int) -> Rows:
        """Those of the last year, and of as many before it as it takes to have so many. With no year, all."""
        if self.cohort.years is not None:
            years = self.cohort.years[rows]
            for year in np.unique(years[~np.isnan(years)])[::-1]:
                if not self.cohort.outcome.take(rows[years >= year]).shortfall(patients, events):
                    return rows[years >= year]
        return rows

    def last_old(self, count: int) -> Rows:
        """By year, and then by their order in the files."""
        years = self.cohort.years
        order = self.old if years is None else self.old[np.argsort(years[self.old], kind="stable")]
        return np.sort(order[-count:])

    def _batches(self, title: str, among: Mask) -> dict[str, Rows]:
        labels = {title: among} | {f"{title} of {file}": self.files == file for file in np.unique(self.files)}
        if self.cohort.years is not None:
            labels |= {f"{title} of {y:g}": self.cohort.years == y for y in np.unique(self.cohort.years)}
        batches: dict[str, Rows] = {}
        for name, marked in labels.items():
            rows = np.flatnonzero(marked & among)
            if len(rows) and not any(np.array_equal(rows, batch) for batch in batches.values()):
                batches[name] = rows
        return dict(sorted(batches.items(), key=lambda batch: len(batch[1])))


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
    checked = {file: _checked(file, table, live, missing) for file, table in tables.items()}
    checked, repeats = once_each(checked, live)
    frame = pd.concat(checked.values(), ignore_index=True)
    frame = frame[_needed(live, [*frame.columns])]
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
    files = np.repeat(list(checked), [len(table) for table in checked.values()])
    old = np.flatnonzero(~is_new[rows])
    is_corrected = np.zeros(len(rows), bool)
    is_corrected[old] = outcomes_differ(
        inputs[rows[old]],
        None if cohort.years is None else cohort.years[old],
        cohort.outcome.values[old],
        fingerprints,
    )
    waiting = int(np.sum(is_new & known) - is_new[rows].sum())
    return Intake(cohort, inputs[rows], is_new[rows], files[rows], is_corrected, waiting, repeats)


def _needed(live: Manifest, names: list[str]) -> list[str]:
    return [*dict.fromkeys([*layout_columns(names), *live.columns.node_names, *live.study.columns])]


def _checked(file: str, table: pd.DataFrame, live: Manifest, missing: Sequence[str]) -> pd.DataFrame:
    """The columns that the live model needs, with any pressures as their two sides, and identifiers."""
    schema = live.columns
    table = table.rename(columns=str)
    needed = _needed(live, [*table.columns])
    kept = dict.fromkeys([*needed, *filter(names_identifier, table.columns)])
    with named(file):
        table = without_declared(table.filter([*kept, *schema.sources]), schema, missing)
        columns = schema.split_table(frame_values(table))
    if absent := [name for name in needed if name not in columns]:
        raise InputError(f"{file} has no column {listed(absent)}, which the live model needs")
    return pd.DataFrame({name: column_array(cells) for name, cells in columns.items()})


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
