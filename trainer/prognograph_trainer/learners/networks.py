"""Learners that train all their splits as one stack of networks."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.execution.sizing import StackShape
from prognograph_trainer.execution.tasks import Arrays, Job, Task
from prognograph_trainer.learners.base import Fitted, Learner
from prognograph_trainer.model.additive import Grid
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.feed import Feed, Schedule, whole_vectors
from prognograph_trainer.model.importance import permutation_importance
from prognograph_trainer.model.layers import Draws
from prognograph_trainer.model.network import StackedNetwork
from prognograph_trainer.model.scaler import Nodes, Scaler
from prognograph_trainer.model.stopping import Stopping
from prognograph_trainer.model.training import train_stack
from prognograph_trainer.statistics.sampling import Rows

_TRIAL_STEPS = 10


@dataclass(frozen=True)
class FittedStack(Fitted):
    network: StackedNetwork
    feed: Feed

    def predict(self, rows: Sequence[Rows]) -> list[Floats]:
        pairs = zip(self.feed.heads, self.feed.outputs(self.network.predict, rows), strict=True)
        return [head.predictions(outputs).transpose(1, 2).numpy() for head, outputs in pairs]

    def adjacencies(self) -> list[Floats]:
        return np.split(self.network.table_adjacency(), len(self.feed.splits))


@dataclass(frozen=True)
class NetworkLearner(Learner):
    """`schedule` replaces the learner's own. A split's members lie side by side, one for each κ."""

    schedule: Schedule | None = None
    kappas: Sequence[float] = (1,)

    step_cell_seconds: ClassVar[float]  # on one core

    @abstractmethod
    def own_schedule(self, rows: int) -> Schedule: ...

    @abstractmethod
    def network(self, job: Job, nodes: Nodes, draws: Draws) -> StackedNetwork: ...

    @abstractmethod
    def stopping(self, members: int, job: Job) -> Stopping: ...

    def schedule_for(self, cohort: Cohort) -> Schedule:
        return self.schedule or self.own_schedule(cohort.rows)

    def nodes(self, cohort: Cohort) -> Nodes:
        return Nodes.of(cohort)

    def untrained(self, job: Job) -> StackedNetwork:
        draws = Draws(job.seed, [split.number for split in job.splits for _ in self.kappas])
        return self.network(job, self.nodes(job.cohort), draws).to(job.device)

    def fit(self, job: Job) -> FittedStack:
        network = self.untrained(job)
        feed = Feed(
            job.cohort, network.nodes, job.splits, job.seed, job.device, len(self.kappas), network.reads_terms
        )
        stopping = self.stopping(len(job.splits) * len(self.kappas), job)
        schedule = self.schedule_for(job.cohort)
        if job.most_train_rows:
            schedule = replace(
                schedule, batch_rows=min(schedule.batch_rows, whole_vectors(job.most_train_rows))
            )
        train_stack(network, feed, schedule, stopping, job.progress)
        return FittedStack(network, feed)

    def task(self, name: str, cohort: Cohort) -> Task:
        shape = self._shape(cohort)
        return Task(name, self.cross_validate, "evaluation", shape.cpu_seconds(1), shape, self.trial)

    def trial(self, job: Job) -> list[Arrays]:
        """A few steps on the job's device and, for its first split, on the CPU."""
        schedule = replace(self.schedule_for(job.cohort), rounds=2, steps=_TRIAL_STEPS, shared_rounds=0)
        learner = replace(self.for_trial(job), schedule=schedule)

        def timed(job: Job) -> tuple[Floats, float]:
            """The second round is timed, as the first has the costs of starting."""
            ticks: list[float] = []
            fitted = learner.fit(replace(job, progress=lambda done: ticks.append(time.perf_counter())))
            seconds = (time.perf_counter() - ticks[-_TRIAL_STEPS]) / _TRIAL_STEPS
            return fitted.predict([split.validation for split in job.splits])[0], seconds

        found, seconds = timed(job)
        expected, cpu_seconds = timed(replace(job, splits=job.splits[:1], device="cpu"))
        error = np.abs(found - expected).mean() / (expected.std(axis=1).mean() + 1e-12)
        results = [{"seconds": np.array(seconds / len(job.splits))} for _ in job.splits]
        results[0] |= {"cpu_seconds": np.array(cpu_seconds), "error": np.array(error)}
        return results

    def for_trial(self, job: Job) -> Self:
        return self

    def final_task(self, cohort: Cohort) -> Task:
        """The members of the ensemble to publish, at the first κ."""
        shape = replace(self._shape(cohort), members=1, own_table=False)
        return Task(f"final-{self.kappas[0]}", self.fit_members, "final", shape.cpu_seconds(5) / 5, shape)

    def fit_members(self, job: Job) -> list[Arrays]:
        """Each member's parameters, and its `importance`."""
        fitted = replace(self, kappas=self.kappas[:1]).fit(job)
        stacked = {name: value.detach().cpu().numpy() for name, value in fitted.network.named_parameters()}
        stacked["importance"] = permutation_importance(fitted.network, fitted.feed)
        return [
            {name: values[member] for name, values in stacked.items()} for member in range(len(job.splits))
        ]

    def ensemble(self, job: Job, members: Sequence[Arrays]) -> Ensemble:
        network = self.untrained(job)
        for name, parameter in network.named_parameters():
            parameter.data = torch.from_numpy(np.stack([member[name] for member in members]))
        scaler = Scaler(network.nodes, job.cohort.cells())
        return Ensemble(scaler, Grid(job.cohort), network).requires_grad_(False).eval()

    def _shape(self, cohort: Cohort) -> StackShape:
        schedule = self.schedule_for(cohort)
        steps = schedule.rounds * schedule.steps
        columns = len(cohort.schema.columns)
        shared = min(schedule.shared_rounds / schedule.rounds, 1)
        sizes = len(self.kappas), cohort.rows, columns, schedule.batch_rows, steps
        return StackShape(*sizes, self.step_cell_seconds, shared=shared)
