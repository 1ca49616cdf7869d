"""The baseline for a time to event: a penalised Cox model on splines, for each cause."""

from collections.abc import Sequence
from dataclasses import dataclass

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import TimeToEvent
from prognograph_trainer.cox_model import CauseSpecificCox
from prognograph_trainer.execution.tasks import Job, Task
from prognograph_trainer.learners.base import Fitted, Learner
from prognograph_trainer.statistics.sampling import Rows

_CELL_SECONDS = 1e-6


@dataclass(frozen=True)
class FittedCox(Fitted):
    cohort: Cohort
    models: Sequence[CauseSpecificCox]

    def predict(self, rows: Sequence[Rows]) -> list[Floats]:
        return [
            model.predict(self.cohort.inputs[wanted])[None]
            for model, wanted in zip(self.models, rows, strict=True)
        ]


class Cox(Learner):
    gives_curves = True

    def fit(self, job: Job) -> FittedCox:
        models: list[CauseSpecificCox] = []
        for split in job.splits:
            job.progress(len(models) / len(job.splits))
            models.append(CauseSpecificCox(job.cohort.take(split.train)))
        return FittedCox(job.cohort, models)

    def task(self, name: str, cohort: Cohort) -> Task:
        if not isinstance(cohort.outcome, TimeToEvent):
            raise InputError("the baseline 'cox' needs `time=`")
        return Task(name, self.cross_validate, "evaluation", 0.02 + _CELL_SECONDS * cohort.inputs.size)
