"""From a table and a design to an effect, with its checks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.errors import InputError, listed
from prognograph_core.graphs.edges import Arrow
from prognograph_core.intervals import Interval
from prognograph_trainer.cohort.outcome import TimeToEvent
from prognograph_trainer.cohort.roles import check_columns
from prognograph_trainer.effects import diagnostics, nuisances
from prognograph_trainer.effects.aipw import Aipw, compare
from prognograph_trainer.effects.design import Design
from prognograph_trainer.effects.doses import DoseResponse, compare_doses, dose_curve
from prognograph_trainer.effects.effect import Effect
from prognograph_trainer.effects.individual import individual_effects
from prognograph_trainer.effects.outcomes import Completed, completed
from prognograph_trainer.effects.over_time import over_time
from prognograph_trainer.effects.patients import IMPUTATIONS, Covariates, Patients
from prognograph_trainer.effects.results import Analysis, Contrast, Subgroup
from prognograph_trainer.effects.strategies import Strategy, strategies
from prognograph_trainer.statistics.basis import Regressor
from prognograph_trainer.statistics.sampling import bands_of, count_patients, sample_levels


def estimate_effect(frame: pd.DataFrame, design: Design) -> Effect:
    """Estimate the effect that `design` asks for, among the patients in `frame`."""
    notes: list[str] = []
    names = [str(name) for name in frame.columns]
    check_columns([design.treatment, design.outcome], names)
    assumed: list[str] = []
    plans = strategies(design, names, assumed)
    covariates = dict.fromkeys([*design.covariates, *(name for plan in plans for name in plan.columns)])
    patients = Patients.of(frame, design, list(covariates), notes)
    notes += assumed
    if design.per_patient and (len(plans) > 1 or not next(iter(plans)).columns):
        raise InputError("effects by patient need one set of columns to adjust for: pass `adjust=`")
    with threadpool_limits(1):  # the matrices are small, and a seed must repeat
        fits = [
            (_OfArms if patients.doses is None else _OfDoses)(patients, strategy, notes) for strategy in plans
        ]
        analyses = tuple(map(_FittedStrategy.analysis, fits, plans.values(), strict=True))
        per_patient = fits[0].per_patient() if design.per_patient and isinstance(fits[0], _OfArms) else None
    differences = [analysis.contrasts[0].difference for analysis in analyses]
    cautions = [
        *diagnostics.cautions(patients, analyses),
        *diagnostics.unknown_outcomes(fits[0].chance_known),
    ]
    study = patients.study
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
        event=study.event,
        question=study.question(design.outcome),
        clock=study.clock if study.time else None,
        horizon=next(iter(study.horizons), None),
        population=design.population,
        rows=len(patients.arms),
        warnings=tuple(dict.fromkeys(cautions)),
        notes=tuple(dict.fromkeys(notes)),
        analyses=analyses,
        per_patient=per_patient,
    )


class _FittedStrategy(ABC):
    """It has an estimator for each way of filling the blanks. The checks are of the last."""

    chance_known: Floats

    def __init__(self, patients: Patients, strategy: Strategy, notes: list[str]) -> None:
        self._patients = patients
        self._method, self._columns = strategy
        self._generator = np.random.default_rng(patients.design.seed)
        self._notes = notes
        if not self._columns:
            diagnostics.check_blanks(patients)

    def analysis(self, assumes: tuple[Arrow, ...]) -> Analysis:
        return Analysis(
            method=self._method,
            adjusted_for=() if self._method == "front-door" else self._columns,
            mediators=self._columns if self._method == "front-door" else (),
            assumes=assumes,
            **self._results(),
        )

    @abstractmethod
    def _results(self) -> dict[str, Any]:
        """The other fields of an `Analysis`."""

    def _completions(self, outcome_values: Floats) -> Iterator[Covariates]:
        if not self._columns:
            return
        table = self._patients.typed(self._columns)
        if blanks := sorted(column.name for column, cells in table if np.isnan(cells).any()):
            self._notes.append(
                f"Blanks in {listed(blanks)} are filled in {IMPUTATIONS} times, which assumes that the "
                "other columns account for who has them."
            )
        yield from self._patients.completions(table, outcome_values, self._generator)

    def _folds(self) -> list[nuisances.Fold]:
        patients = self._patients
        return nuisances.folds_of(
            patients.arms, patients.outcome.sample.groups, nuisances.FOLDS, self._generator
        )


class _OfDoses(_FittedStrategy):
    def __init__(self, patients: Patients, strategy: Strategy, notes: list[str]) -> None:
        super().__init__(patients, strategy, notes)
        if self._method in ("front-door", "no effect"):
            raise InputError(
                "a dose needs one set of columns to adjust for: pass `adjust=`, or put it into bands"
            )
        self._plain = DoseResponse(patients, [], self._folds())
        self._imputations = [
            DoseResponse(patients, _inputs(covariates), self._folds())
            for covariates in self._completions(self._plain.outcome.values)
        ] or [self._plain]
        self.chance_known = self._imputations[-1].chance_known

    def _results(self) -> dict[str, Any]:
        patients = self._patients
        overlap = self._imputations[-1].overlap if self._columns and not patients.design.randomised else None
        if overlap:
            diagnostics.check_overlap(patients, 1, overlap)
        contrast = Contrast(
            treated=patients.levels[1],
            control=patients.levels[0],
            crude=compare_doses([self._plain]).difference,
            overlap=overlap,
            **dict(compare_doses(self._imputations)),
        )
        return {"contrasts": (contrast,), "dose_response": dose_curve(self._imputations)}


class _OfArms(_FittedStrategy):
    def __init__(self, patients: Patients, strategy: Strategy, notes: list[str]) -> None:
        super().__init__(patients, strategy, notes)
        arms = patients.arms
        self._by = patients.typed(patients.design.by) if patients.design.by else ()
        plain = completed(patients.outcome, patients.is_known, arms, [], [])
        shares = np.bincount(arms, patients.weights)[:, None] / patients.weights.sum()
        on_treated = patients.design.population == "treated"
        self._plain = Aipw(plain.outcome, arms, shares.repeat(len(arms), 1), plain.expected, on_treated)
        self._fits = [*map(self._adjusted, self._completions(plain.outcome.values))] or [(self._plain, plain)]
        self._imputations = [aipw for aipw, _ in self._fits]
        self.chance_known = self._fits[-1][1].chance_known

    def per_patient(self) -> pd.DataFrame:
        patients, last, inputs = self._patients, self._imputations[-1], _inputs(self._covariates)
        models = [model for _, fit in self._fits for model in fit.models]
        if not models:  # with follow-up, they are of the pseudo-values
            expected, models = nuisances.expectations(inputs, patients.arms, last.outcome, self._folds())
            last = replace(last, expected=expected)
        table = np.full((len(patients.used), 3), np.nan)
        table[patients.used] = individual_effects(last, inputs, models)
        return pd.DataFrame(
            table.clip(-1, 1) if last.outcome.in_percent else table, patients.index, ["effect", "low", "high"]
        )

    def _results(self) -> dict[str, Any]:
        return {"contrasts": tuple(map(self._contrast, range(1, len(self._patients.levels))))}

    def _contrast(self, arm: int) -> Contrast:
        levels, outcome = self._patients.levels, self._patients.outcome
        fields: dict[str, Any] = {"treated": levels[arm], "control": levels[0]}
        fields["crude"] = compare([self._plain], arm).difference
        if self._method == "no effect":
            mean = self._plain.outcome.sample.mean(self._plain.outcome.values).value
            return Contrast(difference=Interval.of(0, 0, 0), treated_mean=mean, control_mean=mean, **fields)
        comparison = compare(self._imputations, arm)
        last = self._imputations[-1]
        if isinstance(outcome, TimeToEvent):
            fields |= over_time(
                outcome, [(aipw, fit.over_time) for aipw, fit in self._fits if fit.over_time], arm
            )
        if not self._patients.design.randomised:
            fields["overlap"] = diagnostics.overlap_of(last, arm) if self._columns else None
            if self._method != "front-door":
                fields["sensitivity"] = diagnostics.sensitivity_of(last, arm, comparison)
            if self._method == "doubly robust":
                fields["balance"] = diagnostics.balance_of(last, arm, self._covariates)
                fields["placebo"] = self._placebo and compare([self._placebo], arm).difference
        return Contrast(subgroups=tuple(self._subgroups(arm)), **fields, **dict(comparison))

    def _subgroups(self, arm: int) -> Iterator[Subgroup]:
        """One with too few patients in either arm is left out."""
        arms, patients = self._patients.arms, self._patients.outcome.sample.patients
        for column, cells in self._by:
            for level, rows in bands_of(column, cells):
                if min(count_patients(rows & (arms == side), patients) for side in (arm, 0)) >= MIN_PATIENTS:
                    comparison = compare([aipw.among(rows) for aipw in self._imputations], arm)
                    yield Subgroup(column=column.name, level=level, rows=int(rows.sum()), **dict(comparison))

    def _adjusted(self, covariates: Covariates) -> tuple[Aipw, Completed]:
        patients = self._patients
        self._covariates = covariates
        inputs, folds = _inputs(covariates), self._folds()
        aipw = replace(self._plain, through_front_door=self._method == "front-door")
        if not patients.design.randomised:
            aipw = replace(
                aipw, propensities=nuisances.propensities(inputs, patients.arms, patients.weights, folds)
            )
            for arm in range(1, len(patients.levels)):
                diagnostics.check_overlap(patients, arm, diagnostics.overlap_of(aipw, arm))
        fit = completed(patients.outcome, patients.is_known, patients.arms, inputs, folds)
        return replace(aipw, outcome=fit.outcome, expected=fit.expected), fit

    @cached_property
    def _placebo(self) -> Aipw | None:
        """A sham treatment, dealt out by the real one's propensities: as confounded, but inert."""
        last = self._imputations[-1]
        sham = sample_levels(last.propensities, self._generator)
        if np.bincount(sham, minlength=len(self._patients.levels)).min() < 2:
            return None
        folds = nuisances.folds_of(sham, last.outcome.sample.groups, 2, self._generator)
        expected, _ = nuisances.expectations(_inputs(self._covariates), sham, last.outcome, folds)
        return replace(last, arms=sham, expected=expected)


def _inputs(covariates: Covariates) -> Sequence[Regressor]:
    return [regressor for _, regressor in covariates]
