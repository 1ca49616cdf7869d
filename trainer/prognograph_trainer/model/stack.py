"""Fit folds × κ values of the joint model as one stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import torch

from prognograph_trainer.discovery.graph_search import GraphSearch
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.structure import Structure
from prognograph_trainer.model import default, paper
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.layers import Draws
from prognograph_trainer.model.members import Members
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.model.stopping import BestValidation, Stopping, UntilAcyclic
from prognograph_trainer.model.training import train_stack
from prognograph_trainer.model.views import views_of

Preset: TypeAlias = Literal["default", "paper"]


@dataclass(frozen=True)
class FittedStack:
    network: JointNetwork
    members: Members


@dataclass(frozen=True)
class Recipe:
    """`structures` has the default preset's graph for each split's number. If not, `fit_joint` searches."""

    preset: Preset
    schedule: Schedule
    knowledge: Knowledge = field(default_factory=Knowledge)
    structures: Mapping[int, Structure] = field(default_factory=dict)

    @classmethod
    def of(cls, preset: Preset, rows: int) -> "Recipe":
        return cls(preset, (paper if preset == "paper" else default).schedule_for(rows))


def fit_joint(job: Job, kappas: Sequence[float], recipe: Recipe) -> FittedStack:
    """Train one member for each split and κ, the κ values of a split side by side."""
    if recipe.preset == "default" and not recipe.structures:
        recipe = replace(recipe, structures=fold_structures(job, recipe.knowledge))
    members, network = Members(job, copies=len(kappas)), untrained(job, kappas, recipe).to(job.device)
    stopping: Stopping
    if recipe.preset == "paper":
        stopping = UntilAcyclic(len(network.kappa), job.device)
    else:
        # W keeps to the search's acyclic support, so h(W) = 0 and the Lagrangian has nothing to add.
        stopping = BestValidation(len(network.kappa), job.device, patience=recipe.schedule.rounds)
    train_stack(network, members.feed, recipe.schedule, stopping, job.progress)
    return FittedStack(network, members)


def untrained(job: Job, kappas: Sequence[float], recipe: Recipe) -> JointNetwork:
    nodes = Nodes.of(job.cohort.schema.columns)
    draws = Draws(job.seed, [split.number for split in job.splits for _ in kappas])
    kappa = torch.tensor(kappas, dtype=torch.float).repeat(len(job.splits))
    if recipe.preset == "paper":
        allowed = recipe.knowledge.constraints(nodes.names, sink=None).allowed
        return paper.PaperNetwork(nodes, draws, kappa, torch.from_numpy(allowed))
    starts = [
        default.Start.of(job.cohort, split.train, recipe.structures[split.number]) for split in job.splits
    ]
    by_split = zip(*starts, strict=True)
    start = default.Start(*(torch.cat(parts).repeat_interleave(len(kappas), dim=0) for parts in by_split))
    return default.DefaultNetwork(nodes, draws, kappa, start)


def fold_structures(job: Job, knowledge: Knowledge) -> dict[int, Structure]:
    """Each split's graph, from the rows that it may see."""
    return {
        split.number: GraphSearch(view, knowledge, job.seed, job.heartbeat).for_fold(split.seen)
        for split, view in zip(job.splits, views_of(job.cohort.balanced(), job.splits), strict=True)
    }
