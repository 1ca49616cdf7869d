"""How hard to search: for the published graph, inside a fold, and on a resample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from prognograph_core.cells import Floats
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.node_models import NodeModels
from prognograph_trainer.discovery.sample import MOST_ROWS, variables_of
from prognograph_trainer.discovery.structure import Structure, learn_structure
from prognograph_trainer.model.views import View

Method: TypeAlias = Literal["joint", "order"]

RESAMPLES = 20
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

    def on_all_rows(self) -> Structure:
        generator = np.random.default_rng([self.seed, 0, 2])
        # A restart's cost grows with the square of the nodes.
        restarts = min(_RESTARTS, _RESTARTS * 50**2 // len(self.view.scaler.nodes) ** 2)
        models, outcome = (
            self._models(self.view.rows),
            self.view.scaler.nodes.outcome if self.has_outcome else None,
        )
        return learn_structure(models, self._beams(), restarts, generator, self.heartbeat, outcome)

    def for_fold(self, rows: Rows) -> Structure:
        """A fold is scored on its predictions, so only the outcome's parents are refined."""
        outcome, generator = self.view.scaler.nodes.outcome, np.random.default_rng(self.seed)
        return learn_structure(
            self._models(rows), {outcome: _OUTCOME_BEAM}, 0, generator, self.heartbeat, outcome
        )

    def on_resample(self, number: int) -> Floats:
        """The graph of a random half of the rows. Directions that the data leave open fall at random."""
        generator = np.random.default_rng([self.seed, number, 3])
        rows = generator.permutation(self.view.rows)
        half = rows[: min(len(rows), MOST_ROWS) // 2]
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
