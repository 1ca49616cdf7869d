"""Fit and export how each column follows from its parents."""

from functools import partial

from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer import workers
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.mechanisms.fitting import FittedMechanism, MechanismFitter
from prognograph_trainer.workers import Progress

_CELLS_WORTH_A_WORKER = 50_000


def mechanisms_of(cohort: Cohort, graph: CausalGraph) -> bytes:
    from prognograph_trainer.mechanisms.export import export_mechanisms  # as late as `tune` loads ONNX

    cells = cohort.inputs.size
    count = min(workers.worker_count(cells), 1 + cells // _CELLS_WORTH_A_WORKER)
    with workers.started(MechanismFitter(cohort, graph), count) as pool:
        futures = [pool.submit(partial(_fit, node), 0) for node in range(len(graph.nodes))]
        return export_mechanisms([future.result() for future in futures])


def _fit(node: int, fitter: MechanismFitter, progress: Progress) -> FittedMechanism:
    return fitter.fit(node)
