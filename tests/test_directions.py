"""An edge has an arrow only where something settles it, and a missing edge is never "no effect"."""

import numpy as np
import pandas as pd
import pytest

import prognograph as pg
from prognograph_core.graphs.dagitty import parse_dagitty
from prognograph_core.graphs.separation import separation


def bases(**columns):
    graph = pg.discover(pd.DataFrame(columns), resamples=0)
    return {str(e) if e.directed else " -- ".join(sorted([e.source, e.target])): e.basis for e in graph.edges}


def noise(count, rows=2000, seed=0):
    return np.random.default_rng(seed).normal(size=(count, rows))


def test_a_line_has_no_direction_and_a_curve_has():
    a, e = noise(2)
    assert bases(a=a, b=a + e) == {"a -- b": None}
    assert bases(a=a, b=a**2 + a + e / 2) == {"a -> b": "residuals"}


def test_a_collider_directs_its_edges_and_those_below():
    a, b, e, f = noise(4)
    found = bases(a=a, b=b, c=a + b + e, d=a + b + e + f)
    assert found == dict.fromkeys(["a -> c", "b -> c", "c -> d"], "independences")


@pytest.mark.parametrize("seed", range(5))
def test_a_flag_and_a_skewed_number_settle_nothing(seed):
    a, e = noise(2, seed=seed)
    assert bases(flag=a > 0, x=np.exp((a > 0) + e / 2)) == {"flag -- x": None}


def test_hidden_causes_give_next_to_no_arrows():
    """No column causes another, so every arrow would be wrong."""
    found = []
    for seed in range(5):
        loadings = np.random.default_rng(seed).normal(0, 0.6, (10, 3))
        values = loadings @ noise(3, seed=100 + seed) + noise(10, seed=seed)
        found += bases(**{f"x{k}": row > 0.5 if k % 2 else row for k, row in enumerate(values)}).values()
    assert len(found) > 40 and np.mean([basis is not None for basis in found]) < 0.05


def test_only_a_drawn_graph_says_no_effect():
    drawn = parse_dagitty("dag { z -> x; z -> y }")
    assert pg.identify(drawn, "x", "y")[0].method == "no effect"
    (answer,) = pg.identify(drawn.model_copy(update={"learnt": True}), "x", "y")
    assert (answer.method, answer.minimal) == ("back-door", ("z",))


def test_an_undirected_edge_of_a_learnt_graph_is_tried_both_ways():
    graph = parse_dagitty("pdag { x -- z; z -> y; x -> y }").model_copy(update={"learnt": True})
    found = {answer.assumes: answer.minimal for answer in pg.identify(graph, "x", "y")}
    assert found == {(("z", "x"),): ("z",), (("x", "z"),): ()}
    assert graph.related("parents", "x") == [] and graph.neighbours("x") == ["z"]


def test_a_treatment_with_many_undirected_edges_gets_the_two_extremes():
    others = [f"z{k:02}" for k in range(12)]
    graph = parse_dagitty(f"pdag {{ x -- {{ {' '.join(others)} }} -> y }}").model_copy(
        update={"learnt": True}
    )
    assert [answer.minimal for answer in pg.identify(graph, "x", "y")] == [tuple(others), ()]


def test_selection_on_a_collider_is_not_adjusted_away():
    graph = parse_dagitty("dag { s [selected] x -> s <- y; x -> y }")
    assert pg.identify(graph, "x", "y")[0].method == "not identifiable"
    assert not separation(parse_dagitty("dag { s [selected] x -> s <- y }"), "x", "y", []).separated
    harmless = parse_dagitty("dag { s [selected] s <- x -> y }")
    assert pg.identify(harmless, "x", "y")[0].minimal == ()


def test_training_on_a_graph_keeps_its_undirected_edges():
    a, e, f = noise(3, rows=300)
    graph = parse_dagitty("pdag { a -- b; b -> y }")
    table = pd.DataFrame({"a": a, "b": a + e, "y": a + e + f})
    model = pg.fit(table, "y", graph=graph, folds=3, kappa=0.5, baselines="none")
    assert model.graph.neighbours("a") == ["b"] and model.graph.related("parents", "y") == ["b"]
