"""Predict each new patient with candidates that were fitted without that patient."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.cohort.splits import Split, deal, split_of
from prognograph_trainer.discovery.structure import Structure
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.progress import Progress
from prognograph_trainer.retraining.recalibration import Recalibration
from prognograph_trainer.tuning.fits import FoldResult
from prognograph_trainer.tuning.plan import Plan
from prognograph_trainer.tuning.running import dispatching
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import pooled, search_graphs

_PARTS = 4
# The live model is an ensemble, and a single network would be at a handicap against it.
_MEMBERS = 5
_VALIDATION_FOLDS = 10


def parts_of(cohort: Cohort, new: Rows, seed: int) -> list[Rows]:
    """New rows in parts. A group stays in one part, unless they are all of one group, such as a new site."""
    truth = cohort.truth.take(new)
    parts = deal(truth, _PARTS, seed)
    return [
        new[part] for part in (parts if len(parts) > 1 else deal(truth._replace(groups=None), _PARTS, seed))
    ]


def recalibrated(cohort: Cohort, parts: Sequence[Rows], live_outputs: Floats) -> Floats:
    """[rows, c], each part adjusted by what the other parts say. NaN for an old row."""
    count, splits = cohort.classes or 1, [split_of(0, list(parts), part[:0], part) for part in parts]
    fits = (Recalibration.fitted(cohort.truth.take(s.train), live_outputs[s.train, :count]) for s in splits)
    return pooled(
        cohort,
        splits,
        [fit.applied(live_outputs[s.test])[:, :count] for fit, s in zip(fits, splits, strict=True)],
    )


def retrained(
    cohort: Cohort, parts: Sequence[Rows], settings: TrainSettings, kappa: float, progress: Progress
) -> tuple[Floats, Floats | None]:
    """[rows, c], each part predicted by an ensemble fitted on all the other rows. NaN for an old row.

    Also the adjacency on all rows, if the preset searches for one.
    """
    settings = replace(settings, kappas=(kappa,), baselines=(), checkpoints=None)
    splits: list[Split] = []
    for part in parts:
        rest = np.setdiff1d(np.arange(cohort.rows), part)
        folds = [rest[fold] for fold in deal(cohort.truth.take(rest), _VALIDATION_FOLDS, settings.seed)]
        splits += [split_of(len(splits) + k, folds, fold, part) for k, fold in enumerate(folds[:_MEMBERS])]
    plan = Plan(cohort, settings, splits)
    searches = [plan.fold_graphs, plan.graph] if plan.searches_graph else []
    with dispatching(plan.workload, [plan.grid({}), *searches], settings, progress) as work:
        grid = plan.grid(search_graphs(plan, work))
        work.start(grid)
        predictions = pooled(
            cohort, splits, [FoldResult(**own).chosen_predictions for own in work.results(grid)]
        )
        if not plan.searches_graph:
            return predictions, None
        strengths = Structure(**work.results(plan.graph)[0]).strengths
    return predictions, Nodes.of(cohort.schema.columns).in_table_order(strengths)
