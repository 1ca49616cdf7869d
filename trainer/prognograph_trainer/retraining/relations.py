"""Faults that show in how a column goes with its neighbours.

A change of case mix alters who comes, and so the columns' distributions, but each column still goes with its
neighbours as it did. A fault in one column leaves its neighbours as they were. So each kind of fault is
undone on trial, and counts if the relations then fit far better. Evidence is a log likelihood ratio.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats, level_name
from prognograph_core.columns.profile import Profile
from prognograph_core.columns.schema import Column
from prognograph_core.errors import listed, quoted
from prognograph_core.intervals import rounded
from prognograph_trainer.retraining.evidence import (
    MAX_GRADES,
    RIDGE,
    WOBBLE,
    Correlations,
    Scale,
    evidence_of_mirrored_shares,
)
from prognograph_trainer.retraining.recoding import is_calendar
from prognograph_trainer.statistics.encoding import ColumnEncoder

_MAX_NEIGHBOURS = 6
_MAX_LEVELS = 6
_MIN_ROWS = 10
_SWAP_EVIDENCE = 2.5  # and the log of the number of columns
_MIN_SHIFT, _SHIFT_ERRORS = 0.3, 4
# The log odds that a shift of d deviations is a fault are _SHIFT_ODDS + _SHIFT_GROWTH × d². Those are of
# case mix that moves a measurement by about a third of a deviation, and a fault that moves it by about one.
_SHIFT_ODDS, _SHIFT_GROWTH, _MAX_SHIFT_ODDS = -4.5, 3.6, 2
_FIXED_SHIFT_ODDS = -7  # for such as age, which no assay measures
# A neighbour may have changed for reasons of its own, which bounds what it can show.
_NEIGHBOUR_EVIDENCE, _OUTCOME_EVIDENCE = 2.5, 7


class Fault(NamedTuple):
    """`repaired` has the column's new cells as they should have been. It is None if nothing can mend them."""

    evidence: float
    column: int
    reason: str
    repaired: Floats | None


class Relations:
    """`old` and `new` are [rows, columns], with the outcome last. `edges` is the graph's adjacency.

    `misfit` gives the evidence that some predictors' cells do not fit the new patients' outcomes.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        old: Floats,
        new: Floats,
        edges: Floats,
        exogenous: Sequence[bool],
        misfit: Callable[[Floats], float],
    ) -> None:
        self._columns, self._old, self._new = columns, old, new.copy()
        self._exogenous, self._misfit = exogenous, misfit
        self._outcome = len(columns) - 1
        self._encoders = [ColumnEncoder(column, cells) for column, cells in zip(columns, old.T, strict=True)]
        self._usable = {
            index
            for index, encoder in enumerate(self._encoders)
            if len(encoder.distinct) > 1
            and min(encoder.counts.sum(), np.sum(~np.isnan(new[:, index]))) >= _MIN_ROWS
            if not (
                encoder.column.kind == "number" and is_calendar(encoder.distinct, _present(new[:, index]))
            )
        }
        self._scales = {
            index: Scale.of(self._encoders[index], old[:, index])
            for index in self._usable
            if columns[index].kind == "number"
        }
        self._old_terms = {index: self._terms(index, old[:, index]) for index in self._usable}
        self._new_terms = {index: self._terms(index, new[:, index]) for index in self._usable}
        self._neighbours = self._strongest_neighbours((edges != 0) | (edges.T != 0))

    def faults(self, exempt: set[int]) -> Iterator[Fault]:
        """The clearest first. Each is then undone, or its neighbours would be blamed too."""
        for check in (self._swap, self._lost, self._shift):
            found = {index: check(index) for index in sorted(self._usable - exempt)}
            # Undoing one swap can reveal another, but never without end.
            for _ in range(2 * len(found)):
                if not (faults := [fault for fault in found.values() if fault]):
                    break
                yield (fault := max(faults, key=lambda fault: fault.evidence))
                self._undo(fault)
                found[fault.column] = None
                for index in self._usable - exempt:
                    if index == fault.column or fault.column in self._neighbours[index] or found[index]:
                        found[index] = check(index)

    def _undo(self, fault: Fault) -> None:
        if fault.repaired is None:
            self._usable.remove(fault.column)
            self._new[:, fault.column] = np.nan
        else:
            self._new[:, fault.column] = fault.repaired
            self._new_terms[fault.column] = self._terms(fault.column, fault.repaired)

    def _terms(self, index: int, cells: Floats) -> Floats:
        """[terms, rows] in the old patients' deviations. A blank takes the mean of the rest."""
        if index in self._scales:
            terms = self._scales[index].scores(cells)[None]
        else:
            encoder = self._encoders[index]
            levels = self._levels(index)[1:]
            shares = encoder.counts[np.searchsorted(encoder.distinct, levels), None] / encoder.counts.sum()
            terms = (cells == levels[:, None]) / np.sqrt(shares * (1 - shares))
        is_present = ~np.isnan(cells)
        return np.where(is_present, terms, terms[:, is_present].mean(axis=1, keepdims=True))

    def _levels(self, index: int) -> Floats:
        """The commonest first."""
        encoder = self._encoders[index]
        return encoder.distinct[np.argsort(-encoder.counts, kind="stable")[:_MAX_LEVELS]]

    def _strongest_neighbours(self, is_edge: np.ndarray) -> dict[int, list[int]]:
        """Those in the graph, the outcome, and any others that clearly go with a column."""
        if not (usable := sorted(self._usable)):
            return {}
        terms = np.vstack([self._old_terms[index] for index in usable])
        starts = np.cumsum([0, *(len(self._old_terms[index]) for index in usable[:-1])])
        correlations = np.abs(np.atleast_2d(np.corrcoef(terms)))
        strengths = np.maximum.reduceat(np.maximum.reduceat(correlations, starts), starts, axis=1)
        is_linked = is_edge[np.ix_(usable, usable)]
        by_chance = np.sqrt((2 * np.log(len(terms)) + 1) / len(self._old))  # about the largest of so many
        is_related = is_linked | (strengths > by_chance)
        found = {}
        for row, index in enumerate(usable):
            order = np.argsort(-strengths[row] - is_linked[row], kind="stable")
            related = [usable[other] for other in order if other != row and is_related[row, other]]
            with_outcome = [*related[:_MAX_NEIGHBOURS], self._outcome]
            found[index] = [other for other in dict.fromkeys(with_outcome) if other != index]
        return found

    def _around(self, index: int) -> list[int]:
        return [other for other in self._neighbours[index] if other in self._usable]

    def _named(self, indices: Sequence[int]) -> str:
        return listed((self._columns[index].name for index in indices), 3)

    def _correlations(self, index: int, old: Floats, new: Floats) -> Correlations:
        """Of some form of a column, with its old regression on its neighbours."""
        around = self._around(index)
        rows_old, rows_new = ~np.isnan(old), ~np.isnan(new)
        old_design, new_design = (
            np.vstack([np.empty((0, len(rows))), *(terms[other] for other in around)])[:, rows]
            for terms, rows in ((self._old_terms, rows_old), (self._new_terms, rows_new))
        )
        return Correlations.of(old_design, old[rows_old], new_design, new[rows_new])

    def _contrasts(self, index: int) -> Iterator[tuple[float, float, Floats, Floats]]:
        """Each pair of common levels, with the old and the new cells as 0, 1 or blank."""
        if len(self._encoders[index].distinct) > MAX_GRADES and index in self._scales:
            return
        for first, second in combinations(sorted(self._levels(index).tolist()), 2):
            old, new = (
                np.select([cells[:, index] == first, cells[:, index] == second], [0, 1], np.nan)
                for cells in (self._old, self._new)
            )
            yield first, second, old, new

    def _swap(self, index: int) -> Fault | None:
        column, cells = self._columns[index], self._new[:, index]
        found = []
        for first, second, old, new in self._contrasts(index):
            relation = self._correlations(index, old, new)
            evidence = relation.evidence_of_reversal() + evidence_of_mirrored_shares(old, new)
            if evidence > _SWAP_EVIDENCE + np.log(len(self._columns)):
                names = [quoted(_level_name(column, level)) for level in (first, second)]
                sign = "their shares are the other way round"
                if relation.before * relation.now < 0:
                    sign = f"its relation to {self._named(self._around(index))} is the other way round"
                swapped = np.select([cells == first, cells == second], [second, first], cells)
                found.append(
                    Fault(evidence, index, f"seems to have {' and '.join(names)} swapped: {sign}", swapped)
                )
        return max(found, key=lambda fault: fault.evidence, default=None)

    def _lost(self, index: int) -> Fault | None:
        if index in self._scales:
            forms = [tuple(self._scales[index].scores(cells[:, index]) for cells in (self._old, self._new))]
        else:
            forms = [(old, new) for _, _, old, new in self._contrasts(index)]
        relations = [self._correlations(index, *form) for form in forms]
        if not (lost := [relation for relation in relations if relation.is_lost()]):
            return None
        relation = min(lost, key=lambda relation: relation.now / relation.before)
        cause = (
            "its scale is reversed"
            if relation.now < -relation.before / 2
            else "it is matched to the wrong rows"
        )
        reason = (
            f"no longer goes with {self._named(self._around(index))} as it did, as if {cause}: "
            f"the correlation was {relation.before:.2f} and is {relation.now:.2f}"
        )
        # The culprit loses all of its relations, and a neighbour only one of its own.
        return Fault(-relation.now / relation.before, index, reason, None)

    def _shift(self, index: int) -> Fault | None:
        if index not in self._scales or index == self._outcome:
            return None
        around = [other for other in self._around(index) if other != self._outcome]
        old, new = (
            np.vstack([terms[other] for other in (index, *around)])
            for terms in (self._old_terms, self._new_terms)
        )
        gaps = new.mean(axis=1) - old.mean(axis=1)
        precision = np.linalg.inv(np.atleast_2d(np.cov(old)) + RIDGE * np.eye(len(old)))
        inverse_rows = sum(1 / len(_present(cells[:, index])) for cells in (self._old, self._new))
        variances = inverse_rows / precision.diagonal() + WOBBLE**2
        # The part of its shift that its neighbours do not account for.
        shift = float(precision[0] @ gaps / precision[0, 0])
        if min(abs(shift), np.sign(shift) * gaps[0]) < max(_MIN_SHIFT, _SHIFT_ERRORS * np.sqrt(variances[0])):
            return None
        owners = np.repeat(
            np.arange(len(around) + 1), [len(self._old_terms[other]) for other in (index, *around)]
        )

        def misfit(gaps: Floats, cells: Floats) -> float:
            unexplained = precision @ gaps / precision.diagonal()
            of_neighbours = np.bincount(owners, unexplained**2 / (2 * variances))[1:]
            of_outcome = self._misfit(cells[:, :-1]) if self._outcome in self._usable else 0
            return float(
                of_neighbours.clip(max=_NEIGHBOUR_EVIDENCE).sum() + min(of_outcome, _OUTCOME_EVIDENCE)
            )

        repaired = self._new.copy()
        repaired[:, index] = self._scales[index].moved(self._new[:, index], -shift)
        evidence = misfit(gaps, self._new) - misfit(gaps - shift * (owners == 0), repaired)
        of_a_factor = self._scales[index].evidence_of_a_factor(
            self._old[:, index], self._new[:, index], shift
        )
        evidence += min(of_a_factor, _NEIGHBOUR_EVIDENCE)
        if self._exogenous[index]:
            evidence += _FIXED_SHIFT_ODDS
        else:
            evidence += min(_SHIFT_ODDS + _SHIFT_GROWTH * shift**2, _MAX_SHIFT_ODDS)
        if evidence <= 0:
            return None
        before, now = (
            rounded(Profile.of(self._columns[index], cells[:, index]).median)
            for cells in (self._old, self._new)
        )
        reason = (
            f"seems to be measured another way: its median went from {before} to {now}, "
            f"with no change to match in {self._named([*around, self._outcome])}"
        )
        return Fault(evidence, index, reason, repaired[:, index])


def _present(cells: Floats) -> Floats:
    return cells[~np.isnan(cells)]


def _level_name(column: Column, level: float) -> str:
    if column.kind == "number":
        return level_name(level)
    return (*(column.levels or ("no", "yes")), "a rare level")[int(level)]
