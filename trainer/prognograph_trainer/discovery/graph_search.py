"""How hard to search: for the published graph, inside a fold, and on a resample."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import TypedTable
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.methods import Method, resample
from prognograph_trainer.discovery.node_models import NodeModels
from prognograph_trainer.discovery.sample import variables_of
from prognograph_trainer.discovery.structure import Structure, learn_structure
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.views import View

_RESTARTS = 10
_BEAM = 48
# The outcome's equation is the prediction, so it is worth a wider look.
_OUTCOME_BEAM = 500


@dataclass(frozen=True)
class GraphSearch:
    """Results are in the order of the view's nodes. Without `has_outcome`, no node is special."""

    view: View
    knowledge: Knowledge
    seed: int
    heartbeat: Callable[[], None]
    method: Method = "joint"
    has_outcome: bool = True

    @classmethod
    def of(cls, table: TypedTable, method: Method, knowledge: Knowledge, seed: int) -> "GraphSearch":
        view = View.learnt_on(Nodes.of(table.columns), table.cells, np.arange(len(table.cells)))
        return cls(view, knowledge, seed, lambda: None, method, has_outcome=False)

    def graph(self, number: int | None, heartbeat: Callable[[], None]) -> Floats:
        """In the table's order: of a resample, or with no number, of all the rows."""
        search = replace(self, heartbeat=heartbeat)
        strengths = search.on_all_rows().strengths if number is None else search.on_resample(number)
        return self.view.scaler.nodes.in_table_order(strengths)

    def on_all_rows(self) -> Structure:
        generator = np.random.default_rng([self.seed, 0, 2])
        # A restart's cost grows with the square of the nodes.
        restarts = min(_RESTARTS, _RESTARTS * 50**2 // len(self.view.scaler.nodes) ** 2)
        models = self._models(self.view.rows)
        outcome = self.view.scaler.nodes.outcome if self.has_outcome else None
        return learn_structure(models, self._beams(), restarts, generator, self.heartbeat, outcome)

    def for_fold(self, rows: Rows) -> Structure:
        """A fold is scored on its predictions, so only the outcome's parents are refined."""
        outcome, generator = self.view.scaler.nodes.outcome, np.random.default_rng(self.seed)
        return learn_structure(
            self._models(rows), {outcome: _OUTCOME_BEAM}, 0, generator, self.heartbeat, outcome
        )

    def on_resample(self, number: int) -> Floats:
        """The graph of a random half of the rows. Directions that the data leave open fall at random."""
        half, generator = resample(len(self.view.rows), self.seed, number)
        return learn_structure(
            self._models(half), self._beams(), 0, generator, self.heartbeat, shuffled=True
        ).strengths

    def _beams(self) -> dict[int, int]:
        nodes = self.view.scaler.nodes
        beams = dict.fromkeys(range(len(nodes)), _BEAM) if self.method == "joint" else {}
        return beams | ({nodes.outcome: _OUTCOME_BEAM} if self.has_outcome else {})

    def _models(self, rows: Rows) -> NodeModels:
        nodes = self.view.scaler.nodes
        constraints = self.knowledge.constraints(
            nodes.names, nodes.names[nodes.outcome] if self.has_outcome else None
        )
        return NodeModels(variables_of(self.view, rows), constraints)
