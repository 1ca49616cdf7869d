"""The baselines that scikit-learn provides."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.baselines.design import Design, designs
from prognograph_trainer.model.job import Job

_PENALTIES = np.logspace(3.5, -1, 10)
_EPOCHS = 300
_PATIENCE = 10
_L2 = 1e-4  # scikit-learn's default, as the paper leaves it


def linear(job: Job) -> list[Floats]:
    """Logistic or ridge regression, with the L2 penalty that does best on the validation fold."""

    def fit(data: Design) -> Any:
        model = LogisticRegression(warm_start=True, max_iter=300) if data.classes else Ridge()
        best, least, previous = None, np.inf, np.inf
        for penalty in _PENALTIES:
            model.set_params(**({"C": 1 / penalty} if data.classes else {"alpha": penalty}))
            model.fit(*data.train)
            loss = data.validation_loss(model)
            if loss < least:
                best, least = copy.deepcopy(model), loss
            elif loss > previous > least:  # overfitting, and weaker penalties take longest
                break
            previous = loss
        return best

    return _each_split(job, fit)


def boosting(job: Job) -> list[Floats]:
    """Shallow boosted trees, stopped on the validation fold."""

    def fit(data: Design) -> Any:
        booster = HistGradientBoostingClassifier if data.classes else HistGradientBoostingRegressor
        model = booster(
            max_iter=1000,
            max_depth=4,
            l2_regularization=1.0,
            max_features=0.5,
            categorical_features=data.is_category,
            early_stopping=True,
            n_iter_no_change=20,
            random_state=job.seed,
        )
        matrix, target, weights = data.validation
        return model.fit(*data.train, X_val=matrix, y_val=target, sample_weight_val=weights)

    return _each_split(job, fit, for_trees=True)


def mlp(job: Job) -> list[Floats]:
    """No penalty and no early stop."""
    return _each_split(job, lambda data: _mlp(job, data, 0, patience=_EPOCHS).fit(*data.train))


def mlp_l2(job: Job) -> list[Floats]:
    """L2, stopped when the training loss levels off."""
    return _each_split(job, lambda data: _mlp(job, data, _L2, _PATIENCE).fit(*data.train))


def mlp_l2_validated(job: Job) -> list[Floats]:
    """L2, stopped on the validation fold's accuracy or R²."""

    def fit(data: Design) -> Any:
        model = _mlp(job, data, _L2, _PATIENCE)
        classes = {"classes": np.arange(data.classes)} if data.classes else {}
        best, best_score, best_epoch = None, -np.inf, 0
        for epoch in range(_EPOCHS):
            score = model.partial_fit(*data.train, **classes).score(*data.validation)
            if score > best_score:
                best, best_score, best_epoch = copy.deepcopy(model), score, epoch
            elif epoch - best_epoch > _PATIENCE:
                break
        return best

    return _each_split(job, fit)


def _mlp(job: Job, data: Design, l2: float, patience: int) -> Any:
    network = MLPClassifier if data.classes else MLPRegressor
    # Given a plain seed, partial_fit would shuffle every epoch the same way.
    generator = np.random.RandomState(job.seed)
    return network(alpha=l2, max_iter=_EPOCHS, n_iter_no_change=patience, random_state=generator)


def _each_split(job: Job, fit: Callable[[Design], Any], for_trees: bool = False) -> list[Floats]:
    predictions: list[Floats] = []
    for data in designs(job, for_trees):
        job.progress(len(predictions) / len(job.splits))
        predictions.append(data.test_predictions(fit(data)))
    return predictions
