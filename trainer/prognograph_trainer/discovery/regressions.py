"""Dependence by least squares: partial correlation, and Wilks's Λ where there are categories."""

from collections.abc import Sequence

import numpy as np

from prognograph_core.cells import Floats
from prognograph_trainer.discovery.columns import Dependence, Observed, Queries, Series, alike, in_chunks

_RIDGE = 1e-8  # for each row, so that an exact relation can still be factorised


class Regressions:
    def __init__(self, series: Sequence[Series]) -> None:
        self._observed = Observed(series)
        self._terms = np.vstack([np.ones(len(series[0].observed)), *(own.terms for own in series)])
        self._gram = self._terms @ self._terms.T
        self.widths = np.array([*(len(own.terms) for own in series), 0])
        self._firsts = np.cumsum([1, *self.widths[:-1]])

    def deviances(self, queries: Queries) -> Dependence:
        """Twice the log likelihood that the two nodes gain from each other."""
        widths, has_blanks = self.widths[queries], self._observed.has_blanks(queries)
        sizes, (logs, rows) = widths.sum(axis=1), np.empty((2, len(queries)))
        for group in alike(sizes, widths[:, 0], widths[:, 1], has_blanks):
            one, size = group[0], sizes[group[0]] + 1
            for places in in_chunks(group, size * (self._terms.shape[1] if has_blanks[one] else size)):
                grams = self._grams(queries[places], has_blanks[one])
                rows[places], logs[places] = grams[:, 0, 0], _log_ratios(grams, *widths[one, :2])
        return Dependence(rows * logs, (widths[:, 0] * widths[:, 1]).astype(float), rows)

    def _grams(self, queries: Queries, has_blanks: bool) -> Floats:
        """[m, k, k] of a constant, the given nodes' terms, the second node's, and the first's."""
        nodes = queries[:, ::-1].ravel()
        widths = self.widths[nodes]
        terms = np.repeat(self._firsts[nodes] + widths - widths.cumsum(), widths) + np.arange(widths.sum())
        terms = np.column_stack([np.zeros(len(queries), np.intp), terms.reshape(len(queries), -1)])
        if not has_blanks:
            return np.asarray(self._gram[terms[:, :, None], terms[:, None]])
        kept = self._terms[terms]
        kept *= self._observed.rows(queries)[:, None]
        return np.asarray(kept @ kept.mT)


def _log_ratios(grams: Floats, first: int, second: int) -> Floats:
    """How much the second node shrinks the log determinant of what is left of the first."""
    factors = np.linalg.cholesky(grams + _RIDGE * (grams[:, :1, :1] + 1) * np.eye(grams.shape[1]))
    own = factors[:, -first:, -first - second :]
    before = np.log((own[:, 0] ** 2).sum(axis=1)) if first == 1 else np.linalg.slogdet(own @ own.mT)[1]
    return np.asarray(before - 2 * np.log(own[:, :, second:].diagonal(axis1=1, axis2=2)).sum(axis=1)).clip(0)
