"""The joint model's presets. They differ most in where the graph comes from."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split, by_rows_seen
from prognograph_trainer.discovery.constraints import Constraints, constraints_of
from prognograph_trainer.discovery.directions import with_settled_directions
from prognograph_trainer.discovery.joint.search import MAX_SEARCHED_ROWS, JointSearch, Structure, is_crowded
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.stability import acyclic_part, published_graph
from prognograph_trainer.execution.dispatch import Dispatch
from prognograph_trainer.execution.tasks import Arrays, Job, Task
from prognograph_trainer.learners.networks import NetworkLearner
from prognograph_trainer.model.default import DefaultNetwork, Start
from prognograph_trainer.model.feed import Schedule
from prognograph_trainer.model.heads import fitting_head
from prognograph_trainer.model.layers import Draws
from prognograph_trainer.model.paper import PaperNetwork
from prognograph_trainer.model.scaler import Nodes
from prognograph_trainer.model.stopping import LatestRound, Stopping, UntilAcyclic
from prognograph_trainer.statistics.sampling import Rows, one_for_each

EDGE_THRESHOLD = 0.2  # of the paper preset's largest weight
_SEARCH_CELL_SECONDS = 1.5e-6
_MAX_STEPS_ADDED_FOR_A_CURVE = 20  # in each round
_SHORT_ROWS_A_COLUMN, _FEW_COLUMNS = 50, 20


@dataclass(frozen=True)
class JointLearner(NetworkLearner):
    """A preset whose graph comes before its training has tasks of its own, and overrides the steps here."""

    knowledge: Knowledge = field(default_factory=Knowledge)

    blends: ClassVar[bool] = False  # with its baselines, or else it is served alone

    def as_learnt(self, cohort: Cohort) -> Cohort:
        if self.gives_curves:
            return cohort
        if cohort.study.other_horizons:
            raise InputError("the paper preset learns the risk at one horizon: give `horizon=` one")
        return cohort.as_classes()

    def search_tasks(self, cohort: Cohort) -> Sequence[Task]:
        return ()

    def for_folds(self, work: Dispatch) -> Self:
        """Ready to fit the evaluation splits."""
        return self

    def start_final(self, work: Dispatch, kappa: float) -> Self:
        """Queue all that the published model and graph need, and return the learner that fits them."""
        final = replace(self, kappas=(kappa,))
        work.start(final.final_task(work.workload.cohort))
        return final

    def searched_graph(self, work: Dispatch) -> Floats | None:
        """[d, d] on all rows, if that is known without training."""
        return None

    @abstractmethod
    def graph(self, work: Dispatch, weights: Floats, fold_weights: Sequence[Floats]) -> CausalGraph:
        """From the mean size of the ensemble's W, and each fold's W."""

    def _constraints(self, cohort: Cohort, names: Sequence[str], sink: str | None = None) -> Constraints:
        return constraints_of(names, self.knowledge, cohort.assumptions, sink)

    def _settled(self, graph: CausalGraph, cohort: Cohort, constraints: Constraints) -> CausalGraph:
        cells = _cells_for_search(cohort, np.arange(cohort.rows))
        return with_settled_directions(graph, cohort.schema.columns, cells, constraints.order, self.knowledge)

    def _kappa(self, job: Job) -> Tensor:
        return torch.tensor(self.kappas, dtype=torch.float).repeat(len(job.splits))


@dataclass(frozen=True)
class DefaultPreset(JointLearner):
    """Search for a graph, then train on it. `structures` has each split's, by number, if that was done."""

    structures: Mapping[int, Structure] = field(default_factory=dict)

    step_cell_seconds = 8e-8
    gives_curves = True
    blends = True

    def own_schedule(self, rows: int) -> Schedule:
        steps = round(10 * max(1, rows / 500) ** 0.45)
        schedule = Schedule(20, steps, batch_rows=128, learning_rate=0.02, anneal=True, hiding=0.7)
        return replace(schedule, shared_rounds=12, shared_kappa=sorted(self.kappas)[len(self.kappas) // 2])

    def schedule_for(self, cohort: Cohort) -> Schedule:
        schedule = super().schedule_for(cohort)
        if self.schedule:
            return schedule
        # A table that is short for its width is gone through many times, in smaller batches too.
        if cohort.rows < _SHORT_ROWS_A_COLUMN * max(cohort.inputs.shape[1], _FEW_COLUMNS):
            schedule = replace(schedule, batch_rows=schedule.batch_rows // 2)
        if not cohort.outcome.curve:
            return schedule
        # Effects that change with time take longer to learn.
        return replace(schedule, steps=schedule.steps + min(schedule.steps, _MAX_STEPS_ADDED_FOR_A_CURVE))

    def nodes(self, cohort: Cohort) -> Nodes:
        return Nodes.of(cohort, fitting_head(cohort.outcome))

    def network(self, job: Job, nodes: Nodes, draws: Draws) -> DefaultNetwork:
        structures = self.structures or self.search_folds(job)
        starts = [Start.of(nodes, job.cohort.outcome.take(s.train), structures[s.number]) for s in job.splits]
        by_member = (
            torch.cat(parts).repeat_interleave(len(self.kappas), 0) for parts in zip(*starts, strict=True)
        )
        return DefaultNetwork(nodes, draws, self._kappa(job), Start(*by_member), job.cohort.outcome.grades)

    def stopping(self, members: int, job: Job) -> Stopping:
        # W keeps to the search's acyclic support, so h(W) = 0 and the Lagrangian has nothing to add.
        sizes = [job.cohort.outcome.take(split.validation).independent_size for split in job.splits]
        return LatestRound(torch.tensor(sizes, device=job.device).repeat_interleave(len(self.kappas)))

    def for_trial(self, job: Job) -> Self:
        """A chain through the columns stands in for the graphs, which have not been searched yet."""
        chain = Structure(np.eye(len(job.cohort.schema.columns), k=1) / 2, np.array(1.0))
        return replace(self, structures={split.number: chain for split in job.splits})

    def search_folds(self, job: Job) -> dict[int, Structure]:
        """Each split's graph, from the rows that it may see."""
        return {split.number: self.search(job, split).for_fold(job.heartbeat) for split in job.splits}

    def search(self, job: Job, split: Split) -> JointSearch:
        cohort, schema = job.cohort, job.cohort.schema
        cells = _cells_for_search(cohort, split.seen)
        return JointSearch(
            schema.columns, cells, self.knowledge, cohort.assumptions, job.seed, schema.outcome.name
        )

    def search_tasks(self, cohort: Cohort) -> tuple[Task, Task, Task]:
        cells = min(cohort.rows, MAX_SEARCHED_ROWS) * len(cohort.schema.columns)
        seconds = 0.05 + _SEARCH_CELL_SECONDS * cells
        return (
            Task("graph", self._whole_graph, "whole", 2 * seconds),
            Task("fold-graph", self._fold_graphs, "searched", seconds / 2),
            Task("resample", partial(self._resampled_graphs, False), "resample", seconds / 2),
        )

    def for_folds(self, work: Dispatch) -> Self:
        whole, folds, _ = self.search_tasks(work.workload.cohort)
        work.start(whole)  # first, as it takes longest
        work.start(folds)
        found = [Structure(**arrays) for arrays in work.results(folds)]
        splits = work.workload.splits["evaluation"]
        indices = by_rows_seen(splits)[1]
        return replace(
            self, structures={s.number: found[index] for s, index in zip(splits, indices, strict=True)}
        )

    def start_final(self, work: Dispatch, kappa: float) -> Self:
        whole, _, resamples = self.search_tasks(work.workload.cohort)
        structure = Structure(**work.results(whole)[0])
        structures = {split.number: structure for split in work.workload.splits["final"]}
        schedule = self.schedule_for(work.workload.cohort)  # with the grid's shared κ, as the folds had
        final = replace(self, schedule=schedule, kappas=(kappa,), structures=structures)
        work.start(final.final_task(work.workload.cohort), share=0.5)
        work.start(replace(resamples, fit=partial(self._resampled_graphs, is_crowded(structure.strengths))))
        return final

    def searched_graph(self, work: Dispatch) -> Floats:
        whole, _, _ = self.search_tasks(work.workload.cohort)
        return Structure(**work.results(whole)[0]).strengths

    def graph(self, work: Dispatch, weights: Floats, fold_weights: Sequence[Floats]) -> CausalGraph:
        _, _, resamples = self.search_tasks(work.workload.cohort)
        resampled = np.stack([arrays["adjacency"] for arrays in work.results(resamples)])
        cohort = work.workload.cohort
        names = cohort.schema.node_names
        graph = published_graph(names, weights, resampled)
        return self._settled(graph, cohort, self._constraints(cohort, names, sink=names[-1]))

    def _whole_graph(self, job: Job) -> list[Arrays]:
        return [self.search(job, job.splits[0]).on_all_rows(job.heartbeat)._asdict()]

    def _fold_graphs(self, job: Job) -> list[Arrays]:
        return [structure._asdict() for structure in self.search_folds(job).values()]

    def _resampled_graphs(self, crowded: bool, job: Job) -> list[Arrays]:
        search = self.search(job, job.splits[0])
        return [{"adjacency": search.graph(split.number, job.heartbeat, crowded)} for split in job.splits]


class PaperPreset(JointLearner):
    """Learn the graph and the predictor by one descent, and take the edges' stability from the folds."""

    step_cell_seconds = 5e-8

    def own_schedule(self, rows: int) -> Schedule:
        """The paper trains full-batch on at most 1,000 rows. Longer tables get batches of about that size."""
        return Schedule(rounds=20, steps=300, batch_rows=1024, learning_rate=1e-3)

    def network(self, job: Job, nodes: Nodes, draws: Draws) -> PaperNetwork:
        allowed = self._constraints(job.cohort, nodes.names).allowed
        return PaperNetwork(nodes, draws, self._kappa(job), torch.from_numpy(allowed))

    def stopping(self, members: int, job: Job) -> Stopping:
        return UntilAcyclic(members, job.device)

    def graph(self, work: Dispatch, weights: Floats, fold_weights: Sequence[Floats]) -> CausalGraph:
        cohort = work.workload.cohort
        names = cohort.schema.node_names
        constraints = self._constraints(cohort, names)
        whole, *folds = (
            acyclic_part(dense, EDGE_THRESHOLD, constraints.required) for dense in (weights, *fold_weights)
        )
        return self._settled(published_graph(names, whole, np.stack(folds)), cohort, constraints)


def _cells_for_search(cohort: Cohort, rows: Rows) -> Floats:
    """A search takes rows for independent, and would find edges in the noise that a patient's rows share."""
    # Of start and stop rows, only the first has the patient's outcome.
    rows = one_for_each(rows, cohort.outcome.sample.patients, at_random=not cohort.study.patient)
    cells = np.column_stack([cohort.inputs, cohort.outcome.values_for_search()])
    return np.asarray(cells[rows])


PRESETS: dict[str, type[JointLearner]] = {"default": DefaultPreset, "paper": PaperPreset}
