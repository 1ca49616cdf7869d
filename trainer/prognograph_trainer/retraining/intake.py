"""Check the files against the live model, and tell its new patients from its old."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.frames import frame_values
from prognograph_core.errors import InputError, listed, quoted
from prognograph_trainer.cohort import Cohort, ColumnChoices, Role, build_cohort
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


def take_in(tables: Mapping[str, pd.DataFrame], live: Manifest, fingerprints: bytes) -> Intake:
    schema, study = live.columns, live.study
    needed = list(dict.fromkeys([*schema.node_names, *study.columns]))
    inputs = np.concatenate([_encoded(file, table, live, needed) for file, table in tables.items()])
    frame = pd.concat([table[needed] for table in tables.values()], ignore_index=True)
    columns = frame_values(frame, only=[schema.outcome.name, *study.columns])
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

    cohort = build_cohort(frame, schema.outcome.name, _choices(live), study, periods=is_new.astype(np.intp))
    if cohort.outcome.column != schema.outcome:
        raise InputError(
            f"the outcome {quoted(schema.outcome.name)} now has classes "
            f"{listed(cohort.outcome.column.levels)}, "
            f"but the live model's callers expect {listed(schema.outcome.levels)}"
        )
    # Callers may go on sending the columns that the live model lets through.
    others = [*schema.unused, *(str(name) for table in tables.values() for name in table.columns)]
    roles = dict.fromkeys(others, Role.IGNORED) | cohort.predictors.roles
    cohort = replace(cohort, predictors=replace(cohort.predictors, roles=roles))
    rows = cohort.table_rows
    files = np.repeat(list(tables), [len(table) for table in tables.values()])
    return Intake(
        cohort, inputs[rows], is_new[rows], files[rows], int(np.sum(is_new & known) - is_new[rows].sum())
    )


def _encoded(file: str, table: pd.DataFrame, live: Manifest, needed: list[str]) -> Floats:
    if absent := [name for name in needed if name not in table.columns]:
        raise InputError(f"{file} has no column {listed(absent)}, which the live model needs")
    try:
        return live.columns.encode(frame_values(table, only=live.columns.predictor_names))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _check_history(found: int, expected: int) -> None:
    if found < _MIN_SHARE_OF_OLD * expected:
        raise InputError(
            f"the files hold only {found:,} of the {expected:,} patients that the live model was fitted on: "
            "give all cohorts so far. If their values have been recoded, run `train` and `models promote`"
        )


def _choices(live: Manifest) -> ColumnChoices:
    """The live model's predictors, typed as they were. Levels are learnt anew."""
    columns = live.columns.columns
    numeric, categorical = (
        tuple(c.name for c in columns if c.kind == kind) for kind in ("number", "category")
    )
    return ColumnChoices(live.columns.predictor_names, numeric=numeric, categorical=categorical)
