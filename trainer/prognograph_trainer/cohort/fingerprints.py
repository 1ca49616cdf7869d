"""Short hashes of the rows that a model was fitted on, which tell new patients from old.

They cover the predictors and the year, since outcomes and follow-up change as time goes on.
"""

import hashlib

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from prognograph_core.columns.cells import Floats

# One new patient in this many is taken for an old one. A search through all possible rows drowns in those.
_BUCKETS_FOR_A_ROW = 2**14
_MAX_SHARE_ALIKE = 0.05
_BY_CHANCE = 1e-4


def fingerprints(inputs: Floats, years: Floats | None) -> bytes:
    return (
        np.sort(_hashes(inputs, years) % np.uint64(len(inputs) * _BUCKETS_FOR_A_ROW)).astype("<u8").tobytes()
    )


def count_of(stored: bytes) -> int:
    return len(np.frombuffer(stored, "<u8"))


def are_among(inputs: Floats, years: Floats | None, stored: bytes) -> NDArray[np.bool_]:
    """Of rows that are alike, as many are old as were stored: the first ones."""
    known = np.frombuffer(stored, "<u8")
    hashes = _hashes(inputs, years)
    buckets = hashes % np.uint64(len(known) * _BUCKETS_FOR_A_ROW)
    stored_copies = np.searchsorted(known, buckets, "right") - np.searchsorted(known, buckets)
    return np.asarray(pd.Series(hashes).groupby(hashes).cumcount() < stored_copies)


def training_rows(inputs: Floats, years: Floats | None, stored: bytes) -> NDArray[np.bool_] | None:
    """Of a table that may hold none of them. None if patients are too alike for a match to mean anything."""
    _, copies = np.unique(np.frombuffer(stored, "<u8"), return_counts=True)
    # A stranger matches a stored row about as often as the stored rows match each other.
    chance = copies[copies > 1].sum() / copies.sum() + 1 / _BUCKETS_FOR_A_ROW
    if chance > _MAX_SHARE_ALIKE:
        return None
    matches = are_among(inputs, years, stored)
    return np.asarray(matches & (bdtrc(matches.sum() - 1, len(matches), chance) < _BY_CHANCE))


def _hashes(inputs: Floats, years: Floats | None) -> NDArray[np.uint64]:
    cells = inputs if years is None else np.column_stack([inputs, years])
    # In single precision, which another export of the same table still has in common with it.
    rows = np.ascontiguousarray(np.where(np.isnan(cells), np.inf, cells.clip(-1e38, 1e38) + 0.0), "<f4")
    return np.frombuffer(b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in rows), "<u8")
