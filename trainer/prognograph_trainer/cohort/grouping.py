"""Which rows are one patient's, whether or not a column says so, and which rows must share a fold."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from prognograph_core.columns.frames import column_values
from prognograph_core.columns.study import Study
from prognograph_core.errors import listed, quoted
from prognograph_trainer.cohort.column_types import are_written_dates
from prognograph_trainer.cohort.names import names_age, names_identifier, names_sex
from prognograph_trainer.cohort.roles import (
    MAX_ROWS_A_PATIENT,
    MIN_IDENTIFIERS,
    are_dates,
    group_column,
    groups_of,
)
from prognograph_trainer.cohort.twins import alike, copied_runs, fixed_columns, twins_in
from prognograph_trainer.statistics.sampling import Mask, Rows, subsample

_MAX_COLUMNS = 200
_MIN_PAIRS = 10
_MIN_SHARE_REPEATED = _MIN_SHARE_CHANGING = 0.1
_FEW_ROWS = 12  # that a code may have for each value, with nothing else to show that it is a patient's
_MAX_PAIRS = 5000
_MAX_SEARCHES = 4
# As shares of the difference between any two rows.
_SAME_SEX, _SAME_AGE = 0.25, 0.5
_ALIKE, _UNRELATED = 0.3, 0.8
_LONG_CODE = 100_000


class Grouping(NamedTuple):
    """Codes for each row, or None if each row stands alone. `groups` are patients or their sites."""

    groups: Rows | None = None
    patients: Rows | None = None
    column: str | None = None  # that the groups are of
    identifiers: tuple[str, ...] = ()  # found by their cells alone
    notes: tuple[str, ...] = ()

    def among(self, rows: Mask) -> Grouping:
        """For a longer table, in which these are the marked rows."""
        index = (rows.cumsum() - 1).clip(0)
        groups, patients = (None if codes is None else codes[index] for codes in (self.groups, self.patients))
        return self._replace(groups=groups, patients=patients)


def grouping_of(frame: pd.DataFrame, study: Study, taken: Collection[str]) -> Grouping:
    """The `taken` columns have another use, and so identify nobody."""
    if study.independent or not len(frame):
        return Grouping()
    column = study.group or study.patient or group_column(frame, taken)
    groups = groups_of(column_values(frame[column])) if column else None
    if study.patient:
        return Grouping(groups, groups_of(column_values(frame[study.patient])), column)
    table = _Table(frame)
    links = []
    is_patient = False
    if column and groups is not None:
        is_patient = column not in study.subgroups and table.may_be_patients(groups, names_identifier(column))
        links += [alike([groups])] if is_patient else []
    skipped = {*taken, *study.columns, column}
    identifiers = tuple(name for name in table.codes if name not in skipped and table.is_patient_code(name))
    reasons = [f"share {quoted(name)}" for name in identifiers]
    links += [alike([groups_of(column_values(frame[name]))]) for name in identifiers]
    for firsts, reason in table.repeats(_joined(links, len(frame))):
        links.append(firsts)
        reasons[len(identifiers) :] = [reason]  # the last is the widest
    patients = _joined(links, len(frame))
    count = patients.max() + 1
    if count == len(frame):
        return Grouping(groups, None, column)
    notes = []
    if reasons:
        notes.append(
            f"Rows that {' or '.join(reasons)} are taken for one patient's, and stay in one fold. That "
            f"makes {count:,} patients in {len(frame):,} rows. To undo it, set the option `group` to none."
        )
    # A patient who was at two sites goes with the first.
    groups = patients if groups is None or is_patient else groups[alike([patients])]
    # As the group, a code is looked for in later tables too.
    return Grouping(groups, patients, column or next(iter(identifiers), None), identifiers, tuple(notes))


def _joined(links: list[Rows], rows: int) -> Rows:
    """Each link has, for every row, a row of the same patient."""
    ends = (np.tile(np.arange(rows), len(links)), np.concatenate([np.empty(0, np.intp), *links]))
    graph = coo_array((np.ones(len(ends[0]), bool), ends), (rows, rows))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


class _Table:
    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._rows = np.arange(len(frame))
        self.codes: dict[str, Rows] = {}
        self._is_text: dict[str, bool] = {}
        for name, cells in frame.iloc[:, :_MAX_COLUMNS].items():
            is_number = pd.api.types.is_any_real_numeric_dtype(cells)
            try:
                self.codes[str(name)] = pd.factorize(cells, sort=is_number)[0]
            except TypeError:  # lists, in a column that is not used
                continue
            self._is_text[str(name)] = not is_number

    def repeats(self, known: Rows) -> Iterator[tuple[Rows, str]]:
        """Links that add to the `known` patients, each with its reason."""
        columns = list(self.codes.values())
        firsts = alike(columns)
        found = twins_in(columns, list(self._is_text.values()))
        copies = _joined([copied_runs(firsts), found.firsts if found else self._rows], len(firsts))
        if np.any(known != known[copies := alike([copies])]):
            yield copies, "are copies of each other"
        known = _joined([alike([known]), copies], len(firsts))
        # The most alike rows also agree in what seldom changes, so the search is repeated without them.
        for _ in range(_MAX_SEARCHES):
            distinct = np.flatnonzero((firsts == self._rows) & (alike([known]) == self._rows))
            if len(distinct) < MIN_IDENTIFIERS or not (link := self._sharing_fixed_columns(distinct)):
                return
            yield link
            known = _joined([alike([known]), link[0]], len(firsts))

    def _sharing_fixed_columns(self, rows: Rows) -> tuple[Rows, str] | None:
        """Judged by these rows, no two of which are known to be one patient's."""
        fixed = [[*self.codes][index] for index in fixed_columns([*self.codes.values()], rows)]
        found = len(fixed) > 1 and twins_in(
            [self.codes[name][rows] for name in fixed], [self._is_text[name] for name in fixed]
        )
        if not found:
            return None
        firsts, key, is_sure = found
        twins = alike([self.codes[name] for name in fixed])
        has_twin = np.bincount(firsts)[firsts] > 1
        is_linked = np.isin(twins, twins[rows[has_twin]])
        twins = np.where(is_linked, twins, self._rows)
        sizes = np.bincount(twins)[twins]
        is_usual = sizes.mean() <= _FEW_ROWS and (np.mean(sizes > 1) > 0.5 or any(map(names_age, fixed)))
        if not ((is_sure or is_usual) and self.may_be_patients(twins, is_named=False, is_sure=is_sure)):
            return None
        return twins, f"agree in {listed([fixed[index] for index in sorted(key)], 4)}"

    def may_be_patients(self, groups: Rows, is_named: bool = False, is_sure: bool = False) -> bool:
        """Rather than sites or kinds of patient, which are fewer and larger, and mix sexes and ages."""
        count = len(np.unique(groups))
        most = np.inf if is_named or is_sure else min(MAX_ROWS_A_PATIENT, count / 2)
        if count < MIN_IDENTIFIERS / (2 if is_named else 1) or len(groups) / count > most:
            return False
        ours, theirs = self._pairs(groups)
        limits = {
            name: _SAME_SEX for name, codes in self.codes.items() if names_sex(name) and codes.max() < 4
        }
        # A child who is followed for years has all ages too.
        limits |= {name: _SAME_AGE for name in self.codes if names_age(name) and not is_named}
        return not any(self._difference(name, ours, theirs) > limit for name, limit in limits.items())

    def is_patient_code(self, name: str) -> bool:
        """A code or a name that repeats a few times, and about as often as the next."""
        codes = self.codes[name]
        if codes.max() + 1 < MIN_IDENTIFIERS or names_age(name):
            return False
        counts = np.bincount(codes[codes >= 0])
        if counts[counts > 1].sum() < _MIN_SHARE_REPEATED * len(codes) or np.mean(codes >= 0) < 0.5:
            return False
        if counts.max() > max(len(codes) / MIN_IDENTIFIERS, _FEW_ROWS) or counts.max() > 30 * counts.mean():
            return False
        groups = np.where(codes < 0, len(counts) + self._rows, codes)
        values = column_values(self._frame[name])
        if not isinstance(values, np.ndarray):
            is_code = counts.mean() <= _FEW_ROWS or self._tells_alike(name, groups)
            return is_code and not are_written_dates(values) and self.may_be_patients(groups)
        numbers = np.unique(values[codes >= 0])
        if not np.isfinite(numbers).all() or np.any(numbers % 1) or are_dates(name, numbers):
            return False
        is_long = (
            numbers[0] >= _LONG_CODE and numbers[-1] < 10 * numbers[0] and np.mean(numbers % 5 == 0) < 0.5
        )
        # By chance, so few values in so wide a range would hardly ever repeat.
        is_sparse = is_long and np.median(np.diff(numbers)) > MIN_IDENTIFIERS and counts.mean() >= 1.5
        is_dense = len(numbers) > 0.9 * (np.ptp(numbers) + 1)
        is_code = (is_sparse and counts.mean() <= _FEW_ROWS) or (
            (is_long or is_dense) and self._tells_alike(name, groups)
        )
        return bool(is_code and self.may_be_patients(groups))

    def _tells_alike(self, name: str, groups: Rows) -> bool:
        """Rows with one value are alike in some column. Of a measure, those with the next would be too."""
        order = np.lexsort([np.random.default_rng(0).random(len(groups)), groups])
        same = np.diff(groups[order]) == 0
        within, between = (subsample(np.flatnonzero(side), _MAX_PAIRS) for side in (same, ~same))
        if len(within) < 4 * _MIN_PAIRS:
            return False
        tied: tuple[Rows, Rows] = (order[within], order[within + 1])
        adjacent: tuple[Rows, Rows] = (order[between], order[between + 1])
        for other, codes in self.codes.items():
            first, second = (codes[rows] for rows in adjacent)
            changes = first != second
            if other == name or changes.mean() <= _MIN_SHARE_CHANGING:
                continue
            if self._difference(other, *tied) < _ALIKE and self._difference(other, *adjacent) > _UNRELATED:
                return True
        return False

    def _pairs(self, groups: Rows) -> tuple[Rows, Rows]:
        order = np.lexsort([np.random.default_rng(0).random(len(groups)), groups])
        first = subsample(np.flatnonzero(np.diff(groups[order]) == 0), _MAX_PAIRS)
        return order[first], order[first + 1]

    def _difference(self, name: str, ours: Rows, theirs: Rows) -> float:
        """Between paired rows, as a share of that between any two. NaN if there are too few to tell."""
        codes = self.codes[name]
        known = (codes[ours] >= 0) & (codes[theirs] >= 0)
        if known.sum() < _MIN_PAIRS:
            return np.nan
        first, second = codes[ours[known]], codes[theirs[known]]
        gaps = np.abs([first - second, first - np.random.default_rng(0).permutation(second)])
        paired, at_random = (gaps > 0 if self._is_text[name] else gaps).mean(axis=1)
        return float(paired / at_random) if at_random else np.nan
