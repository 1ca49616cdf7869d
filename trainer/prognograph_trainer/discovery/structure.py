"""Learn a graph: a quick search over orders, then a second one on finer models of each node."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from prognograph_core.cells import Floats
from prognograph_trainer.discovery.discrete_score import DiscreteScore
from prognograph_trainer.discovery.knowledge import Constraints
from prognograph_trainer.discovery.order_search import OrderSearch
from prognograph_trainer.discovery.ridges import Ridge, RidgeFinder
from prognograph_trainer.discovery.sample import Variable
from prognograph_trainer.discovery.score import Family, NodeScore, mask_of
from prognograph_trainer.discovery.term_score import Prices, TermScore, TermSet, correlations

_MOST_INTERACTING = 6
# A required edge is in the graph, and in the model, even if the data give it no weight.
_LEAST_STRENGTH = 0.01


@dataclass(frozen=True)
class Structure:
    strengths: Floats  # [d, d] partial correlations, row causing column; 0 where there is no edge
    ridges: dict[int, list[Ridge]]  # those in use, by child
    unexplained: dict[int, float]  # the share of a refined node's variance that its parents leave


class StructureLearner:
    def __init__(
        self, variables: Sequence[Variable], constraints: Constraints, heartbeat: Callable[[], None]
    ) -> None:
        self._variables, self._heartbeat = variables, heartbeat
        self._allowed = [mask_of(np.flatnonzero(column)) for column in constraints.allowed.T]
        self._required = [mask_of(np.flatnonzero(column)) for column in constraints.required.T]
        self._prices = [Prices.of(int(variable.observed.sum()), len(variables)) for variable in variables]
        self._series = np.concatenate([variable.terms for variable in variables])
        self._terms = TermSet([1 << node for node, variable in enumerate(variables) for _ in variable.terms])
        self._additive = self._additive_scores()

    def learn(
        self, beams: Mapping[int, int], restarts: int, generator: np.random.Generator, shuffled: bool = False
    ) -> Structure:
        """Nodes with a beam for ridges get finer models. A `shuffled` start breaks ties at random."""
        start = generator.permutation(len(self._variables)).tolist() if shuffled else self._natural_order()
        search = OrderSearch(self._additive, self._required, self._heartbeat)
        order = search.best_order(start, restarts // 3 if beams else restarts, generator)
        families = search.families(order)
        rough = self._strengths(families)
        if not beams:
            return Structure(rough, {}, {})

        finder = RidgeFinder(self._variables)
        scores: list[NodeScore] = list(self._additive)
        ridges: dict[int, list[Ridge]] = {}
        regressions = list(self._additive)
        for node, beam in beams.items():
            self._heartbeat()
            known = self._series[list(families[node].terms)]
            ridges[node] = finder.find(node, self._allowed[node], known, self._prices[node], beam)
            scores[node], regressions[node] = self._finer_score(node, rough, ridges[node])
        search = OrderSearch(scores, self._required, self._heartbeat)
        families = search.families(search.best_order(order, restarts, generator))
        used = {
            node: [r for term, r in enumerate(found) if term in families[node].terms]
            for node, found in ridges.items()
        }
        unexplained = {node: regressions[node].unexplained(families[node].terms) for node in beams}
        return Structure(self._strengths(families, regressions), used, unexplained)

    def _natural_order(self) -> list[int]:
        """The best explained go last. This depends on the data, and not on names, units or column order."""

        def key(node: int) -> tuple[float, float]:
            explained = self._additive[node].best(self._allowed[node]).score
            return round(explained, 1), float(np.sum(self._variables[node].value ** 4))

        return sorted(range(len(self._variables)), key=key)

    def _additive_scores(self) -> list[TermScore]:
        """Each node is scored on the rows where it is observed. Nodes with the same rows share a matrix."""
        sharing: dict[bytes, list[int]] = {}
        for node, variable in enumerate(self._variables):
            sharing.setdefault(variable.observed.tobytes(), []).append(node)
        scores = {}
        for nodes in sharing.values():
            self._heartbeat()
            series = np.concatenate([self._series, *(self._variables[node].targets for node in nodes)])
            gram, first = correlations(series[:, self._variables[nodes[0]].observed]), len(self._series)
            for node in nodes:
                scores[node] = self._term_score(node, gram, self._terms, first, self._allowed[node])
                first += len(self._variables[node].targets)
        return [scores[node] for node in range(len(self._variables))]

    def _finer_score(self, node: int, rough: Floats, ridges: list[Ridge]) -> tuple[NodeScore, TermScore]:
        """Over the node's Markov blanket: ridges, products of neighbours, and exact discrete likelihoods."""
        own, nearness = self._variables[node], rough[node] + rough[:, node]
        blanket = mask_of(np.flatnonzero(nearness + rough @ rough[node]))
        allowed = (blanket | mask_of(p for ridge in ridges for p in ridge.parents)) & self._allowed[node]
        nearest = [p for p in np.argsort(-nearness).tolist() if nearness[p] and allowed >> p & 1]
        products = _products(self._variables, nearest)
        singles = [term for term, owner in enumerate(self._terms.owners) if owner & allowed]
        terms = TermSet(
            [
                *(mask_of(r.parents) for r in ridges),
                *(owners for owners, _ in products),
                *(self._terms.owners[t] for t in singles),
            ],
            [*(ridge.parameters for ridge in ridges), *[2] * len(products), *[1] * len(singles)],
        )
        series = np.vstack(
            [*(r.series for r in ridges), *(p for _, p in products), self._series[singles], own.targets]
        )[:, own.observed]
        regression = self._term_score(node, correlations(series), terms, len(terms.owners), allowed)
        if own.codes is None:
            return regression, regression
        exact = DiscreteScore(
            node, self._variables, regression, series, self._prices[node], allowed, self._required[node]
        )
        return exact, regression

    def _term_score(
        self, node: int, gram: Floats, terms: TermSet, first_target: int, allowed: int
    ) -> TermScore:
        own = self._variables[node]
        targets = range(first_target, first_target + len(own.targets))
        return TermScore(
            gram, terms, targets, int(own.observed.sum()), self._prices[node], allowed, self._required[node]
        )

    def _strengths(self, families: dict[int, Family], regressions: Sequence[TermScore] = ()) -> Floats:
        strengths = np.zeros((len(families), len(families)))
        for node, family in families.items():
            regression = (regressions or self._additive)[node]
            # A table of counts has no terms, so all those of its parents stand in for it.
            terms = family.terms or [
                t for t, owners in enumerate(regression.terms.owners) if not owners & ~family.parents
            ]
            for parent, strength in regression.strengths(terms).items():
                strengths[parent, node] = max(strength, _LEAST_STRENGTH)
        return strengths


def _products(variables: Sequence[Variable], neighbours: list[int]) -> list[tuple[int, Floats]]:
    """Interactions of up to third order among the nearest numbers, each with the set that it needs."""
    chosen = [node for node in neighbours if not variables[node].is_category][:_MOST_INTERACTING]
    z = {node: variables[node].value / np.sqrt(1 + variables[node].value ** 2 / 2) for node in chosen}
    products = [
        (mask_of(nodes), np.prod([z[n] for n in nodes], axis=0))
        for size in (2, 3)
        for nodes in combinations(chosen, size)
    ]
    bent = {node: z[node] ** 2 - np.mean(z[node] ** 2) for node in chosen if variables[node].codes is None}
    return products + [(mask_of([a, b]), bent[a] * z[b]) for a in bent for b in chosen if a != b]
