"""BIC, AIC and BDeu, as what one edge adds to a graph's score."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.pdag import members_of
from prognograph_trainer.discovery.classical.contingency import Contingency, bdeu, deviance
from prognograph_trainer.discovery.classical.queries import Dependence, queries_of
from prognograph_trainer.discovery.classical.regressions import Regressions
from prognograph_trainer.discovery.methods import ScoreName
from prognograph_trainer.discovery.order_search import ParentSet
from prognograph_trainer.discovery.variables import Variable

# A parent, its child, and the set of the child's other parents.
type Addition = tuple[int, int, int]

MIN_GAIN = 1e-6


class EdgeScore:
    """A discrete table is scored on its counts. In any other, a category is a block of indicators.

    Either way an edge gains as much in both directions. With and without it, a family is scored on the same
    rows, so a parent loses nothing by having blanks.
    """

    def __init__(self, variables: Sequence[Variable], name: ScoreName | None) -> None:
        is_discrete = name == "bdeu" or all(variable.is_discrete for variable in variables)
        self._name = name or ("bdeu" if is_discrete else "bic")
        self._known = dict[Addition, float]()
        # BDeu has a prior on graphs too, under which a node has one parent on average.
        self._edge_penalty = math.log(max(len(variables) - 2, 1)) if self._name == "bdeu" else 0
        self._source = Contingency(variables) if is_discrete else Regressions(variables)

    def gains(self, additions: Sequence[Addition]) -> list[float]:
        keys = [(a, b, given) if a < b else (b, a, given) for a, b, given in additions]
        if new := [key for key in dict.fromkeys(keys) if key not in self._known]:
            statistic, dof, rows = self._measured(new, self._name == "bdeu")
            penalty = np.log(rows.clip(2)) / 2 if self._name == "bic" else 1
            gains = statistic / 2 - penalty * dof - self._edge_penalty
            # Rounded, so that equal gains tie exactly.
            self._known.update(zip(new, gains.round(7).tolist(), strict=True))
        return [self._known[key] for key in keys]

    def strengths(self, additions: Sequence[Addition]) -> Floats:
        """The size of a partial correlation that would gain as much likelihood."""
        statistic, _, rows = self._measured(additions, is_bayesian=False)
        return np.asarray(np.sqrt(-np.expm1(-statistic / rows.clip(1))))

    def _measured(self, additions: Sequence[Addition], is_bayesian: bool) -> Dependence:
        sets = {given: members_of(given) for given in {given for _, _, given in additions}}
        queries = queries_of([[a, b, *sets[given]] for a, b, given in additions])
        if isinstance(self._source, Regressions):
            return self._source.deviances(queries)
        return self._source.measured(queries, bdeu if is_bayesian else deviance)


class GrowShrink:
    """An `EdgeScore` for the order search: add the best parent while one pays, then drop any that do not."""

    def __init__(self, score: EdgeScore, node: int, allowed: int, required: int) -> None:
        self._score = score
        self._node = node
        self.allowed = allowed
        self.required = required
        self._paying = cache(self._find_paying)
        self._shrunk = cache(self._shrink)

    def best(self, candidates: int) -> ParentSet:
        parents, total = self.required, 0.0
        while step := next((step for step in self._paying(parents) if candidates >> step[1] & 1), None):
            parents, total = parents | 1 << step[1], total + step[0]
        gained, parents = self._shrunk(parents)
        return ParentSet(total + gained, parents)

    def _find_paying(self, parents: int) -> list[tuple[float, int]]:
        others = members_of(self.allowed & ~parents)
        gains = self._score.gains([(other, self._node, parents) for other in others])
        return sorted((pair for pair in zip(gains, others, strict=True) if pair[0] > MIN_GAIN), reverse=True)

    def _shrink(self, parents: int) -> tuple[float, int]:
        free = members_of(parents & ~self.required)
        gains = self._score.gains([(parent, self._node, parents ^ 1 << parent) for parent in free])
        gain, weakest = min(zip(gains, free, strict=True), default=(0, 0))
        if gain >= 0:
            return 0, parents
        later, fewer = self._shrunk(parents ^ 1 << weakest)
        return later - gain, fewer
