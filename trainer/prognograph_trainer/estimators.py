"""The joint model as scikit-learn estimators."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.frames import frame_values, plain_cell
from prognograph_core.errors import InputError, listed
from prognograph_core.store import Store
from prognograph_trainer.cohort import Cohort, ColumnChoices, build_cohort
from prognograph_trainer.cohort.typed_table import MIN_ROWS
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.knowledge_files import read_knowledge
from prognograph_trainer.model.stack import Preset
from prognograph_trainer.pipeline import bundle_of
from prognograph_trainer.tuning.settings import Device, TrainSettings
from prognograph_trainer.tuning.tune import tune

_CHUNK_ROWS = 2048


class _JointEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        preset: Preset = "default",
        kappas: Sequence[float] = TrainSettings.kappas,
        folds: int = TrainSettings.folds,
        baselines: Sequence[str] = (),
        categorical: Sequence[str] = (),
        knowledge: Knowledge | Path | str | None = None,
        device: Device = "auto",
        ray: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.preset = preset
        self.kappas = kappas
        self.folds = folds
        self.baselines = baselines
        self.categorical = categorical
        self.knowledge = knowledge
        self.device = device
        self.ray = ray
        self.random_state = random_state

    def predict_frame(self, X: Any) -> pd.DataFrame:
        """What `prognograph predict` writes: the predictions, their spread, and a number's interval."""
        check_is_fitted(self)
        frame, schema = self._frame(X, reset=False), self.bundle_.manifest.columns
        inputs = schema.encode(frame_values(frame, only=schema.predictor_names))
        columns = zip(schema.predictors, inputs.T, strict=True)
        if unseen := [
            column.name for column, codes in columns if column.levels and len(column.levels) in codes
        ]:
            warnings.warn(
                f"a level of {listed(unseen)} was unseen or rare in training, and is read as missing",
                stacklevel=2,
            )
        outputs = torch.cat([self._ensemble(chunk) for chunk in torch.from_numpy(inputs).split(_CHUNK_ROWS)])
        return pd.DataFrame(outputs.numpy(), index=frame.index, columns=schema.output_names)

    def save(self, store: Path | str, name: str) -> Path:
        """Add the model to a store as the next version of `name`, and return the bundle's folder."""
        check_is_fitted(self)
        models = Store(store)
        return models.path(name, models.publish(name, self.bundle_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _cohort(self, X: Any, y: Any, labels: Any, is_number: bool) -> Cohort:
        frame = self._frame(X, reset=True)
        check_consistent_length(frame, labels)
        name = str(y.name) if isinstance(y, pd.Series) and y.name is not None else "outcome"
        if name in frame.columns:
            raise InputError(f"X has the outcome column {name!r}, which would give the answer away")
        if isinstance(X, pd.DataFrame) and isinstance(y, pd.Series) and not X.index.equals(y.index):
            raise InputError("X and y have different indexes: align them, or pass y as an array")
        # X lists the predictors, as --features does, so a column that gives y away only draws a warning.
        choices = ColumnChoices(
            allow=tuple(map(str, frame.columns)),
            numeric=(name,) if is_number else (),
            categorical=(*self.categorical, *(() if is_number else (name,))),
        )
        cohort = build_cohort(
            pd.concat([frame, pd.Series(labels, frame.index, name=name)], axis=1), name, choices
        )
        if cohort.leaks:
            warnings.warn(
                f"{listed(cohort.leaks)} gives the outcome away: is it known beforehand?", stacklevel=3
            )
        return cohort

    def _fit(self, cohort: Cohort) -> None:
        settings = self._settings()
        tuned = tune(cohort, settings)
        self.bundle_ = bundle_of(tuned, cohort, settings)
        self.graph_, self.metrics_, self.kappa_ = tuned.graph, self.bundle_.manifest.metrics, tuned.kappa
        self.column_notes_ = {name: note for name, note in cohort.predictors.notes.items() if note}
        # In float64, so that a row's prediction does not depend on the rows that come with it.
        self._ensemble = tuned.ensemble.double()

    def _settings(self) -> TrainSettings:
        knowledge, seed = self.knowledge, self.random_state
        if not isinstance(knowledge, Knowledge):
            knowledge = read_knowledge(Path(knowledge) if knowledge else None)
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        return TrainSettings(
            self.preset,
            tuple(map(float, self.kappas)),
            int(self.folds),
            tuple(self.baselines),
            int(seed),
            knowledge,
            device=self.device,
            ray=self.ray,
        )

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """An array must be numeric, and its columns are called x0, x1, ..."""
        if not isinstance(X, pd.DataFrame):
            rows = MIN_ROWS if reset else 1
            X = check_array(
                X, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=rows, estimator=self
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(X.shape[1])])
        return pd.DataFrame(X).set_axis(list(names), axis=1)


class JointClassifier(ClassifierMixin, _JointEstimator):  # type: ignore[misc]
    """Predicts a class, and learns a causal graph. The settings are those of `prognograph train`.

    After `fit`: `classes_`, `graph_`, `metrics_` (cross-validated), `kappa_`, `column_notes_`, `bundle_`.

    >>> from prognograph_trainer.simulate import simulate
    >>> table = simulate("linear", rows=200, columns=3, seed=0).table
    >>> model = JointClassifier(folds=3).fit(table[["x0", "x1"]], table["y"] > 0)
    >>> model.predict_proba(table[["x0", "x1"]]).shape
    (200, 2)
    """

    def fit(self, X: Any, y: Any) -> Self:
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        classes = np.unique(labels)
        cohort = self._cohort(X, y, labels, is_number=False)
        codes = cohort.outcome_column.encode([plain_cell(label) for label in classes])
        if sorted(codes) != list(range(cohort.classes)):
            raise InputError(
                "y has a class that is spelt in two ways, or one that reads as missing, such as NA"
            )
        self._fit(cohort)
        self.classes_, self._codes = classes, codes.astype(int)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(self.predict_frame(X).to_numpy()[:, self._codes])

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class JointRegressor(RegressorMixin, _JointEstimator):  # type: ignore[misc]
    """Predicts a number, and learns a causal graph. See `JointClassifier`."""

    def fit(self, X: Any, y: Any) -> Self:
        values = check_array(column_or_1d(y, warn=True), dtype=np.float64, ensure_2d=False, input_name="y")
        self._fit(self._cohort(X, y, values, is_number=True))
        return self

    def predict(self, X: Any) -> Floats:
        return np.array(self.predict_frame(X)["prediction"])
