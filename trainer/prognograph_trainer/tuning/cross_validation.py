"""Every learner's held-out predictions, and their blend's."""

from collections.abc import Mapping, Sequence

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Metrics
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.cohort.splits import pooled_predictions
from prognograph_trainer.evaluation import Evaluation, evaluate
from prognograph_trainer.execution.dispatch import Dispatch
from prognograph_trainer.execution.tasks import Task, Workload
from prognograph_trainer.learners.base import Blendable, FoldResult
from prognograph_trainer.learners.baselines import blendable
from prognograph_trainer.tuning.blend import blend_weights, nested_blend


class CrossValidation:
    """The joint model's and the baselines' results on every evaluation split, and their blend's."""

    def __init__(
        self,
        workload: Workload,
        joint: Sequence[FoldResult],
        baselines: Mapping[str, Sequence[FoldResult]],
        blends: bool,
    ) -> None:
        self._workload = workload
        self._cohort = workload.cohort
        self._joint = [result.chosen_predictions for result in joint]
        self._baselines = baselines
        self._learners = blendable(baselines) if blends else {}
        self._shares = [learner.usual_share(self._cohort) for learner in self._learners.values()]
        others = [baselines[name] for name in self._learners]
        self.blended = nested_blend(self._cohort, workload.splits["evaluation"], joint, others, self._shares)

    def pooled(self, predictions: Sequence[Floats], part: slice) -> Floats:
        return pooled_predictions(self._cohort, self._workload.splits["evaluation"][part], predictions[part])

    def weights(self) -> dict[str, float]:
        """Of the other learners. The joint model has the rest."""
        part = self._workload.tuning
        others = [self._of_baseline(name, part) for name in self._learners]
        weights = blend_weights(
            self._cohort.outcome,
            self.pooled(self._joint, part),
            others,
            self._shares,
            self._cohort.outcome.effective_size,
        )
        return dict(zip(self._learners, weights[1:].tolist(), strict=True))

    def start_whole(self, work: Dispatch, name: str, weight: float) -> tuple[Blendable, Task, float]:
        effort = np.mean([result.effort for result in self._baselines[name][self._workload.tuning]])
        task = self._learners[name].whole_task(name, self._cohort, float(effort))
        work.start(task)
        return self._learners[name], task, weight

    def evaluations(self) -> tuple[Evaluation, Evaluation | None]:
        """Of the folds, and of the later years if there are any."""

        def evaluation(outcome: Outcome, part: slice) -> Evaluation:
            others = {name: self._of_baseline(name, part) for name in self._baselines}
            return evaluate(outcome, self.pooled(self.blended, part), others)

        workload = self._workload
        forward = (
            evaluation(self._cohort.outcome, workload.forward) if self._joint[workload.forward] else None
        )
        return evaluation(self._folded, workload.reported), forward

    def joint_metrics(self) -> Metrics:
        return evaluate(self._folded, self.pooled(self._joint, self._workload.reported)).scores.metrics

    @property
    def _folded(self) -> Outcome:
        return self._cohort.outcome.with_sample(folds=self._workload.reported.stop)

    def _of_baseline(self, name: str, part: slice) -> Floats:
        return self.pooled([result.chosen_predictions for result in self._baselines[name]], part)
