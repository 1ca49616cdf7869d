"""What units compute. Results are small, and on the CPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognograph_core.cells import Floats
from prognograph_trainer.discovery.graph_search import GraphSearch
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.structure import Structure
from prognograph_trainer.metrics import mean_loss
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.stack import Recipe, fit_joint
from prognograph_trainer.model.views import views_of


@dataclass(frozen=True)
class FoldResult:
    """One split's members, one for each κ."""

    validation_loss: Floats  # [κ]
    test_predictions: Floats  # [κ, rows, c]
    adjacency: Floats  # [κ, d, d]

    @property
    def chosen_predictions(self) -> Floats:
        """[rows, c] at the κ that this split's own validation fold prefers."""
        return np.asarray(self.test_predictions[np.nanargmin(self.validation_loss)])


def fit_grid(job: Job, kappas: Sequence[float], recipe: Recipe) -> list[FoldResult]:
    fitted = fit_joint(job, kappas, recipe)
    predict, members = fitted.network.predict, fitted.members
    validation = members.predictions(predict, [split.validation for split in job.splits])
    test = members.predictions(predict, [split.test for split in job.splits])
    adjacency = np.split(table_adjacency(fitted.network), len(job.splits))
    return [
        FoldResult(np.array([mean_loss(job.cohort.outcome[split.validation], p) for p in own]), *rest)
        for split, own, *rest in zip(job.splits, validation, test, adjacency, strict=True)
    ]


def fit_ensemble(job: Job, kappa: float, recipe: Recipe, margin: float) -> Ensemble:
    fitted = fit_joint(job, [kappa], recipe)
    return Ensemble(fitted.members.views[0].scaler, fitted.network.cpu(), margin).requires_grad_(False).eval()


def fit_structure(job: Job, knowledge: Knowledge) -> Structure:
    return _search(job, knowledge).on_all_rows()


def fit_resamples(job: Job, knowledge: Knowledge, numbers: Sequence[int]) -> list[Floats]:
    search = _search(job, knowledge)
    return [search.view.scaler.nodes.in_table_order(search.on_resample(number)) for number in numbers]


def table_adjacency(network: JointNetwork) -> Floats:
    """[m, d, d] with nodes in the schema's order, the outcome last."""
    return network.nodes.in_table_order(network.adjacency().detach().cpu().double().numpy())


def _search(job: Job, knowledge: Knowledge) -> GraphSearch:
    return GraphSearch(views_of(job.cohort, job.splits)[0], knowledge, job.seed, job.heartbeat)
