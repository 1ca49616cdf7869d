"""Learn a graph: a quick search over orders, then a second one on finer models of each node."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_core.graphs.pdag import bitset
from prognograph_core.timing.assumptions import Assumption
from prognograph_trainer.discovery.constraints import constraints_of
from prognograph_trainer.discovery.joint.node_models import NodeModel, NodeModels
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.order_search import OrderSearch, ParentSet
from prognograph_trainer.discovery.stability import MIN_STRENGTH, resample
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.statistics.encoding import ColumnEncoder, canonical_order
from prognograph_trainer.statistics.sampling import Rows, subsample
from prognograph_trainer.workers import Heartbeat

MAX_SEARCHED_ROWS = 10_000
_RESTARTS = 10
# Columns that share hidden causes, as a panel of laboratory values does, have no sparse graph in any order.
MIN_CROWDED_NODES = 25
_CROWDED_PARENTS = 2  # on average
_CROWDED_WORK = 400  # edges² / nodes, which a sweep's time follows


class Structure(NamedTuple):
    strengths: Floats  # [d, d] partial correlations, row causing column; 0 where there is no edge
    unexplained: Floats  # [] the share of the outcome's variance that its parents leave


def is_crowded(adjacency: Floats) -> bool:
    """Whether a search over orders would be slow, and end with little fewer edges than it began with."""
    edges, nodes = int(np.count_nonzero(adjacency)), len(adjacency)
    return (
        nodes >= MIN_CROWDED_NODES and edges > _CROWDED_PARENTS * nodes and edges**2 > _CROWDED_WORK * nodes
    )


class JointSearch:
    """Results are in the order of `columns`. The `outcome`, if there is one, causes nothing by default."""

    def __init__(
        self,
        columns: Sequence[Column],
        cells: Floats,
        knowledge: Knowledge,
        assumptions: Mapping[str, Assumption],
        seed: int,
        outcome: str | None = None,
        refines: bool = True,
    ) -> None:
        order = canonical_order(columns)
        names = [columns[index].name for index in order]
        self._variables = [
            Variable(ColumnEncoder.of_common_levels(columns[index], cells[:, index]), cells[:, index])
            for index in order
        ]
        self._constraints = constraints_of(names, knowledge, assumptions, sink=outcome)
        self._positions = np.argsort(order)
        self._rows = np.arange(len(cells))
        self._seed = seed
        self._outcome = None if outcome is None else names.index(outcome)
        self._only_outcome = [] if self._outcome is None else [self._outcome]
        self._refined = range(len(names)) if refines else self._only_outcome

    def on_all_rows(self, heartbeat: Heartbeat) -> Structure:
        # A restart's cost grows with the square of the nodes.
        restarts = min(_RESTARTS, _RESTARTS * 50**2 // len(self._variables) ** 2)
        return self._learn(
            self._builder(self._rows),
            self._refined,
            np.random.default_rng([self._seed, 0, 2]),
            heartbeat,
            restarts,
        )

    def for_fold(self, heartbeat: Heartbeat) -> Structure:
        """A fold is scored on its predictions, so only the outcome's parents are refined."""
        builder = self._builder(self._rows)
        if len(self._variables) >= MIN_CROWDED_NODES:
            models = builder.rough(heartbeat)
            quick = self._in_order(builder, models, _natural_order(builder, models), heartbeat)
            if is_crowded(quick.strengths):
                return quick
        return self._learn(builder, self._only_outcome, np.random.default_rng(self._seed), heartbeat)

    def graph(self, number: int | None, heartbeat: Heartbeat, whole_is_crowded: bool = False) -> Floats:
        """Of a resample, in which directions that the data leave open fall at random, or of all rows.

        A crowded graph's resample keeps its random order, as a direct dependence shows in any.
        """
        if number is None:
            return self.on_all_rows(heartbeat).strengths
        half, generator = resample(len(self._rows), self._seed, number)
        builder = self._builder(half)
        if whole_is_crowded:
            order = generator.permutation(len(self._variables)).tolist()
            return self._in_order(builder, builder.rough(heartbeat), order, heartbeat).strengths
        return self._learn(builder, self._refined, generator, heartbeat, shuffled=True).strengths

    def _builder(self, rows: Rows) -> NodeModels:
        rows = subsample(rows, MAX_SEARCHED_ROWS)
        return NodeModels([variable.take(rows) for variable in self._variables], self._constraints)

    def _in_order(
        self, builder: NodeModels, models: list[NodeModel], order: list[int], heartbeat: Heartbeat
    ) -> Structure:
        """With no search, but for putting first the nodes that may have the fewest parents."""
        search = OrderSearch([model.score for model in models], heartbeat)
        order = search.climbed(sorted(order, key=lambda node: builder.allowed[node].bit_count()), sweeps=0)
        families = search.families(order)
        for node in self._only_outcome:
            models[node] = builder.finer(node, _strengths(families, models))
            families[node] = models[node].score.best(bitset(order[: order.index(node)]))
        return self._structure(families, models)

    def _learn(
        self,
        builder: NodeModels,
        refined: Sequence[int],
        generator: np.random.Generator,
        heartbeat: Heartbeat,
        restarts: int = 0,
        shuffled: bool = False,
    ) -> Structure:
        """The `refined` nodes get finer models. A `shuffled` start breaks ties at random."""
        models = builder.additive(heartbeat)
        start = generator.permutation(len(models)).tolist() if shuffled else _natural_order(builder, models)
        search = OrderSearch([model.score for model in models], heartbeat)
        order = search.climbed(start, sweeps=2)
        crowded = len(models) >= MIN_CROWDED_NODES and is_crowded(_strengths(search.families(order), models))
        if not crowded:
            order = search.best_order(order, restarts // 3 if refined else restarts, generator)
        families = search.families(order)
        if refined:
            rough = _strengths(families, models)
            for node in refined:
                heartbeat()
                models[node] = builder.finer(node, rough)
            search = OrderSearch([model.score for model in models], heartbeat)
            families = search.families(order if crowded else search.best_order(order, restarts, generator))
        return self._structure(families, models)

    def _structure(self, families: dict[int, ParentSet], models: Sequence[NodeModel]) -> Structure:
        unexplained = 1.0
        if self._outcome is not None:
            unexplained = models[self._outcome].regression.unexplained(families[self._outcome].terms)
        strengths = _strengths(families, models)[np.ix_(self._positions, self._positions)]
        return Structure(strengths, np.array(unexplained))


def _natural_order(builder: NodeModels, models: Sequence[NodeModel]) -> list[int]:
    """The best explained go last. This depends on the data, and not on names, units or column order."""

    def key(node: int) -> tuple[float, float]:
        explained = models[node].score.best(builder.allowed[node]).score
        return round(explained, 1), float(np.sum(builder.variables[node].value ** 4))

    return sorted(range(len(models)), key=key)


def _strengths(families: dict[int, ParentSet], models: Sequence[NodeModel]) -> Floats:
    strengths = np.zeros((len(models), len(models)))
    for node, family in families.items():
        regression = models[node].regression
        # A table of counts has no terms, so all those of its parents stand in for it.
        every_term = [
            term for term, owners in enumerate(regression.terms.owners) if not owners & ~family.parents
        ]
        for parent, strength in regression.strengths(family.terms or every_term).items():
            strengths[parent, node] = max(strength, MIN_STRENGTH)
    return strengths
