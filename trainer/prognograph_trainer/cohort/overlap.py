"""Files that hold some of the same patients, as last year's does beside a cumulative export."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Coded, Values, level_meaning
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.inputs import predictors_of
from prognograph_core.documents import named
from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort.fingerprints import (
    NEARLY_ALL,
    Hashes,
    beats_chance,
    chance_of_a_match,
    row_hashes,
)
from prognograph_trainer.cohort.names import names_identifier
from prognograph_trainer.cohort.outcome import has_outcome
from prognograph_trainer.cohort.roles import check_columns, years_of
from prognograph_trainer.cohort.twins import alike, copied_runs
from prognograph_trainer.statistics.sampling import Rows


class _File(NamedTuple):
    """Its rows that have an outcome."""

    name: str
    rows: Rows
    patients: Hashes
    identifiers: Hashes
    outcomes: Hashes


def once_each(tables: Mapping[str, pd.DataFrame], manifest: Manifest) -> tuple[dict[str, pd.DataFrame], int]:
    """The tables less each row that another also has, and the number of those."""
    kept = {name: table.reset_index(drop=True) for name, table in tables.items()}
    if len(tables) < 2:
        return kept, 0
    shared = sorted(set.intersection(*(set(table.columns) for table in tables.values())))
    year = manifest.study.year
    if year not in shared and (dated := [name for name, table in tables.items() if year in table]):
        undated = next(name for name in tables if name not in dated)
        raise InputError(f"{undated} has no column {quoted(str(year))}, which {dated[0]} has")
    files = [_read(name, table, manifest, shared) for name, table in tables.items()]
    files.sort(key=lambda file: -len(file.rows))
    for index, smaller in enumerate(files):
        for larger in files[:index]:
            if len(smaller.rows) and len(copies := _copies(larger, smaller)):
                kept[smaller.name] = kept[smaller.name].drop(smaller.rows[copies], errors="ignore")
    return kept, sum(map(len, tables.values())) - sum(map(len, kept.values()))


def _read(name: str, table: pd.DataFrame, manifest: Manifest, shared: list[str]) -> _File:
    schema, study = manifest.columns, manifest.study
    endings = [schema.outcome.name, *study.follow_up_columns]
    with named(name):
        check_columns(endings, [*table.columns])
        inputs = schema.encode(frame_values(predictors_of(table, schema)))
        identifying = [*filter(names_identifier, shared)]
        columns = frame_values(table, only=[*endings, *identifying, *filter(None, [study.year])])
        years = years_of(study.year, columns[study.year]) if study.year and study.year in shared else None
    rows = np.flatnonzero(has_outcome(schema.outcome.name, columns, study))
    identifiers, outcomes = (
        _hashes([columns[name] for name in names], len(table)) for names in (identifying, endings)
    )
    return _File(name, rows, row_hashes(inputs, years)[rows], identifiers[rows], outcomes[rows])


def _hashes(columns: list[Values], rows: int) -> Hashes:
    """The same however the cells are spelt."""
    hashes = np.zeros(rows, np.uint64)
    for coded in map(Coded.of, columns):
        meanings = np.array([str(level_meaning(cell)) for cell in coded.cells], object)
        hashes = pd.util.hash_array(hashes) ^ pd.util.hash_array(meanings)[coded.codes]
    return hashes


def _copies(larger: _File, smaller: _File) -> Rows:
    """Among the smaller file's rows."""
    theirs, ours = larger.patients, smaller.patients
    if not chance_of_a_match(theirs):
        theirs, ours = theirs ^ larger.identifiers, ours ^ smaller.identifiers
    if not (chance := chance_of_a_match(theirs)):
        # Patients with a few coarse predictors are told apart only by their order.
        both = np.concatenate([file.patients ^ file.outcomes for file in (larger, smaller)])
        origins = copied_runs(alike([pd.factorize(both)[0]]))[len(larger.rows) :]
        return np.flatnonzero(origins < len(larger.rows))
    positions = _numbered(theirs).get_indexer(_numbered(ours))
    copies = np.flatnonzero(positions >= 0)
    if not beats_chance(len(copies), len(ours), chance):
        return copies[:0]
    # A file that lies within a larger one is an earlier export, and its outcomes give way.
    if NEARLY_ALL * len(ours) <= len(copies) < NEARLY_ALL * len(theirs):
        return copies
    differs = smaller.outcomes[copies] != larger.outcomes[positions[copies]]
    if beats_chance(int(differs.sum()), len(ours), chance):
        raise InputError(
            f"{larger.name} and {smaller.name} share {len(copies):,} patients, but differ in the outcome or "
            f"follow-up of {differs.sum():,}: leave out the file that is out of date"
        )
    return copies[~differs]


def _numbered(hashes: Hashes) -> pd.Index:
    """Twins are told apart by their order."""
    return pd.MultiIndex.from_arrays([hashes, pd.Series(hashes).groupby(hashes).cumcount()])
