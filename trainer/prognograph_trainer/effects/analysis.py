"""From a table and a design to an effect, with its checks."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from prognograph_core.errors import InputError
from prognograph_core.manifest import Interval
from prognograph_trainer.effects import diagnostics, nuisances
from prognograph_trainer.effects.cautions import cautions, check_overlap
from prognograph_trainer.effects.design import Design
from prognograph_trainer.effects.estimators import Estimator
from prognograph_trainer.effects.patients import Patients
from prognograph_trainer.effects.results import Analysis, Contrast, Effect
from prognograph_trainer.effects.strategies import Strategy, strategies
from prognograph_trainer.effects.subgroups import subgroups_of
from prognograph_trainer.evaluation.truth import Truth

_NOTHING = Interval(estimate=0, low=0, high=0)


def estimate_effect(frame: pd.DataFrame, design: Design) -> Effect:
    """
    >>> trial = pd.DataFrame({"drug": ["no", "yes"] * 50, "pressure": [150, 140, 146, 138] * 25})
    >>> round(estimate_effect(trial, Design("drug", "pressure", randomised=True)).estimate, 1)
    -9.0
    """
    notes: list[str] = []
    patients = Patients.of(frame, design, notes)
    plans = strategies(design, [str(name) for name in frame.columns], notes)
    with threadpool_limits(1):  # the matrices are small, and a seed must repeat
        fits = [_Fit(patients, strategy, notes) for strategy in plans]
        if design.per_patient and (len(fits) > 1 or not fits[0].models):
            raise InputError("effects by patient need one set of columns to adjust for: pass --adjust")
        analyses = tuple(
            Analysis(
                method=method,
                adjusted_for=() if method == "front-door" else columns,
                mediators=columns if method == "front-door" else (),
                assumes=assumes,
                contrasts=tuple(map(fit.contrast, range(1, len(patients.levels)))),
            )
            for fit, ((method, columns), assumes) in zip(fits, plans.items(), strict=True)
        )
        per_patient = fits[0].per_patient() if design.per_patient else None
    main, is_one = [analysis.contrasts[0].difference for analysis in analyses], len(analyses) == 1
    return Effect(
        estimate=main[0].estimate if is_one else None,
        low=min(own.low for own in main),
        high=max(own.high for own in main),
        method=analyses[0].method if is_one else "range over orientations",
        adjusted_for=tuple(dict.fromkeys(name for analysis in analyses for name in analysis.adjusted_for)),
        scale="risk difference" if patients.event else "difference of means",
        treatment=design.treatment,
        treated=patients.levels[1],
        control=patients.levels[0],
        outcome=design.outcome,
        event=patients.event,
        population=design.population,
        rows=len(patients.arms),
        warnings=tuple(dict.fromkeys(cautions(patients, analyses))),
        notes=tuple(dict.fromkeys(notes)),
        analyses=analyses,
        per_patient=per_patient,
    )


class _Fit:
    def __init__(self, patients: Patients, strategy: Strategy, notes: list[str]) -> None:
        design, arms = patients.design, patients.arms
        self._patients, self._method, self._generator = (
            patients,
            strategy.method,
            np.random.default_rng(design.seed),
        )
        self._covariates, self._by = (
            patients.covariates(strategy.columns, notes),
            patients.covariates(design.by, []),
        )
        truth = Truth(patients.outcome, np.ones(len(arms)), 2 if patients.event else 0, patients.groups)
        self._plain = self._estimator = Estimator.plain(truth, arms, design.population == "treated")
        self.models: list[nuisances.OutcomeModel] = []
        if inputs := self._covariates.inputs:
            folds = nuisances.folds_of(arms, patients.groups, nuisances.FOLDS, self._generator)
            chances = (
                self._plain.chances if design.randomised else nuisances.propensities(inputs, arms, folds)
            )
            self._estimator = replace(
                self._plain, chances=chances, through_front_door=strategy.method == "front-door"
            )
            for arm in range(1, len(chances)):
                check_overlap(patients, arm, diagnostics.overlap_of(self._estimator, arm))
            expected, self.models = nuisances.expectations(
                inputs, arms, patients.outcome, bool(patients.event), folds
            )
            self._estimator = replace(self._estimator, expected=expected)

    def contrast(self, arm: int) -> Contrast:
        estimator, levels = self._estimator, self._patients.levels
        fields = {"treated": levels[arm], "control": levels[0], "crude": self._plain.compared(arm).difference}
        if self._method == "no effect":
            mean = self._patients.outcome.mean()
            return Contrast.model_validate(
                fields | {"difference": _NOTHING, "treated_mean": mean, "control_mean": mean}
            )
        compared, checks = estimator.compared(arm), dict[str, object]()
        if self._by.table:
            checks["subgroups"] = tuple(subgroups_of(estimator, arm, self._by.table))
        if self.models and not self._patients.design.randomised:
            checks["overlap"] = diagnostics.overlap_of(estimator, arm)
        if self._method != "front-door" and not self._patients.design.randomised:
            explained = estimator if self.models else replace(estimator, expected=self._arm_means())
            checks["sensitivity"] = diagnostics.sensitivity_of(explained, arm, compared)
            if self.models:
                checks["balance"] = diagnostics.balance_of(estimator, arm, self._covariates)
                checks["placebo"] = self._placebo and self._placebo.compared(arm).difference
        return Contrast.model_validate(fields | dict(compared) | checks)

    def per_patient(self) -> pd.DataFrame:
        """For the main contrast: the mean of the folds' models, which share most of their rows."""
        patients = self._patients
        by_fold = np.array([model.effects(np.arange(len(patients.arms)), 1) for model in self.models])
        effect, half = (
            by_fold[:, 0].mean(axis=0),
            1.96 * np.sqrt(by_fold[:, 1].mean(axis=0) + by_fold[:, 0].var(axis=0)),
        )
        table = np.full((len(patients.used), 3), np.nan)
        table[patients.used] = np.column_stack([effect, effect - half, effect + half])
        return pd.DataFrame(table, patients.frame.index, ["effect", "low", "high"])

    def _arm_means(self) -> np.ndarray:
        arms, outcome = self._patients.arms, self._patients.outcome
        return np.repeat((np.bincount(arms, outcome) / np.bincount(arms))[:, None], len(arms), axis=1)

    @cached_property
    def _placebo(self) -> Estimator | None:
        """A sham treatment, dealt out with the real one's chances. It is as confounded, and does nothing."""
        patients, chances = self._patients, self._estimator.chances
        sham = (chances.cumsum(axis=0)[:-1] < self._generator.random(len(patients.arms))).sum(axis=0)
        if np.bincount(sham, minlength=len(chances)).min() < 2:
            return None
        folds = nuisances.folds_of(sham, patients.groups, 2, self._generator)
        expected, _ = nuisances.expectations(
            self._covariates.inputs, sham, patients.outcome, bool(patients.event), folds
        )
        return replace(self._estimator, arms=sham, expected=expected)
