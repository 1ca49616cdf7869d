"""Which rows train, stop and test each model."""

import warnings
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold, StratifiedKFold

from prognograph_trainer.cohort.cohort import Cohort

Rows: TypeAlias = NDArray[np.intp]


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
        return np.union1d(self.train, self.validation)


def thinned(rows: Rows, most: int) -> Rows:
    """At most so many of the rows. A stride could pick only the cases from a file of matched pairs."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def assign_folds(cohort: Cohort, folds: int, seed: int) -> list[Rows]:
    """Deal the rows into folds, evenly by class. A small cohort gets fewer folds."""
    if cohort.classes:
        most, splitter = np.bincount(cohort.outcome.astype(int)).max(), StratifiedKFold
    else:
        most, splitter = cohort.rows // 2, KFold
    dealer = splitter(min(folds, most), shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [rows for _, rows in dealer.split(cohort.outcome, cohort.outcome)]


def evaluation_splits(folds: list[Rows]) -> list[Split]:
    """Test on each fold in turn, and validate on the next."""
    return [_split(k, folds, folds[(k + 1) % len(folds)], test) for k, test in enumerate(folds)]


def final_splits(folds: list[Rows]) -> list[Split]:
    """The splits of the model that is published: each validates on one fold and trains on the rest."""
    return [_split(k, folds, validation, validation[:0]) for k, validation in enumerate(folds)]


def _split(number: int, folds: list[Rows], validation: Rows, test: Rows) -> Split:
    train = np.setdiff1d(np.concatenate(folds), np.concatenate([validation, test]))
    return Split(number, train, validation, test)
