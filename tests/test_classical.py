"""PC, GES, hill climbing and MMHC, against causal-learn, pgmpy and statsmodels."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from causallearn.utils.cit import CIT
from pgmpy import structure_score
from statsmodels.multivariate.manova import MANOVA

from bayes_nets import ARROWS, random_network
from patients import make_patients, run, run_json
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError
from prognograph_core.graphs.pdag import bitset
from prognograph_trainer.cohort import type_table
from prognograph_trainer.discovery.classical.edge_score import EdgeScore
from prognograph_trainer.discovery.classical.independence import IndependenceTest
from prognograph_trainer.discovery.classical.queries import queries_of
from prognograph_trainer.discovery.classical.search import ClassicalSearch
from prognograph_trainer.discovery.constraints import constraints_of
from prognograph_trainer.discovery.discover import discover
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.methods import Algorithm
from prognograph_trainer.discovery.variables import Variable
from prognograph_trainer.simulate import simulate
from prognograph_trainer.statistics.encoding import ColumnEncoder

each_method = pytest.mark.parametrize("method", ["pc", "ges", "hill-climb", "mmhc", "order"])
QUERIES = [[0, 1], [0, 3, 2], [4, 6, 5], [3, 4, 2, 1], [0, 6, 1, 2, 3, 4]]


def graph_of(table, method, knowledge=None, resamples=0, **options):
    options = {"score": "bic"} | options if method == "order" else options
    return discover(type_table(table), method, knowledge, resamples=resamples, **options)


def searched(table, method):
    """The search's own class, which `discover` publishes with only the arrows that the rows bear out."""
    search = ClassicalSearch.of(type_table(table), Algorithm(method), Knowledge(), seed=0)
    found = search.graph(None, lambda: None) != 0
    published = np.array(graph_of(table, method).adjacency) != 0
    np.testing.assert_array_equal(published | published.T, found | found.T)
    assert published[found].all()
    return found


def edges_of(graph):
    return {str(e) if e.directed else " -- ".join(sorted([e.source, e.target])) for e in graph.edges}


def series_of(table):
    typed = type_table(table)
    return [Variable(ColumnEncoder(column, cells), cells) for column, cells in typed]


def gaussian(seed, columns=10):
    return simulate("linear", 1500, columns, seed).table


@pytest.mark.parametrize(("name", "theirs"), [("fisher-z", "fisherz"), ("chi2", "chisq"), ("g2", "gsq")])
@pytest.mark.parametrize("blanks", [0, 0.1])
def test_p_values_are_causal_learns_on_the_rows_that_are_complete(name, theirs, blanks):
    table = gaussian(0, 7) if name == "fisher-z" else random_network(300)[1]
    table = table.mask(np.random.default_rng(0).random(table.shape) < blanks)
    found = np.exp(-IndependenceTest(series_of(table), name, 0.05).neg_log_p(queries_of(QUERIES)))
    for query, p in zip(QUERIES, found, strict=True):
        rows = (
            table.iloc[:, query]
            .dropna()
            .apply(lambda cells: cells if name == "fisher-z" else cells.factorize()[0])
        )
        assert p == pytest.approx(CIT(rows.to_numpy(float), theirs)(0, 1, range(2, len(query))), abs=1e-5)


def test_more_strata_than_rows():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(12, 6)))
    series = [
        Variable(ColumnEncoder(Column(name="x", kind="boolean"), cells), cells)
        for cells in table.to_numpy(float).T
    ]
    surprise = IndependenceTest(series, "chi2", 0.05).neg_log_p(queries_of([range(6)]))
    assert surprise.tolist() == [np.inf]  # too few rows for a test


def test_the_mixed_test_is_a_manova():
    table = make_patients(600)[["ward", "grade", "stay"]].dropna()
    table["grade"] = np.random.default_rng(0).permutation(table["grade"])
    table = table.join(pd.get_dummies(table["ward"], dtype=float))
    wilks = MANOVA.from_formula("cardiac + renal ~ grade + stay", table).mv_test()["grade"]["stat"].iloc[0]
    surprise = IndependenceTest(series_of(table[["ward", "grade", "stay"]]), "mixed", 0.05).neg_log_p(
        queries_of([[0, 1, 2]])
    )
    assert math.exp(-surprise[0]) == pytest.approx(wilks["Pr > F"], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [("bic", "BIC"), ("aic", "AIC"), ("bdeu", "BDeu"), ("bic", "BICGauss"), ("aic", "AICGauss")],
)
def test_gains_are_differences_of_pgmpys_scores(name, theirs):
    table = gaussian(0, 7) if "Gauss" in theirs else random_network(3000)[1].astype("category")
    reference = getattr(structure_score, theirs)(
        table, **({"equivalent_sample_size": 1} if name == "bdeu" else {})
    )
    found = EdgeScore(series_of(table), name).gains([(a, b, bitset(given)) for a, b, *given in QUERIES[:4]])
    for query, gain in zip(QUERIES, found, strict=False):
        parent, child, *given = table.columns[query]
        expected = reference.local_score(child, (*given, parent)) - reference.local_score(child, tuple(given))
        assert gain == pytest.approx(expected - math.log(5) * (name == "bdeu"), abs=1e-2)


def test_ges_returns_causal_learns_graph():
    for seed in range(10):
        table = gaussian(seed)
        expected = ges(table.to_numpy(), "local_score_BIC")["G"].graph == -1
        np.testing.assert_array_equal(searched(table, "ges"), expected)


def test_pc_returns_causal_learns_graph_unless_that_depends_on_the_order_of_columns():
    settled = 0
    for seed in range(25):
        table = gaussian(seed, 6)
        found = searched(table, "pc")
        orders = [
            np.arange(6),
            np.arange(6)[::-1],
            *(np.random.default_rng(k).permutation(6) for k in range(3)),
        ]
        theirs = [
            (pc(table.to_numpy()[:, order], show_progress=False).G.graph == -1)[
                np.ix_(*[np.argsort(order)] * 2)
            ]
            for order in orders
        ]
        np.testing.assert_array_equal(found | found.T, theirs[0] | theirs[0].T)
        if all((own == theirs[0]).all() for own in theirs):
            np.testing.assert_array_equal(found, theirs[0])
            settled += 1
    assert settled >= 12


def mixed_table(rows=3000):
    """x -> flag <- ward, flag -> y -> z, and apart from them a -- b."""
    random = np.random.default_rng(0)
    x, a, ward = *random.normal(size=(2, rows)), random.choice(list("pqr"), rows)
    flag = x + 2 * (ward == "q") + random.logistic(size=rows) > 0.5
    y = flag + random.normal(size=rows)
    z, b = y + random.normal(size=rows), a + random.normal(size=rows)
    return pd.DataFrame({"x": x, "ward": ward, "flag": flag, "y": y, "z": z, "a": a, "b": b})


@each_method
@pytest.mark.parametrize("blanks", [0, 0.15])
def test_mixed_types_and_blanks_give_the_true_class(method, blanks):
    table = mixed_table()
    table = table.astype({"flag": float}).mask(np.random.default_rng(1).random(table.shape) < blanks)
    if method == "order" and blanks:
        with pytest.raises(InputError, match="leave `score=` out"):
            graph_of(table, method)
        return
    options = {"alpha": 0.01} if method == "pc" else {}
    graph = graph_of(table, method, resamples=6, **options)
    assert edges_of(graph) == {"x -> flag", "ward -> flag", "flag -> y", "y -> z", "a -- b"}
    for edge in graph.edges:
        assert edge.stability == 1 and edge.direction_stability == pytest.approx(
            1 if edge.directed else 0.5, abs=0.3
        )


@each_method
def test_a_discrete_network_is_recovered(method):
    graph = graph_of(random_network(8000)[1], method)
    assert len({frozenset([e.source, e.target]) for e in graph.edges} ^ set(map(frozenset, ARROWS))) <= 1


@each_method
def test_units_names_order_and_one_absurd_cell_leave_the_graph_alone(method):
    table = gaussian(3)
    changed = (table * np.logspace(-3, 4, 10) + 17).iloc[:, np.random.default_rng(0).permutation(10)]
    changed.columns = [f"{9 - place}{name}" for place, name in enumerate(changed)]
    order = [list(changed).index(next(own for own in changed if own[1:] == name)) for name in table]
    expected = np.array(graph_of(table, method).adjacency)
    np.testing.assert_allclose(
        np.array(graph_of(changed, method).adjacency)[np.ix_(order, order)] != 0, expected != 0
    )
    absurd = mixed_table()
    absurd.loc[0, "a"] = 1e12
    assert "a -- b" in edges_of(graph_of(absurd, method))


@each_method
def test_random_knowledge_is_obeyed(method):
    random = np.random.default_rng(0)
    for seed in range(12):
        table = gaussian(seed, 8)
        names = random.permutation(table.columns).tolist()
        pairs = random.permutation(list(combinations(names, 2))).tolist()
        required, forbidden = pairs[:3], [*pairs[3:9], *(pair[::-1] for pair in pairs[6:12])]
        knowledge = Knowledge(tiers=[names[:2], names[5:]], required=required, forbidden=forbidden)
        found = np.array(graph_of(table, method, knowledge).adjacency) != 0
        constraints = constraints_of(list(table), knowledge, {})
        assert not (found & ~constraints.allowed).any() and found[constraints.required].all()


@pytest.mark.parametrize(
    ("method", "options", "words"),
    [
        ("pc", {"test": "chi2"}, "'x', 'y', 'z', 'a', 'b' has more than 24 numbers"),
        ("pc", {"test": "fisher-z"}, "'ward' is a category"),
        ("ges", {"score": "bdeu"}, "bdeu counts levels"),
        ("ges", {"alpha": 0.1}, "`alpha=` is for pc, mmhc"),
        ("pc", {"alpha": 2}, "between 0 and 1"),
        ("fci", {}, "must be one of"),
    ],
)
def test_a_setting_that_does_not_fit_is_refused(method, options, words):
    with pytest.raises(InputError, match=words):
        graph_of(mixed_table(200), method, **options)


def test_the_command_writes_undirected_edges_that_queries_read(tmp_path):
    mixed_table().to_csv(tmp_path / "t.csv", index=False)
    found = run_json("discover", tmp_path / "t.csv", "--method", "ges", "--out", tmp_path / "g.json")
    assert [(e["source"], e["target"]) for e in found["edges"] if not e["directed"]] == [("a", "b")]
    assert run("graph", tmp_path / "g.json", "markov-blanket", "a").stdout == "b\n"
