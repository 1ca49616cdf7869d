"""The encoder, solver, imputer and intervals, against independent implementations."""

import numpy as np
import pytest
import statsmodels.api as sm
import torch
from scipy import optimize, stats
from scipy.special import expit, log_softmax, softmax

from patients import cohort_of, make_patients
from prognograph_core.columns.schema import Column
from prognograph_trainer.cohort.outcome import Classes, Number
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.model.scaler import Nodes, Scaler
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.glm import Linear, Logistic, Softmax
from prognograph_trainer.statistics.imputation import impute
from prognograph_trainer.statistics.uncertainty import Estimate, Sample


@pytest.mark.parametrize(
    ("family", "theirs"), [(Logistic, sm.families.Binomial()), (Linear, sm.families.Gaussian())]
)
def test_a_weighted_glm_with_an_offset_is_statsmodels(family, theirs):
    random = np.random.default_rng(0)
    design, offset = random.normal(size=(3, 500)), 3 * random.normal(size=500)
    weights, target = (
        random.integers(1, 4, 500) * 1.0,
        (random.random(500) < expit(design[0] - design[2])) * 1.0,
    )
    expected = sm.GLM(target, design.T, theirs, offset=offset, freq_weights=weights).fit(scale=1.0)
    coefficients, covariance = family(design, target, weights, offset).fit(np.zeros(3))
    np.testing.assert_allclose(coefficients, expected.params, atol=1e-6)
    np.testing.assert_allclose(covariance, expected.cov_params(), atol=1e-6)


def test_softmax_finds_scipys_minimum():
    random = np.random.default_rng(0)
    scores, offset = random.normal(size=(2, 300, 4))
    targets, weights = np.eye(4)[(2 * scores + random.gumbel(size=(300, 4))).argmax(1)], random.random(300)

    def loss(x):
        return x @ x / 2 - weights @ (targets * log_softmax(offset + x[0] * scores + x[1:], axis=1)).sum(1)

    found, _ = Softmax(scores, targets, weights, offset).fit(np.ones(5))
    np.testing.assert_allclose(found, optimize.minimize(loss, np.zeros(5), tol=1e-10).x, atol=1e-5)


@pytest.mark.parametrize(("true_slope", "expected"), [(0.5, 0.5), (-1, 0.05)])
def test_recalibration_finds_the_slope_and_never_turns_a_model_round(true_slope, expected):
    random, everyone = np.random.default_rng(0), Sample(np.ones(20_000))
    score = random.normal(1, 2, 20_000)
    event = (random.random(20_000) < expit(true_slope * score - 1)) * 1.0
    risks = softmax(np.outer(score, [0, 1]), axis=1)
    slope, shifts = Classes(
        Column(name="y", kind="category", levels=("0", "1")), event, everyone
    ).recalibration(risks)
    assert slope == pytest.approx(expected, abs=0.03)
    assert softmax(slope * np.log(risks) + shifts, axis=1)[:, 1].mean() == pytest.approx(
        event.mean(), abs=1e-3
    )
    number = true_slope * score + random.normal(7, 1, 20_000)
    slope, (shift,) = Number(Column(name="y", kind="number"), number, everyone).recalibration(score[:, None])
    assert (slope, (slope * score + shift).mean()) == pytest.approx((expected, number.mean()), abs=0.02)


def test_the_exported_scaler_gives_the_encoders_terms():
    cohort = cohort_of(make_patients())
    nodes, cells = Nodes.of(cohort), cohort.cells()
    features = Scaler(nodes, cells)(torch.from_numpy(cells))
    for node, (column, values) in enumerate(zip(nodes.columns, cells.T[list(nodes.indices)], strict=True)):
        encoder = ColumnEncoder.of_common_levels(column, values)
        if column.levels:
            np.testing.assert_array_equal(features.slot[0, node - nodes.numbers], encoder.ranks(values))
            continue
        np.testing.assert_allclose(features.value[0, node], encoder.standardised(values, 20), atol=1e-5)
        bends = Variable(encoder, values).smooth_terms[1:]
        np.testing.assert_allclose(features.terms[0, node, 1 : 1 + len(bends)], bends, atol=1e-4)


def test_imputed_categories_do_not_depend_on_their_codes():
    """The middle ward has the oldest patients, which no line through the codes can say."""
    random = np.random.default_rng(0)
    ward = random.integers(3, size=3000)
    truth = np.array([ward, np.array([40, 80, 40])[ward] + random.normal(0, 3, 3000)])
    cells = np.where(random.random(3000) < np.array([[0.2], [0]]), np.nan, truth)
    cells[1, ~np.isnan(cells[0]) & (random.random(3000) < 0.2)] = np.nan
    columns = [
        Column(name="ward", kind="category", levels=("a", "b", "c")),
        Column(name="age", kind="number"),
    ]
    filled = impute([*map(ColumnEncoder, columns, cells, strict=True)], cells, random, sweeps=4)
    blank = np.isnan(cells)
    np.testing.assert_array_equal(filled[~blank], cells[~blank])
    assert np.mean((filled[0] == 1)[blank[0]] == (ward == 1)[blank[0]]) > 0.9
    assert np.abs(filled[1] - truth[1])[blank[1]].mean() < 5


def test_pooling_follows_rubins_rules():
    values, variances = np.array([1.0, 1.4, 0.7, 1.2, 0.9]), np.array([0.04, 0.05, 0.03, 0.04, 0.06])
    between = 1.2 * values.var(ddof=1)
    dof = 4 * (1 + variances.mean() / between) ** 2
    found = Estimate.pooled([*map(Estimate, values, variances, strict=True)]).interval()
    expected = stats.t.interval(0.95, dof, values.mean(), np.sqrt(variances.mean() + between))
    assert (found.low, found.high) == pytest.approx(expected)
