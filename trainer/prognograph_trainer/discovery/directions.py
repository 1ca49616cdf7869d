"""Keep the directions that are settled, and say what each rests on. Every other edge loses its arrow.

A search points every edge somewhere. On patients, where hidden causes and weak links are everywhere, that
choice is a coin's toss, and resamples repeat it. So the data direct an edge only where their model holds.
"""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_core.graphs.edges import Basis, Edge, as_pdag
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.graphs.pdag import Pdag, members_of
from prognograph_trainer.discovery.constraints import KnownOrder
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.model_checks import ModelChecks
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.sampling import subsample

_MAX_ROWS = 5000
_REJECTED = 0.001  # the level of the tests of a column's model
# The columns' mean normal score in the test for omitted causes. Above this, weak links are everywhere.
_MAX_MISFIT = 0.8
# In log likelihood: what turning an edge round must cost, with its neighbours as they are or on its own.
# The first is high because two paths that happen to cancel look like a collider.
_MIN_LOSS, _MIN_LOSS_OF_SHAPE = 30.0, 15.0

_Pair = tuple[int, int]


def with_settled_directions(
    graph: CausalGraph, columns: Sequence[Column], cells: Floats, order: KnownOrder, knowledge: Knowledge
) -> CausalGraph:
    """`columns`, `cells` and `order` follow the graph's nodes. An undirected edge keeps its ends' places."""
    index = {name: index for index, name in enumerate(graph.nodes)}
    forbidden = set(knowledge.forbidden)
    pairs = [(index[edge.source], index[edge.target]) for edge in graph.edges]
    bases: dict[_Pair, Basis] = {}
    for edge, pair in zip(graph.edges, pairs, strict=True):
        for arrow in (pair, pair[::-1]):
            if basis := order.basis(*arrow):
                bases[arrow] = basis
        if (edge.target, edge.source) in forbidden and pair[::-1] not in bases:
            bases.setdefault(pair, "knowledge")
    unknown = [
        pair
        for edge, pair in zip(graph.edges, pairs, strict=True)
        if edge.directed and pair not in bases and pair[::-1] not in bases
    ]
    if unknown and not knowledge.complete:
        sampled = cells[subsample(np.arange(len(cells)), _MAX_ROWS)].T
        variables = [
            Variable(ColumnEncoder.of_common_levels(column, values), values)
            for column, values in zip(columns, sampled, strict=True)
        ]
        dag = as_pdag(graph.nodes, graph.edges).some_dag()
        known = [pair for pair in pairs if pair in bases]
        with threadpool_limits(1):  # the matrices are small, and a seed must repeat
            bases |= _DataDirections(dag, variables).settled(unknown, known)

    def settled(edge: Edge, pair: _Pair) -> Edge:
        if pair[::-1] in bases:
            edge = edge.model_copy(update={"source": edge.target, "target": edge.source})
        basis = bases.get(pair) or bases.get(pair[::-1])
        return edge.model_copy(update={"directed": basis is not None, "basis": basis})

    is_drawn = knowledge.complete and not knowledge.undirected
    return CausalGraph.of(graph.nodes, map(settled, graph.edges, pairs, strict=True), learnt=not is_drawn)


def without_baseless_arrows(graph: CausalGraph, order: KnownOrder) -> CausalGraph:
    """A stored graph may have arrows that rest on nothing. Only the `order` then directs its edges."""
    if not graph.learnt or all(edge.basis or not edge.directed for edge in graph.edges):
        return graph
    earlier = order.before.sum(axis=0)

    def redirected(edge: Edge) -> Edge:
        source, target = sorted(
            map(graph.nodes.index, (edge.source, edge.target)), key=lambda n: (earlier[n], n)
        )
        basis = order.basis(source, target)
        ends = {"source": graph.nodes[source], "target": graph.nodes[target]}
        return edge.model_copy(
            update=ends | {"directed": bool(basis), "basis": basis, "direction_stability": None}
        )

    return CausalGraph.of(graph.nodes, map(redirected, graph.edges), learnt=True)


class _DataDirections:
    def __init__(self, dag: Pdag, variables: Sequence[Variable]) -> None:
        self._dag = dag
        self._variables = variables
        self._checks = ModelChecks(variables)
        self._omitted_causes = cache(self._test_for_omitted_causes)
        self._fits = cache(self._model_holds)

    def settled(self, unknown: Sequence[_Pair], known: Sequence[_Pair]) -> dict[_Pair, Basis]:
        """Those of the DAG's `unknown` arrows that the data bear out."""
        dag = self._dag
        if not self._table_fits():
            return {}
        found: dict[_Pair, Basis] = {pair: "residuals" for pair in unknown if self._only_fits_this_way(*pair)}
        waiting = {pair for pair in unknown if pair not in found and self._resists_turning(*pair)}
        standing = {*known, *found, *waiting}
        new = {
            (cause, effect)
            for cause, effect in waiting
            for other in members_of(dag.parents[effect] & ~dag.adjacent(cause) & ~(1 << cause))
            if (other, effect) in standing
        }
        pattern = Pdag(len(dag), lines=dag.arrows())
        for pair in (*known, *found):
            pattern.orient(*pair)
        while new := new or {pair for pair in waiting if pattern.forces(*pair)}:
            for pair in new:
                pattern.orient(*pair)
                found[pair] = "independences"
            waiting -= new
            new = set()
        return found

    def _table_fits(self) -> bool:
        p_values = np.array([self._omitted_causes(node) for node in range(len(self._dag))])
        scores = -ndtri(p_values[p_values < 1].clip(_REJECTED))
        # With few columns, chance alone often passes that mean.
        return bool(scores.sum() <= max(_MAX_MISFIT * len(scores), 2 * np.sqrt(len(scores))))

    def _test_for_omitted_causes(self, node: int) -> float:
        """Given its parents, a node is independent of all that it does not affect."""
        dag = self._dag
        others = (1 << len(dag)) - 1 & ~(dag.reached(node) | dag.parents[node] | 1 << node)
        return self._checks.omitted_causes(node, dag.parents[node], others)

    def _model_holds(self, node: int) -> bool:
        return (
            self._omitted_causes(node) >= _REJECTED
            and self._checks.uneven_noise(node, self._dag.parents[node]) >= _REJECTED
        )

    def _only_fits_this_way(self, cause: int, effect: int) -> bool:
        """Between two numbers, a curve with even noise fits one way, and clearly fails the other."""
        if (
            self._variables[cause].is_discrete
            or self._variables[effect].is_discrete
            or not self._fits(effect)
        ):
            return False
        shared = (self._dag.parents[cause] | self._dag.parents[effect]) & ~(1 << cause)
        return (
            self._loss(cause, effect, shared, shared) > _MIN_LOSS_OF_SHAPE
            and self._checks.uneven_noise(cause, shared | 1 << effect) < _REJECTED
        )

    def _resists_turning(self, cause: int, effect: int) -> bool:
        parents = self._dag.parents
        return (
            self._fits(cause)
            and self._fits(effect)
            and self._loss(cause, effect, parents[cause], parents[effect] & ~(1 << cause)) > _MIN_LOSS
        )

    def _loss(self, cause: int, effect: int, above_cause: int, above_effect: int) -> float:
        """In log likelihood, from turning the edge round, if those are the two nodes' other parents."""
        involved = above_cause | above_effect | 1 << cause | 1 << effect
        fit = partial(self._checks.log_likelihood, observed=involved)
        forwards = fit(cause, above_cause) + fit(effect, above_effect | 1 << cause)
        return forwards - fit(effect, above_effect) - fit(cause, above_cause | 1 << effect)
