from itertools import permutations

import numpy as np
import pytest

from prognograph_core.errors import InputError, LimitError
from prognograph_core.graphs.edges import Edge
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.discovery.stability import acyclic_part, published_graph


def graph_of(weights):
    names = tuple(f"n{place}" for place in range(len(weights)))
    return published_graph(names, weights, weights[None])


@pytest.mark.parametrize("seed", range(25))
def test_queries_match_matrix_arithmetic(seed):
    random = np.random.default_rng(seed)
    order = random.permutation(6)
    edge = np.triu(random.random((6, 6)) < 0.5, 1)[order][:, order].astype(int)
    graph = graph_of(edge.astype(float))
    walks = sum(np.linalg.matrix_power(edge, length) for length in range(1, 6))
    blanket = (edge + edge.T + edge @ edge.T) * (1 - np.eye(6))
    expected = {
        "parents": edge.T,
        "children": edge,
        "ancestors": walks.T,
        "descendants": walks,
        "markov_blanket": blanket,
    }
    for relation, matrix in expected.items():
        for node in range(6):
            assert graph.related(relation, f"n{node}") == [
                f"n{other}" for other in np.flatnonzero(matrix[node])
            ]
    for source, target in permutations(range(6), 2):
        paths = graph.paths(f"n{source}", f"n{target}").paths
        assert len({tuple(path) for path in paths}) == walks[source, target]


def test_paths_are_bounded_in_a_dense_graph():
    graph = graph_of(np.triu(np.ones((60, 60)), 1))
    found = graph.paths("n0", "n59", limit=50)
    assert (len(found.paths), found.truncated) == (50, True)
    assert graph.paths("n0", "n1") == ([["n0", "n1"]], False)
    with pytest.raises(LimitError):
        graph.paths("n0", "n1", limit=10**6)
    with pytest.raises(InputError, match="unknown node 'm1'"):
        graph.paths("n0", "m1")


@pytest.mark.parametrize("threshold", [0, 0.2])
@pytest.mark.parametrize("seed", range(10))
def test_no_threshold_leaves_a_cycle(seed, threshold):
    weights = np.random.default_rng(seed).normal(size=(8, 8))
    kept = acyclic_part(weights, threshold)
    assert not np.linalg.matrix_power(kept, 8).any()
    assert kept.max() == np.abs(weights - np.diag(np.diag(weights))).max()
    assert kept[kept > 0].min() > threshold * np.abs(weights).max()


def test_presence_and_direction_are_counted_apart():
    forwards, none = np.array([[0, 1.0], [0, 0]]), np.zeros((2, 2))
    (edge,) = published_graph(("a", "b"), forwards, np.stack([forwards, *[forwards.T] * 3, none])).edges
    assert (edge.stability, edge.direction_stability) == (0.8, 0.25)


def test_a_graph_with_a_cycle_does_not_load():
    edges = [
        Edge(source=a, target=b, directed=True, weight=1, stability=1, direction_stability=1)
        for a, b in ("ab", "ba")
    ]
    with pytest.raises(ValueError, match="cycle: a -> b -> a"):
        CausalGraph(nodes=("a", "b"), adjacency=((0, 1), (1, 0)), edges=edges)
