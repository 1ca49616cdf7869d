"""How much worse each member predicts when a column's cells are swapped between patients."""

import numpy as np
import torch
from torch import Tensor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.sampling import subsample
from prognograph_trainer.model.feed import Batch, Feed
from prognograph_trainer.model.network import StackedNetwork

_CELLS = 15_000
_MIN_ROWS = 128


@torch.no_grad()
def permutation_importance(network: StackedNetwork, feed: Feed) -> Floats:
    """[m, d] the rise in loss on each member's validation rows, with nodes in the schema's order."""
    nodes = network.nodes
    rows = [subsample(split.validation, max(_CELLS // len(nodes), _MIN_ROWS)) for split in feed.splits]
    donors = [np.random.default_rng(0).permutation(own) for own in rows]
    rises = torch.zeros(len(rows), len(nodes), device=feed.device)
    for batch, donor in zip(feed.scoring(rows), feed.scoring(donors), strict=True):
        intact = network.outcome_loss(network.predict(batch), batch)
        for node, place in enumerate(nodes.places):
            swapped = _with_node_of(donor, batch, node, nodes.numbers)
            rises[:, place] += network.outcome_loss(network.predict(swapped), swapped) - intact
    return rises.cpu().double().numpy()


def _with_node_of(donor: Batch, batch: Batch, node: int, numbers: int) -> Batch:
    def swapped(name: str, place: int) -> Tensor:
        part: Tensor = getattr(batch.features, name).clone()
        part[:, place] = getattr(donor.features, name)[:, place]
        return part

    places = {"value": node, "observed": node} | (
        {"terms": node} if node < numbers else {"slot": node - numbers}
    )
    features = batch.features._replace(**{name: swapped(name, place) for name, place in places.items()})
    return batch._replace(features=features, visible=features.observed)
