"""Find columns that give the outcome away. One that is merely measured too late cannot be found."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln
from scipy.stats import rankdata

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_trainer.cohort.sampling import subsample
from prognograph_trainer.cohort.typed_table import TypedTable

# The best honest measurements come close: a tumour's size alone has an AUC of 0.975 for malignancy.
_NUMBER_AUC = 0.99
_LEVEL_AUC = 0.95
_SUSPICIOUS_AUC = 0.9
_RANK_CORRELATION = 0.995
# Some of a column's values rule a class out, although it should have this many rows among them.
_MIN_EXPECTED_ROWS = 15
_MAX_SHARE_OF_EXPECTED = 0.02
_MIN_SHARE_DECIDED = 0.15
_MIN_SHARE_EQUAL_TO_TIME = 0.25
# In nats: in a tiny table, a column can separate the classes by luck.
_MIN_EVIDENCE = 12
_STUB_BLANKS, _MIN_COLUMNS = 0.8, 5
_MAX_ROWS = 20_000


class Finding(NamedTuple):
    reason: str
    is_leak: bool = True  # if not, it is only worth a second look


def screen(predictors: TypedTable, outcome: Floats, classes: int) -> dict[str, Finding]:
    """`outcome` is NaN where it is not known."""
    rows, findings = subsample(np.flatnonzero(~np.isnan(outcome)), _MAX_ROWS), {}
    for column, cells in zip(predictors.columns, predictors.cells[rows].T, strict=True):
        check = _against_classes if classes else _against_number
        if found := sorted(check(column, cells, outcome[rows]), key=lambda finding: not finding.is_leak):
            findings[column.name] = found[0]
    return findings


def telling_stubs(predictors: TypedTable, outcome: Floats) -> NDArray[np.bool_]:
    """Records that are nearly empty, if being one settles the class. No column is to blame for those."""
    is_stub: NDArray[np.bool_] = (np.isnan(predictors.cells).mean(axis=1) >= _STUB_BLANKS) & (
        len(predictors.columns) >= _MIN_COLUMNS
    )
    labels = np.unique(outcome, return_inverse=True)[1]
    if not 0 < is_stub.mean() < 0.5 or np.bincount(labels[is_stub]).max() < 0.98 * is_stub.sum():
        return np.zeros_like(is_stub)
    return np.asarray(
        is_stub & any(finding.is_leak for finding in _by_levels(is_stub.astype(int), labels, ""))
    )


def copies_of_time(predictors: TypedTable, time: Floats) -> dict[str, Finding]:
    """The time to another event is the time to this one in every patient who had neither."""
    findings = {}
    for column, cells in zip(predictors.columns, predictors.cells.T, strict=True):
        equal = cells == time
        by_chance = np.mean(np.sort(cells) == np.random.default_rng(0).permutation(time))
        if (
            column.kind == "number"
            and equal.mean() - by_chance > _MIN_SHARE_EQUAL_TO_TIME
            and equal.sum() > 20
        ):
            findings[column.name] = Finding(f"equals the follow-up time in {equal.mean():.0%} of rows")
    return findings


def _against_classes(column: Column, cells: Floats, outcome: Floats) -> Iterator[Finding]:
    blank, labels = np.isnan(cells), np.unique(outcome, return_inverse=True)[1]
    if labels.max(initial=0) == 0:
        return
    yield from _by_levels(blank.astype(int), labels, "whether it is blank")
    present, labels = cells[~blank], labels[~blank]
    distinct, codes, counts = np.unique(present, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return
    if column.levels or len(distinct) == 2:
        yield from _by_levels(codes, labels, "its value")
        return
    if counts.max() > _MIN_EXPECTED_ROWS:
        yield from _by_levels((codes == counts.argmax()).astype(int), labels, "its commonest value")
    ranks, sizes = rankdata(present), np.bincount(labels)
    for code in np.flatnonzero((sizes > 0) & (sizes < len(labels))):
        size, others = sizes[code], len(labels) - sizes[code]
        area = 0.5 + abs((ranks[labels == code].mean() - (size + 1) / 2) / others - 0.5)
        orders = gammaln(len(labels) + 1) - gammaln(size + 1) - gammaln(others + 1)
        if area >= _SUSPICIOUS_AUC and orders > 2 * _MIN_EVIDENCE:
            yield Finding(f"its value alone has an AUC of {area:.3f}", bool(area >= _NUMBER_AUC))


def _by_levels(codes: np.ndarray, labels: np.ndarray, what: str) -> Iterator[Finding]:
    table = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(table, (codes, labels), 1)
    for own in table.T:
        others = table.sum(1) - own
        if not (own.any() and others.any()):
            continue
        expected = table.sum(1) * own.sum() / table.sum()
        ruled_out = (expected >= _MIN_EXPECTED_ROWS) & (own <= _MAX_SHARE_OF_EXPECTED * expected)
        # Among many classes, a level may well lack one. It gives the outcome away if it leaves just one.
        ruled_out &= table.max(1) >= 0.98 * table.sum(1)
        order = np.argsort(own / table.sum(1).clip(1))
        area = own[order] @ (others[order].cumsum() - others[order] / 2) / (own.sum() * others.sum())
        chi_square = np.sum((own - expected) ** 2 / (expected * others.sum() / table.sum() + 1))
        if area >= _SUSPICIOUS_AUC and chi_square > 2 * _MIN_EVIDENCE + 3 * len(table):
            yield Finding(f"{what} alone has an AUC of {area:.3f}", bool(area >= _LEVEL_AUC))
        if others[ruled_out].sum() >= _MIN_SHARE_DECIDED * others.sum():
            yield Finding(f"{what} settles the outcome of {table[ruled_out].sum() / table.sum():.0%} of rows")


def _against_number(column: Column, cells: Floats, outcome: Floats) -> Iterator[Finding]:
    blank = np.isnan(cells)
    # Such as days in intensive care, where a column is filled in only if there were any.
    distinct, counts = np.unique(outcome, return_counts=True)
    if counts.max() > _MIN_EXPECTED_ROWS and len(distinct) > 1:
        is_commonest = (outcome == distinct[counts.argmax()]).astype(int)
        yield from _by_levels(blank.astype(int), is_commonest, "whether it is blank")
    present, ranks = cells[~blank], rankdata(outcome[~blank])
    if len(present) < 2 * _MIN_EVIDENCE or not (np.ptp(present) and np.ptp(ranks)):
        return
    if column.levels:
        codes = present.astype(int)
        present = (np.bincount(codes, ranks) / np.bincount(codes).clip(1))[codes]
    correlation = abs(np.corrcoef(rankdata(present), ranks)[0, 1]) if np.ptp(present) else 0
    if correlation >= 0.95:
        reason = f"its value alone has a rank correlation of {correlation:.3f}"
        yield Finding(reason, bool(correlation >= _RANK_CORRELATION))
