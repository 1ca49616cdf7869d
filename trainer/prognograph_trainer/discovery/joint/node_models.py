"""Build each node's score: first an additive one, then a finer one over its neighbourhood."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.pdag import bitset, members_of
from prognograph_trainer.discovery.constraints import Constraints
from prognograph_trainer.discovery.joint.discrete_score import DiscreteScore
from prognograph_trainer.discovery.joint.term_score import Penalties, TermScore, TermSet
from prognograph_trainer.discovery.order_search import NodeScore
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.statistics.sampling import subsample
from prognograph_trainer.workers import Heartbeat

# Keeps an exact relation, such as a level that another column decides, from scoring infinity.
_RIDGE = 1e-4
_MAX_UNSCREENED_NODES = 50
_MAX_CORRELATED = 12
_MAX_INTERACTING = 6
_MAX_ROWS_FOR_PAIRS = 2000
_PAIR_LEVEL = 0.001  # over all of a node's pairs


class Moments(NamedTuple):
    rows: int
    sums: Floats  # [k]
    products: Floats  # [k, k]

    @classmethod
    def of(cls, series: Floats) -> Moments:
        """series: [k, n]"""
        return cls(series.shape[1], series.sum(1), series @ series.T)

    def on(self, series: Floats, kept: NDArray[np.bool_]) -> Moments:
        """The same series' moments on some rows. Few are missing as a rule, so those are taken away."""
        gone = Moments.of(series.compress(~kept, 1))
        return Moments(self.rows - gone.rows, self.sums - gone.sums, self.products - gone.products)

    def correlations(self) -> Floats:
        """[k, k], positive definite. A series that does not vary correlates with nothing."""
        gram = self.products - np.outer(self.sums, self.sums) / max(self.rows, 1)
        varies = np.diagonal(gram) > 1e-6
        scale = varies / np.sqrt(np.where(varies, np.diagonal(gram), 1))
        return np.asarray(gram * np.outer(scale, scale) + _RIDGE * np.eye(len(gram)))


class NodeModel(NamedTuple):
    score: NodeScore
    regression: TermScore  # the same score, or the least squares behind it
    series: list[Floats]  # for each of the regression's terms, [n]


class _Term(NamedTuple):
    owners: int
    parameters: int
    series: Floats


class NodeModels:
    def __init__(self, variables: Sequence[Variable], constraints: Constraints) -> None:
        self.variables = variables
        self.allowed, self.required = constraints.allowed_sets, constraints.required_sets
        self.penalties = [Penalties.of(variable, len(variables)) for variable in variables]

    def additive(self, heartbeat: Heartbeat) -> list[NodeModel]:
        """Each node is scored on the rows where it is observed. Nodes with the same rows share a matrix."""
        if len(self.variables) > _MAX_UNSCREENED_NODES:
            return [
                self._model(node, candidates) for node, candidates in enumerate(self._screened(heartbeat))
            ]
        sharing: dict[bytes, list[int]] = {}
        for node, variable in enumerate(self.variables):
            sharing.setdefault(variable.observed.tobytes(), []).append(node)
        return self._on_one_matrix(list(sharing.values()), heartbeat)

    def rough(self, heartbeat: Heartbeat) -> list[NodeModel]:
        """Every node on all rows, with a blank at its column's mean, so that one matrix serves them all."""
        return self._on_one_matrix([list(range(len(self.variables)))], heartbeat, every_row=True)

    def finer(self, node: int, rough: Floats) -> NodeModel:
        """Over the node's Markov blanket in `rough`: products of neighbours, and exact likelihoods."""
        child = self.variables[node]
        nearness = rough[node] + rough[:, node]
        blanket = bitset(np.flatnonzero(nearness + rough @ rough[node])) & self.allowed[node]
        nearest = [
            other for other in np.argsort(-nearness).tolist() if nearness[other] and blanket >> other & 1
        ]
        found = products_of(self.variables, nearest)
        if pair := self._hidden_pair(node, nearest, found):
            found += products_of(self.variables, pair)
            blanket |= bitset(pair)
        # A product pays double, for being picked from so many.
        products = [_Term(owners, 2, series) for owners, series in found]
        model = self._model(node, blanket, products)
        if not child.is_discrete:
            return model
        exact = DiscreteScore(node, self.variables, model.regression, model.series, self.penalties[node])
        return model._replace(score=exact)

    def _hidden_pair(self, node: int, nearest: list[int], products: list[tuple[int, Floats]]) -> list[int]:
        """Two columns whose product explains what the node's neighbours leave, though neither may alone."""
        child = self.variables[node]
        others = [other for other in members_of(self.allowed[node]) if not self.variables[other].is_category]
        if not 2 <= len(others) <= _MAX_UNSCREENED_NODES or not len(child.targets):
            return []
        rows = subsample(np.flatnonzero(child.observed), _MAX_ROWS_FOR_PAIRS)
        known = [term for other in nearest for term in self.variables[other].smooth_terms]
        known += [series for _, series in products]
        design = np.array([np.ones(len(rows)), *(series[rows] for series in known)])
        target = child.targets[0, rows]
        slopes = np.linalg.solve(design @ design.T + _RIDGE * np.eye(len(design)), design @ target)
        factors = self._factors[others][:, rows]
        weighted = factors * (target - slopes @ design).astype(np.float32)
        # Score tests of every pair at once.
        chi_squares = np.triu((weighted @ factors.T) ** 2 / (weighted**2 @ factors.T**2 + 1e-9), 1)
        if chdtrc(1, chi_squares.max()) > _PAIR_LEVEL / math.comb(len(others), 2):
            return []
        return [others[index] for index in np.unravel_index(chi_squares.argmax(), chi_squares.shape)]

    @cached_property
    def _factors(self) -> NDArray[np.float32]:
        return np.array([_factor(variable) for variable in self.variables], np.float32)

    def _screened(self, heartbeat: Heartbeat) -> list[int]:
        """Each node's candidates: those that predict it, that it predicts, or that correlate most."""
        nodes = list(range(len(self.variables)))
        models = dict(enumerate(self._on_one_matrix([nodes], heartbeat, every_row=True, is_free=True)))
        near = np.zeros((len(nodes), len(nodes)), bool)
        for node in nodes:
            heartbeat()
            regression = models.pop(node).regression
            near[node, members_of(regression.best(regression.allowed).parents)] = True
            near[node, members_of(regression.best(self.allowed[node]).parents)] = True
            near[node, regression.most_correlated(self.allowed[node], _MAX_CORRELATED)] = True
        near |= near.T
        return [
            bitset(np.flatnonzero(near[node])) & self.allowed[node] | self.required[node] for node in nodes
        ]

    def _on_one_matrix(
        self, groups: list[list[int]], heartbeat: Heartbeat, every_row: bool = False, is_free: bool = False
    ) -> list[NodeModel]:
        """A group's nodes are observed in the same rows. A free search has no constraint."""
        series = [term for variable in self.variables for term in variable.smooth_terms]
        terms = TermSet(
            [1 << node for node, variable in enumerate(self.variables) for _ in variable.smooth_terms]
        )
        firsts = len(series) + np.cumsum([0, *(len(variable.targets) for variable in self.variables)])
        whole = np.vstack([*series, *(variable.targets for variable in self.variables)])
        moments = Moments.of(whole)
        models = {}
        for nodes in groups:
            heartbeat()
            gram = (
                moments if every_row else moments.on(whole, self.variables[nodes[0]].observed)
            ).correlations()
            for node in nodes:
                allowed = ~(1 << node) if is_free else self.allowed[node]
                regression = self._regression(node, gram, terms, int(firsts[node]), allowed)
                models[node] = NodeModel(regression, regression, series)
        return [models[node] for node in sorted(models)]

    def _model(self, node: int, candidates: int, products: Sequence[_Term] = ()) -> NodeModel:
        child = self.variables[node]
        terms = [
            *products,
            *(
                _Term(1 << other, 1, term)
                for other in members_of(candidates)
                for term in self.variables[other].smooth_terms
            ),
        ]
        series = [term.series for term in terms]
        described = TermSet([term.owners for term in terms], [term.parameters for term in terms])
        whole = np.vstack([*series, child.targets])
        gram = Moments.of(whole if child.observed.all() else whole.compress(child.observed, 1)).correlations()
        regression = self._regression(node, gram, described, len(series), candidates)
        return NodeModel(regression, regression, series)

    def _regression(
        self, node: int, gram: Floats, terms: TermSet, first_target: int, allowed: int
    ) -> TermScore:
        child = self.variables[node]
        targets = range(first_target, first_target + len(child.targets))
        return TermScore(
            gram,
            terms,
            targets,
            int(child.observed.sum()),
            self.penalties[node],
            allowed,
            self.required[node],
        )


def _factor(variable: Variable) -> Floats:
    """With its tails drawn in, or a product would be all outliers."""
    value = variable.value if len(variable.smooth_terms) else np.zeros(len(variable.observed))
    return value / np.sqrt(1 + value**2 / 2)


def products_of(variables: Sequence[Variable], neighbours: list[int]) -> list[tuple[int, Floats]]:
    """Interactions of up to third order among the nearest numbers, each with the set that it needs."""
    chosen = [node for node in neighbours if not variables[node].is_category][:_MAX_INTERACTING]
    z = {node: _factor(variables[node]) for node in chosen}
    groups = [*combinations(chosen, 2), *combinations(chosen, 3)]
    products = [(bitset(group), np.prod([z[node] for node in group], axis=0)) for group in groups]
    bent = {node: z[node] ** 2 - np.mean(z[node] ** 2) for node in chosen if not variables[node].is_discrete}
    return products + [(bitset([a, b]), bent[a] * z[b]) for a in bent for b in chosen if a != b]
