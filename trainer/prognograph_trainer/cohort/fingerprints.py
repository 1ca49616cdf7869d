"""Short hashes of the rows that a model was fitted on, which tell new patients from old.

A patient is known by their predictors and year, since outcomes and follow-up change as time goes on.
The top byte checks the outcome, to tell when it has been corrected. It is 0 if that was not kept.
"""

import hashlib

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from prognograph_core.columns.cells import Floats
from prognograph_trainer.statistics.sampling import Mask

type Hashes = NDArray[np.uint64]

# One new patient in this many is taken for an old one. A search through all possible rows drowns in those.
_BUCKETS_FOR_A_ROW = 2**14
_CHECK_UNIT = np.uint64(2**56)
_MAX_SHARE_ALIKE = 0.05
_BY_CHANCE = 1e-4
NEARLY_ALL = 0.9


def fingerprints(inputs: Floats, years: Floats | None, outcomes: Floats) -> bytes:
    return np.sort(_with_outcomes(inputs, years, outcomes, len(inputs))).astype("<u8").tobytes()


def count_of(stored: bytes) -> int:
    return len(np.frombuffer(stored, "<u8"))


def are_among(inputs: Floats, years: Floats | None, stored: bytes) -> Mask:
    """Of rows that are alike, as many are old as were stored: the first ones."""
    known = np.frombuffer(stored, "<u8") % _CHECK_UNIT
    hashes = row_hashes(inputs, years)
    return _are_within(hashes, _buckets(hashes, len(known)), known)


def outcomes_differ(inputs: Floats, years: Floats | None, outcomes: Floats, stored: bytes) -> Mask:
    """Of rows that are among those stored."""
    known = np.frombuffer(stored, "<u8")
    if np.all(known < _CHECK_UNIT):
        return np.zeros(len(inputs), bool)
    checked = _with_outcomes(inputs, years, outcomes, len(known))
    return ~_are_within(checked, checked, known)


def training_rows(inputs: Floats, years: Floats | None, stored: bytes) -> Mask | None:
    """Of a table that may hold none of them. None if patients are too alike for a match to mean anything."""
    known = np.frombuffer(stored, "<u8") % _CHECK_UNIT
    hashes = row_hashes(inputs, years)
    buckets = _buckets(hashes, len(known))
    matches = _are_within(hashes, buckets, known)
    if chance := chance_of_a_match(known):
        return matches & beats_chance(int(matches.sum()), len(matches), chance)
    return matches if _holds_the_rarest(buckets, known) else None


def chance_of_a_match(hashes: Hashes) -> float | None:
    """A stranger matches a row about as often as the rows match each other. None if that is often."""
    _, copies = np.unique(hashes, return_counts=True)
    chance = float(copies[copies > 1].sum() / copies.sum() + 1 / _BUCKETS_FOR_A_ROW)
    return chance if chance <= _MAX_SHARE_ALIKE else None


def beats_chance(matches: int, rows: int, chance: float) -> bool:
    return bool(matches and bdtrc(matches - 1, rows, chance) < _BY_CHANCE)


def row_hashes(inputs: Floats, years: Floats | None) -> Hashes:
    cells = inputs if years is None else np.column_stack([inputs, years])
    # In single precision, which another export of the same table still has in common with it.
    rows = np.ascontiguousarray(np.where(np.isnan(cells), np.inf, cells.clip(-1e38, 1e38) + 0.0), "<f4")
    packed = rows.view(f"V{4 * rows.shape[1]}").ravel().tolist()
    return np.frombuffer(b"".join([hashlib.blake2b(row, digest_size=8).digest() for row in packed]), "<u8")


def _holds_the_rarest(buckets: Hashes, known: Hashes) -> bool:
    """Nearly all the known rows that have no twin, which strangers would do at Good and Turing's rate."""
    distinct, copies = np.unique(known, return_counts=True)
    alone = distinct[copies == 1]
    found = int(np.isin(alone, buckets).sum())
    rate = 2 * (np.sum(copies == 2) + 1) / max(len(alone), 1) * len(buckets) / len(known)
    return found >= NEARLY_ALL * len(alone) and beats_chance(found, len(alone), -np.expm1(-rate))


def _buckets(hashes: Hashes, stored_rows: int) -> Hashes:
    return hashes % np.uint64(stored_rows * _BUCKETS_FOR_A_ROW)


def _with_outcomes(inputs: Floats, years: Floats | None, outcomes: Floats, stored_rows: int) -> Hashes:
    checks: Hashes = row_hashes(np.column_stack([inputs, outcomes]), years) % np.uint64(255) + np.uint64(1)
    return _buckets(row_hashes(inputs, years), stored_rows) + checks * _CHECK_UNIT


def _are_within(keys: Hashes, hashes: Hashes, known: Hashes) -> Mask:
    """Rows with one key are matched, in order, to the known copies of their hash."""
    known = np.sort(known)
    copies = np.searchsorted(known, hashes, "right") - np.searchsorted(known, hashes)
    return np.asarray(pd.Series(keys).groupby(keys).cumcount() < copies)
