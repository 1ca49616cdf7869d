"""Fit folds × κ values of the joint model as one stack."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import torch

from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.discovery.graph_search import GraphSearch
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.structure import Structure
from prognograph_trainer.model import default, paper
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.members import Members
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.model.stopping import BestValidation, Stopping, UntilAcyclic
from prognograph_trainer.model.training import train_stack
from prognograph_trainer.model.views import View

Preset: TypeAlias = Literal["default", "paper"]


@dataclass(frozen=True)
class FittedStack:
    network: JointNetwork
    members: Members


@dataclass(frozen=True)
class Recipe:
    """Given a `structure`, the default preset uses it in place of each split's own search."""

    preset: Preset
    schedule: Schedule
    knowledge: Knowledge = field(default_factory=Knowledge)
    structure: Structure | None = None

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
        allowed = recipe.knowledge.constraints(members.nodes.names, sink=None).allowed
        network = paper.PaperNetwork(members.nodes, members.draws, kappa, torch.from_numpy(allowed))
        stopping = UntilAcyclic(network, members.feed)
    else:
        starts = [
            _start(job, view, split, recipe) for view, split in zip(members.views, job.splits, strict=True)
        ]
        by_split = zip(*starts, strict=True)
        start = default.Start(*(torch.cat(parts).repeat_interleave(len(kappas), dim=0) for parts in by_split))
        network = default.DefaultNetwork(members.nodes, members.draws, kappa, start)
        # W keeps to the search's acyclic support, so h(W) = 0 and the Lagrangian has nothing to add.
        stopping = BestValidation(network, members.feed, patience=recipe.schedule.rounds)
    train_stack(network.to(job.device), members.feed, recipe.schedule, stopping, job.progress)
    return FittedStack(network, members)


def _start(job: Job, view: View, split: Split, recipe: Recipe) -> default.Start:
    search = GraphSearch(view, recipe.knowledge, job.seed, job.heartbeat)
    return default.Start.of(
        job.cohort, view.scaler.nodes, split.train, recipe.structure or search.for_fold(split.seen)
    )
