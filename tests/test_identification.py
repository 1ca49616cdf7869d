"""Graph queries against their definitions, worked out by brute force."""

import json
from itertools import chain, combinations, pairwise, product

import networkx as nx
import numpy as np
import pytest

from patients import run, run_json
from prognograph_core.errors import InputError, LimitError
from prognograph_core.graphs.edges import Edge
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.graphs.orientations import equivalence_class
from prognograph_core.graphs.separation import separation
from prognograph_core.identification import identify


def random_dag(random, size):
    names, density = random.permutation(list("abcdefgh"[:size])).tolist(), random.uniform(0.25, 0.6)
    dag = nx.empty_graph(names, nx.DiGraph)
    dag.add_edges_from(pair for pair in combinations(names, 2) if random.random() < density)
    return dag


def graph_of(dag, unobserved=()):
    edges = (Edge(source=a, target=b) for a, b in dag.edges)
    return CausalGraph.of(sorted(dag), edges, unobserved=unobserved)


def subsets(nodes):
    return map(set, chain.from_iterable(combinations(nodes, size) for size in range(len(nodes) + 1)))


def paths(dag, a, b):
    return list(nx.all_simple_paths(dag.to_undirected(), a, b))


def is_open(dag, path, given):
    return all(
        given & {middle, *nx.descendants(dag, middle)}
        if dag.has_edge(before, middle) and dag.has_edge(after, middle)
        else middle not in given
        for before, middle, after in zip(path, path[1:], path[2:], strict=False)
    )


def is_causal(dag, path):
    return all(dag.has_edge(*step) for step in pairwise(path))


def adjusts(dag, x, y, given):
    """Shpitser, VanderWeele and Robins's criterion, path by path."""
    every = paths(dag, x, y)
    carriers = {node for path in every if is_causal(dag, path) for node in path[1:]}
    return not given & carriers.union(*(nx.descendants(dag, node) for node in carriers)) and not any(
        is_open(dag, path, given) for path in every if not is_causal(dag, path)
    )


def is_front_door(dag, x, y, mediators):
    return (
        all(mediators & set(path) for path in nx.all_simple_paths(dag, x, y))
        and not any(
            dag.has_edge(p[1], x) and is_open(dag, p, set()) for m in mediators for p in paths(dag, x, m)
        )
        and not any(
            dag.has_edge(path[1], m) and not mediators & set(path[1:]) and is_open(dag, path, {x})
            for m in mediators
            for path in paths(dag, m, y)
        )
    )


def nodes_of(dag, text):
    words = text.split()
    for before, arrow, after in zip(words[::2], words[1::2], words[2::2], strict=False):
        assert dag.has_edge(before, after) if arrow == "->" else dag.has_edge(after, before)
    return words[::2]


def variance(dag, x, y, given, random_seed=0):
    """Of the least-squares effect in a linear model of the graph."""
    names = list(dag)
    weights = nx.to_numpy_array(dag) * np.random.default_rng(random_seed).uniform(0.5, 1.5, (len(dag),) * 2)
    total = np.linalg.inv(np.eye(len(dag)) - weights)

    def left(node, others):
        places = [names.index(own) for own in (node, *others)]
        return 1 / np.linalg.inv((total.T @ total)[np.ix_(places, places)])[0, 0]

    return left(y, [x, *given]) / left(x, given)


def test_identification_on_random_graphs_with_unobserved_nodes():
    random, methods = np.random.default_rng(0), []
    for count in range(800):
        dag = random_dag(random, random.integers(4, 8))
        order = list(dag)
        if count % 2:  # a common cause of two nodes that are not joined, as a front door needs
            dag.remove_edges_from([(order[1], order[-1]), *((order[0], node) for node in order[2:-1])])
            dag.add_edges_from([(order[0], order[1]), (order[0], order[-1])])
        x, y = (order[place] for place in sorted(random.choice(np.arange(1, len(dag)), 2, replace=False)))
        x, y = (order[1], order[-1]) if count % 2 else (x, y)
        hidden = [
            node
            for node in order
            if node not in (x, y) and random.random() < (0.7 if node == order[0] else 0.15)
        ]
        observed = [node for node in order if node not in (x, y, *hidden)]
        (found,) = identify(graph_of(dag, hidden), x, y)
        methods.append(found.method)
        assert (found.method == "no effect") == (not nx.has_path(dag, x, y))

        valid = [given for given in subsets(observed) if adjusts(dag, x, y, given)]
        if valid:
            assert set(found.minimal) in valid and set(found.optimal) in valid
            assert not any(given < set(found.minimal) for given in valid)
            if not hidden and found.method == "back-door":
                assert (
                    variance(dag, x, y, found.optimal)
                    <= min(variance(dag, x, y, own) for own in valid) + 1e-9
                )
        else:
            path = nodes_of(dag, found.open_path)
            assert found.minimal is found.optimal is None
            assert (path[0], path[-1]) == (x, y) and not is_causal(dag, path) and len(set(path)) == len(path)
        if found.method != "no effect":
            doors = [own for own in subsets(observed) if is_front_door(dag, x, y, own)]
            assert set(found.front_door) in doors if doors else found.front_door is None
            assert found.method == ("back-door" if valid else "front-door" if doors else "not identifiable")
    assert min(map(methods.count, set(methods))) >= 30 and len(set(methods)) == 4


def test_separation_on_random_graphs():
    random = np.random.default_rng(1)
    for _ in range(400):
        dag = random_dag(random, 7)
        a, b, *given = random.permutation(list(dag))[: random.integers(2, 6)].tolist()
        found = separation(graph_of(dag), a, b, given)
        assert found.separated == nx.is_d_separator(dag, a, b, set(given))
        assert found.separated or nodes_of(dag, found.open_path) in [
            path for path in paths(dag, a, b) if is_open(dag, path, set(given))
        ]


def equivalent_dags(dag):
    colliders = {(frozenset([a, b]), middle) for a, middle, b in nx.dag.v_structures(dag)}
    for arrows in product(*([edge, edge[::-1]] for edge in dag.edges)):
        other = nx.DiGraph(arrows)
        other.add_nodes_from(dag)
        same = {(frozenset([a, b]), middle) for a, middle, b in nx.dag.v_structures(other)} == colliders
        if same and nx.is_directed_acyclic_graph(other):
            yield other


def test_an_equivalence_class_has_the_answers_of_all_its_dags():
    random, several = np.random.default_rng(2), 0
    for _ in range(150):
        dag = random_dag(random, 5)
        members, pattern = list(equivalent_dags(dag)), equivalence_class(graph_of(dag))
        fixed = {edge for edge in dag.edges if all(member.has_edge(*edge) for member in members)}
        assert {(edge.source, edge.target) for edge in pattern.edges if edge.directed} == fixed
        answers = identify(pattern, "a", "b")
        several += len(answers) > 1
        for member in members:
            fitting = [own for own in answers if all(member.has_edge(*arrow) for arrow in own.assumes)]
            if nx.has_path(member, "a", "b"):
                assert any(
                    own.method == "back-door"
                    and adjusts(member, "a", "b", set(own.optimal))
                    and adjusts(member, "a", "b", set(own.minimal))
                    for own in fitting
                )
            else:
                assert "no effect" in [own.method for own in fitting]
    assert several > 20


def test_edges_left_open_in_a_hand_drawn_graph_may_point_either_way(tmp_path):
    (tmp_path / "g.dagitty").write_text("pdag { z -> t -> y; z -> y; w -- t; w -> y }")
    answers = run_json("graph", tmp_path / "g.dagitty", "identify", "t", "y")["answers"]
    assert {(*own["assumes"][0], *own["optimal"]) for own in answers} == {
        ("w", "t", "z", "w"),
        ("t", "w", "z"),
    }


def test_two_parallel_mediators_and_an_open_path(tmp_path):
    arrows = ["ta", "tb", "ay", "by", "ut", "uy"]
    file = tmp_path / "g.json"
    file.write_text(
        json.dumps({"edges": [{"source": a, "target": b} for a, b in arrows], "unobserved": ["u"]})
    )
    assert "Front-door set: a, b" in run("graph", file, "identify", "t", "y").stdout
    said = run("graph", file, "identify", "t", "y", "--unobserved", "a").stdout
    assert "Not identifiable" in said and "t <- u -> y" in said
    assert run_json("graph", file, "separated", "a", "b", "--given", "t")["separated"]


def test_refusals():
    loose = [Edge(source="t", target=f"n{k}", directed=False) for k in range(40)]
    graph = CausalGraph.of(["z", "t", *(f"n{k}" for k in range(40))], [Edge(source="z", target="t"), *loose])
    with pytest.raises(LimitError, match="more than 256 ways"):
        identify(graph, "t", "n0")
    with pytest.raises(InputError, match="did you mean 'n0'"):
        separation(graph, "t", "N0")
    with pytest.raises(InputError, match="two observed nodes"):
        identify(graph, "t", "z", ["z"])
