"""What tuning asks of any kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.execution.dispatch import Dispatch
from prognograph_trainer.execution.tasks import Arrays, Job, Task
from prognograph_trainer.model.ensemble import Part
from prognograph_trainer.model.scaler import Scaler
from prognograph_trainer.statistics.sampling import Rows


class Fitted(ABC):
    """A learner's models for a job: on each split, one for each candidate, such as each κ."""

    @abstractmethod
    def predict(self, rows: Sequence[Rows]) -> list[Floats]:
        """For each split, [candidates, rows, c] on its own list of the cohort's rows."""

    def adjacencies(self) -> Sequence[Floats]:
        """For each split, [candidates, d, d], if the models learn a graph."""
        return ()

    def efforts(self) -> Sequence[float]:
        """For each split, the log of what its validation fold chose, such as a number of trees."""
        return ()


class FoldResult(NamedTuple):
    """The validation fold has chosen a candidate."""

    chosen: Rows  # []
    validation_predictions: Floats  # [rows, c] of that one
    test_predictions: Floats  # [candidates, rows, c]
    adjacency: Floats
    effort: Floats  # []

    @property
    def chosen_predictions(self) -> Floats:
        return np.asarray(self.test_predictions[self.chosen])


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
        efforts = fitted.efforts() or [0] * len(job.splits)
        results = []
        for index, (split, candidates) in enumerate(zip(job.splits, validation, strict=True)):
            chosen = np.nanargmin([*map(job.cohort.outcome.take(split.validation).fit_loss, candidates)])
            result = FoldResult(
                np.array(chosen),
                candidates[chosen],
                test[index],
                adjacencies[index],
                np.array(efforts[index]),
            )
            results.append(result._asdict())
        return results


class Blendable(Learner):
    """A learner that can be served beside the joint model."""

    @abstractmethod
    def fit_whole(self, effort: float, job: Job) -> list[Arrays]:
        """One model of all rows, with the mean `effort` of the folds."""

    @abstractmethod
    def part(self, arrays: Arrays, cohort: Cohort, scaler: Scaler) -> Part:
        """From what `fit_whole` gave."""

    def usual_share(self, cohort: Cohort) -> float:
        """Its weight in the blend when the held-out rows say nothing either way."""
        return 0.11

    def whole_task(self, name: str, cohort: Cohort, effort: float) -> Task:
        return Task(
            f"whole-{name}", partial(self.fit_whole, effort), "whole", self.task(name, cohort).seconds
        )


def fold_results(work: Dispatch, task: Task) -> list[FoldResult]:
    return [FoldResult(**arrays) for arrays in work.results(task)]


def score_loadings(outcome: Outcome) -> Floats:
    """[c, k] from a library's scores to a head's outputs. Of two classes, only the second has a score."""
    return np.eye(outcome.width)[:, 1:] if outcome.width == 2 else np.eye(outcome.width)
