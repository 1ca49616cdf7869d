import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, gammaln
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

import prognograph as pg
from patients import arrows, make_patients
from prognograph_core.columns.schema import Column
from prognograph_trainer.cohort import type_table
from prognograph_trainer.discovery.discover import discover
from prognograph_trainer.discovery.joint.discrete_score import DiscreteScore, logistic_gain
from prognograph_trainer.discovery.joint.node_models import Moments
from prognograph_trainer.discovery.joint.term_score import Penalties, TermScore, TermSet
from prognograph_trainer.discovery.order_search import OrderSearch
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.simulate import simulate
from prognograph_trainer.statistics.encoding import ColumnEncoder

each_method = pytest.mark.parametrize("method", ["joint", "order"])


def graph_of(table, method="joint"):
    return discover(type_table(table), method)


@each_method
def test_a_known_graph_is_recovered(method):
    simulation = simulate("additive", 1000, 8, seed=1)
    truth = arrows(simulation.graph())
    assert len(truth) >= 8
    assert len(arrows(graph_of(simulation.table, method)) ^ truth) <= 1


@each_method
def test_units_names_and_order_do_not_change_the_graph(method):
    """Linear and normal, so many directions are ties that anything could tip."""
    table = simulate("linear", 500, 8, seed=2).table
    names = dict(zip(table.columns, "hgfedcba", strict=True))
    changed = (table * np.logspace(-3, 4, 8) + 17).rename(columns=names).iloc[:, [3, 1, 7, 0, 2, 6, 5, 4]]
    expected = {(names[source], names[target]) for source, target in arrows(graph_of(table, method))}
    assert arrows(graph_of(changed, method)) == expected != set()


def test_a_direction_that_the_data_leave_open_is_reported_as_such():
    random = np.random.default_rng(0)
    a, c = random.normal(size=(2, 1000))
    table = pd.DataFrame(
        {"a": a, "b": a + random.normal(size=1000), "c": c, "d": c**2 + random.normal(size=1000)}
    )
    edges = {frozenset([edge.source, edge.target]): edge for edge in graph_of(table).edges}
    linear, curved = edges.pop(frozenset("ab")), edges.pop(frozenset("cd"))
    assert not edges and linear.stability == curved.stability == 1
    assert 0.2 <= linear.direction_stability <= 0.8
    assert (curved.source, curved.direction_stability) == ("c", 1)


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_of_any_type_gives_no_edge(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(500, 16))).add_prefix("x")
    table.iloc[:, :5] = (table.iloc[:, :5] > 1.8).astype(float)
    table.iloc[:, 5:8] = np.exp(1.5 * table.iloc[:, 5:8])
    table.iloc[random.random(500) < 0.7, 8:11] = np.nan
    table = table.assign(**{f"c{k}": random.choice(list("abcdef"), 500) for k in range(4)})
    assert not graph_of(table).edges


def test_a_wide_table_is_screened_without_losing_its_edges():
    simulation = simulate("additive", 600, 60, seed=0)
    truth = arrows(simulation.graph())
    assert len(arrows(graph_of(simulation.table, "order")) ^ truth) < 0.15 * len(truth)


def test_a_large_cohort_shows_the_cause_of_a_rare_event():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(10_000, 3)), columns=["cause", "b", "c"])
    table["event"] = random.random(10_000) < expit(-4.7 + 0.65 * table["cause"])
    assert [set(edge) for edge in arrows(graph_of(table))] == [{"cause", "event"}]


def test_a_long_file_of_matched_pairs_is_not_thinned_to_its_cases():
    case = np.tile([1.0, 0.0], 10_000)
    table = pd.DataFrame({"case": case, "dose": case + np.random.default_rng(0).normal(size=20_000)})
    assert len(graph_of(table, "order").edges) == 1


def test_a_table_of_counts_finds_what_no_sum_of_effects_can():
    random = np.random.default_rng(0)
    a, b = random.choice(3, size=(2, 2000), p=[0.6, 0.3, 0.1])
    c = np.where(random.random(2000) < 0.9, (a + b) % 3, random.integers(3, size=2000))
    table = pd.DataFrame({"a": a, "b": b, "c": c}).map("xyz".__getitem__)
    assert arrows(graph_of(table)) == {("a", "c"), ("b", "c")}


def test_five_parents_of_twenty_levels_take_little_memory():
    random = np.random.default_rng(0)
    codes = random.integers(20, size=(3000, 5))
    table = pd.DataFrame(codes).add_prefix("x").map("level {}".format)
    table["y"] = (codes < 3).sum(1) + random.normal(0, 0.2, 3000) > 0.5
    tracemalloc.start()
    graph = graph_of(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all({("y", f"x{k}"), (f"x{k}", "y")} & arrows(graph) for k in range(5))
    assert peak < 100 * 2**20


def test_columns_that_fix_each_other_or_never_meet():
    table = make_patients(300)[["age", "pressure", "ward", "noise"]]
    table["wing"] = table["ward"].map({"cardiac": "east", "general": "east", "renal": "west"})
    table["total"] = table["age"] + table["pressure"]
    table["before"] = table["noise"].where(table.index < 150)
    table["after"] = table["age"].where(table.index >= 150)
    graph = graph_of(table)
    assert np.isfinite(graph.adjacency).all()
    assert {("ward", "wing"), ("wing", "ward")} & arrows(graph)


def test_the_term_score_is_penalised_least_squares():
    random = np.random.default_rng(0)
    x = random.normal(size=(4, 300))
    x[2] += x[0] + x[1]  # the best single term, and useless once the true two are in
    y = x[0] + x[1] + random.normal(size=300)
    score = TermScore(
        Moments.of(np.vstack([x, y])).correlations(),
        TermSet([1, 2, 4, 8]),
        [4],
        300,
        Penalties(3, 2),
        0b1111,
        0,
    )
    for candidates, terms in [(0b1111, [0, 1]), (0b1100, [2])]:
        family, fit = score.best(candidates), LinearRegression().fit(x[terms].T, y).score(x[terms].T, y)
        assert family.terms == tuple(terms)
        assert family.score == pytest.approx(-150 * np.log(1 - fit) - 5 * len(terms), rel=1e-3)
    assert score.strengths([2])[2] == pytest.approx(np.corrcoef(x[2], y)[0, 1], rel=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_gain_matches_scikit_learn(classes):
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 400))
    labels = sum(random.random(400) < expit(2 * x[k]) for k in range(classes - 1))
    fitted = LogisticRegression(C=np.inf, tol=1e-8).fit(x.T, labels).predict_proba(x.T)
    expected = 400 * (
        log_loss(labels, np.tile(np.bincount(labels) / 400, (400, 1))) - log_loss(labels, fitted)
    )
    targets = (labels == np.arange(1, classes)[:, None]).astype(float)
    assert logistic_gain(x, targets) == pytest.approx(expected, abs=0.05)


def test_the_table_score_is_bdeu():
    random = np.random.default_rng(0)
    parent = random.integers(3, size=200)
    child = (random.random(200) < np.array([0.1, 0.5, 0.9])[parent]).astype(int)
    no_terms, column = np.zeros((1, 200)), Column(name="x", kind="category", levels=("a", "b", "c"))
    variables = [Variable(ColumnEncoder(column, codes * 1.0), codes * 1.0) for codes in (parent, child)]
    series = np.vstack([no_terms, child])
    regression = TermScore(Moments.of(series).correlations(), TermSet([1]), [1], 200, Penalties(3, 0), 1, 0)

    def bdeu(counts):
        each, row = 1 / counts.size, 1 / len(counts)
        return sum(
            gammaln(row) - gammaln(row + sum(n)) + sum(gammaln(each + n) - gammaln(each)) for n in counts
        )

    counts = pd.crosstab(parent, child).to_numpy()
    found = DiscreteScore(1, variables, regression, series, Penalties(3, 0)).best(1)
    assert found.score == pytest.approx(bdeu(counts) - bdeu(counts.sum(0, keepdims=True)))


@pytest.mark.parametrize("mechanism", ["case1", "case2"])
def test_the_papers_cases_follow_its_equations(mechanism):
    simulation, first_case = simulate(mechanism, 4000, 20, seed=1), simulate("case1", 10, 20, seed=1)
    x, weights = simulation.table.to_numpy(), first_case.weights
    index = (x + 1) @ weights + 0.5
    noise = x - 2 * np.sin(index) - np.cos(index)
    if mechanism == "case2":
        noise[:, -1] -= np.cos(x[:, np.argmax(weights[:, -1] == 0)] + 1.5)
    np.testing.assert_allclose(np.cov(noise.T), np.eye(20), atol=0.08)
    np.testing.assert_allclose(x[:, -1] - simulation.expected, noise[:, -1], atol=1e-9)
    assert 0.5 <= np.abs(weights[weights != 0]).min() < np.abs(weights).max() <= 2


def test_correlations_on_some_rows_match_numpy():
    random = np.random.default_rng(0)
    series, kept = random.normal(size=(4, 200)).cumsum(0), random.random(200) < 0.7
    found = Moments.of(series).on(series, kept).correlations()
    np.testing.assert_allclose(found, np.corrcoef(series[:, kept]), atol=2e-4)


def test_columns_with_hidden_causes_get_a_quick_search_that_keeps_direct_links(monkeypatch):
    random = np.random.default_rng(0)
    cells = random.normal(size=(1500, 6)) @ random.normal(size=(6, 32)) + random.normal(size=(1500, 32))
    cells[:, 1] = cells[:, 0] + random.normal(size=1500)
    table = pd.DataFrame(cells).add_prefix("lab")
    monkeypatch.setattr(OrderSearch, "best_order", None)
    graph = pg.discover(table, resamples=6)
    stability = {frozenset([edge.source, edge.target]): edge.stability for edge in graph.edges}
    assert stability[frozenset(["lab0", "lab1"])] == 1 and np.median([*stability.values()]) < 0.7
