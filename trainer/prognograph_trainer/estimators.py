"""The joint model as scikit-learn estimators."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from prognograph_core.columns.cells import Floats, plain_cell
from prognograph_core.columns.frames import as_pandas
from prognograph_core.columns.missing_codes import declared_among
from prognograph_core.columns.study import Study
from prognograph_core.errors import DataWarning, InputError, listed
from prognograph_core.scoring.frames import score_frame
from prognograph_core.scoring.horizons import Times, horizons_of
from prognograph_core.scoring.scorer import Scorer
from prognograph_core.store import Store
from prognograph_trainer.cohort import Cohort, ColumnChoices, build_cohort
from prognograph_trainer.cohort.typed_table import MIN_ROWS
from prognograph_trainer.discovery.knowledge import Knowledge, read_knowledge
from prognograph_trainer.execution.dispatch import Device
from prognograph_trainer.pipeline import train
from prognograph_trainer.tuning.settings import Preset, TrainSettings

_STUDY_FIELDS = {"groups": "group", "sample_weight": "weight"}


class JointEstimator(BaseEstimator):  # type: ignore[misc]
    _labels: list[Any] | None

    def __init__(
        self,
        *,
        preset: Preset = "default",
        kappas: Sequence[float] = TrainSettings.kappas,
        folds: int = TrainSettings.folds,
        baselines: Sequence[str] = TrainSettings.baselines,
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

    def predict_frame(self, X: Any, horizon: Times = None) -> pd.DataFrame:
        """What `prognograph predict` writes for `X`, with the risks at any `horizon` of a time to event."""
        check_is_fitted(self)
        predictions = score_frame(self._scorer, self._frame(X, reset=False), horizons=horizons_of(horizon))
        for warning in predictions.warnings():
            warnings.warn(warning, DataWarning, stacklevel=2)
        return predictions.to_frame()

    def save(self, store: Path | str, name: str) -> Path:
        """Add the model to a store as the next version of `name`, and return the bundle's folder."""
        check_is_fitted(self)
        models = Store(store)
        return models.path(name, models.publish(name, self.bundle_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _cohort(
        self, X: Any, y: Any, labels: Any, kind: str, columns: Mapping[str, Any], **settings: Any
    ) -> Cohort:
        """`kind` is the outcome's field of `ColumnChoices`. `columns` and `settings` are the study's."""
        frame = self._frame(X, reset=True)
        outcome = str(getattr(y, "name", None) or "outcome")
        if outcome in frame.columns:
            raise InputError(f"X has the outcome column {outcome!r}, which would give the answer away")
        for argument, given in {"y": y, **columns}.items():
            if (
                isinstance(X, pd.DataFrame)
                and isinstance(given, pd.Series)
                and not X.index.equals(given.index)
            ):
                raise InputError(f"X and {argument} have different indexes: align them, or pass an array")
        added = {outcome: labels}

        def column_of(given: Any, default: str) -> str | None:
            if given is None:
                return None
            name = str(getattr(given, "name", None) or default)
            while name in frame.columns or name in added:
                name += "_"
            added[name] = column_or_1d(given)
            return name

        names = {
            _STUDY_FIELDS.get(argument, argument): column_of(given, argument)
            for argument, given in columns.items()
        }
        study = Study.checked(settings.pop("horizons", ()), **names, **settings)
        check_consistent_length(frame, *added.values())
        # X lists the predictors, as `features` does, so a column that gives y away only draws a warning.
        choices: dict[str, Any] = {"categorical": tuple(self.categorical), "numeric": ()}
        choices[kind] += (outcome,)
        table = pd.concat([frame, pd.DataFrame(added, frame.index)], axis=1)
        known = read_knowledge(self.knowledge)
        missing = declared_among(known.missing, [*table.columns])
        reading = ColumnChoices(
            **choices, missing=missing, labels=known.labels, units=known.units, asks=False
        )
        cohort = build_cohort(table, outcome, reading, study)
        if cohort.leaks:
            doubt = f"{listed(cohort.leaks)} gives the outcome away: is it known beforehand?"
            warnings.warn(doubt, DataWarning, stacklevel=3)
        return cohort

    def _fit(self, cohort: Cohort) -> None:
        seed = self.random_state
        settings = TrainSettings(
            self.preset,
            tuple(map(float, self.kappas)),
            int(self.folds),
            tuple(self.baselines),
            int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)),
            read_knowledge(self.knowledge),
            device=self.device,
            ray=self.ray,
        )
        self.bundle_ = train(cohort, settings)
        self.graph_ = self.bundle_.graph
        self.metrics_ = self.bundle_.manifest.metrics
        self.kappa_ = self.bundle_.manifest.kappa
        self.column_notes_ = {name: note for name, note in cohort.predictors.notes.items() if note}
        self._scorer = Scorer(self.bundle_)

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """A frame's columns are bound by name. An array must be numeric, and its columns are x0, x1, ..."""
        frame = as_pandas(X)
        if frame is None:
            rows = MIN_ROWS if reset else 1
            X = check_array(
                X, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=rows, estimator=self
            )
        elif reset or self._labels is None:
            X = frame
        elif absent := [str(label) for label in self._labels if label not in frame.columns]:
            raise InputError(f"X has no column {listed(absent)}")
        else:
            X = frame[self._labels]
        if reset:
            self._labels = None if frame is None else list(frame.columns)
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
        return pd.DataFrame(X).set_axis(list(names), axis=1)


class JointClassifier(ClassifierMixin, JointEstimator):  # type: ignore[misc]
    """Predicts a class, and learns a causal graph.

    Its settings are those of `prognograph.fit`, with `kappas` for `kappa` and `random_state` for `seed`.

    After `fit`: `classes_`, `graph_`, `metrics_` (cross-validated), `kappa_`, `column_notes_`, `bundle_`.

    >>> from prognograph_trainer.simulate import simulate
    >>> table = simulate("linear", rows=200, columns=3, seed=0).table
    >>> model = JointClassifier(folds=3).fit(table[["x0", "x1"]], table["y"] > 0)
    >>> model.predict_proba(table[["x0", "x1"]]).shape
    (200, 2)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from the predictors `X` and the classes `y`.

        Args:
            X: A pandas or polars frame, which may have text and blanks, or an array of numbers.
            y: Each row's class.
            sample_weight: How many patients each row stands for, in training and in the metrics.
            groups: Each row's patient or site. A group's rows stay in one fold.
        """
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        classes = np.unique(labels)
        cohort = self._cohort(X, y, labels, "categorical", {"groups": groups, "sample_weight": sample_weight})
        codes = cohort.outcome.column.encode([plain_cell(label) for label in classes])
        if sorted(codes) != list(range(cohort.outcome.width)):
            raise InputError(
                "y has a class that is spelt in two ways, or one that reads as missing, such as NA"
            )
        self._fit(cohort)
        self.classes_ = classes
        self._codes = codes.astype(int)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(self.predict_frame(X).to_numpy()[:, self._codes])

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class JointRegressor(RegressorMixin, JointEstimator):  # type: ignore[misc]
    """Predicts a number, and learns a causal graph. See `JointClassifier`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """As `JointClassifier.fit`, with a number in `y`."""
        values = check_array(column_or_1d(y, warn=True), dtype=np.float64, ensure_2d=False, input_name="y")
        self._fit(self._cohort(X, y, values, "numeric", {"groups": groups, "sample_weight": sample_weight}))
        return self

    def predict(self, X: Any) -> Floats:
        return np.array(self.predict_frame(X)["prediction"])
