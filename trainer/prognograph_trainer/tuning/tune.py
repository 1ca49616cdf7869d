"""Cross-validate every κ and baseline, then fit the model to publish."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from threading import Lock

import numpy as np

from prognograph_core.cells import Floats
from prognograph_core.graph import CausalGraph
from prognograph_core.manifest import KappaScore, Metrics
from prognograph_trainer.baselines import BASELINES
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split, assign_folds, evaluation_splits, final_splits
from prognograph_trainer.discovery.publish import published_graph
from prognograph_trainer.metrics import cross_validated_metrics, mean_loss
from prognograph_trainer.model import paper
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.job import Progress, ignore_progress
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.model.stack import Recipe
from prognograph_trainer.tuning import ray_cluster
from prognograph_trainer.tuning.in_process import InProcess
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.units import (
    Executor,
    FoldResult,
    Unit,
    fit_ensemble,
    fit_grid,
    schema_adjacency,
)

# Cells in one step of a unit, and cells of the cohort that a unit holds scaled.
_STEP_CELLS = 100_000
_HELD_CELLS = 10_000_000


@dataclass(frozen=True)
class Tuned:
    ensemble: Ensemble
    graph: CausalGraph
    kappa: float
    folds: int
    schedule: Schedule
    held_out: Floats  # [rows, c] each row's prediction from a model that never saw it
    metrics: Metrics
    kappa_curve: tuple[KappaScore, ...]
    baselines: dict[str, Metrics]


def tune(cohort: Cohort, settings: TrainSettings, progress: Progress = ignore_progress) -> Tuned:
    """The metrics are nested: a fold is scored at the κ and stopping point of its own validation fold.

    The published model then takes the κ that did best over all held-out rows.
    """
    folds = assign_folds(cohort, settings.folds, settings.seed)
    splits, kappas = evaluation_splits(folds), settings.kappas
    schedule = settings.schedule or Recipe.of(settings.preset, cohort.rows).schedule
    recipe = Recipe(settings.preset, schedule)
    fit_kappas = partial(fit_grid, kappas=kappas, recipe=recipe)
    grid = [
        Unit(fit_kappas, group, settings.seed, True, len(group) * len(kappas))
        for group in _groups(splits, cohort, len(kappas) * schedule.batch_rows)
    ]
    baselines = [
        (name, Unit(BASELINES[name].fit, group, settings.seed, BASELINES[name].stacked, len(group)))
        for name in dict.fromkeys(settings.baselines)
        for group in _groups(splits, cohort, schedule.batch_rows)
    ]
    tally = _Tally(progress, total=len(splits) * (len(kappas) + 1) + sum(unit.cost for _, unit in baselines))

    with _executor(cohort, settings) as executor:
        results: list[FoldResult] = list(chain(*executor.run(grid, tally.advance)))
        by_kappa = [
            _pooled(splits, [fold.test_predictions[k] for fold in results]) for k in range(len(kappas))
        ]
        best = int(np.nanargmin([mean_loss(cohort.outcome, predictions) for predictions in by_kappa]))
        final = Unit(
            partial(fit_ensemble, kappa=kappas[best], recipe=recipe),
            final_splits(folds),
            settings.seed,
            True,
            len(folds),
        )
        # The baselines wait until now, to fill the cores that one final unit leaves idle.
        ensemble, *baseline_results = executor.run([final, *(unit for _, unit in baselines)], tally.advance)

    by_baseline: dict[str, list[Floats]] = {}
    for (name, _), predictions in zip(baselines, baseline_results, strict=True):
        by_baseline.setdefault(name, []).extend(predictions)
    held_out = _pooled(
        splits, [fold.test_predictions[np.nanargmin(fold.validation_loss)] for fold in results]
    )
    score = partial(cross_validated_metrics, cohort.outcome, folds=len(folds))
    graph = published_graph(
        (*cohort.schema.predictor_names, cohort.schema.outcome.name),
        schema_adjacency(ensemble.network),
        np.stack([fold.adjacency[best] for fold in results]),
        threshold=paper.EDGE_THRESHOLD if settings.preset == "paper" else 0,
    )
    return Tuned(
        ensemble,
        graph,
        kappas[best],
        len(folds),
        schedule,
        held_out,
        score(held_out),
        tuple(KappaScore(kappa=kappa, metrics=score(p)) for kappa, p in zip(kappas, by_kappa, strict=True)),
        {name: score(_pooled(splits, predictions)) for name, predictions in by_baseline.items()},
    )


def _groups(splits: Sequence[Split], cohort: Cohort, rows_in_step: int) -> list[Sequence[Split]]:
    """Cut by the cohort's size alone, so that the result cannot depend on the machines at hand."""
    columns = cohort.inputs.shape[1] + 1
    fitting = min(_STEP_CELLS // (columns * rows_in_step), _HELD_CELLS // (columns * cohort.rows))
    size = max(1, min(fitting, math.ceil(len(splits) / 2)))
    return [splits[start : start + size] for start in range(0, len(splits), size)]


def _pooled(splits: Sequence[Split], predictions: Sequence[Floats]) -> Floats:
    """Each split's test predictions, back in the cohort's order."""
    return np.concatenate(predictions)[np.argsort(np.concatenate([split.test for split in splits]))]


@contextmanager
def _executor(cohort: Cohort, settings: TrainSettings) -> Iterator[Executor]:
    address = ray_cluster.cluster_address(settings.ray)
    if address is None:
        yield InProcess(cohort, settings.device)
        return
    with ray_cluster.connected(address):
        from prognograph_trainer.tuning.on_ray import OnRay

        yield OnRay(cohort, settings.device)


class _Tally:
    """Adds up the work that units report, from any thread."""

    def __init__(self, progress: Progress, total: float) -> None:
        self._progress, self._total, self._done, self._lock = progress, total, 0.0, Lock()

    def advance(self, cost: float) -> None:
        with self._lock:
            self._done += cost
            self._progress(min(self._done / self._total, 1))
