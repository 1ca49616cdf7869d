"""Cross-validate every κ and baseline, then fit the model to publish."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognograph_core.cells import Floats
from prognograph_core.graph import CausalGraph
from prognograph_core.manifest import KappaScore, Metrics
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.discovery.publish import acyclic_part, published_graph
from prognograph_trainer.discovery.structure import Structure
from prognograph_trainer.metrics import conformal_margin, cross_validated_metrics, mean_loss
from prognograph_trainer.model import paper
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.job import Job, Progress, ignore_progress
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.tuning.dispatch import Dispatch
from prognograph_trainer.tuning.fits import FoldResult, ensemble_of, table_adjacency
from prognograph_trainer.tuning.plan import Plan
from prognograph_trainer.tuning.running import dispatching
from prognograph_trainer.tuning.settings import TrainSettings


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
    settings.knowledge.check_names(cohort.schema.node_names, cohort.schema.unused)
    plan = Plan(cohort, settings)
    splits, kappas = plan.splits, settings.kappas
    with dispatching(plan, settings, progress) as work:
        grid = plan.grid(_fold_graphs(plan, work))
        # Other tasks queue behind each stack, to fill the cores that it leaves idle.
        for task in (grid, *plan.baselines.values()):
            work.start(task)
        folds = [FoldResult(**arrays) for arrays in work.results(grid)]
        by_kappa = [_pooled(splits, [fold.test_predictions[k] for fold in folds]) for k in range(len(kappas))]
        best = int(np.nanargmin([mean_loss(cohort.outcome, predictions) for predictions in by_kappa]))
        recipe, graphs = plan.recipe, []
        if plan.searches_graph:
            structure = Structure(**work.results(plan.graph)[0])
            recipe = replace(recipe, structures={split.number: structure for split in plan.final_splits})
        final = plan.final(kappas[best], recipe)
        work.start(final, share=0.5 if plan.searches_graph else 1)
        if plan.searches_graph:
            work.start(plan.resamples)
            graphs = [arrays["adjacency"] for arrays in work.results(plan.resamples)]
        members = work.results(final)
        baselines = {
            name: _pooled(splits, [arrays["test_predictions"] for arrays in work.results(task)])
            for name, task in plan.baselines.items()
        }

    held_out = _pooled(splits, [fold.chosen_predictions for fold in folds])
    margin = 0 if cohort.classes else conformal_margin(cohort.outcome, held_out)
    ensemble = ensemble_of(Job(cohort, plan.final_splits), recipe, members, margin)
    adjacency = np.abs(table_adjacency(ensemble.network)).mean(axis=0)
    if settings.preset == "paper":
        required = settings.knowledge.constraints(cohort.schema.node_names, sink=None).required
        dense = [adjacency, *(fold.adjacency[best] for fold in folds)]
        adjacency, *graphs = (acyclic_part(weights, paper.EDGE_THRESHOLD, required) for weights in dense)

    def score(predictions: Floats) -> Metrics:
        return cross_validated_metrics(cohort.outcome, predictions, len(splits))

    return Tuned(
        ensemble,
        published_graph(cohort.schema.node_names, adjacency, np.stack(graphs)),
        kappas[best],
        len(splits),
        recipe.schedule,
        held_out,
        score(held_out),
        tuple(KappaScore(kappa=kappa, metrics=score(p)) for kappa, p in zip(kappas, by_kappa, strict=True)),
        {name: score(predictions) for name, predictions in baselines.items()},
    )


def _fold_graphs(plan: Plan, work: Dispatch) -> dict[int, Structure]:
    if not plan.searches_graph:
        return {}
    work.start(plan.graph)
    work.start(plan.fold_graphs)
    found = zip(plan.splits, work.results(plan.fold_graphs), strict=True)
    return {split.number: Structure(**arrays) for split, arrays in found}


def _pooled(splits: Sequence[Split], predictions: Sequence[Floats]) -> Floats:
    """Each split's test predictions, back in the cohort's order."""
    return np.concatenate(predictions)[np.argsort(np.concatenate([split.test for split in splits]))]
