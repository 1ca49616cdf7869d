"""Cross-validate every κ and baseline, then fit the model to publish."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognograph_core.bundles.manifest import Blend, KappaScore
from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.intervals import Interval
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import pooled_predictions
from prognograph_trainer.evaluation import Evaluation
from prognograph_trainer.execution.tasks import Workload
from prognograph_trainer.learners.base import FoldResult, fold_results
from prognograph_trainer.learners.baselines import BASELINES
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.statistics.sampling import Rows
from prognograph_trainer.statistics.uncertainty import Sample
from prognograph_trainer.tuning.cross_validation import CrossValidation
from prognograph_trainer.tuning.served import served_model
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.workers import Progress, ignore_progress


@dataclass(frozen=True)
class Tuned:
    ensemble: Ensemble
    onnx_model: bytes
    graph: CausalGraph
    kappa: float
    blend: Blend | None  # if other learners could enter it
    held_out: Evaluation
    forward: Evaluation | None  # of each year, by models of the years before
    kappa_curve: tuple[KappaScore, ...]
    importance: dict[str, Interval]
    folds: Rows  # in which each row was held out
    baseline_rows: int | None = None  # the newest patients, if their risk has set the model's level


def tune(cohort: Cohort, settings: TrainSettings, progress: Progress = ignore_progress) -> Tuned:
    """The metrics are nested: a fold is scored at the κ, stopping point and weights of its validation fold.

    The published model then takes the κ and weights that do best over all held-out rows.
    """
    settings.knowledge.check_names(cohort.schema.node_names, cohort.schema.unused)
    joint = settings.learner()
    cohort = joint.as_learnt(cohort)
    workload = Workload.of(cohort, settings.folds, settings.seed)
    baselines = [BASELINES[name].task(name, cohort) for name in settings.baselines]
    outline = [joint.task("grid", cohort), joint.final_task(cohort), *baselines, *joint.search_tasks(cohort)]
    with settings.dispatching(workload, outline, progress) as work:
        grid = joint.for_folds(work).task("grid", cohort)
        for task in (grid, *baselines):  # the others fill the cores that the stack leaves idle
            work.start(task)
        results = fold_results(work, grid)
        curve = _kappa_curve(workload, settings.kappas, results[workload.tuning])
        best = int(np.argmin([score.metrics[cohort.outcome.loss_name].estimate for score in curve]))
        final = joint.start_final(work, settings.kappas[best])
        found = CrossValidation(
            workload, results, {task.name: fold_results(work, task) for task in baselines}, joint.blends
        )
        weights = found.weights()
        others = [found.start_whole(work, name, weight) for name, weight in weights.items() if weight]
        held_out, forward = found.evaluations()
        ensemble = served_model(work, final, others, found.pooled(found.blended, workload.tuning))
        # Half a second of imports, which this process can afford while the workers are busy.
        from prognograph_trainer.model.export import export_onnx

        onnx_model = export_onnx(ensemble, cohort)
        rises = np.array([member["importance"] for member in work.results(final.final_task(cohort))])
        strengths = np.abs(ensemble.network.table_adjacency()).mean(axis=0)
        graph = final.graph(work, strengths, [fold.adjacency[best] for fold in results[workload.tuning]])
    row_folds = np.zeros(cohort.rows, np.intp)
    for split in workload.splits["evaluation"][workload.reported]:
        row_folds[split.test] = split.number
    blend = Blend(weights=weights, joint=found.joint_metrics()) if weights else None
    importance = _importance(cohort, rises)
    return Tuned(
        ensemble, onnx_model, graph, curve[best].kappa, blend, held_out, forward, curve, importance, row_folds
    )


def _kappa_curve(
    workload: Workload, kappas: Sequence[float], folds: Sequence[FoldResult]
) -> tuple[KappaScore, ...]:
    outcome = workload.cohort.outcome.with_sample(folds=len(folds))
    splits = workload.splits["evaluation"][workload.tuning]
    by_kappa = zip(*(fold.test_predictions for fold in folds), strict=True)
    return tuple(
        KappaScore(
            kappa=kappa, metrics=outcome.metrics(pooled_predictions(workload.cohort, splits, predictions))
        )
        for kappa, predictions in zip(kappas, by_kappa, strict=True)
    )


def _importance(cohort: Cohort, rises: Floats) -> dict[str, Interval]:
    """The largest first. Each member is one observation."""
    members = Sample(np.ones(len(rises)), folds=len(rises))
    intervals = (members.estimate(members.mean(column)).interval() for column in rises.T)
    return dict(
        sorted(
            zip(cohort.schema.predictor_names, intervals, strict=False), key=lambda pair: -pair[1].estimate
        )
    )
