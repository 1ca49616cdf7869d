"""Fit and export how each column follows from those before it."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.whatif.mechanisms import AtHorizon
from prognograph_trainer import workers
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Incidence, Outcome, TimeToEvent
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.mechanisms.fitting import FittedMechanism, MechanismFitter
from prognograph_trainer.mechanisms.plan import plans_of
from prognograph_trainer.mechanisms.population import with_population
from prognograph_trainer.workers import Progress

_CELLS_WORTH_A_WORKER = 50_000
# Of the incidence at the last time that enough are followed to.
_HORIZON_SHARES, _NEAR = (1, 0.2, 0.45, 0.7), 0.12
_MIN_EVENTS = 10


def mechanisms_of(cohort: Cohort, graph: CausalGraph, knowledge: Knowledge) -> bytes:
    from prognograph_trainer.mechanisms.export import export_mechanisms  # as late as `tune` loads ONNX

    others = _at_other_horizons(cohort.outcome)
    cells = cohort.inputs.size
    count = min(workers.worker_count(cells), 1 + cells // _CELLS_WORTH_A_WORKER)
    last = len(graph.nodes) - 1
    fits = [*((node, None) for node in range(last + 1)), *((last, outcome) for outcome in others)]
    with threadpool_limits(1):  # a seed must repeat on any number of cores
        with workers.started(MechanismFitter(cohort, plans_of(cohort, graph, knowledge)), count) as pool:
            # The outcome, which is last, takes longest.
            futures = [pool.submit(partial(_fit, *fit), 0) for fit in reversed(fits)]
            fitted = [future.result() for future in reversed(futures)]
        nodes = [node.mechanism for node in fitted[: last + 1]]
        horizons = [
            AtHorizon(time=outcome.horizon, outcome=node.mechanism)
            for outcome, node in zip(others, fitted[last + 1 :], strict=True)
        ]
        if graph.learnt:
            nodes, horizons = with_population(export_mechanisms(fitted, nodes, horizons), cohort, others)
        return export_mechanisms(fitted, nodes, horizons)


def _at_other_horizons(outcome: Outcome) -> list[TimeToEvent]:
    """Those asked for, and a few knots spread over follow-up. What-if interpolates the rest."""
    if not isinstance(outcome, Incidence):
        return []
    observed = dict(zip(outcome.curve.times, outcome.curve.observed, strict=True))
    knots = [time for time in outcome.curve.times[1:] if outcome.is_followed_to(time)] or [outcome.horizon]
    chosen = [outcome.horizon, *outcome.other_horizons]
    whole = observed[knots[-1]]
    for share in _HORIZON_SHARES:
        knot = knots[int(np.argmin([abs(observed[time] - share * whole) for time in knots]))]
        if all(abs(observed[knot] - observed[time]) > _NEAR * whole for time in chosen):
            chosen.append(knot)
    return [then for then in map(outcome.at, chosen[1:]) if then.effective_size >= _MIN_EVENTS]


def _fit(node: int, outcome: Outcome | None, fitter: MechanismFitter, progress: Progress) -> FittedMechanism:
    return fitter.fit(node, outcome)
