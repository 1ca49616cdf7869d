"""An outcome of two or more classes."""

import re
from typing import ClassVar

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import OpenQuestion, OpenQuestionsError, listed, quoted
from prognograph_core.intervals import Interval, percent
from prognograph_trainer.cohort.outcome.base import Outcome
from prognograph_trainer.cohort.outcome.grades import grades_of
from prognograph_trainer.cohort.outcome.leaks import Finding, against_classes, screen, telling_stubs
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.statistics.glm import Glm, Likelihood, Logistic, Softmax
from prognograph_trainer.statistics.sampling import Mask, Rows
from prognograph_trainer.statistics.uncertainty import Estimate, Statistic, kish_size

# A test and a validation fold can each take one row, and training needs another.
MIN_CLASS_ROWS = 3
MIN_PROBABILITY = 1e-15
_FEW_EVENTS = 10
_WORD = re.compile(r"\S{1,12}")


class Classes(Outcome):
    problem = "classification"
    family: ClassVar[type[Glm]] = Logistic
    loss_name = "log_loss"
    effect_scale = "risk difference"
    curves = ("roc", "calibration", "decision")
    subgroup_metrics = ("auc", "brier")
    in_percent = True

    @property
    def counts(self) -> Rows:
        """Rows known to be in each class."""
        return np.bincount(self.values[self.weights > 0].astype(int), minlength=self.width)

    @property
    def targets(self) -> Floats:
        return np.asarray(self.values[:, None] == np.arange(self.width), float)

    @property
    def effective_size(self) -> int:
        if self.sample.patients is None:
            return int(self.counts.min())
        return min(self.sample.patients_among(self.values == code) for code in range(self.width))

    @property
    def counted(self) -> str:
        if self.width > 2:
            return "patients in the smallest class"
        return "events" if self.counts.argmin() == self.main_output else "patients without the event"

    @property
    def grades(self) -> Rows | None:
        return grades_of(self.column.levels)

    def class_counts(self) -> dict[str, int]:
        return dict(zip(self.column.levels, self.counts.tolist(), strict=True))

    def summary(self) -> list[str]:
        shares = np.average(self.targets, axis=0, weights=self.weights)
        weighted = " after weighting" if self.is_weighted else ""
        return [
            f"Class {level}: {count:,} ({percent(share)}{weighted})"
            for (level, count), share in zip(self.class_counts().items(), shares, strict=True)
        ]

    def check_learnable(self) -> None:
        levels = enumerate(self.column.levels)
        if rare := [
            level
            for code, level in levels
            if self.sample.patients_among(self.values == code) < MIN_CLASS_ROWS
        ]:
            name = self.column.name
            # More than a word could be a remark on one patient.
            are_words = all(_WORD.fullmatch(level) for level in rare)
            text = (
                f"{f'class {listed(rare)}' if are_words else 'a class'} of the outcome {quoted(name)} has "
                f"fewer than {MIN_CLASS_ROWS} patients: merge it with another, pass it to `missing=`, "
                "or pass `numeric=` if the outcome is a quantity"
            )
            guess = (
                {"missing": tuple(f"{name}={level}" for level in rare)} if self.width > len(rare) + 1 else {}
            )
            raise OpenQuestionsError(OpenQuestion(name, text, guess, None if are_words else " | ".join(rare)))

    def telling_stubs(self, predictors: TypedTable) -> Mask:
        return telling_stubs(predictors, self.values)

    def leaks(self, predictors: TypedTable) -> dict[str, Finding]:
        return screen(predictors, self.known_values, against_classes)

    def strata(self) -> tuple[Rows, int]:
        return np.where(self.weights > 0, self.values, self.width).astype(np.intp), int(self.counts.max())

    def row_losses(self, predictions: Floats) -> Floats:
        chosen = predictions[np.arange(len(self)), self.values.astype(int)]
        return np.asarray(-np.log(chosen.clip(MIN_PROBABILITY)))

    def statistics(self, predictions: Floats) -> dict[str, Statistic]:
        """There is no AUC unless two classes have two rows each."""
        squares = ((predictions - self.targets) ** 2).sum(axis=1) / (2 if self.width == 2 else 1)
        losses = super().statistics(predictions) | {"brier": self.sample.mean(squares)}
        present = np.flatnonzero(self.counts >= 2)
        if len(present) < 2:
            return losses
        aucs = [self.sample.auc(self.values == code, predictions[:, code]) for code in present]
        values, influences = zip(*aucs, strict=True)
        return {"auc": Statistic(float(np.mean(values)), np.mean(influences, axis=0)), **losses}

    def discrimination(self, predictions: Floats) -> Interval | None:
        return self.metrics(predictions).get("auc")

    def observed_mean(self, output: int) -> Interval:
        return self.sample.wilson_interval(self.sample.mean(self.targets[:, output]), self.sample.size)

    def shortfall(self, rows: int, events: int) -> str | None:
        if self.sample.size >= rows and sorted(self.counts)[-2] >= events:
            return None
        counts = " and ".join(map(str, self.counts))
        return f"it takes {rows}, and {events} in each of two classes, where they have {counts}"

    def contrasts(self, treated: Statistic, control: Statistic, arm_weights: Floats) -> dict[str, Estimate]:
        sizes = kish_size(arm_weights)
        difference = self.sample.estimate(treated.minus(control), int(sizes.min()))
        # An arm with no events would otherwise have no uncertainty.
        found = {"difference": difference._replace(variance=difference.variance + np.sum(sizes**-2.0))}
        if np.all(arm_weights @ self.values) and min(treated.value, control.value) > 0:
            found["log_ratio"] = self.sample.estimate(treated.log().minus(control.log()), int(sizes.min()))
        return found

    def standardised(self, rows: Rows) -> tuple[Floats, float, float]:
        return self.values[rows], 0, 1

    def effect_warnings(self, arms: Rows, table_rows: Rows) -> list[str]:
        if min(np.bincount(arms, target).min() for target in self.targets.T) >= _FEW_EVENTS:
            return []
        return [
            f"An arm has under {_FEW_EVENTS} patients with, or without, the event: the interval is rough."
        ]

    def _scores(self, predictions: Floats) -> Floats:
        return np.log(predictions + MIN_PROBABILITY)

    def _shifted(self, offset: Floats, scores: Floats) -> tuple[Likelihood, float]:
        return Softmax(scores, self.targets, self.weights, offset), 1

    def _metric(self, name: str, statistic: Statistic) -> Interval:
        if name in ("auc", "c_index"):
            return self.sample.wilson_interval(
                statistic, int(self.counts[self.counts >= 2].min(initial=len(self)))
            )
        return super()._metric(name, statistic)
