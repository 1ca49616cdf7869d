"""Find effects of several numbers together that leave little trace in any one of them.

This is projection pursuit with sinusoids, sin(w·z + phase). A beam search over a coarse grid
proposes w, one column at a time, and Gauss-Newton steps on the squared error refine it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.pdag import bitset, members_of
from prognograph_trainer.discovery.joint.term_score import Penalties
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.statistics.sampling import subsample

# Radians for each standard deviation. A frequency between two of these still correlates 0.93 with one.
_FREQUENCIES = np.arange(0.5, 4.5, 0.75)
_MAX_PARENTS = 5
_MAX_SCANNED_ROWS = 2000
_MAX_SCANNED_COLUMNS = 30
_MIN_ROWS = 100
_REFINEMENTS = 8


@dataclass(frozen=True)
class Ridge:
    parents: tuple[int, ...]
    frequencies: Floats
    series: Floats  # [n] its fitted values; 0 where a parent is missing

    @property
    def parameters(self) -> int:
        return len(self.parents) + 2


class RidgeFinder:
    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = variables
        self._numbers = bitset(node for node, variable in enumerate(variables) if not variable.is_discrete)
        self._scanned = subsample(np.arange(len(variables[0].observed)), _MAX_SCANNED_ROWS)
        self._waves = {node: self._waves_of(variables[node]) for node in members_of(self._numbers)}

    def find(
        self, node: int, candidates: int, known: Sequence[Floats], penalties: Penalties, beam: int
    ) -> list[Ridge]:
        """Ridges of the candidates that explain the node beyond the `known` terms.

        A discrete node gets none, as they would only mimic the bend of its logistic curve.
        """
        child = self._variables[node]
        columns = members_of(candidates & self._numbers)
        if child.is_discrete or not columns or child.observed.sum() < _MIN_ROWS:
            return []
        basis = np.linalg.qr(np.vstack([child.observed, *(term * child.observed for term in known)]).T)[0].T
        residual = child.targets[0] - (basis @ child.targets[0]) @ basis
        ridges: dict[tuple[int, ...], Ridge] = {}
        for gain, guess in self._proposals(residual, columns, beam):
            penalty = (len(guess) + 2) * penalties.parameter
            # Refinement can about double what the grid finds.
            if 2 * gain > penalty + len(guess) * penalties.parent and tuple(sorted(guess)) not in ridges:
                ridge = self._refined(dict(sorted(guess.items())), residual, basis, child.observed)
                ridges[ridge.parents] = ridge
        return list(ridges.values())

    def _waves_of(self, variable: Variable) -> np.ndarray:
        """[frequencies, scanned rows], complex"""
        angles = np.outer(_FREQUENCIES, variable.value[self._scanned]).astype(np.float32)
        return np.asarray((np.cos(angles) + 1j * np.sin(angles)) * variable.observed[self._scanned])

    def _proposals(
        self, residual: Floats, columns: list[int], beam: int
    ) -> list[tuple[float, dict[int, float]]]:
        """For each number of parents, the best few {column: frequency}, with the likelihood they gain."""
        scanned = residual[self._scanned]
        signal = (scanned / np.sqrt(np.sum(scanned**2) + 1e-12)).astype(np.float32)
        alone = [np.abs(self._waves[column] @ signal).max() for column in columns]
        columns = [columns[index] for index in np.argsort(alone)[::-1][:_MAX_SCANNED_COLUMNS]]
        rising = np.concatenate([self._waves[column] for column in columns])
        waves = np.concatenate([rising, rising.conj()])
        column_of = np.tile(np.repeat(columns, len(_FREQUENCIES)), 2)
        frequency_of = np.concatenate([sign * np.tile(_FREQUENCIES, len(columns)) for sign in (1, -1)])

        # The beam: each ridge's waves so far, and the signal multiplied by them.
        chosen = np.empty((1, 0), np.intp)
        carried = signal[None].astype(np.complex64)
        parts = np.concatenate([rising.real, rising.imag]).T
        proposals = []
        for size in range(1, min(_MAX_PARENTS, len(columns)) + 1):
            power = _powers(carried, parts)
            if size == 1:
                power[:, len(rising) :] = 0  # w and −w are one ridge
            for earlier in chosen.T:
                power[column_of[earlier, None] == column_of] = 0
            top = _strongest(power.ravel(), len(rising) if size == 1 else beam, repeats=size)
            source, wave = np.divmod(top, len(waves))
            chosen = np.column_stack([chosen[source], wave])
            carried = carried[source] * waves[wave]
            for gain, best in zip(power.ravel()[top[:2]].tolist(), chosen, strict=False):
                guess = dict(zip(column_of[best].tolist(), frequency_of[best].tolist(), strict=True))
                proposals.append((gain * len(residual) / len(scanned), guess))
            if not len(top):
                break
        return proposals

    def _refined(
        self, guess: dict[int, float], residual: Floats, basis: Floats, observed: np.ndarray
    ) -> Ridge:
        z = np.stack([self._variables[parent].value for parent in guess])
        whole = np.all([self._variables[parent].observed for parent in guess], axis=0) & observed
        frequencies = np.array(list(guess.values()))

        def least_squares(series: Floats) -> tuple[Floats, float]:
            """On what the series add to the basis, with which the residual has nothing in common."""
            known, cross = series @ basis.T, series @ residual
            weights = np.linalg.solve(series @ series.T - known @ known.T + 1e-3 * np.eye(len(series)), cross)
            return np.asarray(weights, np.float64), float(weights @ cross)

        best = Ridge(tuple(guess), frequencies, np.zeros_like(residual))
        most = -np.inf
        for _ in range(_REFINEMENTS):
            angles = (frequencies @ z).astype(np.float32)
            waves = np.array([np.sin(angles), np.cos(angles)], np.float64) * whole
            (a, b), explained = least_squares(waves)
            if explained < most * 1.002:
                break
            best = Ridge(best.parents, frequencies, a * waves[0] + b * waves[1])
            most = explained
            slopes = z * (a * waves[1] - b * waves[0])
            frequencies = frequencies + least_squares(np.vstack([waves, slopes]))[0][2:].clip(-0.4, 0.4)
        return best


def _powers(carried: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """[beam, n] complex, [n, cosines and sines] -> [beam, waves and their conjugates], |Σ carried × wave|².

    Four real products serve a frequency and its negative at once.
    """
    rr, ri = np.hsplit(np.ascontiguousarray(carried.real) @ parts, 2)
    ir, ii = np.hsplit(np.ascontiguousarray(carried.imag) @ parts, 2)
    return np.hstack([(rr - ii) ** 2 + (ri + ir) ** 2, (rr + ii) ** 2 + (ir - ri) ** 2])


def _strongest(power: np.ndarray, count: int, repeats: int) -> np.ndarray:
    """The indices of the highest powers. A ridge reached from each of its parts counts once."""
    top = np.argpartition(-power, min(count * repeats, len(power) - 1))[: count * repeats]
    top = top[np.argsort(-power[top])]
    is_new = np.diff(power[top], prepend=np.inf) < -1e-5 * power[top]
    return np.asarray(top[is_new & (power[top] > 0)][:count])
