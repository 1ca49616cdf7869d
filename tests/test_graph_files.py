import re
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pydot
import pytest

from patients import arrows, run
from prognograph_core.errors import InputError
from prognograph_core.graphs.layout import lay_out
from prognograph_core.graphs.writing import write_graph
from prognograph_trainer.discovery.stability import published_graph

NAMES = ("âge", 'a "b" -> c', "<x> & y;", "node", "died")


@pytest.fixture
def graph():
    weights = np.triu(np.full((5, 5), 0.5), 2)
    return published_graph(NAMES, weights, np.stack([weights, 0 * weights]))


def written(graph, path):
    write_graph(graph, path, "died")
    return path.read_text(encoding="utf-8")


def unquoted(name):
    return name[1:-1].replace('\\"', '"')


def test_graphml(graph, tmp_path):
    read = nx.parse_graphml(written(graph, tmp_path / "g.graphml"))
    assert (tuple(read), set(read.edges)) == (NAMES, arrows(graph))
    assert read.edges["âge", "died"] == {
        "directed": True,
        "weight": 0.5,
        "stability": 0.5,
        "direction_stability": 1,
    }


def test_dot(graph, tmp_path):
    (read,) = pydot.graph_from_dot_data(written(graph, tmp_path / "g.dot"))
    assert {(unquoted(e.get_source()), unquoted(e.get_destination())) for e in read.get_edges()} == arrows(
        graph
    )


def test_dagitty(graph, tmp_path):
    text, name = written(graph, tmp_path / "g.dagitty"), r'("(?:[^"\\]|\\.)*")'
    found = {tuple(map(unquoted, pair)) for pair in re.findall(f"^{name} -> {name}$", text, re.M)}
    # dagitty refuses a node called "node".
    assert found == {(a, "node_" if b == "node" else b) for a, b in arrows(graph)}
    assert '"node_" [label="node"]' in text
    assert text.startswith("dag {") and '"died" [outcome]' in text


def test_svg_and_an_unknown_format(graph, tmp_path):
    root = ElementTree.fromstring(written(graph, tmp_path / "g.SVG"))
    assert tuple(text.text for text in root.iterfind(".//{*}text")) == NAMES
    with pytest.raises(InputError, match=r"must end in \.json, \.svg"):
        write_graph(graph, tmp_path / "g.png")


def test_the_command_draws_a_models_graph(store, tmp_path):
    run("graph", "default-died", "--store", store.root, "--out", tmp_path / "g.svg")
    assert "age → died: found in 100%" in (tmp_path / "g.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("seed", range(20))
def test_a_layout_points_down_and_keeps_nodes_apart(seed):
    random = np.random.default_rng(seed)
    widths = {f"n{n}": random.uniform(48, 300) for n in range(random.integers(1, 40))}
    names = random.permutation(list(widths)).tolist()
    joined = np.triu(random.random((len(names),) * 2) < random.uniform(0, 0.3), 1)
    edges = [(names[i], names[j]) for i, j in np.argwhere(joined)]
    layout = lay_out(widths, edges)
    assert all(layout.nodes[source][1] < layout.nodes[target][1] for source, target in edges)
    for layer in range(layout.layers):
        sides = sorted(
            (x - widths[n] / 2, x + widths[n] / 2) for n, (x, own) in layout.nodes.items() if own == layer
        )
        assert (np.diff([0, *np.ravel(sides), layout.width]) > 0).all()
