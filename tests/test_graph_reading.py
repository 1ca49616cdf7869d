import pytest

from fuzzing import mutations
from prognograph_core.errors import InputError, LimitError
from prognograph_core.graph_reading import read_graph
from prognograph_core.graphs.dagitty import parse_dagitty
from prognograph_core.graphs.edges import Edge
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.graphs.writing import write_graph
from prognograph_trainer.discovery.knowledge import read_knowledge

DAGITTY = """dag {
bb="-3,-0.5,2,1.2"
"blood pressure" [outcome,pos="1.4,1.6"]
frailty [latent,pos="-0.3,-0.08"]
drug [exposure,pos="-2.2,1.6"]
drug -> "blood pressure" [pos="0.1,0.2"]
{age sex} -> drug <- frailty; age <-> sex
}"""


def test_dagittys_own_output():
    graph = parse_dagitty(DAGITTY)
    assert graph.unobserved == ("frailty", "U(age, sex)")
    assert graph.related("parents", "drug") == ["frailty", "age", "sex"]
    assert graph.related("children", "U(age, sex)") == ["age", "sex"]
    assert graph.related("parents", "blood pressure") == ["drug"]


@pytest.mark.parametrize(
    "text",
    [
        "x -> y",
        "x->y;",
        'dag { graph [bb="0,0,1,1"] x -> y }',
        "dag { x -> y [beta=1e-3] }",
        "dag { x -> y [beta=-1.5E-3, pos=a] }",
        "strict digraph G { y <- x };",
    ],
)
def test_what_dagittys_grammar_allows(text):
    graph = parse_dagitty(text)
    assert set(graph.nodes) == {"x", "y"} and list(map(str, graph.edges)) == ["x -> y"]


def test_a_backslash_escapes_only_a_quotation_mark():
    assert parse_dagitty(r'dag { "mg\dl" -> "a \"b\"" }').nodes == ("mg\\dl", 'a "b"')


@pytest.mark.parametrize("suffix", [".json", ".dagitty"])
def test_a_written_graph_reads_back(tmp_path, suffix):
    names = ['a "b"', "c\\d", "größe -> x", "{", "u", "node", "graph"]
    edges = [Edge(source="u", target=names[0]), Edge(source=names[1], target=names[2], directed=False)]
    graph = CausalGraph.of(names, edges, unobserved=["u"])
    write_graph(graph, tmp_path / f"g{suffix}")
    assert read_graph(tmp_path / f"g{suffix}") == graph


def test_undirected_edges_are_drawn_even_if_they_are_listed_in_a_ring(tmp_path):
    write_graph(parse_dagitty("pdag { a -- b -- c -- a; c -> d }"), tmp_path / "g.svg")
    assert (tmp_path / "g.svg").read_text().count("l-3.5") == 1  # arrowheads


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("dag { a -> b -> c -> a }", InputError, "cycle: a -> b -> c -> a"),
        ("dag { a -> b; b -> a }", InputError, "contradict"),
        ("dag {\n a -> \n -> b }", InputError, "expected a name, but line 3 has '->'"),
        ('dag { "a -> b }', InputError, "never closed"),
        ("mag { a -> b }", InputError, "expected `dag {`"),
        ('{"edges": [{"source": "a"}]}', InputError, "edges: item 1: target: Field required"),
        ('{"edges": [], "unobserved": ["u"]}', InputError, "unknown node 'u'"),
        ("dag " + "{" * 10_000, LimitError, "nested"),
        (
            "dag { {" + "} -> {".join(" ".join(f"{s}{k}" for k in range(499)) for s in "ab") + "} }",
            LimitError,
            "edges",
        ),
        ("dag { " + "a " * 600_000 + "}", LimitError, "names and symbols"),
    ],
    ids=range(10),
)
def test_a_bad_graph_is_explained(tmp_path, text, error, words):
    (tmp_path / "g").write_text(text)
    with pytest.raises(error, match=words):
        read_graph(tmp_path / "g")


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_graph, DAGITTY),
        (read_graph, '{"nodes": ["a"], "edges": [{"source": "a", "target": "b", "directed": false}]}'),
        (read_knowledge, "tiers:\n  - [a, b]\n  - [c]\nrequired:\n  - a -> c\nforbidden: [b -> a]\n"),
    ],
    ids=["dagitty", "json", "knowledge"],
)
def test_a_mangled_file_is_read_or_refused(tmp_path, read, text):
    results = set()
    for content in mutations(text.encode(), 500):
        (tmp_path / "file").write_bytes(content)
        try:
            results.add(type(read(tmp_path / "file")))
        except InputError:
            results.add(InputError)
    assert len(results) == 2
