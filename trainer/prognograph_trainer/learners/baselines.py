"""The models that the joint one is compared with, on the same splits."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.execution.tasks import Job, Task
from prognograph_trainer.learners.base import Blendable, Fitted, Learner
from prognograph_trainer.learners.boosting import Boosting
from prognograph_trainer.learners.cox import Cox
from prognograph_trainer.learners.networks import FittedStack, NetworkLearner
from prognograph_trainer.learners.presets import PaperPreset
from prognograph_trainer.learners.tabular import Labelled, Mlp, PenalisedRegression
from prognograph_trainer.model.castle import CastleNetwork
from prognograph_trainer.model.feed import Batch, Schedule
from prognograph_trainer.model.layers import Draws
from prognograph_trainer.model.paper import PaperNetwork
from prognograph_trainer.model.scaler import Nodes
from prognograph_trainer.model.stopping import BestValidation, Lagrangian, Stopping
from prognograph_trainer.statistics.sampling import Rows

_CASTLE_BATCH_ROWS = 32
_CASTLE_EPOCHS = 300
_CASTLE_PATIENCE = 30


class Castle(NetworkLearner):
    step_cell_seconds = 4e-7

    def own_schedule(self, rows: int) -> Schedule:
        return Schedule(
            _CASTLE_EPOCHS, max(1, rows // _CASTLE_BATCH_ROWS), _CASTLE_BATCH_ROWS, learning_rate=1e-3
        )

    def network(self, job: Job, nodes: Nodes, draws: Draws) -> CastleNetwork:
        return CastleNetwork(nodes, draws)

    def stopping(self, members: int, job: Job) -> Stopping:
        fixed_multipliers = Lagrangian(members, job.device, alpha=1.0)
        return BestValidation(members, job.device, _CASTLE_PATIENCE, fixed_multipliers)


@dataclass(frozen=True)
class CausalGae(Learner):
    """CausalGAE (Ng and others, 2019): the `paper` preset at κ = 0, read from its decoder."""

    preset: PaperPreset = field(default_factory=lambda: PaperPreset(kappas=(0,)))

    def fit(self, job: Job) -> _Decoded:
        return _Decoded(self.preset.fit(job), job.cohort.outcome)

    def task(self, name: str, cohort: Cohort) -> Task:
        return replace(self.preset.task(name, cohort), fit=self.cross_validate)


@dataclass(frozen=True)
class _Decoded(Fitted):
    stack: FittedStack
    outcome: Outcome

    def predict(self, rows: Sequence[Rows]) -> list[Floats]:
        feed = self.stack.feed
        decoded = feed.outputs(self._decoded_outcome, [np.arange(feed.rows)] * len(feed.splits))
        predictions = []
        for split, scores, wanted in zip(feed.splits, decoded, rows, strict=True):
            data = Labelled(self.outcome, split, scores[0].T.double().numpy())
            if data.head.is_continuous:
                predictions.append(data.head.in_units(data.matrix[wanted]))
            else:  # a logistic curve turns the decoder's one number into risks that can be scored
                predictions.append(data.predict(LogisticRegression().fit(*data.take(split.train)), wanted))
        return [values[None] for values in predictions]

    def adjacencies(self) -> list[Floats]:
        return self.stack.adjacencies()

    def _decoded_outcome(self, batch: Batch) -> Tensor:
        network = self.stack.network
        assert isinstance(network, PaperNetwork)
        messages = network.propagate(network.without_outcome(network.encode(batch).latent))
        return network.decode(messages)[:, [network.nodes.outcome]]


BASELINES: dict[str, Learner] = {
    "linear": PenalisedRegression(),
    "boosting": Boosting(),
    "cox": Cox(),
    "mlp": Mlp(l2=0, patience=sys.maxsize),
    "mlp-l2": Mlp(),
    "mlp-l2-validated": Mlp(validated=True),
    "castle": Castle(),
    "causal-gae": CausalGae(),
}


def blendable(names: Iterable[str]) -> dict[str, Blendable]:
    return {name: learner for name in names if isinstance(learner := BASELINES[name], Blendable)}
