"""Cross-validate every κ and baseline, then fit the model to publish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognograph_core.bundles.manifest import KappaScore
from prognograph_core.columns.cells import Floats
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.intervals import Interval
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.discovery.publish import acyclic_part, published_graph
from prognograph_trainer.discovery.structure import Structure
from prognograph_trainer.evaluation.metrics import conformal_margin, mean_loss, metrics
from prognograph_trainer.evaluation.truth import Truth
from prognograph_trainer.evaluation.validation import Predicted, Validation
from prognograph_trainer.model import paper
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.progress import Progress, ignore_progress
from prognograph_trainer.tuning.dispatch import Dispatch
from prognograph_trainer.tuning.fits import FoldResult, ensemble_of, table_adjacency
from prognograph_trainer.tuning.plan import Plan
from prognograph_trainer.tuning.running import dispatching
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.units import Arrays


@dataclass(frozen=True)
class Tuned:
    ensemble: Ensemble
    onnx_model: bytes
    graph: CausalGraph
    kappa: float
    schedule: Schedule
    validation: Validation
    kappa_curve: tuple[KappaScore, ...]
    importance: dict[str, Interval]


def tune(cohort: Cohort, settings: TrainSettings, progress: Progress = ignore_progress) -> Tuned:
    """The metrics are nested: a fold is scored at the κ and stopping point of its own validation fold.

    The published model then takes the κ that did best over all held-out rows.
    """
    settings.knowledge.check_names(cohort.schema.node_names, cohort.schema.unused)
    plan, kappas = Plan(cohort, settings), settings.kappas
    with dispatching(plan.workload, plan.outline(), settings, progress) as work:
        grid = plan.grid(search_graphs(plan, work))
        # Other tasks queue behind each stack, to fill the cores that it leaves idle.
        for task in (grid, *plan.baselines.values()):
            work.start(task)
        results = [FoldResult(**arrays) for arrays in work.results(grid)]
        folds, chosen = results[: len(plan.splits)], [result.chosen_predictions for result in results]
        by_kappa = [
            pooled(cohort, plan.splits, [f.test_predictions[k] for f in folds]) for k in range(len(kappas))
        ]
        best = int(np.nanargmin([mean_loss(cohort.truth, predictions) for predictions in by_kappa]))

        recipe = plan.recipe
        if plan.searches_graph:
            structure = Structure(**work.results(plan.graph)[0])
            recipe = replace(recipe, structures={split.number: structure for split in plan.final_splits})
        final = plan.final(kappas[best], recipe)
        work.start(final, share=0.5 if plan.searches_graph else 1)
        if plan.searches_graph:
            work.start(plan.resamples)

        # Half a second of imports, which this process can afford while the workers are busy.
        from prognograph_trainer.export import export_onnx

        baselines = {
            name: [arrays["test_predictions"] for arrays in work.results(task)]
            for name, task in plan.baselines.items()
        }
        validation, members = _validation(plan, chosen, baselines), work.results(final)
        margin = 0 if cohort.classes else conformal_margin(cohort.outcome, validation.held_out.model)
        ensemble = ensemble_of(Job(cohort, plan.final_splits), recipe, members, margin)
        onnx_model = export_onnx(ensemble, cohort)

        adjacency = np.abs(table_adjacency(ensemble.network)).mean(axis=0)
        if plan.searches_graph:
            graphs = [arrays["adjacency"] for arrays in work.results(plan.resamples)]
        else:
            required = settings.knowledge.constraints(cohort.schema.node_names, sink=None).required
            dense = [adjacency, *(fold.adjacency[best] for fold in folds)]
            adjacency, *graphs = (acyclic_part(weights, paper.EDGE_THRESHOLD, required) for weights in dense)

    curve = (
        KappaScore(kappa=k, metrics=metrics(validation.truth, p))
        for k, p in zip(kappas, by_kappa, strict=True)
    )
    graph = published_graph(cohort.schema.node_names, adjacency, np.stack(graphs))
    return Tuned(
        ensemble,
        onnx_model,
        graph,
        kappas[best],
        recipe.schedule,
        validation,
        tuple(curve),
        _importance(cohort, members),
    )


def search_graphs(plan: Plan, work: Dispatch) -> dict[int, Structure]:
    """Each evaluation split's graph. The search on all rows starts too, as it takes longest."""
    if not plan.searches_graph:
        return {}
    work.start(plan.graph)
    work.start(plan.fold_graphs)
    found = [Structure(**arrays) for arrays in work.results(plan.fold_graphs)]
    return {number: found[place] for number, place in plan.search_of.items()}


def pooled(cohort: Cohort, splits: Sequence[Split], predictions: Sequence[Floats]) -> Floats:
    """[rows, c] the mean over the splits that test each row, and NaN if none does."""
    sums, counts = np.zeros((cohort.rows, cohort.classes or 1)), np.zeros((cohort.rows, 1))
    for split, own in zip(splits, predictions, strict=True):
        sums[split.test] += own
        counts[split.test] += 1
    return sums / np.where(counts, counts, np.nan)


def _validation(
    plan: Plan, chosen: Sequence[Floats], baselines: Mapping[str, Sequence[Floats]]
) -> Validation:
    cohort, splits, folds = plan.workload.cohort, plan.workload.splits["evaluation"], len(plan.splits)

    def predicted(part: slice) -> Predicted:
        model, *others = (pooled(cohort, splits[part], own[part]) for own in (chosen, *baselines.values()))
        return Predicted(model, dict(zip(baselines, others, strict=True)))

    forward = predicted(slice(folds, None)) if len(splits) > folds else None
    return Validation(cohort, folds, predicted(slice(folds)), forward)


def _importance(cohort: Cohort, members: Sequence[Arrays]) -> dict[str, Interval]:
    """The largest first. Each member is one observation."""
    rises, found = np.array([member["importance"] for member in members]), {}
    for name, own in zip(cohort.schema.predictor_names, rises.T, strict=False):
        over_members = Truth(own, np.ones(len(own)), classes=0).cross_validated(len(own))
        found[name] = over_members.interval(over_members.mean(own))
    return dict(sorted(found.items(), key=lambda pair: -pair[1].estimate))
