"""One strategy, fitted to the patients."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from prognograph_core.errors import listed
from prognograph_core.intervals import Interval
from prognograph_trainer.effects import diagnostics, nuisances
from prognograph_trainer.effects.cautions import check_overlap
from prognograph_trainer.effects.covariates import IMPUTATIONS, Covariates, typed
from prognograph_trainer.effects.estimators import Estimator
from prognograph_trainer.effects.patients import Patients
from prognograph_trainer.effects.pooling import pooled
from prognograph_trainer.effects.results import Contrast
from prognograph_trainer.effects.strategies import Strategy
from prognograph_trainer.effects.subgroups import subgroups_of
from prognograph_trainer.evaluation.truth import Truth
from prognograph_trainer.regression.choices import drawn_levels

_NOTHING = Interval(estimate=0, low=0, high=0)


class Fit:
    """It has an estimator for each way of filling the blanks. The checks are of the last."""

    def __init__(self, patients: Patients, strategy: Strategy, notes: list[str]) -> None:
        self._patients, self._method, design = patients, strategy.method, patients.design
        self._generator = np.random.default_rng(design.seed)
        truth = Truth(
            patients.outcome, np.ones(len(patients.arms)), 2 if patients.event else 0, patients.groups
        )
        self._plain = Estimator.plain(truth, patients.arms, design.population == "treated")
        self._by = typed(patients, design.by) if design.by else None
        self.models: list[nuisances.OutcomeModel] = []
        self._estimators = [] if strategy.columns else [self._plain]
        if strategy.columns:
            covariates = Covariates.of(typed(patients, strategy.columns))
            if blanks := covariates.with_blanks():
                notes.append(
                    f"Blanks in {listed(blanks)} are filled in {IMPUTATIONS} times, which assumes that the "
                    "other columns account for who has them."
                )
            for completed in covariates.completions(patients, self._generator):
                self._covariates = completed
                self._estimators.append(self._adjusted())

    def contrast(self, arm: int) -> Contrast:
        levels, last = self._patients.levels, self._estimators[-1]
        fields: dict[str, object] = {
            "treated": levels[arm],
            "control": levels[0],
            "crude": self._plain.compared(arm).difference,
        }
        if self._method == "no effect":
            mean = self._patients.outcome.mean()
            return Contrast.model_validate(
                fields | {"difference": _NOTHING, "treated_mean": mean, "control_mean": mean}
            )
        compared = pooled([own.compared(arm) for own in self._estimators])
        if self._by:
            fields["subgroups"] = tuple(subgroups_of(self._estimators, arm, self._by))
        if not self._patients.design.randomised:
            fields["overlap"] = diagnostics.overlap_of(last, arm) if self.models else None
            if self._method != "front-door":
                fields["sensitivity"] = diagnostics.sensitivity_of(last, arm, compared)
            if self._method == "doubly robust":
                fields["balance"] = diagnostics.balance_of(last, arm, self._covariates)
                fields["placebo"] = self._placebo and self._placebo.compared(arm).difference
        return Contrast.model_validate(fields | dict(compared))

    def per_patient(self) -> pd.DataFrame:
        """For the main contrast: the mean of the folds' models, which share most of their rows."""
        patients = self._patients
        effects, variances = np.stack(
            [model.effects(np.arange(len(patients.arms)), 1) for model in self.models], 1
        )
        half = 1.96 * np.sqrt(variances.mean(axis=0) + effects.var(axis=0))
        table = np.full((len(patients.used), 3), np.nan)
        table[patients.used] = effects.mean(axis=0)[:, None] + half[:, None] * [0, -1, 1]
        return pd.DataFrame(table, patients.frame.index, ["effect", "low", "high"])

    def _adjusted(self) -> Estimator:
        patients, inputs = self._patients, self._covariates.inputs
        folds = nuisances.folds_of(patients.arms, patients.groups, nuisances.FOLDS, self._generator)
        estimator = replace(self._plain, through_front_door=self._method == "front-door")
        if not patients.design.randomised:
            estimator = replace(estimator, chances=nuisances.propensities(inputs, patients.arms, folds))
            for arm in range(1, len(patients.levels)):
                check_overlap(patients, arm, diagnostics.overlap_of(estimator, arm))
        expected, models = nuisances.expectations(
            inputs, patients.arms, patients.outcome, bool(patients.event), folds
        )
        self.models += models
        return replace(estimator, expected=expected)

    @cached_property
    def _placebo(self) -> Estimator | None:
        """A sham treatment, dealt out with the real one's chances. It is as confounded, and does nothing."""
        patients, last = self._patients, self._estimators[-1]
        sham = drawn_levels(last.chances, self._generator)
        if np.bincount(sham, minlength=len(patients.levels)).min() < 2:
            return None
        folds = nuisances.folds_of(sham, patients.groups, 2, self._generator)
        expected, _ = nuisances.expectations(
            self._covariates.inputs, sham, patients.outcome, bool(patients.event), folds
        )
        return replace(last, arms=sham, expected=expected)
