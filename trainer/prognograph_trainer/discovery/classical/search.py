"""The searches that read a test of independence, a classical score, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError, listed
from prognograph_core.graphs.pdag import Pdag, members_of
from prognograph_trainer.cohort import TypedTable
from prognograph_trainer.discovery.classical.edge_score import EdgeScore, GrowShrink
from prognograph_trainer.discovery.classical.ges import ges
from prognograph_trainer.discovery.classical.hill_climbing import hill_climb, max_min_pairs
from prognograph_trainer.discovery.classical.independence import IndependenceTest
from prognograph_trainer.discovery.classical.pc import pc
from prognograph_trainer.discovery.constraints import Constraints, constraints_of
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.methods import Algorithm
from prognograph_trainer.discovery.order_search import OrderSearch
from prognograph_trainer.discovery.stability import MIN_STRENGTH, resample
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.statistics.encoding import MAX_LEVELS, ColumnEncoder
from prognograph_trainer.statistics.sampling import Rows, subsample
from prognograph_trainer.workers import Heartbeat

# Of a table with categories or blanks. One of complete numbers is read only once, and so in full.
_MAX_MIXED_ROWS = 20_000
_RESTART_WORK = 2500  # one costs the square of the nodes


@dataclass(frozen=True)
class ClassicalSearch:
    """Graphs are [d, d] strengths in the table's order, with an undirected edge set both ways."""

    algorithm: Algorithm
    variables: Sequence[Variable]
    constraints: Constraints
    positions: Rows  # of each of the table's columns among the variables
    seed: int

    @classmethod
    def of(cls, table: TypedTable, algorithm: Algorithm, knowledge: Knowledge, seed: int) -> ClassicalSearch:
        cells = table.cells
        names = [column.name for column in table.columns]
        if np.isnan(cells).any() or any(column.kind != "number" for column in table.columns):
            cells = cells[subsample(np.arange(len(cells)), _MAX_MIXED_ROWS)]
        variables = [
            Variable(ColumnEncoder(column, values), values)
            for column, values in zip(table.columns, cells.T, strict=True)
        ]
        _check_types(dict(zip(names, variables, strict=True)), algorithm)
        # Ties go by position, so positions come from the data, not from names, units or column order.
        order = sorted(range(len(variables)), key=lambda index: _signature(variables[index]))
        constraints = constraints_of([names[index] for index in order], knowledge, table.assumptions)
        return cls(algorithm, [variables[index] for index in order], constraints, np.argsort(order), seed)

    def graph(self, number: int | None, heartbeat: Heartbeat) -> Floats:
        """Of a resample, or with no number, of all the rows."""
        variables = self.variables
        generator = np.random.default_rng(self.seed)
        if number is not None:
            rows, generator = resample(len(variables[0].observed), self.seed, number)
            variables = [variable.take(rows) for variable in variables]
        score = EdgeScore(variables, self.algorithm.score)
        pdag = self._search(variables, score, generator, heartbeat)
        dag = pdag.some_dag()
        strengths = np.zeros((len(pdag), len(pdag)))
        additions = [(source, target, dag.parents[target] ^ 1 << source) for source, target in dag.arrows()]
        for (source, target, _), strength in zip(additions, score.strengths(additions), strict=True):
            strengths[source, target] = max(strength, MIN_STRENGTH)
            strengths[target, source] = strengths[source, target] * (pdag.neighbours[source] >> target & 1)
        return strengths[np.ix_(self.positions, self.positions)]

    def _search(
        self,
        variables: Sequence[Variable],
        score: EdgeScore,
        generator: np.random.Generator,
        heartbeat: Heartbeat,
    ) -> Pdag:
        method, constraints = self.algorithm.method, self.constraints
        if method == "ges":
            return ges(score, constraints, heartbeat)
        if method == "order":
            return constraints.class_of(_by_order(score, constraints, generator, heartbeat))
        if method in ("pc", "mmhc"):
            test = IndependenceTest(variables, self.algorithm.test or "mixed", self.algorithm.alpha or 0.05)
            if method == "pc":
                return pc(test, constraints, heartbeat)
            pairs = max_min_pairs(test, constraints.allowed | constraints.allowed.T, heartbeat)
            constraints = replace(constraints, allowed=constraints.allowed & pairs | constraints.required)
        return constraints.class_of(hill_climb(score, constraints, generator, heartbeat))


def _by_order(
    score: EdgeScore, constraints: Constraints, generator: np.random.Generator, heartbeat: Heartbeat
) -> Pdag:
    sets = zip(constraints.allowed_sets, constraints.required_sets, strict=True)
    search = OrderSearch([GrowShrink(score, node, *parents) for node, parents in enumerate(sets)], heartbeat)
    restarts = min(10, _RESTART_WORK // len(search.scores) ** 2)
    families = search.families(search.best_order(list(range(len(search.scores))), restarts, generator))
    arrows = [(parent, node) for node, family in families.items() for parent in members_of(family.parents)]
    return Pdag(len(families), arrows)


def _signature(variable: Variable) -> tuple[float, float]:
    values = variable.codes if variable.is_discrete else variable.linear_terms[0]
    squares = values.astype(float) ** 2
    return round(float(np.mean(squares**2)), 9), float(squares @ np.arange(len(squares)))


def _check_types(variables: dict[str, Variable], algorithm: Algorithm) -> None:
    # Orders are compared by their totals, which gains on different rows do not add up to.
    if algorithm.method == "order" and not all(variable.observed.all() for variable in variables.values()):
        raise InputError("order takes `score=` only for a table with no blanks: leave `score=` out")
    counted = next(
        (name for name in (algorithm.score, algorithm.test) if name in ("bdeu", "chi2", "g2")), None
    )
    if counted and (numbers := [name for name, variable in variables.items() if not variable.is_countable]):
        raise InputError(
            f"{counted} counts levels, but {listed(numbers)} has more than {MAX_LEVELS} numbers: "
            "leave the option out, and the default handles mixed types"
        )
    if algorithm.test == "fisher-z" and (
        wide := [name for name, variable in variables.items() if len(variable.linear_terms) > 1]
    ):
        raise InputError(f"fisher-z takes numbers, but {listed(wide)} is a category: use the mixed test")
