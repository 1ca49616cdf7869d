"""From a table and a design to an effect, with its checks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from prognograph_core.columns.cells import MIN_LEVEL_ROWS
from prognograph_core.errors import InputError, listed
from prognograph_core.graphs.edges import Arrow
from prognograph_core.intervals import Interval
from prognograph_trainer.effects import diagnostics, nuisances
from prognograph_trainer.effects.aipw import Aipw, compare
from prognograph_trainer.effects.design import Design
from prognograph_trainer.effects.effect import Effect
from prognograph_trainer.effects.patients import IMPUTATIONS, Covariates, Patients
from prognograph_trainer.effects.results import Analysis, Contrast, Subgroup
from prognograph_trainer.effects.strategies import Strategy, strategies
from prognograph_trainer.statistics.sampling import bands_of, sample_levels
from prognograph_trainer.statistics.uncertainty import critical_value


def estimate_effect(frame: pd.DataFrame, design: Design) -> Effect:
    """Estimate the effect that `design` asks for, among the patients in `frame`."""
    notes: list[str] = []
    patients = Patients.of(frame, design, notes)
    plans = strategies(design, [str(name) for name in frame.columns], notes)
    with threadpool_limits(1):  # the matrices are small, and a seed must repeat
        fits = [_FittedStrategy(patients, strategy, notes) for strategy in plans]
        if design.per_patient and (len(fits) > 1 or not fits[0].models):
            raise InputError("effects by patient need one set of columns to adjust for: pass `adjust=`")
        analyses = tuple(map(_FittedStrategy.analysis, fits, plans.values()))
        per_patient = fits[0].per_patient() if design.per_patient else None
    differences = [analysis.contrasts[0].difference for analysis in analyses]
    return Effect(
        estimate=differences[0].estimate if len(analyses) == 1 else None,
        low=min(difference.low for difference in differences),
        high=max(difference.high for difference in differences),
        method=analyses[0].method if len(analyses) == 1 else "range over orientations",
        adjusted_for=tuple(dict.fromkeys(name for analysis in analyses for name in analysis.adjusted_for)),
        scale=patients.outcome.effect_scale,
        treatment=design.treatment,
        treated=patients.levels[1],
        control=patients.levels[0],
        outcome=design.outcome,
        event=patients.event,
        population=design.population,
        rows=len(patients.arms),
        warnings=tuple(dict.fromkeys(diagnostics.cautions(patients, analyses))),
        notes=tuple(dict.fromkeys(notes)),
        analyses=analyses,
        per_patient=per_patient,
    )


class _FittedStrategy:
    """It has an estimator for each way of filling the blanks. The checks are of the last."""

    def __init__(self, patients: Patients, strategy: Strategy, notes: list[str]) -> None:
        design = patients.design
        self._patients = patients
        self._method, self._columns = strategy
        self._generator = np.random.default_rng(design.seed)
        self._plain = Aipw.plain(patients.outcome, patients.arms, design.population == "treated")
        self._by = patients.typed(design.by) if design.by else ()
        self.models: list[nuisances.OutcomeModel] = []
        self._imputations = [self._plain]
        if strategy.columns:
            table = patients.typed(strategy.columns)
            if blanks := sorted(column.name for column, cells in table if np.isnan(cells).any()):
                notes.append(
                    f"Blanks in {listed(blanks)} are filled in {IMPUTATIONS} times, which assumes that the "
                    "other columns account for who has them."
                )
            self._imputations = [*map(self._adjusted, patients.completions(table, self._generator))]

    def analysis(self, assumes: tuple[Arrow, ...]) -> Analysis:
        return Analysis(
            method=self._method,
            adjusted_for=() if self._method == "front-door" else self._columns,
            mediators=self._columns if self._method == "front-door" else (),
            assumes=assumes,
            contrasts=tuple(map(self._contrast, range(1, len(self._patients.levels)))),
        )

    def per_patient(self) -> pd.DataFrame:
        """For the main contrast: the mean of the folds' models, which share most of their rows."""
        patients = self._patients
        effects, variances = np.stack(
            [model.effects(np.arange(len(patients.arms)), 1) for model in self.models], 1
        )
        half = critical_value() * np.sqrt(variances.mean(axis=0) + effects.var(axis=0))
        table = np.full((len(patients.used), 3), np.nan)
        table[patients.used] = effects.mean(axis=0)[:, None] + half[:, None] * [0, -1, 1]
        return pd.DataFrame(table, patients.frame.index, ["effect", "low", "high"])

    def _contrast(self, arm: int) -> Contrast:
        levels = self._patients.levels
        fields: dict[str, Any] = {"treated": levels[arm], "control": levels[0]}
        fields["crude"] = compare([self._plain], arm).difference
        if self._method == "no effect":
            mean = self._patients.outcome.values.mean()
            return Contrast(difference=Interval.of(0, 0, 0), treated_mean=mean, control_mean=mean, **fields)
        comparison = compare(self._imputations, arm)
        last = self._imputations[-1]
        if not self._patients.design.randomised:
            fields["overlap"] = diagnostics.overlap_of(last, arm) if self.models else None
            if self._method != "front-door":
                fields["sensitivity"] = diagnostics.sensitivity_of(last, arm, comparison)
            if self._method == "doubly robust":
                fields["balance"] = diagnostics.balance_of(last, arm, self._covariates)
                fields["placebo"] = self._placebo and compare([self._placebo], arm).difference
        return Contrast(subgroups=tuple(self._subgroups(arm)), **fields, **dict(comparison))

    def _subgroups(self, arm: int) -> Iterator[Subgroup]:
        """One with too few patients in either arm is left out."""
        for column, cells in self._by:
            for level, rows in bands_of(column, cells):
                if min(np.sum(self._patients.arms[rows] == side) for side in (arm, 0)) >= MIN_LEVEL_ROWS:
                    comparison = compare([aipw.among(rows) for aipw in self._imputations], arm)
                    yield Subgroup(column=column.name, level=level, rows=rows.sum(), **dict(comparison))

    def _adjusted(self, covariates: Covariates) -> Aipw:
        patients = self._patients
        self._covariates = covariates
        inputs = [regressor for _, regressor in covariates]
        folds = nuisances.folds_of(
            patients.arms, patients.outcome.sample.groups, nuisances.FOLDS, self._generator
        )
        aipw = replace(self._plain, through_front_door=self._method == "front-door")
        if not patients.design.randomised:
            aipw = replace(aipw, propensities=nuisances.propensities(inputs, patients.arms, folds))
            for arm in range(1, len(patients.levels)):
                diagnostics.check_overlap(patients, arm, diagnostics.overlap_of(aipw, arm))
        expected, models = nuisances.expectations(inputs, patients.arms, patients.outcome, folds)
        self.models += models
        return replace(aipw, expected=expected)

    @cached_property
    def _placebo(self) -> Aipw | None:
        """A sham treatment, dealt out by the real one's propensities: as confounded, but inert."""
        last = self._imputations[-1]
        sham = sample_levels(last.propensities, self._generator)
        if np.bincount(sham, minlength=len(self._patients.levels)).min() < 2:
            return None
        folds = nuisances.folds_of(sham, last.outcome.sample.groups, 2, self._generator)
        inputs = [regressor for _, regressor in self._covariates]
        return replace(last, arms=sham, expected=nuisances.expectations(inputs, sham, last.outcome, folds)[0])
