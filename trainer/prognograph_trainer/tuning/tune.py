"""Cross-validate every κ and baseline, then fit the model to publish."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from prognograph_core.cells import Floats
from prognograph_core.graph import CausalGraph
from prognograph_core.manifest import KappaScore, Metrics
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.discovery.publish import acyclic_part, published_graph
from prognograph_trainer.metrics import conformal_margin, cross_validated_metrics, mean_loss
from prognograph_trainer.model import paper
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.job import Progress, ignore_progress
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.tuning import ray_cluster
from prognograph_trainer.tuning.fits import FoldResult, table_adjacency
from prognograph_trainer.tuning.in_process import InProcess
from prognograph_trainer.tuning.plan import Plan
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.units import Executor, Tally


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
    advance = Tally(progress, plan.cost).advance
    with _executor(cohort, settings) as executor:
        structures, grid = executor.run([plan.structure, plan.grid], advance)
        folds: list[FoldResult] = list(chain(*grid))
        by_kappa = [_pooled(splits, [fold.test_predictions[k] for fold in folds]) for k in range(len(kappas))]
        best = int(np.nanargmin([mean_loss(cohort.outcome, predictions) for predictions in by_kappa]))
        held_out = _pooled(splits, [fold.chosen_predictions for fold in folds])
        margin = 0 if cohort.classes else conformal_margin(cohort.outcome, held_out)
        recipe = replace(plan.recipe, structure=structures[0] if structures else None)
        final = plan.final(kappas[best], recipe, margin)
        # These others wait until now, to fill the cores that one final unit leaves idle.
        (ensemble,), resampled, *baselines = executor.run(
            [[final], plan.resamples, *plan.baselines.values()], advance
        )

    adjacency = np.abs(table_adjacency(ensemble.network)).mean(axis=0)
    graphs = list(chain(*resampled))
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
        {
            name: score(_pooled(splits, list(chain(*parts))))
            for name, parts in zip(plan.baselines, baselines, strict=True)
        },
    )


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
