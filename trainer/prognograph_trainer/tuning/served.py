"""Put together the model that is served, from the final fits."""

from collections.abc import Sequence

import torch

from prognograph_core.columns.cells import Floats
from prognograph_trainer.execution.dispatch import Dispatch
from prognograph_trainer.execution.tasks import Job, Task
from prognograph_trainer.learners.base import Blendable
from prognograph_trainer.learners.networks import NetworkLearner
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.tuning.blanks import distrust_of
from prognograph_trainer.tuning.intervals import intervals_of


def served_model(
    work: Dispatch, joint: NetworkLearner, others: Sequence[tuple[Blendable, Task, float]], held_out: Floats
) -> Ensemble:
    """Waits for the final tasks. Each of the `others` comes with its task and its weight."""
    cohort = work.workload.cohort
    members = work.results(joint.final_task(cohort))
    ensemble = joint.ensemble(Job(cohort, work.workload.splits["final"]), members)
    if others:
        parts = [learner.part(work.results(task)[0], cohort, ensemble.scaler) for learner, task, _ in others]
        ensemble.blend_with(parts, [weight for *_, weight in others])
        ensemble.distrust = torch.from_numpy(distrust_of(ensemble, cohort))[None]
    ensemble.intervals = intervals_of(ensemble, cohort, held_out)
    return ensemble
