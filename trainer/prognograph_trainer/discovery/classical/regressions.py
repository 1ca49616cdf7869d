"""Dependence by least squares: partial correlation, and Wilks's Λ where there are categories."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.discovery.classical.queries import (
    NO_NODE,
    Dependence,
    Observed,
    Queries,
    in_chunks,
    matching_groups,
)
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.statistics.sampling import Rows

_WORTH_SHARING = 4
_RIDGE = 1e-8  # for each row, so that an exact relation can still be factorised


class Regressions:
    def __init__(self, variables: Sequence[Variable]) -> None:
        self._observed = Observed(variables)
        self._terms = np.vstack(
            [np.ones(len(variables[0].observed)), *(variable.linear_terms for variable in variables)]
        )
        self._gram = self._terms @ self._terms.T
        self.widths = np.array([*(len(variable.linear_terms) for variable in variables), 0])
        self._firsts = np.cumsum([1, *self.widths[:-1]])

    def deviances(self, queries: Queries, roughly: bool = False) -> Dependence:
        """Twice the log likelihood that the two nodes gain from each other.

        With blanks, the exact figure takes a pass over the rows, and a rough one does not.
        """
        widths = self.widths[queries]
        logs, rows = np.empty((2, len(queries)))
        for sharing, gram in self._grams(queries, roughly):
            sizes = widths[sharing].sum(axis=1) + 1
            for group in matching_groups(sizes, widths[sharing, 0], widths[sharing, 1]):
                size = sizes[group[0]]
                for indices in in_chunks(
                    sharing[group], size * (self._terms.shape[1] if gram is None else size)
                ):
                    terms = self._terms_of(queries[indices])
                    if gram is None:
                        kept = self._terms[terms]
                        kept *= self._observed.rows(queries[indices])[:, None]
                    grams = kept @ kept.mT if gram is None else gram[terms[:, :, None], terms[:, None]]
                    logs[indices] = _log_ratios(grams, *widths[indices[0], :2])
                    rows[indices] = (
                        self._observed.counts(queries[indices])
                        if roughly and gram is not self._gram
                        else grams[:, 0, 0]
                    )
        return Dependence(rows * logs, (widths[:, 0] * widths[:, 1]).astype(float), rows)

    def _grams(self, queries: Queries, roughly: bool) -> Iterator[tuple[Rows, Floats | None]]:
        """Queries that can share a Gram matrix, with it. Those with None need their own."""
        has_blanks = self._observed.has_blanks(queries)
        yield np.flatnonzero(~has_blanks), self._gram
        if not len(indices := np.flatnonzero(has_blanks)):
            return
        if roughly:
            yield indices, self._pairwise
            return
        blanks = self._observed.blank_nodes(queries[indices])
        alone = [indices[:0]]
        for group in matching_groups(*blanks.T):
            if len(group) < _WORTH_SHARING:
                alone.append(indices[group])
                continue
            terms = self._terms_of(np.unique(queries[indices[group]])[None])[0]
            gram = np.empty_like(self._gram)
            kept = self._terms[terms].compress(self._observed.rows(blanks[group[:1]])[0], axis=1)
            gram[np.ix_(terms, terms)] = kept @ kept.T
            yield indices[group], gram
        yield np.concatenate(alone), None

    @cached_property
    def _pairwise(self) -> Floats:
        """A Gram matrix from each pair's own rows, made positive semidefinite."""
        seen = self._observed.rows(
            np.repeat([NO_NODE, *range(len(self.widths) - 1)], [1, *self.widths[:-1]])[:, None]
        ).astype(np.float32)
        counts = (seen @ seen.T).clip(1)
        centred = (self._terms - (self._gram[0] / counts[0])[:, None]) * seen
        centred[0] = 1
        sizes, axes = np.linalg.eigh(centred @ centred.T / counts)
        return np.asarray(axes * sizes.clip(0) @ axes.T)

    def _terms_of(self, queries: Queries) -> Queries:
        """[m, k] a constant, the given nodes' terms, the second node's, and the first's."""
        nodes = queries[:, ::-1].ravel()
        widths = self.widths[nodes]
        terms = np.repeat(self._firsts[nodes] + widths - widths.cumsum(), widths) + np.arange(widths.sum())
        return np.column_stack([np.zeros(len(queries), np.intp), terms.reshape(len(queries), -1)])


def _log_ratios(grams: Floats, first: int, second: int) -> Floats:
    """How much the second node shrinks the log determinant of what is left of the first."""
    factors = np.linalg.cholesky(grams + _RIDGE * (grams[:, :1, :1] + 1) * np.eye(grams.shape[1]))
    block = factors[:, -first:, -first - second :]
    before = np.log((block[:, 0] ** 2).sum(axis=1)) if first == 1 else np.linalg.slogdet(block @ block.mT)[1]
    after = 2 * np.log(block[:, :, second:].diagonal(axis1=1, axis2=2)).sum(axis=1)
    return np.asarray(before - after).clip(0)
