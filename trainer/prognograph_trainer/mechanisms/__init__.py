"""Fit and export how each column follows from those before it."""

from functools import partial

from threadpoolctl import threadpool_limits

from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer import workers
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.mechanisms.fitting import FittedMechanism, MechanismFitter
from prognograph_trainer.mechanisms.plan import plans_of
from prognograph_trainer.mechanisms.population import with_population
from prognograph_trainer.workers import Progress

_CELLS_WORTH_A_WORKER = 50_000


def mechanisms_of(cohort: Cohort, graph: CausalGraph, knowledge: Knowledge) -> bytes:
    from prognograph_trainer.mechanisms.export import export_mechanisms  # as late as `tune` loads ONNX

    cells = cohort.inputs.size
    count = min(workers.worker_count(cells), 1 + cells // _CELLS_WORTH_A_WORKER)
    with threadpool_limits(1):  # a seed must repeat on any number of cores
        with workers.started(MechanismFitter(cohort, plans_of(cohort, graph, knowledge)), count) as pool:
            # The outcome, which is last, takes longest.
            futures = [pool.submit(partial(_fit, node), 0) for node in reversed(range(len(graph.nodes)))]
            fitted = [future.result() for future in reversed(futures)]
        if graph.learnt:
            described = with_population(export_mechanisms(fitted), cohort)
            fitted = [node._replace(mechanism=new) for node, new in zip(fitted, described, strict=True)]
        return export_mechanisms(fitted)


def _fit(node: int, fitter: MechanismFitter, progress: Progress) -> FittedMechanism:
    return fitter.fit(node)
