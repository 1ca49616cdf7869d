"""CASTLE (Kyono, Zhang and van der Schaar, 2020): a network for each column, blind to that column."""

import torch
from torch import Tensor, nn

from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.layers import Dense, Draws, member_sum
from prognograph_trainer.model.network import StackedNetwork
from prognograph_trainer.model.scaler import Nodes

_WIDTH = 32
_GROUP_LASSO = 1.0


class CastleNetwork(StackedNetwork):
    others: Tensor

    def __init__(self, nodes: Nodes, draws: Draws) -> None:
        super().__init__(nodes)
        d = len(nodes)
        self.register_buffer("others", (1 - torch.eye(d))[:, None, :])
        self.first = nn.Parameter(draws.uniform(d, _WIDTH, d, bound=0.02))  # [m, child, width, parent]
        self.first_bias = nn.Parameter(draws.zeros(d, _WIDTH, 1))
        self.shared = Dense(draws, _WIDTH, _WIDTH, groups=(1,))
        self.last = Dense(draws, _WIDTH, 1, groups=(d,))
        self.classifier = None if nodes.head.is_continuous else Dense(draws, _WIDTH, nodes.outputs)

    def adjacency(self) -> Tensor:
        norms: Tensor = torch.linalg.vector_norm(self.first * self.others, dim=2)
        return norms.transpose(1, 2)

    def predict(self, batch: Batch) -> Tensor:
        return self._outcome(self._hidden(batch))

    def objective(self, batch: Batch) -> Tensor:
        hidden = self._hidden(batch)
        errors = (self.last(hidden)[:, :, 0] - batch.features.value) ** 2 * batch.features.observed
        # The authors' code sums these over the batch, where the outcome's loss is a mean.
        reconstruction = member_sum(errors * (batch.weight > 0)[:, None])
        sparsity = _GROUP_LASSO * member_sum(self.adjacency())
        return self.outcome_loss(self._outcome(hidden), batch) + reconstruction + sparsity

    def _hidden(self, batch: Batch) -> Tensor:
        """[m, d, width, b]"""
        first = (self.first * self.others).flatten(1, 2) @ batch.features.value
        first = first.view(len(first), len(self.nodes), _WIDTH, -1) + self.first_bias
        return self.shared.forward(first.relu()).relu()

    def _outcome(self, hidden: Tensor) -> Tensor:
        if self.classifier is None:
            return self.last.forward(hidden)[:, self.nodes.outcome]
        return self.classifier.forward(hidden[:, self.nodes.outcome])
