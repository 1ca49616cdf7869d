"""Predict each new patient with candidates that were fitted without that patient."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split, deal, pooled_predictions, split_of
from prognograph_trainer.execution.tasks import Workload
from prognograph_trainer.learners.base import fold_results
from prognograph_trainer.learners.baselines import blendable
from prognograph_trainer.retraining.recalibration import Recalibration
from prognograph_trainer.statistics.sampling import Rows
from prognograph_trainer.tuning.blend import nested_blend
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.workers import Progress

_PARTS = 4
# The live model is an ensemble, and a single network would be at a handicap against it.
_MEMBERS = 5
_VALIDATION_FOLDS = 10


def trial_parts(cohort: Cohort, new: Rows, seed: int) -> list[Rows]:
    """New rows in parts. A group stays in one part, unless they are all of one group, such as a new site."""
    outcome = cohort.outcome.take(new)
    if outcome.sample.group_count == 1:
        outcome = outcome.with_sample(groups=None)
    return [new[part] for part in deal(outcome, _PARTS, seed)]


def recalibrated(cohort: Cohort, parts: Sequence[Rows], outputs: Floats, keeps_slope: bool = False) -> Floats:
    """Each part's predictions, adjusted by what the other parts say. NaN for an old row."""
    splits = [split_of(0, list(parts), part[:0], part) for part in parts]
    adjusted = [
        Recalibration(
            cohort.outcome.take(split.train), outputs[split.train], keeps_slope=keeps_slope
        ).applied(outputs[split.test])
        for split in splits
    ]
    return pooled_predictions(cohort, splits, [*map(cohort.outcome.predictions_among, adjusted)])


def retrained(
    cohort: Cohort, parts: Sequence[Rows], settings: TrainSettings, kappa: float, progress: Progress
) -> tuple[Floats, Floats | None]:
    """[rows, c], each part predicted by an ensemble fitted on all the other rows. NaN for an old row.

    Its level of risk is that of the other parts.
    Also the adjacency on all rows, if the preset searches for one.
    """
    settings = replace(settings, kappas=(kappa,), checkpoints=None)
    splits: list[Split] = []
    for part in parts:
        rest = np.setdiff1d(np.arange(cohort.rows), part)
        folds = [rest[fold] for fold in deal(cohort.outcome.take(rest), _VALIDATION_FOLDS, settings.seed)]
        splits += [split_of(len(splits) + k, folds, fold, part) for k, fold in enumerate(folds[:_MEMBERS])]
    learner = settings.learner()
    cohort = learner.as_learnt(cohort)
    workload = Workload.of(cohort, settings.folds, settings.seed, splits)
    blended = blendable(settings.baselines) if learner.blends else {}
    others = [other.task(name, cohort) for name, other in blended.items()]
    outline = [
        learner.task("grid", cohort),
        *others,
        *(task for task in learner.search_tasks(cohort) if task.kind != "resample"),
    ]
    with settings.dispatching(workload, outline, progress) as work:
        grid = learner.for_folds(work).task("grid", cohort)
        for task in (grid, *others):
            work.start(task)
        shares = [other.usual_share(cohort) for other in blended.values()]
        results = [fold_results(work, task) for task in others]
        predictions = nested_blend(cohort, splits, fold_results(work, grid), results, shares)
        adjacency = learner.searched_graph(work)
    outputs = cohort.outcome.outputs_with(pooled_predictions(cohort, splits, predictions))
    return recalibrated(cohort, parts, outputs, keeps_slope=True), adjacency
