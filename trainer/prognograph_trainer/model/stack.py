"""Fit folds × κ values of the joint model as one stack."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.discovery.order_search import search_graph
from prognograph_trainer.model import default, paper
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.members import Members
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.model.stopping import BestValidation, Stopping, UntilAcyclic
from prognograph_trainer.model.training import train_stack

Preset: TypeAlias = Literal["default", "paper"]


@dataclass(frozen=True)
class FittedStack:
    network: JointNetwork
    members: Members


@dataclass(frozen=True)
class Recipe:
    preset: Preset
    schedule: Schedule

    @classmethod
    def of(cls, preset: Preset, rows: int) -> "Recipe":
        return cls(preset, paper.SCHEDULE if preset == "paper" else default.schedule_for(rows))


def fit_joint(job: Job, kappas: Sequence[float], recipe: Recipe) -> FittedStack:
    """Train one member for each split and κ, the κ values of a split side by side."""
    members = Members(job, copies=len(kappas))
    kappa = torch.tensor(kappas, dtype=torch.float).repeat(len(job.splits))
    network: JointNetwork
    stopping: Stopping
    if recipe.preset == "paper":
        network = paper.PaperNetwork(members.nodes, members.draws, kappa)
        stopping = UntilAcyclic(network, members.feed)
    else:
        by_split = (
            _searched_graphs(job, members),
            torch.tensor([len(split.train) for split in job.splits]),
            torch.stack([_base_rate(job.cohort, split) for split in job.splits]),
        )
        by_member = (part.repeat_interleave(len(kappas), dim=0) for part in by_split)
        network = default.DefaultNetwork(members.nodes, members.draws, kappa, *by_member)
        # W keeps to the search's acyclic support, so h(W) = 0 and the Lagrangian has nothing to add.
        stopping = BestValidation(network, members.feed, patience=recipe.schedule.rounds)
    train_stack(network.to(job.device), members.feed, recipe.schedule, stopping, job.progress)
    return FittedStack(network, members)


def _searched_graphs(job: Job, members: Members) -> Tensor:
    """[splits, d, d]"""
    seen = {view: split.seen for view, split in zip(members.views, job.splits, strict=True)}
    graphs = {
        view: search_graph(members.nodes, view.features, rows, heartbeat=lambda: job.progress(0))
        for view, rows in seen.items()
    }
    return torch.tensor(np.stack([graphs[view] for view in members.views]), dtype=torch.float)


def _base_rate(cohort: Cohort, split: Split) -> Tensor:
    """[c] the outputs of a model that knows nothing about the patient."""
    if not cohort.classes:
        return torch.zeros(1)
    counts = np.bincount(cohort.outcome[split.train].astype(int), minlength=cohort.classes)
    return torch.tensor(np.log((counts + 0.5) / len(split.train)), dtype=torch.float)
