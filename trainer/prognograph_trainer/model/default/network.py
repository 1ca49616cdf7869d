"""The default preset's parts put together, and how long they train."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.discovery.structure import Structure
from prognograph_trainer.model.default.decoder import Decoder
from prognograph_trainer.model.default.encoder import Encoder
from prognograph_trainer.model.default.head import Head
from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.joint import Encoded, JointNetwork
from prognograph_trainer.model.layers import Draws, fixed, member_sum
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.settings import Schedule


def schedule_for(rows: int) -> Schedule:
    steps = round(10 * max(1, rows / 500) ** 0.45)
    return Schedule(20, steps, batch_rows=128, learning_rate=0.02, anneal=True, hiding=0.7)


class Start(NamedTuple):
    """What members are told by the graph search and their training rows."""

    graph: Tensor  # [m, d, d] acyclic
    ridges: Tensor  # [m, RIDGES, d] frequencies over the outcome's parents; 0 for any other node
    base_rate: Tensor  # [m, c] the best constant output
    decay_scale: Tensor  # [m] from a decay to the units of the mean loss

    @classmethod
    def of(cls, cohort: Cohort, train: Rows, structure: Structure) -> "Start":
        """For one member."""
        weights = cohort.weights[train]
        if cohort.classes:
            counts = np.bincount(cohort.outcome[train].astype(int), weights, cohort.classes)
            base_rate, scale = np.log((counts + 0.5) / len(train)), 1.0
        else:
            # A squared error is 2σ² log likelihoods, and a standard deviation is about two logits.
            base_rate, scale = np.zeros(1), 2 * structure.unexplained.item() * 2**2
        effective_rows = weights.sum() ** 2 / np.sum(weights**2)
        parts = (structure.strengths, structure.ridges, base_rate, scale / effective_rows)
        return cls(*(torch.tensor(part, dtype=torch.float)[None] for part in parts))


class DefaultNetwork(JointNetwork):
    # A row gives d cells to learn from, and one outcome, so reconstruction needs fewer rows.
    most_rebuilt_rows = 32

    def __init__(self, nodes: Nodes, draws: Draws, kappa: Tensor, start: Start) -> None:
        super().__init__(nodes, kappa, start.graph, (start.graph > 0).float())
        # Summed over columns, reconstruction would swamp the outcome in the encoder at any κ.
        self.column_weight = 1 / len(nodes)
        self.decay_scale = fixed(start.decay_scale)
        # No predictor may be filled in from the outcome.
        self.encoder = Encoder(nodes, draws, self.allowed * self.is_predictor * self.is_predictor[:, None])
        self.outcome_head = Head(nodes, draws, start.ridges, start.base_rate)
        self.decoder = Decoder(nodes, draws)

    def encode(self, batch: Batch, rebuilt: int = 0) -> Encoded:
        return self.encoder.forward(batch, rebuilt)

    def cell_losses(self, messages: Tensor, batch: Batch) -> Tensor:
        return self.decoder.forward(messages, batch.features)

    def head(self, latent: Tensor, batch: Batch) -> Tensor:
        return self.outcome_head.forward(latent, self.adjacency()[:, :, self.nodes.outcome], batch)

    def penalty(self) -> Tensor:
        return self.column_weight * self.decay_scale * member_sum(self.adjacency().abs())

    def decays(self) -> dict[Tensor, Tensor]:
        # Decay scales with κ, so that κ weighs the two tasks and does nothing else.
        scale = self.kappa * self.decay_scale
        return {
            parameter: decay * scale.view(-1, *[1] * (parameter.ndim - 1))
            for parameter, decay in (self.encoder.decays() | self.outcome_head.decays()).items()
        }
