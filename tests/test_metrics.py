import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as reference

from prognograph_trainer.metrics import auc_and_variance, cross_validated_metrics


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
    found = auc_and_variance(outcome[:, None] == [0, 1], np.column_stack([1 - risk, risk]))
    assert found == pytest.approx((wins.mean(), variance))


def test_a_perfect_score_on_few_events_is_not_reported_as_certain():
    outcome = np.repeat([0.0, 1.0], [95, 5])
    auc = cross_validated_metrics(outcome, np.column_stack([1 - outcome, outcome]), folds=10)["auc"]
    assert auc.low < 0.7 and auc.estimate == auc.high == 1
