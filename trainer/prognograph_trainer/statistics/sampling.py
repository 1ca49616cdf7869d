"""Sets of rows: samples, chunks and subgroups."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from prognograph_core.columns.cells import Floats, level_name
from prognograph_core.columns.schema import Column
from prognograph_core.whatif.distributions import Categorical

type Rows = NDArray[np.intp]
type Mask = NDArray[np.bool_]
_MAX_VALUE_BANDS = 6
_RANGE_START = re.compile(r"([<>≤≥=\[(]*)\s*(\d+\.?\d*)")
_SIGNS = {"<": -1, "≤": -1, ">": 1}


def subsample(rows: Rows, most: int) -> Rows:
    """At most so many of the rows. A stride could pick only the cases from a file of matched pairs."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def in_order_of(values: Floats) -> Rows:
    """Ties fall at random, as a table may be sorted by its outcome."""
    shuffled = np.random.default_rng(0).permutation(len(values))
    return shuffled[np.argsort(values[shuffled], kind="stable")]


def count_patients(rows: Mask, patients: Rows | None) -> int:
    """Among the marked rows. With no `patients`, each row is one."""
    return int(np.count_nonzero(rows if patients is None else np.bincount(patients[rows])))


def one_for_each(rows: Rows, patients: Rows | None, at_random: bool = True) -> Rows:
    """Of each patient's among these rows, any one or else the first."""
    if patients is None:
        return rows
    order = np.random.default_rng(0).permutation(rows) if at_random else rows
    _, firsts = np.unique(patients[order], return_index=True)
    return np.sort(order[firsts])


def chunked(rows: Rows, most: int) -> Iterator[Rows]:
    return (rows[first : first + most] for first in range(0, len(rows), most))


def sample_levels(probabilities: Floats, generator: np.random.Generator) -> Rows:
    """[levels, n] -> [n]"""
    return np.asarray(
        Categorical(probabilities[None]).draw(generator.random((1, probabilities.shape[1])))[0], np.intp
    )


def reading_order(levels: Sequence[str]) -> list[int]:
    """Their codes. Ranges go from the lowest.

    >>> reading_order(["20-50", "<=20", ">50"])
    [1, 0, 2]
    """
    starts = [_RANGE_START.match(level) for level in levels]
    keys = [(float(start[2]), _SIGNS.get(start[1][:1], 0)) for start in starts if start]
    return sorted(range(len(levels)), key=keys.__getitem__ if len(keys) == len(levels) else None)


def bands_of(
    column: Column, cells: Floats, flag_names: Sequence[str] = ("0", "1")
) -> Iterator[tuple[str, Mask]]:
    """The name and rows of each level, or of each third of a number. Some may be empty."""
    present = cells[~np.isnan(cells)]
    distinct = np.unique(present)
    if column.kind != "number":
        names = (*column.levels, "rarer levels") if column.levels else flag_names
        order = [*reading_order(column.levels), len(column.levels)] if column.levels else (0, 1)
        yield from ((names[code], cells == code) for code in order)
    elif len(distinct) <= _MAX_VALUE_BANDS:
        yield from ((level_name(value), cells == value) for value in distinct.tolist())
    else:
        thirds = np.quantile(present, [1 / 3, 2 / 3])
        # Rounded to a tenth of the spread, so that a cut is no patient's exact value.
        low, high = thirds.round(1 - int(np.floor(np.log10(np.ptp(thirds) or present.std()))))
        yield f"up to {low:g}", cells <= low
        yield f"over {low:g}, to {high:g}", (cells > low) & (cells <= high)
        yield f"over {high:g}", cells > high
    yield "blank", np.isnan(cells)
