import numpy as np
import pytest
from scipy import stats
from scipy.special import logit, softmax
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from prognograph_core.columns.schema import Column
from prognograph_trainer.cohort.outcome import Classes, Number
from prognograph_trainer.evaluation import evaluate, roc_curve
from prognograph_trainer.statistics.uncertainty import Sample
from prognograph_trainer.thresholds import net_benefit


def truth_of(outcome, predictions, weights=None):
    levels = tuple(map(str, range(predictions.shape[1]))) if predictions.shape[1] > 1 else ()
    column = Column(name="y", kind="category" if levels else "number", levels=levels)
    sample = Sample(np.ones(len(outcome)) if weights is None else weights.astype(float))
    return (Classes if levels else Number)(column, outcome.astype(float), sample)


def cross_validated_metrics(outcome, predictions, folds):
    return truth_of(outcome, predictions).with_sample(folds=folds).metrics(predictions)


def scored(classes, seed=0, rows=200):
    random = np.random.default_rng(seed)
    outcome = random.integers(classes, size=rows)
    logits = np.eye(classes)[outcome] + random.normal(size=(rows, classes))
    return outcome, softmax(logits, axis=1)


@pytest.mark.parametrize("classes", [2, 4])
def test_estimates_match_scikit_learn(classes):
    outcome, risks = scored(classes)
    found = cross_validated_metrics(outcome.astype(float), risks, folds=10)
    auc = reference.roc_auc_score(outcome, risks[:, 1] if classes == 2 else risks, multi_class="ovr")
    assert found["auc"].estimate == pytest.approx(auc)
    assert found["log_loss"].estimate == pytest.approx(reference.log_loss(outcome, risks))
    assert found["brier"].estimate == pytest.approx(reference.brier_score_loss(outcome, risks))


def test_mse_and_its_interval():
    random = np.random.default_rng(0)
    outcome, guess = random.normal(size=(2, 20_000))
    mse = cross_validated_metrics(outcome, guess[:, None], folds=10)["mse"]
    assert mse.estimate == pytest.approx(reference.mean_squared_error(outcome, guess))
    error = np.std((outcome - guess) ** 2) * np.sqrt((1 + 10 / 9) / 20_000)
    assert mse.high - mse.low == pytest.approx(2 * 1.96 * error, rel=1e-3)


def test_auc_variance_is_delongs_with_ties():
    outcome, risks = scored(2)
    risk = (risks[:, 1] * 8).round() / 8
    cases, controls = risk[outcome == 1, None], risk[None, outcome == 0]
    wins = (cases > controls) + 0.5 * (cases == controls)
    variance = wins.mean(1).var(ddof=1) / cases.size + wins.mean(0).var(ddof=1) / controls.size
    truth = truth_of(outcome, risks)
    found = truth.statistics(np.column_stack([1 - risk, risk]))["auc"]
    assert (found.value, truth.sample.estimate(found).variance) == pytest.approx((wins.mean(), variance))


def test_a_perfect_score_on_few_events_is_not_reported_as_certain():
    outcome = np.repeat([0.0, 1.0], [95, 5])
    auc = cross_validated_metrics(outcome, np.column_stack([1 - outcome, outcome]), folds=10)["auc"]
    assert auc.low < 0.7 and auc.estimate == auc.high == 1


def test_weighted_estimates_and_curves_match_scikit_learn():
    outcome, risks = scored(2, rows=2000)
    weights = np.random.default_rng(1).choice([0, 1, 2.5], 2000)
    truth, weighted = truth_of(outcome, risks, weights), {"sample_weight": weights}
    found = truth.metrics(risks)
    assert found["auc"].estimate == pytest.approx(reference.roc_auc_score(outcome, risks[:, 1], **weighted))
    assert found["log_loss"].estimate == pytest.approx(reference.log_loss(outcome, risks, **weighted))
    assert reference.auc(*roc_curve(truth, risks, 1)) == pytest.approx(found["auc"].estimate, abs=2e-3)
    slope = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(risks[:, 1:]), outcome, **weighted).coef_.item()
    assert evaluate(truth, risks).calibration["p_1"]["slope"].estimate == pytest.approx(slope, abs=1e-4)
    (_, false), (_, true) = reference.confusion_matrix(
        outcome, risks[:, 1] >= 0.2, normalize="all", **weighted
    )
    assert net_benefit(truth, risks[:, 1], 1, [0.2]) == pytest.approx([true - false / 4])


def test_a_difference_in_loss_is_the_paired_t_test():
    outcome, first, second = np.random.default_rng(0).normal(size=(3, 50, 1))
    found = truth_of(outcome[:, 0], first).differences(first, second)["mse"]
    expected = stats.ttest_rel(
        (outcome - first)[:, 0] ** 2, (outcome - second)[:, 0] ** 2
    ).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected)


@pytest.mark.parametrize("copies", [1, 3])
def test_intervals_cover_the_truth_with_weights_and_with_repeated_patients(copies):
    """The risks are right but for a shift of 0.5 in log odds, and the other model is as good."""
    random, covered, groups = np.random.default_rng(0), [], np.repeat(np.arange(400), copies)
    for _ in range(300):
        first, second = random.normal(size=(2, 400))[:, groups]
        outcome = (first + second + 0.5 + random.logistic(size=400)[groups]) > 0
        risks, one, other = (softmax(np.outer(x, [0, 1]), axis=1) for x in (first + second, first, second))
        truth = truth_of(outcome, risks, random.choice([0, 1, 2], 400)[groups]).with_sample(groups=groups)
        fit, gap = evaluate(truth, risks).calibration["p_1"], truth.differences(one, other)
        pairs = [(fit["slope"], 1), (fit["intercept"], 0.5), (gap["auc"], 0), (gap["log_loss"], 0)]
        covered.append([interval.low < value < interval.high for interval, value in pairs])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.035)
