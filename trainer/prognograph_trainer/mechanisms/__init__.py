"""Fit and export how each column follows from its parents."""

from functools import partial

from prognograph_trainer import workers
from prognograph_trainer.mechanisms.fitting import Fitted, MechanismFitter
from prognograph_trainer.progress import Progress

__all__ = ["MechanismFitter", "mechanisms_of"]

_CELLS_WORTH_A_WORKER = 50_000


def mechanisms_of(fitter: MechanismFitter) -> bytes:
    from prognograph_trainer.mechanisms.export import export_mechanisms  # as late as `tune` loads ONNX

    count = min(workers.worker_count(fitter.cells.size), 1 + fitter.cells.size // _CELLS_WORTH_A_WORKER)
    with workers.started(fitter, count) as pool:
        futures = [pool.submit(partial(_fit, node), 0) for node in range(fitter.cells.shape[1])]
        return export_mechanisms([future.result() for future in futures])


def _fit(node: int, fitter: MechanismFitter, progress: Progress) -> Fitted:
    return fitter.fit(node)
