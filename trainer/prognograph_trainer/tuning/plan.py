"""Cut a training run into units. Only the cohort's size decides, so no result depends on the machines."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from prognograph_trainer.baselines import BASELINES
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split, assign_folds, evaluation_splits, final_splits
from prognograph_trainer.discovery.graph_search import RESAMPLES
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.stack import Recipe
from prognograph_trainer.tuning.fits import fit_ensemble, fit_grid, fit_resamples, fit_structure
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.units import Unit

# Cells in one step of a unit, and cells of the cohort that a unit holds scaled.
_STEP_CELLS = 100_000
_HELD_CELLS = 10_000_000
_RESAMPLE_UNITS = 4


class Plan:
    def __init__(self, cohort: Cohort, settings: TrainSettings) -> None:
        self._cohort, self._seed = cohort, settings.seed
        folds = assign_folds(cohort, settings.folds, settings.seed)
        self.splits, self._final_splits = evaluation_splits(folds), final_splits(folds)
        schedule = settings.schedule or Recipe.of(settings.preset, cohort.rows).schedule
        self.recipe = Recipe(settings.preset, schedule, settings.knowledge)

        kappas = len(settings.kappas)
        fit = partial(fit_grid, kappas=settings.kappas, recipe=self.recipe)
        self.grid = [
            Unit(fit, group, self._seed, True, len(group) * kappas) for group in self._groups(kappas)
        ]
        self.baselines = {
            name: [
                Unit(BASELINES[name].fit, group, self._seed, BASELINES[name].stacked, len(group))
                for group in self._groups(1)
            ]
            for name in settings.baselines
        }
        # The paper's preset finds its graph as it trains, and takes its stability from the folds.
        self.structure: list[Unit[Any]] = []
        self.resamples: list[Unit[Any]] = []
        if settings.preset == "default":
            on_all_rows = partial(Unit, splits=self._final_splits[:1], seed=self._seed, stacked=False, cost=5)
            self.structure = [on_all_rows(partial(fit_structure, knowledge=settings.knowledge))]
            resample = partial(fit_resamples, knowledge=settings.knowledge)
            shares = (range(first, RESAMPLES, _RESAMPLE_UNITS) for first in range(_RESAMPLE_UNITS))
            self.resamples = [on_all_rows(partial(resample, numbers=numbers)) for numbers in shares]

    @property
    def cost(self) -> float:
        groups: list[list[Unit[Any]]] = [self.structure, self.grid, self.resamples, *self.baselines.values()]
        return len(self._final_splits) + sum(unit.cost for units in groups for unit in units)

    def final(self, kappa: float, recipe: Recipe, margin: float) -> Unit[Ensemble]:
        fit = partial(fit_ensemble, kappa=kappa, recipe=recipe, margin=margin)
        return Unit(fit, self._final_splits, self._seed, True, len(self._final_splits))

    def _groups(self, copies: int) -> list[Sequence[Split]]:
        columns = self._cohort.inputs.shape[1] + 1
        in_step = copies * min(self.recipe.schedule.batch_rows, self._cohort.rows)
        fitting = min(_STEP_CELLS // (columns * in_step), _HELD_CELLS // (columns * self._cohort.rows))
        size = max(1, min(fitting, math.ceil(len(self.splits) / 2)))
        return [self.splits[start : start + size] for start in range(0, len(self.splits), size)]
