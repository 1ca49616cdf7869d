"""What units compute: for each of a job's splits, a few named arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from prognograph_core.columns.cells import Floats
from prognograph_trainer.baselines import BASELINES
from prognograph_trainer.discovery.graph_search import GraphSearch
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.evaluation.metrics import mean_loss
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.importance import permutation_importance
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.stack import Recipe, fit_joint, fold_structures, untrained
from prognograph_trainer.model.views import views_of
from prognograph_trainer.tuning.units import Arrays


class FoldResult(NamedTuple):
    """One split's members, one for each κ."""

    validation_loss: Floats  # [κ]
    test_predictions: Floats  # [κ, rows, c]
    adjacency: Floats  # [κ, d, d]

    @property
    def chosen_predictions(self) -> Floats:
        """[rows, c] at the κ that this split's own validation fold prefers."""
        return np.asarray(self.test_predictions[np.nanargmin(self.validation_loss)])


def fit_grid(job: Job, kappas: Sequence[float], recipe: Recipe) -> list[Arrays]:
    """The fields of a `FoldResult`."""
    fitted = fit_joint(job, kappas, recipe)
    predict, members = fitted.network.predict, fitted.members
    validation = members.predictions(predict, [split.validation for split in job.splits])
    test = members.predictions(predict, [split.test for split in job.splits])
    adjacency = np.split(table_adjacency(fitted.network), len(job.splits))
    return [
        FoldResult(
            np.array([mean_loss(job.cohort.truth.take(split.validation), p) for p in own]), *rest
        )._asdict()
        for split, own, *rest in zip(job.splits, validation, test, adjacency, strict=True)
    ]


def fit_members(job: Job, kappa: float, recipe: Recipe) -> list[Arrays]:
    """Each member's parameters, for `ensemble_of`, and its `importance`."""
    fitted = fit_joint(job, [kappa], recipe)
    stacked = {
        name: parameter.detach().cpu().numpy() for name, parameter in fitted.network.named_parameters()
    }
    stacked["importance"] = permutation_importance(fitted.network, fitted.members.feed)
    if not job.cohort.classes:
        stacked["importance"] *= (
            fitted.members.views[0].scaler.scale[fitted.members.nodes.outcome].item() ** 2
        )
    return [{name: values[member] for name, values in stacked.items()} for member in range(len(job.splits))]


def ensemble_of(job: Job, recipe: Recipe, members: Sequence[Arrays], margin: float) -> Ensemble:
    network = untrained(job, [1], recipe)
    for name, parameter in network.named_parameters():
        parameter.data = torch.from_numpy(np.stack([member[name] for member in members]))
    return (
        Ensemble(views_of(job.cohort, job.splits[:1])[0].scaler, network, margin).requires_grad_(False).eval()
    )


def fit_baseline(job: Job, name: str) -> list[Arrays]:
    return [{"test_predictions": predictions} for predictions in BASELINES[name].fit(job)]


def search_folds(job: Job, knowledge: Knowledge) -> list[Arrays]:
    """The fields of a `Structure`."""
    return [structure._asdict() for structure in fold_structures(job, knowledge).values()]


def search_whole(job: Job, knowledge: Knowledge) -> list[Arrays]:
    """The fields of a `Structure`."""
    return [_search(job, knowledge).on_all_rows()._asdict()]


def search_resamples(job: Job, knowledge: Knowledge) -> list[Arrays]:
    """A split's number picks the resample."""
    search = _search(job, knowledge)
    in_table_order = search.view.scaler.nodes.in_table_order
    return [{"adjacency": in_table_order(search.on_resample(split.number))} for split in job.splits]


def table_adjacency(network: JointNetwork) -> Floats:
    """[m, d, d] with nodes in the schema's order, the outcome last."""
    return network.nodes.in_table_order(network.adjacency().detach().cpu().double().numpy())


def _search(job: Job, knowledge: Knowledge) -> GraphSearch:
    return GraphSearch(views_of(job.cohort.balanced(), job.splits[:1])[0], knowledge, job.seed, job.heartbeat)
