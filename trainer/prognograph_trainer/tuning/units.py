"""Units of work. A unit gives the same result in this process as on any Ray worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from prognograph_core.cells import Floats
from prognograph_core.errors import InputError
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.metrics import mean_loss
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.job import Job, Progress
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.stack import Recipe, fit_joint
from prognograph_trainer.tuning.settings import Device

Result = TypeVar("Result", covariant=True)


@dataclass(frozen=True)
class Unit(Generic[Result]):
    """`cost` is only for the progress bar. Only a `stacked` unit can use a GPU."""

    fit: Callable[[Job], Result]
    splits: Sequence[Split]
    seed: int
    stacked: bool
    cost: float

    def run(self, cohort: Cohort, device: Device, progress: Progress) -> Result:
        # One thread each: sums then round the same way wherever the unit runs.
        torch.set_num_threads(1)
        with threadpool_limits(1):
            placed = torch_device(device) if self.stacked else "cpu"
            return self.fit(Job(cohort, self.splits, self.seed, placed, progress))


class Executor(Protocol):
    def run(self, units: Sequence[Unit[Any]], advance: Callable[[float], None]) -> list[Any]:
        """Return each unit's result, in order, and call `advance` with the cost of the work done."""


def torch_device(device: Device) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was asked for, but torch finds no CUDA device")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class FoldResult:
    """One split's members, one for each κ."""

    validation_loss: Floats  # [κ]
    test_predictions: Floats  # [κ, rows, c]
    adjacency: Floats  # [κ, d, d]


def fit_grid(job: Job, kappas: Sequence[float], recipe: Recipe) -> list[FoldResult]:
    fitted = fit_joint(job, kappas, recipe)
    predict, members = fitted.network.predict, fitted.members
    validation = members.predictions(predict, [split.validation for split in job.splits])
    test = members.predictions(predict, [split.test for split in job.splits])
    adjacency = np.split(schema_adjacency(fitted.network), len(job.splits))
    return [
        FoldResult(np.array([mean_loss(job.cohort.outcome[split.validation], p) for p in own]), *rest)
        for split, own, *rest in zip(job.splits, validation, test, adjacency, strict=True)
    ]


def fit_ensemble(job: Job, kappa: float, recipe: Recipe) -> Ensemble:
    fitted = fit_joint(job, [kappa], recipe)
    return Ensemble(fitted.members.views[0].scaler, fitted.network.cpu()).requires_grad_(False).eval()


def schema_adjacency(network: JointNetwork) -> Floats:
    """[m, d, d] with nodes in the schema's order, the outcome last."""
    order = np.argsort(network.nodes.places)
    return network.adjacency().detach().cpu().double().numpy()[:, order][:, :, order]
