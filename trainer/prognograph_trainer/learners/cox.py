"""The baseline for a time to event: a penalised Cox model on splines, for each cause."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import TimeToEvent
from prognograph_trainer.cox_model import CauseSpecificCox
from prognograph_trainer.execution.tasks import Arrays, Job, Task
from prognograph_trainer.learners.base import Blendable, Fitted
from prognograph_trainer.model.additive import Additive, Grid
from prognograph_trainer.model.ensemble import Part
from prognograph_trainer.model.scaler import Scaler
from prognograph_trainer.statistics.sampling import Rows

_CELL_SECONDS = 1e-6
_LEAST_HAZARD = 1e-9


@dataclass(frozen=True)
class FittedCox(Fitted):
    cohort: Cohort
    models: Sequence[CauseSpecificCox]

    def predict(self, rows: Sequence[Rows]) -> list[Floats]:
        return [
            model.predict(self.cohort.inputs[wanted])[None]
            for model, wanted in zip(self.models, rows, strict=True)
        ]


class Cox(Blendable):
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

    def fit_whole(self, effort: float, job: Job) -> list[Arrays]:
        model, outcome = CauseSpecificCox(job.cohort), job.cohort.outcome
        assert outcome.curve
        table, constants = Grid(job.cohort).tabulate(model.log_relative_hazards)
        hazards = model.baseline_hazards(np.array(outcome.curve.times)).clip(_LEAST_HAZARD)
        loadings = np.eye(len(hazards)).repeat(hazards.shape[1], axis=0)
        constants = (np.log(hazards) + constants[:, None]).ravel()
        return [{"table": table, "loadings": loadings, "constants": constants}]

    def part(self, arrays: Arrays, cohort: Cohort, scaler: Scaler) -> Part:
        return Part(Additive(arrays["table"]), arrays["loadings"], arrays["constants"], scaler.head)
