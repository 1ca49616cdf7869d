"""Columns that the rows show to be worked out from others: sums, products, bands and groupings."""

from collections.abc import Iterator, Mapping, Sequence

import networkx as nx
import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.timing.assumptions import Stage
from prognograph_trainer.cohort.timing.stages import names_derived
from prognograph_trainer.cohort.timing.visits import Mark
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.sampling import subsample

_MAX_ROWS = 2000
_MIN_ROWS = 30
_MAX_PARTS = 30
_MAX_BANDS = 12
_MIN_BAND_ROWS = 10
# The share of variance that a formula may leave: for rounding if the name suggests one, and otherwise none.
_ROUNDED, _EXACT = 0.004, 1e-4
_MAX_ROUNDED_PARTS = 4  # more columns than this come that close by mere likeness
_TYPOS = 0.02


def computed_columns(
    encoders: Sequence[ColumnEncoder], cells: Floats, stages: Mapping[str, Stage], marks: Mapping[str, Mark]
) -> dict[str, tuple[str, ...]]:
    """Each with its parts. cells: [rows, columns]"""
    order = sorted(range(len(encoders)), key=lambda index: encoders[index].column.name)
    encoders = [encoders[index] for index in order]
    names = [encoder.column.name for encoder in encoders]
    sampled = cells[subsample(np.arange(len(cells)), _MAX_ROWS)].T[order]
    columns = np.array([e.column.blank_unseen(values) for e, values in zip(encoders, sampled, strict=True)])
    is_derived = [names_derived(marks[name].stem) for name in names]
    is_measured = [stages[name] != Stage.UNKNOWN for name in names]
    dependencies: nx.DiGraph[str] = nx.empty_graph(names, nx.DiGraph)
    found: dict[str, tuple[str, ...]] = {}
    for whole, indices in (
        *_groupings(encoders, columns),
        *_formulas(encoders, columns, is_derived, is_measured),
    ):
        name, parts = names[whole], tuple(names[index] for index in indices)
        # Sex can be read off a count of pregnancies, and death off its cause, but neither comes from them.
        is_backwards = stages[name] in (Stage.EXOGENOUS, Stage.DEATH) and any(
            stages[part] != Stage.EXOGENOUS for part in parts
        )
        # A treatment can be read off a grade of "not assessed" too.
        is_backwards |= (is_measured[whole] and not is_derived[whole]) and not any(
            is_measured[index] or marks[name].stem in marks[names[index]].stem for index in indices
        )
        if not (is_backwards or name in found or nx.descendants(dependencies, name).intersection(parts)):
            found[name] = parts
            dependencies.add_edges_from((part, name) for part in parts)
    return found


def _groupings(encoders: Sequence[ColumnEncoder], columns: Floats) -> Iterator[tuple[int, list[int]]]:
    """Bands of a number, and unions of a category's levels. The finest column comes first as the part."""
    sizes = np.array([len(encoder.distinct) for encoder in encoders])
    coarse = np.flatnonzero(sizes <= _MAX_BANDS)
    for part in np.argsort(-sizes, kind="stable").tolist():
        rows = np.argsort(columns[part])[: np.count_nonzero(~np.isnan(columns[part]))]
        is_number = not encoders[part].column.levels
        # Neighbours in that order rule out nearly every column at once.
        changes = np.abs(np.diff(columns[np.ix_(coarse, rows)], axis=1)) > 0
        may_be = ~changes[:, np.diff(columns[part, rows]) == 0].any(axis=1) & (sizes[coarse] <= sizes[part])
        may_be &= changes.sum(axis=1) < (sizes[coarse] if is_number else np.inf)
        for whole in coarse[may_be & (coarse != part)].tolist():
            both = rows[~np.isnan(columns[whole, rows])]
            counts = np.unique(columns[whole, both], return_counts=True)[1]
            steps = np.diff(columns[whole, both]) != 0
            finer_steps = np.diff(columns[part, both]) != 0
            is_function = not np.any(steps & ~finer_steps)
            is_common = np.sum(counts >= _MIN_BAND_ROWS) > 1 and 2 * len(both) > np.sum(
                ~np.isnan(columns[whole])
            )
            if (
                is_function
                and is_common
                and (not is_number or steps.sum() < len(counts) <= finer_steps.sum())
            ):
                yield whole, [part]


def _formulas(
    encoders: Sequence[ColumnEncoder],
    columns: Floats,
    is_derived: Sequence[bool],
    is_measured: Sequence[bool],
) -> Iterator[tuple[int, list[int]]]:
    """Sums, and products as sums of logarithms.

    A formula can be solved for any of its columns, so the computed one must stand out: by its name, as the
    plain sum of three or more, or as the only one that is no known measurement.
    """
    usable = np.flatnonzero([len(encoder.column.levels) <= 2 for encoder in encoders])
    is_positive = np.array([encoder.distinct[:1].sum() > 0 for encoder in encoders])[:, None]
    logarithms = np.where(is_positive, np.log(np.where(is_positive, columns, 1)), columns)
    plain = [index for index in usable.tolist() if not is_derived[index]]
    for scale in (columns, logarithms):
        finder = _FormulaFinder(scale)
        for whole in finder.well_explained(usable):
            if len(encoders[whole].distinct) <= 2:
                continue
            if is_derived[whole]:
                # A total's parts may be scores themselves, and then they all add to it.
                found = finder.find(whole, plain, _ROUNDED)
                among_scores = found or finder.find(whole, usable.tolist(), _EXACT)
                if found or (len(among_scores) > 1 and min(among_scores.values()) > 0):
                    yield whole, sorted(among_scores)
            elif not is_measured[whole] and len(found := finder.find(whole, plain, _EXACT)) > 1:
                is_sum = len(found) > 2 and np.allclose(list(found.values()), 1, atol=0.01)
                if is_sum or all(is_measured[part] for part in found):
                    yield whole, sorted(found)


class _FormulaFinder:
    """Forward selection. Parts are chosen with blanks at the mean, and judged on the complete rows."""

    def __init__(self, columns: Floats) -> None:
        self._columns = columns
        self._observed = ~np.isnan(columns)
        means = np.nansum(columns, axis=1) / self._observed.sum(axis=1).clip(1)
        deviations: Floats = columns - means[:, None]
        centred = np.nan_to_num(deviations)
        self._standard = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-30)

    def well_explained(self, among: np.ndarray) -> list[int]:
        gram = self._standard[among] @ self._standard[among].T
        inflation = np.diagonal(np.linalg.inv(gram + 1e-6 * np.eye(len(gram))))
        return list(map(int, among[inflation > 2]))

    def find(self, whole: int, candidates: Sequence[int], tolerance: float) -> dict[int, float]:
        """Each part's coefficient, or nothing if no formula fits."""
        others = [index for index in candidates if index != whole]
        left = self._standard[[*others, whole]][:, self._observed[whole]]
        gram = left @ left.T
        parts: list[int] = []
        while len(parts) < min(_MAX_PARTS, len(others)):
            gains = gram[-1, :-1] ** 2 / (np.diagonal(gram)[:-1] + 1e-9)
            best = int(gains.argmax())
            if gains[best] <= 0.03 * gram[-1, -1] or gram[-1, -1] < 1e-8:
                break
            parts.append(others[best])
            gram = gram - np.outer(gram[best], gram[best]) / gram[best, best]
        unexplained = self._fit(whole, parts)[0]
        if unexplained > tolerance:
            return {}
        for part in parts[::-1]:
            fewer = [other for other in parts if other != part]
            if self._fit(whole, fewer)[0] < 2 * unexplained + 1e-9:
                parts = fewer
        if len(parts) > _MAX_ROUNDED_PARTS and unexplained > _EXACT:
            return {}
        return dict(zip(parts, self._fit(whole, parts)[1].tolist(), strict=True))

    def _fit(self, whole: int, parts: list[int]) -> tuple[float, Floats]:
        """The share of the variance that is left, but for the worst few rows, and the coefficients."""
        block = self._columns[[whole, *parts]][:, self._observed[[whole, *parts]].all(axis=0)]
        if not parts or block.shape[1] < _MIN_ROWS + 3 * len(parts):
            return 1, np.zeros(len(parts))
        kept = block
        for _ in range(2):
            centre = kept.mean(axis=1, keepdims=True)
            slopes = np.linalg.lstsq((kept - centre)[1:].T, (kept - centre)[0])[0]
            errors = np.abs(np.append(1, -slopes) @ (block - centre))
            is_kept = errors <= np.quantile(errors, 1 - _TYPOS)
            kept = block[:, is_kept]
        return float(np.mean(errors[is_kept] ** 2) / kept[0].var()) if kept[0].var() else 1, slopes
