"""Curves, Cox's model and the metrics over time, against scikit-survival, statsmodels and plain loops."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from sksurv import metrics as reference
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg

from prognograph_core.columns.curve import RiskCurve, incidence_of
from prognograph_trainer.cohort import Study, build_cohort
from prognograph_trainer.cox_model import CauseSpecificCox
from prognograph_trainer.curve_evaluation import BRIER_STEPS
from prognograph_trainer.evaluation import evaluate
from prognograph_trainer.statistics.concordance import concordance
from prognograph_trainer.statistics.cox import PartialLikelihood
from prognograph_trainer.statistics.survival import FollowUp


def drawn(rows=400, seed=0, causes=1, ties=False, late=False):
    """[2, rows] predictors, and follow-up in which the event's log hazard is their difference."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(2, rows))
    entry = random.uniform(0, 5, rows) if late else np.zeros(rows)
    scales = [15 + 0 * x[0], 20 * np.exp(x[1] - x[0]), 30 + 0 * x[0]][: causes + 1]
    times = entry + random.exponential(scales)
    time = np.ceil(times.min(axis=0)) if ties else times.min(axis=0)
    entry = np.where(entry > 1, entry, -np.inf)
    return x, FollowUp(time, times.argmin(axis=0), entry, np.ones(rows))


@pytest.mark.parametrize("ties", [False, True])
def test_aalen_johansen_is_scikit_survivals(ties):
    _, follow_up = drawn(causes=2, ties=ties)
    times, incidence = cumulative_incidence_competing_risks(follow_up.cause, follow_up.time)
    for cause in (1, 2):
        np.testing.assert_allclose(
            follow_up.incidence_before(times + 1e-9, cause), incidence[cause], atol=1e-12
        )


def test_kaplan_meier_with_late_entry_is_scikit_survivals():
    _, follow_up = drawn(late=True)
    times, survival = kaplan_meier_estimator(follow_up.cause == 1, follow_up.time, follow_up.entry.clip(0))
    np.testing.assert_allclose(1 - follow_up.incidence_before(times + 1e-9), survival, atol=1e-12)


def test_a_weight_counts_as_so_many_rows():
    x, follow_up = drawn(causes=2, ties=True, late=True)
    weights = np.random.default_rng(1).integers(4, size=400)
    rows = np.arange(400).repeat(weights)
    weighted, repeated, times = (
        replace(follow_up, weights=weights * 1.0),
        follow_up.take(rows),
        np.arange(2.0, 20),
    )
    np.testing.assert_allclose(weighted.incidence_before(times), repeated.incidence_before(times))
    assert concordance(weighted, x[0], 15).value == pytest.approx(concordance(repeated, x[0, rows], 15).value)
    fits = (PartialLikelihood(*pair).fit(np.zeros(2))[0] for pair in ((x, weighted), (x[:, rows], repeated)))
    np.testing.assert_allclose(*fits)


@pytest.mark.parametrize("ties", [False, True])
def test_cox_is_scikit_survivals(ties):
    x, follow_up = drawn(ties=ties)
    theirs = CoxPHSurvivalAnalysis(alpha=3).fit(x.T, Surv.from_arrays(follow_up.cause == 1, follow_up.time))
    np.testing.assert_allclose(
        PartialLikelihood(x, follow_up).fit(np.full(2, 3.0))[0], theirs.coef_, atol=1e-6
    )


def test_cox_with_strata_and_late_entry_is_statsmodels():
    x, follow_up = drawn(late=True)
    strata = np.arange(400) % 3
    theirs = PHReg(follow_up.time, x.T, follow_up.cause, entry=follow_up.entry.clip(0), strata=strata).fit()
    coefficients, covariance = PartialLikelihood(x, follow_up, strata=strata).fit(np.zeros(2))
    np.testing.assert_allclose(coefficients, theirs.params, atol=1e-6)
    np.testing.assert_allclose(covariance, theirs.cov_params(), rtol=1e-4)


def cohort_of(x, follow_up, **study):
    table = pd.DataFrame({"a": x[0], "b": x[1] > 0, "days": follow_up.time, "ending": follow_up.cause})
    return build_cohort(table, "ending", study=Study(time="days", event=["1"], censored=["0"], **study))


def test_the_cox_baselines_hazard_ratios_and_risks_are_near_the_plain_models():
    x, follow_up = drawn(3000, causes=2)
    cohort = cohort_of(x, follow_up, horizon=10)
    model = CauseSpecificCox(cohort)
    plain = PHReg(follow_up.time, cohort.inputs, follow_up.cause == 1).fit()
    number, flag = model.hazard_ratios()
    high, low = map(float, number.contrast.split(" against "))
    assert number.by_cause[0].estimate == pytest.approx(np.exp(plain.params[0] * (high - low)), rel=0.08)
    assert [flag.by_cause[0].low, flag.by_cause[0].high] == pytest.approx(
        np.exp(plain.conf_int()[1]), rel=0.03
    )
    assert flag.contrast == "yes against no" and not flag.by_cause[1].side_of(1)
    times = np.array(cohort.outcome.curve.times[1:-1])
    predicted = cohort.outcome.curve.at(model.predict(cohort.inputs)[:, 2:], times).mean(axis=0)
    np.testing.assert_allclose(
        predicted, [follow_up.incidence_before(times, cause) for cause in (1, 2)], atol=0.012
    )


def test_the_metrics_over_time_are_scikit_survivals():
    x, follow_up = drawn(600)
    follow_up.cause[follow_up.time.argmax()] = 1  # it refuses a last follow-up that is a loss
    outcome = cohort_of(x, follow_up, horizon=5, other_horizons=[12]).outcome
    knots, rate = np.array(outcome.curve.times[1:]), np.exp(x[0].round(1)) / 20
    found = evaluate(outcome, outcome.predictions_of(-np.expm1(-np.outer(rate, knots))[:, None]))
    y, times = Surv.from_arrays(follow_up.cause == 1, follow_up.time), np.linspace(0, 12, BRIER_STEPS + 1)[1:]
    _, brier = reference.brier_score(y, y, np.exp(-np.outer(rate, times)), times)
    metrics = found.scores.metrics
    assert metrics["c_index"].estimate == pytest.approx(reference.concordance_index_ipcw(y, y, rate, 12)[0])
    assert metrics["integrated_brier"].estimate == pytest.approx(np.trapezoid([0, *brier], [0, *times]) / 12)
    for name, scores in found.horizon_scores.items():
        assert scores.metrics["auc"].estimate == pytest.approx(
            reference.cumulative_dynamic_auc(y, y, rate, [int(name)])[1]
        )
    assert list(found.horizon_scores) == ["5", "12"]
    assert found.horizon_scores["12"].metrics["brier"].estimate == pytest.approx(brier[-1])


@pytest.mark.parametrize("late", [False, True])
def test_concordance_with_ties_competing_events_and_late_entry_is_the_sum_over_pairs(late):
    x, follow_up = drawn(150, causes=2, ties=True, late=late)
    risks, (time, cause) = x[0].round(), (follow_up.time, follow_up.cause)
    chance = follow_up.chance_observed(time)
    concordant = comparable = 0
    for i in np.flatnonzero((cause == 1) & (time < 12)):
        at_risk = ((time > time[i]) | ((time == time[i]) & (cause != 1))) & (follow_up.entry < time[i])
        weights = (at_risk / chance[i] + ((cause == 2) & (time < time[i])) / chance.clip(1e-9)) / chance[i]
        concordant += weights @ (np.sign(risks[i] - risks) + 1) / 2
        comparable += weights.sum()
    assert concordance(follow_up, risks, 12).value == pytest.approx(concordant / comparable)


def test_the_concordances_standard_error_is_its_spread():
    found = [concordance(follow_up, x[0], 10) for x, follow_up in (drawn(200, seed) for seed in range(200))]
    errors = [np.linalg.norm(statistic.influence) for statistic in found]
    assert np.mean(errors) == pytest.approx(np.std([statistic.value for statistic in found]), rel=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_a_curve_between_its_knots_is_that_of_constant_hazards(seed):
    random = np.random.default_rng(seed)
    curve = RiskCurve(times=(2, *(2 + random.uniform(0.1, 3, 4).cumsum())), competing=("a", "b"))
    hazards = np.exp(random.normal(-2, 3, (20, 3, 4))).clip(max=3)
    incidence, times = incidence_of(hazards).reshape(20, -1), np.linspace(2, curve.times[-1], 50)
    found = curve.at(incidence, times)
    assert (np.diff(found) >= 0).all() and (found[:, :, 0] == 0).all() and found.sum(axis=1).max() <= 1
    np.testing.assert_allclose(curve.hazards(incidence), hazards, rtol=1e-3, atol=1e-6)
    state = np.eye(4)[0]
    for rates, share in zip(
        hazards[0].T, ((times[31] - curve.times[:-1]) / np.diff(curve.times)).clip(0, 1), strict=True
    ):
        state = state @ expm(share * np.outer(np.eye(4)[0], [-rates.sum(), *rates]))
    np.testing.assert_allclose(found[0, :, 31], state[1:], atol=1e-9)
