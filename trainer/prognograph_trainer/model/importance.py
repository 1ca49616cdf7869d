"""How much worse each member predicts when a column's cells are swapped between patients."""

import numpy as np
import torch
from torch import Tensor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.model.feed import Batch, Feed
from prognograph_trainer.model.network import StackedNetwork
from prognograph_trainer.statistics.sampling import subsample

_CELLS = 15_000
_MIN_ROWS = 128


@torch.no_grad()
def permutation_importance(network: StackedNetwork, feed: Feed) -> Floats:
    """[m, d] in the outcome's units and the schema's order, on each member's validation rows."""
    nodes = network.nodes
    rows = [subsample(split.validation, max(_CELLS // len(nodes), _MIN_ROWS)) for split in feed.splits]
    donors = [np.random.default_rng(0).permutation(part) for part in rows]
    rises = torch.zeros(len(rows), len(nodes), device=feed.device)
    for batch, donor in zip(feed.scoring(rows), feed.scoring(donors), strict=True):
        intact = _loss(network, batch)
        for node, index in enumerate(nodes.indices):
            swapped = _with_node_of(donor, batch, node, nodes.numbers)
            rises[:, index] += _loss(network, swapped) - intact
    return np.asarray(rises.cpu().double().numpy() * [[head.scale**2] for head in feed.heads])


def _loss(network: StackedNetwork, batch: Batch) -> Tensor:
    losses = network.nodes.head.event_losses(network.predict(batch), batch.features.target)
    return (losses * batch.outcome_weight).sum(-1)


def _with_node_of(donor: Batch, batch: Batch, node: int, numbers: int) -> Batch:
    def swapped(name: str, index: int) -> Tensor:
        part: Tensor = getattr(batch.features, name).clone()
        part[:, index : index + 1] = getattr(donor.features, name)[:, index : index + 1]
        return part

    indices = {"value": node, "observed": node} | (
        {"terms": node} if node < numbers else {"slot": node - numbers}
    )
    features = batch.features._replace(**{name: swapped(name, index) for name, index in indices.items()})
    return batch._replace(features=features, visible=features.observed)
