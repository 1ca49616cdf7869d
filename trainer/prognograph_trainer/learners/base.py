"""What tuning asks of any kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.execution.dispatch import Dispatch
from prognograph_trainer.execution.tasks import Arrays, Job, Task
from prognograph_trainer.statistics.sampling import Rows


class Fitted(ABC):
    """A learner's models for a job: on each split, one for each candidate, such as each κ."""

    @abstractmethod
    def predict(self, rows: Sequence[Rows]) -> list[Floats]:
        """For each split, [candidates, rows, c] on its own list of the cohort's rows."""

    def adjacencies(self) -> Sequence[Floats]:
        """For each split, [candidates, d, d], if the models learn a graph."""
        return ()


class FoldResult(NamedTuple):
    validation_loss: Floats  # [candidates]
    test_predictions: Floats  # [candidates, rows, c]
    adjacency: Floats

    @property
    def chosen_predictions(self) -> Floats:
        """[rows, c] of the candidate that this split's own validation fold prefers."""
        return np.asarray(self.test_predictions[np.nanargmin(self.validation_loss)])


class Learner(ABC):
    """It travels to the workers, so it holds settings and no data."""

    gives_curves: ClassVar[bool] = False  # if not, it learns a time to event as two classes

    @abstractmethod
    def fit(self, job: Job) -> Fitted: ...

    @abstractmethod
    def task(self, name: str, cohort: Cohort) -> Task:
        """`cross_validate` on the evaluation splits, with a guess at its cost."""

    def cross_validate(self, job: Job) -> list[Arrays]:
        """The fields of a `FoldResult`, for each split."""
        job = job if self.gives_curves else job.as_classes()
        fitted = self.fit(job)
        validation = fitted.predict([split.validation for split in job.splits])
        test = fitted.predict([split.test for split in job.splits])
        adjacencies = fitted.adjacencies() or [np.empty(0)] * len(job.splits)
        results = []
        for split, candidates, *rest in zip(job.splits, validation, test, adjacencies, strict=True):
            losses = np.array([*map(job.cohort.outcome.take(split.validation).fit_loss, candidates)])
            results.append(FoldResult(losses, *rest)._asdict())
        return results


def fold_results(work: Dispatch, task: Task) -> list[FoldResult]:
    return [FoldResult(**arrays) for arrays in work.results(task)]
