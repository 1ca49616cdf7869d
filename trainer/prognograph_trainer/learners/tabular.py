"""Learners that scikit-learn provides, on the same encoding that the joint model gets."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.execution.tasks import Job, Task
from prognograph_trainer.learners.base import Fitted, Learner
from prognograph_trainer.model.heads import HEADS
from prognograph_trainer.statistics.encoding import MAX_DEVIATIONS, ColumnEncoder, canonical_order, soft_clip
from prognograph_trainer.statistics.sampling import Rows

_PENALTIES = np.logspace(3.5, -1, 10)
_EPOCHS = 300
_PATIENCE = 10
_MAX_INDICATORS = 50
_CELL_SECONDS = 4e-7
# By the outcome's problem.
_LINEAR = {"classification": partial(LogisticRegression, warm_start=True, max_iter=300), "regression": Ridge}
_BOOSTING = {"classification": HistGradientBoostingClassifier, "regression": HistGradientBoostingRegressor}
_MLP = {"classification": MLPClassifier, "regression": MLPRegressor}


class Labelled:
    """One split's [rows, terms] matrix and target, as scikit-learn takes them. A number is standardised."""

    def __init__(self, outcome: Outcome, split: Split, matrix: Any) -> None:
        encoder = ColumnEncoder(outcome.column, outcome.known_values[split.seen])
        self.head = HEADS[outcome.problem](encoder)
        target = self.head.target(outcome.values, encoder.standardised(outcome.values, MAX_DEVIATIONS))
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
            encoded = [
                (ColumnEncoder.of_common_levels(c, cells[split.seen]), cells)
                for c, cells in job.cohort.predictors
            ]
            encoded = [encoded[index] for index in canonical_order(job.cohort.predictors.columns)]
            train = split.train[job.cohort.outcome.weights[split.train] > 0]
            data = Labelled(job.cohort.outcome, split, self.matrix(encoded, train))
            models.append((data, self.fit_split(data, job)))
        return FittedEstimators(models)

    def task(self, name: str, cohort: Cohort) -> Task:
        return Task(name, self.cross_validate, "evaluation", 0.02 + _CELL_SECONDS * cohort.inputs.size)

    @abstractmethod
    def fit_split(self, data: Labelled, job: Job) -> Any: ...

    def matrix(self, encoded: Sequence[tuple[ColumnEncoder, Floats]], train: Rows) -> Any:
        """Centred numbers, flags of blanks, and indicators. It is sparse if it is mostly zeros."""
        blanks = [~encoder.observed(cells) for encoder, cells in encoded]
        numbers = [_centred(encoder, cells, train) for encoder, cells in encoded if not encoder.column.levels]
        dense = np.array([*numbers, *(blank for blank in blanks if blank[train].any())], np.float32)
        blocks = [sparse.csr_array(dense.reshape(-1, len(blanks[0])).T)]
        for encoder, cells in encoded[len(numbers) :]:
            ranks = encoder.ranks(cells)
            rows = np.flatnonzero((ranks > 0) & (ranks <= _MAX_INDICATORS))
            shape = (len(ranks), int(np.clip(ranks.max(), 1, _MAX_INDICATORS)))
            ones = np.ones(len(rows), np.float32)
            blocks.append(sparse.csr_array((ones, (np.int32(rows), np.int32(ranks[rows] - 1))), shape))
        matrix = sparse.hstack(blocks, format="csr")
        return matrix if matrix.nnz < np.prod(matrix.shape) / 4 else matrix.toarray()


class PenalisedRegression(TabularLearner):
    """Logistic or ridge regression, with the L2 penalty that does best on the validation fold."""

    def fit_split(self, data: Labelled, job: Job) -> Any:
        model = _LINEAR[data.outcome.problem]()
        train = data.take(data.split.train)
        validation = data.split.validation
        best, least, previous = None, np.inf, np.inf
        for penalty in _PENALTIES:
            model.set_params(**({"C": 1 / penalty} if is_classifier(model) else {"alpha": penalty}))
            loss = data.outcome.take(validation).mean_loss(data.predict(model.fit(*train), validation))
            if loss < least:
                best = copy.deepcopy(model)
                least = loss
            elif loss > previous > least:  # overfitting, and weaker penalties take longest
                break
            previous = loss
        return best


class Boosting(TabularLearner):
    """Shallow boosted trees, stopped on the validation fold."""

    def matrix(self, encoded: Sequence[tuple[ColumnEncoder, Floats]], train: Rows) -> Any:
        """Numbers and ranks, with NaN for a blank unless the training rows have nothing else."""
        columns = []
        for encoder, cells in encoded:
            observed = encoder.observed(cells)
            values = (
                encoder.ranks(cells) if encoder.column.levels else encoder.standardised(cells, MAX_DEVIATIONS)
            )
            columns.append(np.where(observed | ~observed[train].any(), values, np.nan))
        return np.array(columns, np.float32).T

    def fit_split(self, data: Labelled, job: Job) -> Any:
        model = _BOOSTING[data.outcome.problem](
            max_iter=1000,
            max_depth=4,
            l2_regularization=1.0,
            max_features=0.5,
            categorical_features=sorted(bool(column.levels) for column in job.cohort.predictors.columns),
            early_stopping=True,
            n_iter_no_change=20,
            random_state=job.seed,
        )
        matrix, target, weights = data.take(data.split.validation)
        return model.fit(*data.take(data.split.train), X_val=matrix, y_val=target, sample_weight_val=weights)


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


def _centred(encoder: ColumnEncoder, cells: Floats, train: Rows) -> Floats:
    values = soft_clip(encoder.standardised(cells, MAX_DEVIATIONS))
    observed = encoder.observed(cells)
    return np.asarray((values - values[train].sum() / max(observed[train].sum(), 1)) * observed)
