"""Cross-validate every κ and baseline, then fit the model to publish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from prognograph_core.bundles.manifest import KappaScore
from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.intervals import Interval
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.cohort.splits import pooled_predictions
from prognograph_trainer.evaluation import Evaluation, evaluate
from prognograph_trainer.execution.tasks import Workload
from prognograph_trainer.learners.base import FoldResult, fold_results
from prognograph_trainer.learners.baselines import BASELINES
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.statistics.sampling import Rows
from prognograph_trainer.statistics.uncertainty import Sample
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.workers import Progress, ignore_progress


@dataclass(frozen=True)
class Tuned:
    ensemble: Ensemble
    onnx_model: bytes
    graph: CausalGraph
    kappa: float
    held_out: Evaluation
    forward: Evaluation | None  # of each year, by models of the years before
    kappa_curve: tuple[KappaScore, ...]
    importance: dict[str, Interval]
    folds: Rows  # in which each row was held out
    baseline_rows: int | None = None  # the newest patients, if their risk has set the model's level


def tune(cohort: Cohort, settings: TrainSettings, progress: Progress = ignore_progress) -> Tuned:
    """The metrics are nested: a fold is scored at the κ and stopping point of its own validation fold.

    The published model then takes the κ that did best over all held-out rows.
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
        folds = results[: len(workload.splits["final"])]
        curve = _kappa_curve(workload, settings.kappas, folds)
        best = int(np.argmin([score.metrics[cohort.outcome.loss_name].estimate for score in curve]))
        final = joint.start_final(work, settings.kappas[best])
        held_out, forward = _evaluations(
            workload, results, {task.name: fold_results(work, task) for task in baselines}
        )
        onnx_model, ensemble, rises = final.export(
            work, cohort.outcome.conformal_margin(held_out.predictions)
        )
        weights = np.abs(ensemble.network.table_adjacency()).mean(axis=0)
        graph = final.graph(work, weights, [fold.adjacency[best] for fold in folds])
    row_folds = np.zeros(cohort.rows, np.intp)
    for split in workload.splits["evaluation"][: len(folds)]:
        row_folds[split.test] = split.number
    importance = _importance(cohort, rises)
    return Tuned(
        ensemble, onnx_model, graph, curve[best].kappa, held_out, forward, curve, importance, row_folds
    )


def _kappa_curve(
    workload: Workload, kappas: Sequence[float], folds: Sequence[FoldResult]
) -> tuple[KappaScore, ...]:
    outcome = workload.cohort.outcome.with_sample(folds=len(folds))
    splits = workload.splits["evaluation"][: len(folds)]
    by_kappa = zip(*(fold.test_predictions for fold in folds), strict=True)
    return tuple(
        KappaScore(
            kappa=kappa, metrics=outcome.metrics(pooled_predictions(workload.cohort, splits, predictions))
        )
        for kappa, predictions in zip(kappas, by_kappa, strict=True)
    )


def _evaluations(
    workload: Workload, joint: Sequence[FoldResult], baselines: Mapping[str, Sequence[FoldResult]]
) -> tuple[Evaluation, Evaluation | None]:
    """Of the folds, and of the later years if there are any."""
    cohort, splits = workload.cohort, workload.splits["evaluation"]
    folds = len(workload.splits["final"])

    def evaluation(outcome: Outcome, part: slice) -> Evaluation:
        predictions, *others = (
            pooled_predictions(cohort, splits[part], [result.chosen_predictions for result in results[part]])
            for results in (joint, *baselines.values())
        )
        return evaluate(outcome, predictions, dict(zip(baselines, others, strict=True)))

    forward = evaluation(cohort.outcome, slice(folds, None)) if len(splits) > folds else None
    return evaluation(cohort.outcome.with_sample(folds=folds), slice(folds)), forward


def _importance(cohort: Cohort, rises: Floats) -> dict[str, Interval]:
    """The largest first. Each member is one observation."""
    members = Sample(np.ones(len(rises)), folds=len(rises))
    intervals = (members.estimate(members.mean(column)).interval() for column in rises.T)
    return dict(
        sorted(
            zip(cohort.schema.predictor_names, intervals, strict=False), key=lambda pair: -pair[1].estimate
        )
    )
