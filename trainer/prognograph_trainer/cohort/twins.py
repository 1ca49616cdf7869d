"""Rows that agree too well to be different patients.

A column is [rows] codes, in order of value, with -1 for a blank.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import pdtrc

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.sampling import Mask, Rows, subsample

# A row's twin means something if the table would hold one by chance less often than this.
_TELLING, _MIN_SHARE_TELLING = 0.25, 0.5
_SURE = 1e-4
_EXCESS, _BY_CHANCE = 4, 1e-8
_MAX_KEY_COLUMNS = 30
_MAX_EXPLAINED = 0.8  # of a column's ranks by other columns', past which it adds nothing
_ROWS_CORRELATED = 2000
_COMPARISONS, _MIN_PROBES, _MAX_PROBES, _BEST_PAIRS = 20_000_000, 30, 300, 12
_RUN, _MIN_DISTINCT_IN_RUN = 24, 12


class Twins(NamedTuple):
    firsts: Rows  # as from `alike`
    key: list[int]  # the columns that settle it
    is_sure: bool  # even if those go together far more than their ranks show


def alike(columns: Sequence[Rows]) -> Rows:
    """For each row, the first row that equals it in all the columns."""
    rows = np.arange(len(columns[0]))
    tied, keys = rows, np.zeros(len(rows), np.int64)
    for codes in sorted(columns, key=lambda codes: -codes.max()):
        keys = pd.factorize(keys * (codes.max() + 2) + codes[tied] + 1)[0]
        is_tied = np.bincount(keys)[keys] > 1
        tied, keys = tied[is_tied], keys[is_tied]
    firsts = rows.copy()
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    firsts[tied] = tied[first[index]]
    return firsts


def copied_runs(firsts: Rows) -> Rows:
    """From `alike`: for each row, the one that it copies within a long run, as where two files overlap."""
    rows = np.arange(len(firsts))
    if np.sum(firsts != rows) < _RUN:
        return rows
    windows = sliding_window_view(firsts, _RUN)
    origins = alike(list(windows.T))
    later = np.flatnonzero(origins + _RUN <= rows[: len(origins)])
    # A sorted or patterned table repeats itself too, but with little variety.
    later = later[np.count_nonzero(np.diff(np.sort(windows[later])), axis=1) >= _MIN_DISTINCT_IN_RUN]
    for offset in range(_RUN):
        rows[later + offset] = origins[later] + offset
    return rows


def fixed_columns(columns: Sequence[Rows], rows: Rows) -> list[int]:
    """Those in which the most alike of these rows agree, as one patient's visits would."""
    cells = [codes[rows] for codes in columns]
    count = np.clip(_COMPARISONS // (len(rows) * len(columns)), _MIN_PROBES, _MAX_PROBES)
    probes = subsample(np.arange(len(rows)), count)
    surprises = [_surprise(codes)[probes].astype(np.float32) for codes in cells]
    likeness = np.zeros((len(probes), len(rows)), np.float32)
    for codes, surprise in zip(cells, surprises, strict=True):
        if np.any(surprise < np.log(len(rows)) - 0.5):
            likeness += (codes[probes, None] == codes) * surprise[:, None]
    likeness[np.arange(len(probes)), probes] = 0
    best = np.argsort(-likeness.max(axis=1), kind="stable")[:_BEST_PAIRS]
    ours, theirs = probes[best], likeness[best].argmax(axis=1)
    return [index for index, codes in enumerate(cells) if np.sum(codes[ours] != codes[theirs]) <= 1]


def twins_in(columns: Sequence[Rows], is_text: Sequence[bool]) -> Twins | None:
    """If far more rows agree in these than chance explains."""
    order = sorted(range(len(columns)), key=lambda index: -_surprise(columns[index]).mean())
    firsts = alike(columns)
    rows = np.arange(len(firsts))
    if np.array_equal(firsts, rows):
        return None
    key: list[int] = []
    chance = np.full(len(rows), float(len(np.unique(firsts))))
    for index, evidence in zip(
        order, _evidence([(columns[i], is_text[i]) for i in order[:_MAX_KEY_COLUMNS]]), strict=False
    ):
        if evidence.any():
            key.append(index)
            chance *= np.exp(-evidence)
    is_telling = chance < _TELLING
    has_twin = np.bincount(firsts)[firsts] > 1
    found = len(np.unique(firsts[has_twin & is_telling]))
    expected = chance[is_telling & (firsts == rows)].sum()
    # Rare values go together more than chance has it, so a few telling rows prove nothing.
    if (
        is_telling.mean() < _MIN_SHARE_TELLING
        or found <= _EXCESS * expected
        or pdtrc(found - 1, expected) > _BY_CHANCE
    ):
        return None
    # If most patients come back, those whose values are common are likely to as well.
    is_linked: Mask = has_twin if has_twin[is_telling].mean() > 0.5 else is_telling
    return Twins(np.where(is_linked, firsts, rows), key, bool(np.median(chance) < _SURE))


def _surprise(codes: Rows) -> Floats:
    """In nats, at another row having each row's value. Blanks come in blocks, and so count for nothing."""
    surprises = -np.log(np.bincount(codes + 1).clip(1) / len(codes))
    surprises[0] = 0
    return np.asarray(surprises[codes + 1])


def _determines(first: Rows, second: Rows) -> bool:
    following = np.zeros(first.max() + 2, np.intp)
    following[first] = second
    return np.array_equal(following[first], second)


def _evidence(columns: Sequence[tuple[Rows, bool]]) -> list[Floats]:
    """Each column's surprise, less what the columns before it explain."""
    rows = subsample(np.arange(len(columns[0][0])), _ROWS_CORRELATED)
    basis = np.ones((1, len(rows))) / np.sqrt(len(rows))
    first_text: Rows | None = None
    found = []
    for codes, is_text in columns:
        ranks = pd.Series(codes[rows]).rank().to_numpy()
        rest = ranks - basis @ ranks @ basis
        left = rest @ rest / (len(rows) * ranks.var() or np.inf)
        # A code and its description are one fact.
        is_implied = is_text and first_text is not None and _determines(first_text, codes)
        if left < 1 - _MAX_EXPLAINED or is_implied:
            found.append(np.zeros(len(codes)))
            continue
        basis = np.vstack([basis, rest / np.linalg.norm(rest)])
        if is_text and first_text is None:
            first_text = codes
        found.append((left * _surprise(codes)).clip(0))
    return found
