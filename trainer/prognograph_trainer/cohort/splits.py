"""Which rows train, stop and test each model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import KFold, StratifiedGroupKFold, StratifiedKFold

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.cohort.outcome.classes import MIN_CLASS_ROWS
from prognograph_trainer.statistics.sampling import Rows

_MIN_FOLDS = 3
_LOPSIDED = 0.3  # of the rows, in one fold
# scikit-learn balances groups one at a time. Past this many, dealing them at random is as even.
_MAX_GROUPS_BALANCED = 500
_MAX_FORWARD_YEARS = 10
_MIN_EARLIER_ROWS = 50
_FORWARD_FOLDS = 6
_FIRST_FORWARD_NUMBER = 100


@dataclass(frozen=True)
class Split:
    """A model is fitted on `train`, makes its choices on `validation`, and never sees `test`."""

    number: int
    train: Rows
    validation: Rows
    test: Rows

    @property
    def seen(self) -> Rows:
        """The rows that scaling, levels and the graph may be learnt from."""
        return np.sort(np.concatenate([self.train, self.validation]))


def assign_folds(cohort: Cohort, folds: int, seed: int) -> list[Rows]:
    dealt = deal(cohort.outcome, folds, seed)
    if cohort.outcome.sample.groups is not None:
        group = quoted(cohort.study.group) if cohort.study.group else "the table"
        if len(dealt) < _MIN_FOLDS:
            raise InputError(f"cross-validation needs {_MIN_FOLDS} groups, but {group} has {len(dealt)}")
        if any(cohort.outcome.take(split.train).effective_size == 0 for split in evaluation_splits(dealt)):
            raise InputError(f"a class occurs in too few groups of {group} to be both learnt and tested")
    return dealt


def deal(outcome: Outcome, folds: int, seed: int) -> list[Rows]:
    """Deal rows, or whole groups, into folds, evenly by class. A small cohort gets fewer folds."""
    rows = np.arange(len(outcome))
    strata, most_folds = outcome.strata()
    folds = min(folds, most_folds)
    is_grouped = outcome.sample.groups is not None
    groups = (
        rows if outcome.sample.groups is None else np.unique(outcome.sample.groups, return_inverse=True)[1]
    )
    count = groups.max() + 1
    if count <= folds or folds < 2:
        return [rows[groups == group] for group in range(count)] if folds >= 2 else [rows]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        if is_grouped and count <= _MAX_GROUPS_BALANCED:
            dealer = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
            return [fold for _, fold in dealer.split(rows, strata, groups) if len(fold)]
        # A group goes by the rarest class among its rows.
        group_strata = np.zeros(count, int)
        commonest_first = np.argsort(-np.bincount(strata)[strata], kind="stable")
        group_strata[groups[commonest_first]] = strata[commonest_first]
        dealer = (StratifiedKFold if strata.any() else KFold)(folds, shuffle=True, random_state=seed)
        return [rows[np.isin(groups, fold)] for _, fold in dealer.split(group_strata, group_strata)]


def evened_folds(cohort: Cohort, dealt: list[Rows], folds: int, seed: int) -> list[Rows]:
    """Folds of patients, if a large group leaves too few rows outside its fold. Otherwise none."""
    sample = cohort.outcome.sample
    if sample.groups is None or max(map(len, dealt)) <= cohort.rows * max(_LOPSIDED, 1.5 / folds):
        return []
    even = deal(cohort.outcome.with_sample(groups=sample.patients), folds, seed)
    return even if max(map(len, even)) < max(map(len, dealt)) else []


def evaluation_splits(folds: list[Rows], even: Sequence[Rows] = (), first_number: int = 0) -> list[Split]:
    """Test on each fold in turn, and validate on the next, or on other rows in one of the `even` folds."""
    splits = []
    for k, test in enumerate(folds):
        left = [rows for fold in even if len(rows := np.setdiff1d(fold, test))]
        validation = left[k % len(left)] if len(left) > 2 else folds[(k + 1) % len(folds)]
        splits.append(split_of(first_number + k, folds, validation, test))
    return splits


def final_splits(folds: list[Rows]) -> list[Split]:
    """For the model that is published: each validates on one fold and trains on the rest."""
    return [split_of(k, folds, validation, validation[:0]) for k, validation in enumerate(folds)]


def forward_splits(cohort: Cohort, seed: int) -> list[Split]:
    """Test on each of the latest years, after learning from those before it, if they are enough."""
    if cohort.years is None:
        return []
    splits: list[Split] = []
    for year in np.unique(cohort.years[~np.isnan(cohort.years)])[-_MAX_FORWARD_YEARS:]:
        earlier, test = np.flatnonzero(cohort.years < year), np.flatnonzero(cohort.years == year)
        if len(earlier) >= _MIN_EARLIER_ROWS and cohort.outcome.take(earlier).effective_size > MIN_CLASS_ROWS:
            folds = [earlier[fold] for fold in deal(cohort.outcome.take(earlier), _FORWARD_FOLDS, seed)]
            split = split_of(_FIRST_FORWARD_NUMBER + len(splits), folds, folds[0], test)
            if cohort.outcome.take(split.train).effective_size:
                splits.append(split)
    return splits


def split_of(number: int, folds: list[Rows], validation: Rows, test: Rows) -> Split:
    rows = np.sort(np.concatenate(folds))
    return Split(number, rows[~np.isin(rows, np.concatenate([validation, test]))], validation, test)


def by_rows_seen(splits: Sequence[Split]) -> tuple[list[Split], list[int]]:
    """One split for each set of rows seen, and each split's index among those."""
    keys = [split.seen.tobytes() for split in splits]
    distinct = dict(zip(keys, splits, strict=True))
    return list(distinct.values()), [list(distinct).index(key) for key in keys]


def pooled_predictions(cohort: Cohort, splits: Sequence[Split], predictions: Sequence[Floats]) -> Floats:
    """[rows, c] the mean over the splits that test each row, and NaN if none does."""
    sums = np.zeros((cohort.rows, predictions[0].shape[1]))
    counts = np.zeros((cohort.rows, 1))
    for split, tested in zip(splits, predictions, strict=True):
        sums[split.test] += tested
        counts[split.test] += 1
    return sums / np.where(counts, counts, np.nan)
