"""Learners that scikit-learn provides, on the same encoding that the joint model gets."""

import copy
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.execution.tasks import Arrays, Job, Task
from prognograph_trainer.learners.base import Blendable, Fitted, Learner, score_loadings
from prognograph_trainer.learners.design import Design
from prognograph_trainer.model.additive import Additive, Grid
from prognograph_trainer.model.ensemble import Part
from prognograph_trainer.model.heads import HEADS
from prognograph_trainer.model.scaler import Scaler
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.sampling import Rows

# Collinear measurements of a number, such as a spectrum, may want next to no penalty.
_PENALTIES = {"classification": np.logspace(3.5, -1, 10), "regression": np.logspace(3.5, -6, 20)}
_OVERFITTED = {"classification": 1.0, "regression": 1.2}  # times the least loss
_EPOCHS = 300
_PATIENCE = 10
_CELL_SECONDS = 4e-7
# By the outcome's problem.
_LINEAR = {"classification": partial(LogisticRegression, warm_start=True, max_iter=300), "regression": Ridge}
_MLP = {"classification": MLPClassifier, "regression": MLPRegressor}


class Labelled:
    """One split's [rows, terms] matrix and target, as scikit-learn takes them. A number is standardised."""

    def __init__(self, outcome: Outcome, split: Split, matrix: Any) -> None:
        encoder = ColumnEncoder(outcome.column, outcome.known_values[split.seen])
        self.head = HEADS[outcome.problem](encoder)
        target = self.head.target(outcome.values)
        self.outcome = replace(outcome, values=target)
        self.split = split
        self.matrix = matrix

    def take(self, rows: Rows) -> tuple[Any, Floats, Floats | None]:
        """The matrix, target and any weights of those rows whose outcome is known."""
        rows = rows[self.outcome.weights[rows] > 0]
        weights = self.outcome.weights[rows] if self.outcome.is_weighted else None
        return self.matrix[rows], self.outcome.values[rows], weights

    def predict(self, model: Any, rows: Rows) -> Floats:
        """[rows, c] on the target's scale."""
        predict = model.predict_proba if is_classifier(model) else model.predict
        return np.asarray(predict(self.matrix[rows]), np.float64).reshape(len(rows), -1)


@dataclass(frozen=True)
class FittedEstimators(Fitted):
    models: Sequence[tuple[Labelled, Any]]

    def predict(self, rows: Sequence[Rows]) -> list[Floats]:
        pairs = zip(self.models, rows, strict=True)
        return [data.head.in_units(data.predict(model, wanted))[None] for (data, model), wanted in pairs]


class TabularLearner(Learner):
    def fit(self, job: Job) -> FittedEstimators:
        models: list[tuple[Labelled, Any]] = []
        for split in job.splits:
            job.progress(len(models) / len(job.splits))
            matrix = Design(job.cohort, split.seen).linear(job.cohort.inputs)
            data = Labelled(job.cohort.outcome, split, matrix)
            models.append((data, self.fit_split(data, job)))
        return FittedEstimators(models)

    def task(self, name: str, cohort: Cohort) -> Task:
        return Task(name, self.cross_validate, "evaluation", 0.02 + _CELL_SECONDS * cohort.inputs.size)

    @abstractmethod
    def fit_split(self, data: Labelled, job: Job) -> Any: ...


class _FittedRegressions(FittedEstimators):
    def efforts(self) -> list[float]:
        return [math.log(1 / model.C if is_classifier(model) else model.alpha) for _, model in self.models]


class PenalisedRegression(TabularLearner, Blendable):
    """Logistic or ridge regression, with the L2 penalty that does best on the validation fold."""

    def fit(self, job: Job) -> FittedEstimators:
        return _FittedRegressions(super().fit(job).models)

    def fit_split(self, data: Labelled, job: Job) -> Any:
        model = _LINEAR[data.outcome.problem]()
        train = data.take(data.split.train)
        validation = data.split.validation
        best, least, previous = None, np.inf, np.inf
        for penalty in _PENALTIES[data.outcome.problem]:
            _set_penalty(model, penalty)
            loss = data.outcome.take(validation).mean_loss(data.predict(model.fit(*train), validation))
            if loss < least:
                best = copy.deepcopy(model)
                least = loss
            is_overfitting = loss > previous > _OVERFITTED[data.outcome.problem] * least
            if is_overfitting or (penalty < 1 and math.isclose(loss, previous, rel_tol=1e-5)):
                break  # weaker penalties take longest
            previous = loss
        return best

    def usual_share(self, cohort: Cohort) -> float:
        """It is steady and cheap to serve, though of a curve it has only one horizon."""
        return super().usual_share(cohort) if cohort.outcome.curve else 0.4

    def fit_whole(self, effort: float, job: Job) -> list[Arrays]:
        cohort, (split,) = job.cohort, job.splits
        design = Design(cohort, split.seen)
        data = Labelled(cohort.outcome.as_classes(), split, design.linear(cohort.inputs))
        model = _LINEAR[data.outcome.problem]()
        _set_penalty(model, np.exp(effort))
        model.fit(*data.take(split.seen))
        scores = model.decision_function if is_classifier(model) else model.predict
        table, constants = Grid(cohort).tabulate(lambda x: scores(design.linear(x)).reshape(len(x), -1))
        return [{"table": table, "constants": constants}]

    def part(self, arrays: Arrays, cohort: Cohort, scaler: Scaler) -> Part:
        loadings = score_loadings(cohort.outcome)
        head = HEADS[cohort.outcome.problem](scaler.of_outcome)
        return Part(Additive(arrays["table"]), loadings, loadings @ arrays["constants"], head)


@dataclass(frozen=True)
class Mlp(TabularLearner):
    """Stopped when the training loss levels off or, if `validated`, the validation fold's accuracy or R²."""

    l2: float = 1e-4  # scikit-learn's default, as the paper leaves it
    patience: int = _PATIENCE
    validated: bool = False

    def fit_split(self, data: Labelled, job: Job) -> Any:
        # Given a plain seed, partial_fit would shuffle every epoch the same way.
        generator = np.random.RandomState(job.seed)
        model = _MLP[data.outcome.problem](
            alpha=self.l2, max_iter=_EPOCHS, n_iter_no_change=self.patience, random_state=generator
        )
        train, validation = data.take(data.split.train), data.take(data.split.validation)
        if not self.validated:
            return model.fit(*train)
        classes = {"classes": np.arange(data.outcome.width)} if is_classifier(model) else {}
        best, best_score, best_epoch = None, -np.inf, 0
        for epoch in range(_EPOCHS):
            score = model.partial_fit(*train, **classes).score(*validation)
            if score > best_score:
                best = copy.deepcopy(model)
                best_score = score
                best_epoch = epoch
            elif epoch - best_epoch > self.patience:
                break
        return best


def _set_penalty(model: Any, penalty: float) -> None:
    model.set_params(**({"C": 1 / penalty} if is_classifier(model) else {"alpha": penalty}))
