"""The functions of some inputs that a regression may choose from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.schema import Column
from prognograph_trainer.statistics.encoding import MAX_LEVELS, ColumnEncoder
from prognograph_trainer.statistics.sampling import Rows

_MAX_CURVED = 40
_MAX_PAIRED = 12
_MAX_PAIRED_LEVELS = 4
_MAX_TABLE_CELLS = 200
_MAX_CODES = 2**22  # float32 counts these exactly
_KNOT_SHARES = ndtr(np.arange(-2.5, 3, 0.5))
_KNOT_GRID = 4  # to a deviation, so that no knot is a patient's value
_CURVE_PENALTY = 1.0


class Regressor(NamedTuple):
    values: Floats  # [n] a standardised number, or an index among levels
    levels: int = 0
    is_ordered: bool = True

    @classmethod
    def of(cls, encoder: ColumnEncoder, cells: Floats) -> Regressor:
        """Levels too rare to be stored are one more level."""
        column, coding = encoder.column, encoder.coding
        if column.levels:
            return cls(cells, len(column.levels) + (len(column.levels) in encoder.distinct), is_ordered=False)
        return cls(coding.as_parent(coding.states(cells)), len(coding.levels), column.kind == "number")

    @property
    def is_line(self) -> bool:
        return self.is_ordered or self.levels == 2

    @property
    def plain_terms(self) -> int:
        return 1 if self.is_line else min(self.levels, MAX_LEVELS)

    @property
    def encoder(self) -> ColumnEncoder:
        levels = () if self.is_line else tuple(map(str, range(self.levels)))
        return ColumnEncoder(
            Column(name="", kind="category" if levels else "number", levels=levels), self.values
        )

    def take(self, rows: Rows) -> Regressor:
        return self._replace(values=self.values[rows])


class TermGroup(NamedTuple):
    """Terms that share a prior. To get in they must gain `penalty` in log evidence, if they have one."""

    terms: list[int]
    penalty: float | None = None
    is_free: bool = False  # whether to leave them unshrunk
    prior_share: float = 1  # of the usual variance


@dataclass(frozen=True)
class Basis:
    """Factors are a constant, the inputs, and hats, max(0, 1 − |mix · x|). A term is a product of two.

    A hat on a number is part of a curve, and one on levels is an indicator. Term 0 is the constant.
    """

    mix: Floats  # [hats, 1 + inputs]
    left: Rows
    right: Rows
    groups: Sequence[TermGroup] = ()

    def __call__(self, inputs: Sequence[Floats], rows: int) -> np.ndarray:
        """[terms, n]"""
        x = np.vstack([np.ones(rows), *inputs], dtype=np.float32)
        factors = np.vstack([x, (1 - np.abs(self.mix.astype(np.float32) @ x)).clip(0)])
        left, right = factors[self.left], factors[self.right]
        return np.asarray(left * right)

    def only(self, terms: Rows) -> Basis:
        ends = np.array([self.left[terms], self.right[terms]])
        plain = self.mix.shape[1]
        kept = np.union1d(np.arange(plain), ends)
        left, right = np.searchsorted(kept, ends)
        return Basis(self.mix[kept[plain:] - plain], left, right)


class BasisBuilder:
    def __init__(self, inputs: Sequence[Regressor]) -> None:
        self._inputs = inputs
        self._hats = list[Floats]()
        self._terms = {(0, 0): 0}
        self._groups = list[TermGroup]()
        # For each input, the factors of its plain effect, and of its bends.
        self._plain = dict[int, list[int]]()
        self._bends = dict[int, list[int]]()

    def basis(self) -> Basis:
        left, right = np.array(list(self._terms)).T
        return Basis(np.reshape(self._hats, (-1, 1 + len(self._inputs))), left, right, self._groups)

    def add_effects(self, ranked: Sequence[int]) -> None:
        """Of these inputs, the most telling first: each alone, and the first few in pairs."""
        self.add([(1 + index, 0) for index in ranked if self._inputs[index].is_line])
        self.add_separately([index for index in ranked if not self._inputs[index].is_line])
        self.add_curves_and_pairs(ranked)

    def add_separately(self, indices: Sequence[int], prior_share: float = 1) -> None:
        for index in indices:
            self.add([(factor, 0) for factor in self.plain(index)], prior_share=prior_share)

    def add_curves_and_pairs(self, ranked: Sequence[int]) -> None:
        for index in ranked[:_MAX_CURVED]:
            self.add_curve(index, [0], _CURVE_PENALTY)
        pairs = list(combinations(ranked[:_MAX_PAIRED], 2))
        for a, b in pairs:
            factors = (self.plain(index)[:_MAX_PAIRED_LEVELS] for index in (a, b))
            self.add(list(product(*factors)), _CURVE_PENALTY + math.log(len(pairs)) / 2)

    def add_curve(self, index: int, times: Sequence[int], penalty: float) -> None:
        if not self._inputs[index].levels and times == [0]:
            self.add([(1 + index, 1 + index)], penalty)
        self.add(list(product(self.bends(index), times)), penalty)

    def add_table(self, ranked: Sequence[int]) -> None:
        """An indicator for each common combination of the discrete inputs' levels."""
        mix = np.zeros(1 + len(self._inputs))
        size = 1
        for index in ranked:
            if 0 < self._inputs[index].levels <= _MAX_CODES / size:
                mix[1 + index] = size
                size = size * self._inputs[index].levels
        if np.count_nonzero(mix) > 1:
            codes = mix[1:] @ [regressor.values for regressor in self._inputs]
            self.add([(factor, 0) for factor in self._indicators(mix, codes, _MAX_TABLE_CELLS)], penalty=0)

    def add(
        self,
        pairs: Sequence[tuple[int, ...]],
        penalty: float | None = None,
        is_free: bool = False,
        prior_share: float = 1,
    ) -> None:
        """A group of products of two factors."""
        if pairs:
            terms = [self._terms.setdefault((a, b), len(self._terms)) for a, b in pairs]
            self._groups.append(TermGroup(terms, penalty, is_free, prior_share))

    def plain(self, index: int) -> list[int]:
        return [1 + index] if self._inputs[index].is_line else self.levels(index)

    def levels(self, index: int) -> list[int]:
        """Indicators, the commonest first."""
        if index not in self._plain:
            self._plain[index] = self._indicators(
                self._selector(index), self._inputs[index].values, MAX_LEVELS
            )
        return self._plain[index]

    def bends(self, index: int) -> list[int]:
        regressor = self._inputs[index]
        if regressor.levels:
            return self.levels(index) if regressor.is_ordered and regressor.levels > 2 else []
        if index not in self._bends:
            knots = np.unique(np.round(np.quantile(regressor.values, _KNOT_SHARES) * _KNOT_GRID)) / _KNOT_GRID
            gaps = np.diff(knots, prepend=knots[0] - 1 / _KNOT_GRID, append=knots[-1] + 1 / _KNOT_GRID)
            widths = 2 * np.maximum(gaps[1:], gaps[:-1])
            self._bends[index] = [
                self._hat(self._selector(index), knot, width)
                for knot, width in zip(knots, widths, strict=True)
            ]
        return self._bends[index]

    def _selector(self, index: int) -> Floats:
        return np.asarray(np.eye(1, 1 + len(self._inputs), 1 + index)[0])

    def _indicators(self, mix: Floats, codes: Floats, most: int) -> list[int]:
        distinct, counts = np.unique(codes, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:most]
        return [self._hat(mix, distinct[k], 1) for k in commonest if counts[k] >= MIN_PATIENTS]

    def _hat(self, mix: Floats, centre: float, width: float) -> int:
        self._hats.append(np.concatenate([[-centre], mix[1:]]) / width)
        return len(self._inputs) + len(self._hats)


def by_relevance(inputs: Sequence[Regressor], *targets: Floats) -> list[int]:
    """The inputs' indices, by how much of any target their levels or quintiles explain."""

    def explained(regressor: Regressor) -> float:
        bins = (
            regressor.values.astype(int)
            if regressor.levels
            else np.searchsorted([-1, -0.3, 0.3, 1], regressor.values)
        )
        counts = np.bincount(bins)
        shares = (
            np.sum(np.bincount(bins, t - t.mean()) ** 2 / counts.clip(1)) / (t.var() or 1) for t in targets
        )
        return float(max(shares)) - np.count_nonzero(counts)

    return sorted(range(len(inputs)), key=lambda index: -explained(inputs[index]))
