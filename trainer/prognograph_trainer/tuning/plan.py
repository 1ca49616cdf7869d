"""The tasks of a training run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from prognograph_trainer.baselines import BASELINES
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import (
    Split,
    assign_folds,
    by_rows_seen,
    evaluation_splits,
    final_splits,
    forward_splits,
)
from prognograph_trainer.discovery.methods import RESAMPLES
from prognograph_trainer.discovery.sample import MAX_ROWS
from prognograph_trainer.discovery.structure import Structure
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.model.stack import Recipe
from prognograph_trainer.tuning import fits
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.sizing import StackShape
from prognograph_trainer.tuning.units import Task, Workload

# Seconds on one core: for a cell of a step, of a graph search's rows, and of a baseline's table.
_STEP_CELL_SECONDS = {"default": 8e-8, "paper": 2e-7, "baseline": 4e-7}
_SEARCH_CELL_SECONDS = 1.5e-6
_BASELINE_CELL_SECONDS = 4e-7


class Plan:
    """It tests on each fold and on each later year, unless it is given other `splits`."""

    def __init__(self, cohort: Cohort, settings: TrainSettings, splits: Sequence[Split] = ()) -> None:
        self._cohort, self._settings = cohort, settings
        folds = assign_folds(cohort, settings.folds, settings.seed)
        self.splits, self.final_splits = splits or evaluation_splits(folds), final_splits(folds)
        evaluation = splits or [*self.splits, *forward_splits(cohort, settings.seed)]
        searched, places = by_rows_seen(evaluation)
        self.search_of = {split.number: place for split, place in zip(evaluation, places, strict=True)}
        resamples = [replace(self.final_splits[0], number=number) for number in range(RESAMPLES)]
        self.workload = Workload(
            cohort,
            {
                "evaluation": evaluation,
                "searched": searched,
                "final": self.final_splits,
                "whole": resamples[:1],
                "resample": resamples,
            },
            settings.seed,
        )
        schedule = settings.schedule or Recipe.of(settings.preset, cohort.rows).schedule
        self.recipe = Recipe(settings.preset, schedule, settings.knowledge)
        self.baselines = {name: self._baseline(name) for name in settings.baselines}

        # The paper's preset finds its graph as it trains, and takes its stability from the folds.
        self.searches_graph = settings.preset == "default"
        known = settings.knowledge
        search = 0.05 + _SEARCH_CELL_SECONDS * min(cohort.rows, MAX_ROWS) * len(cohort.schema.columns)
        self.fold_graphs = Task(
            "fold-graph", partial(fits.search_folds, knowledge=known), "searched", search / 2
        )
        self.graph = Task("graph", partial(fits.search_whole, knowledge=known), "whole", 2 * search)
        self.resamples = Task(
            "resample", partial(fits.search_resamples, knowledge=known), "resample", search / 2
        )

    def grid(self, structures: Mapping[int, Structure]) -> Task:
        kappas = self._settings.kappas
        fit = partial(fits.fit_grid, kappas=kappas, recipe=replace(self.recipe, structures=structures))
        shape = self._shape(len(kappas), self.recipe.schedule, self.recipe.preset)
        return Task("grid", fit, "evaluation", shape.cpu_seconds(1), shape)

    def final(self, kappa: float, recipe: Recipe) -> Task:
        shape = replace(self._shape(1, recipe.schedule, recipe.preset), own_table=False)
        fit = partial(fits.fit_members, kappa=kappa, recipe=recipe)
        return Task(f"final-{kappa}", fit, "final", shape.cpu_seconds(5) / 5, shape)

    def outline(self) -> list[Task]:
        """Every task, as far as it is known at the start."""
        searches = [self.fold_graphs, self.graph, self.resamples] if self.searches_graph else []
        return [self.grid({}), self.final(1, self.recipe), *self.baselines.values(), *searches]

    def _baseline(self, name: str) -> Task:
        fit, schedule_for = partial(fits.fit_baseline, name=name), BASELINES[name].schedule_for
        if schedule_for is None:
            return Task(name, fit, "evaluation", 0.02 + _BASELINE_CELL_SECONDS * self._cohort.inputs.size)
        shape = self._shape(1, schedule_for(self._cohort.rows), "baseline")
        return Task(name, fit, "evaluation", shape.cpu_seconds(1), shape)

    def _shape(self, members: int, schedule: Schedule, network: str) -> StackShape:
        rows, columns = self._cohort.rows, len(self._cohort.schema.columns)
        steps = schedule.rounds * schedule.steps
        return StackShape(members, rows, columns, schedule.batch_rows, steps, _STEP_CELL_SECONDS[network])
