"""Fit folds × κ values of the joint model as one stack."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import torch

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
        by_split = zip(*_starts(job, members, recipe), strict=True)
        start = default.Start(
            *(torch.stack(parts).repeat_interleave(len(kappas), dim=0) for parts in by_split)
        )
        network = default.DefaultNetwork(members.nodes, members.draws, kappa, start)
        # W keeps to the search's acyclic support, so h(W) = 0 and the Lagrangian has nothing to add.
        stopping = BestValidation(network, members.feed, patience=recipe.schedule.rounds)
    train_stack(network.to(job.device), members.feed, recipe.schedule, stopping, job.progress)
    return FittedStack(network, members)


def _starts(job: Job, members: Members, recipe: Recipe) -> list[default.Start]:
    starts = []
    for view, split in zip(members.views, job.splits, strict=True):
        search = GraphSearch(view, recipe.knowledge, job.seed, job.heartbeat)
        structure = recipe.structure or search.for_fold(split.seen)
        ridges = np.zeros((default.RIDGES, len(members.nodes)))
        for frequencies, ridge in zip(ridges, structure.ridges[members.nodes.outcome], strict=False):
            frequencies[list(ridge.parents)] = ridge.frequencies
        base_rate, noise = np.zeros(1), structure.unexplained[members.nodes.outcome]
        if job.cohort.classes:
            counts = np.bincount(job.cohort.outcome[split.train].astype(int), minlength=job.cohort.classes)
            base_rate = np.log((counts + 0.5) / len(split.train))
        parts = (structure.strengths, ridges, len(split.train), base_rate, noise)
        starts.append(default.Start(*(torch.tensor(part, dtype=torch.float) for part in parts)))
    return starts
