"""Find columns that give the outcome away. One that is merely measured too late cannot be found."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_core.timing.assumptions import Stage
from prognograph_trainer.cohort.names import names_diagnosis
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.sampling import subsample

# The best honest measurements come close: a tumour's size alone has an AUC of 0.975 for malignancy.
_NUMBER_AUC = 0.99
_LEVEL_AUC = 0.95
_SUSPICIOUS_AUC = 0.9
_RANK_CORRELATION = 0.995
# Some of a column's values rule a class out, although it should have this many rows among them.
_MIN_EXPECTED_ROWS = 15
_MAX_SHARE_OF_EXPECTED = 0.02
_MIN_SHARE_DECIDED = 0.15
# In nats: in a tiny table, a column can separate the classes by chance.
_MIN_EVIDENCE = 12
_STUB_BLANKS, _MIN_COLUMNS = 0.8, 5
_MAX_SCREENED_ROWS = 20_000
_MANY_SIGNS = 4
_BLANKNESS = "whether it is blank"
_EARLY = (Stage.EXOGENOUS, Stage.EARLY_LIFE, Stage.PAST, Stage.BACKGROUND, Stage.BASELINE, Stage.MEASUREMENT)
_LATE = (Stage.FOLLOW_UP, Stage.ENDING, Stage.DEATH)


class Finding(NamedTuple):
    reason: str
    is_leak: bool = True  # if not, it is only worth a second look
    is_one_sided: bool = False  # as a sign of a disease can be: it settles one class, and not the other


def screen(
    predictors: TypedTable, outcome: Floats, check: Callable[[Column, Floats, Floats], Iterator[Finding]]
) -> dict[str, Finding]:
    """The worst that `check` finds in each column. `outcome` is NaN where it is not known."""
    rows = subsample(np.flatnonzero(~np.isnan(outcome)), _MAX_SCREENED_ROWS)
    findings = {}
    for column, cells in predictors:
        if found := list(check(column, cells[rows], outcome[rows])):
            findings[column.name] = max(
                found, key=lambda finding: (finding.is_leak, not finding.is_one_sided)
            )
    return findings


def without_signs(findings: dict[str, Finding], predictors: TypedTable, outcome: str) -> dict[str, Finding]:
    """A sign may be found only in the ill. It is known by its name or the outcome's, or is one of many."""
    one_sided = [name for name, finding in findings.items() if finding.is_one_sided]
    if not one_sided:
        return findings
    are_signs = names_diagnosis(outcome) or len(one_sided) >= _MANY_SIGNS
    stages = {name: assumption.stage for name, assumption in predictors.assumptions.items()}
    signs = [
        name
        for name in one_sided
        if stages.get(name) in _EARLY or (are_signs and stages.get(name) not in _LATE)
    ]
    return findings | {name: findings[name]._replace(is_leak=False) for name in signs}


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


def against_classes(column: Column, cells: Floats, outcome: Floats) -> Iterator[Finding]:
    blank = np.isnan(cells)
    labels = np.unique(outcome, return_inverse=True)[1]
    if labels.max(initial=0) == 0:
        return
    yield from _by_levels(blank.astype(int), labels, _BLANKNESS)
    present, labels = cells[~blank], labels[~blank]
    distinct, codes, counts = np.unique(present, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return
    if column.levels or len(distinct) == 2:
        yield from _by_levels(codes, labels, "its value")
        return
    if counts.max() > _MIN_EXPECTED_ROWS:
        yield from _by_levels((codes == counts.argmax()).astype(int), labels, "its commonest value")
    ranks = _ranks(present)
    sizes = np.bincount(labels)
    for code in np.flatnonzero((sizes > 0) & (sizes < len(labels))):
        size = sizes[code]
        others = len(labels) - sizes[code]
        area = 0.5 + abs((ranks[labels == code].mean() - (size + 1) / 2) / others - 0.5)
        orders = gammaln(len(labels) + 1) - gammaln(size + 1) - gammaln(others + 1)
        if area >= _SUSPICIOUS_AUC and orders > 2 * _MIN_EVIDENCE:
            yield Finding(f"its value alone has an AUC of {area:.3f}", bool(area >= _NUMBER_AUC))


def _by_levels(codes: np.ndarray, labels: np.ndarray, what: str) -> Iterator[Finding]:
    table = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(table, (codes, labels), 1)
    for in_class in table.T:
        others = table.sum(1) - in_class
        if not (in_class.any() and others.any()):
            continue
        expected = table.sum(1) * in_class.sum() / table.sum()
        ruled_out = (expected >= _MIN_EXPECTED_ROWS) & (in_class <= _MAX_SHARE_OF_EXPECTED * expected)
        # Among many classes, a level may well lack one. It gives the outcome away if it leaves just one.
        ruled_out &= table.max(1) >= 0.98 * table.sum(1)
        order = np.argsort(in_class / table.sum(1).clip(1))
        area = (
            in_class[order] @ (others[order].cumsum() - others[order] / 2) / (in_class.sum() * others.sum())
        )
        chi_square = np.sum((in_class - expected) ** 2 / (expected * others.sum() / table.sum() + 1))
        if area >= _SUSPICIOUS_AUC and chi_square > 2 * _MIN_EVIDENCE + 3 * len(table):
            yield Finding(f"{what} alone has an AUC of {area:.3f}", bool(area >= _LEVEL_AUC))
        if others[ruled_out].sum() >= _MIN_SHARE_DECIDED * others.sum():
            reason = f"{what} settles the outcome of {table[ruled_out].sum() / table.sum():.0%} of rows"
            # A column that is filled in for only one class is a record of that class, and no sign.
            yield Finding(reason, is_one_sided=not (what == _BLANKNESS and ruled_out[0]))


def against_number(column: Column, cells: Floats, outcome: Floats) -> Iterator[Finding]:
    blank = np.isnan(cells)
    # Such as days in intensive care, where a column is filled in only if there were any.
    distinct, counts = np.unique(outcome, return_counts=True)
    if counts.max() > _MIN_EXPECTED_ROWS and len(distinct) > 1:
        is_commonest = (outcome == distinct[counts.argmax()]).astype(int)
        yield from _by_levels(blank.astype(int), is_commonest, _BLANKNESS)
    present = cells[~blank]
    ranks = _ranks(outcome[~blank])
    if len(present) < 2 * _MIN_EVIDENCE or not (np.ptp(present) and np.ptp(ranks)):
        return
    if column.levels:
        codes = present.astype(int)
        present = (np.bincount(codes, ranks) / np.bincount(codes).clip(1))[codes]
    correlation = abs(np.corrcoef(_ranks(present), ranks)[0, 1]) if np.ptp(present) else 0
    if correlation >= 0.95:
        reason = f"its value alone has a rank correlation of {correlation:.3f}"
        yield Finding(reason, bool(correlation >= _RANK_CORRELATION))


def _ranks(values: Floats) -> Floats:
    # By pandas, as importing SciPy's statistics takes half a second.
    return np.asarray(pd.Series(values).rank())
