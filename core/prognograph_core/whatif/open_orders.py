"""How an effect would differ if columns of unknown order followed the set one, and did not precede it.

A column that follows is left free, and one that precedes is held fixed. The orders are too many to
simulate, so they are compared by linear regression, from the covariances of the columns' terms.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.whatif.mechanisms import Mechanism

_MAX_TERMS_IN_ALL = 600
_MAX_TERMS_OF_A_COLUMN = 24
_Z_95 = 1.96
# In standard errors. A column that moves the effect less is noise, of which many would add up.
_MIN_SHIFT = 0.2


def linear_terms(mechanisms: Sequence[Mechanism], node: int, states: Floats) -> Floats:
    """[n] -> [terms, n]: a number and a bend in it, or indicators of the levels after the commonest."""
    mechanism = mechanisms[node]
    most = min(max(_MAX_TERMS_IN_ALL // len(mechanisms), 1), _MAX_TERMS_OF_A_COLUMN)
    if mechanism.coding.levels:
        return np.asarray(states == np.array(mechanism.turns[1 : most + 1])[:, None], float)
    z = mechanism.coding.as_parent(states)
    return np.array([z, np.sqrt(1 + z**2)][:most])


class Shifts(NamedTuple):
    """Each is [k], for the target's outputs. The first three are added to the simulation's answer."""

    estimate: Floats
    low: Floats
    high: Floats
    mean: Floats  # of each output, over all patients
    unexplained: Floats  # its variance, given the other columns


class LinearEffects:
    def __init__(self, mechanisms: Sequence[Mechanism]) -> None:
        self._mechanisms = mechanisms
        self._sizes = [len(mechanism.term_means) for mechanism in mechanisms]
        self._ends = np.cumsum(self._sizes)
        covariance = np.zeros((self._ends[-1], self._ends[-1]))
        covariance[np.tril_indices(len(covariance))] = [c for m in mechanisms for c in m.term_covariances]
        self._covariance = covariance + np.tril(covariance, -1).T
        # Keeps a level that another column decides from making it singular.
        self._covariance += np.diag(1e-4 * np.diagonal(covariance) + 1e-8)

    def shifts(
        self,
        changes: Mapping[int, Floats],
        simulated: Collection[int],
        held: Sequence[int],
        unordered: Sequence[int],
        target: int,
        summary: Floats,
    ) -> Shifts:
        """`changes` has how each set node's terms move. The simulation has the effects of the `simulated`.

        The estimate holds the `unordered` nodes fixed with the `held` ones, and the ends free any of them.
        """
        outputs, means = self._outputs(target, summary)
        free = self._terms(unordered)
        fixed = self._terms([*changes, *held])
        # Two contrasts of the set nodes' coefficients: all of the change, and the simulated part of it.
        contrasts = np.zeros((len(fixed), 2))
        moved = np.concatenate([np.outer(change, [1, node in simulated]) for node, change in changes.items()])
        contrasts[: len(moved)] = moved
        others = np.hstack([np.eye(len(self._covariance))[:, free], outputs])
        cross = np.hstack([self._covariance[fixed] @ others, contrasts])
        table = -cross.T @ np.linalg.solve(self._covariance[np.ix_(fixed, fixed)], cross)
        table[:-2, :-2] += others.T @ self._covariance @ others
        table[:-2, -2:] *= -1
        table[-2:, :-2] *= -1
        all_held = _swept(table, len(free))

        rows = min(self._mechanisms[node].rows for node in (target, *changes))
        freedom = max(rows - len(fixed) - len(free), rows / 10)
        ends = np.empty((3, len(means)))
        for k in range(len(means)):
            if k and np.allclose(outputs[:, k], -outputs[:, k - 1]):  # the other of two classes
                ends[:, k] = -ends[[0, 2, 1], k - 1]
                continue
            kept = [*range(len(free)), len(free) + k, len(table) - 2]
            starts = [whole[np.ix_(kept, kept)] for whole in (all_held, table)]
            y = len(free) + k
            known = all_held[y, -1]
            known_error = np.sqrt(abs(all_held[y, y] * all_held[-1, -1]) / freedom)
            ends[0, k] = all_held[y, -2] - known
            for end, sign in ((1, -1), (2, 1)):
                reaches = (
                    sign * effect + _Z_95 * max(error - known_error, 0)
                    for effect, error in (_extreme(start, sign, freedom) for start in starts)
                )
                ends[end, k] = sign * max(reaches) - known
        return Shifts(ends[0], ends[1], ends[2], means, np.diagonal(all_held)[len(free) : -2].clip(1e-6))

    def _terms(self, nodes: Sequence[int]) -> list[int]:
        return [term for n in nodes for term in range(self._ends[n] - self._sizes[n], self._ends[n])]

    def _outputs(self, target: int, summary: Floats) -> tuple[Floats, Floats]:
        """[all terms, k] the outputs in the target's terms, and [k] their means."""
        mechanism, terms = self._mechanisms[target], self._terms([target])
        outputs = np.zeros((len(self._covariance), len(summary)))
        base = np.zeros(len(summary))
        if mechanism.coding.levels:
            base = summary[:, mechanism.turns[0]]
            outputs[terms] = summary[:, mechanism.turns[1 : len(terms) + 1]].T - base
        else:
            outputs[terms[0]] = 1
        return outputs, base + mechanism.term_means @ outputs[terms]


def _swept(table: Floats, count: int) -> Floats:
    """Goodnight's sweep of the first so many terms, which adds them to the regression."""
    inverse = np.linalg.inv(table[:count, :count])
    slopes = inverse @ table[:count, count:]
    return np.block([[-inverse, slopes], [slopes.T, table[count:, count:] - table[count:, :count] @ slopes]])


def _extreme(table: Floats, sign: int, freedom: float) -> tuple[float, float]:
    """Hold or free one term at a time, while that moves the effect this way. Returns it, and its error.

    The table's last two rows are the output and the contrast. A term that is held has a negative diagonal.
    """
    while True:
        error = np.sqrt(abs(table[-2, -2] * table[-1, -1]) / freedom)
        gains = -sign * table[-1, :-2] * table[-2, :-2] / np.diagonal(table)[:-2]
        if gains.max(initial=0) <= _MIN_SHIFT * error + 1e-9:
            return float(table[-2, -1]), float(error)
        term = gains.argmax()
        row, pivot = table[term], table[term, term]
        table = table - np.outer(row, row / pivot)
        table[term] = table[:, term] = row / abs(pivot)
        table[term, term] = -1 / pivot
