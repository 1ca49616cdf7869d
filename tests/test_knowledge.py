import json

import numpy as np
import pytest

from patients import arrows, cohort_of, make_patients, quick
from prognograph_core.errors import InputError, LimitError
from prognograph_trainer.cohort import type_table
from prognograph_trainer.discovery.discover import discover
from prognograph_trainer.discovery.knowledge import Knowledge, read_knowledge
from prognograph_trainer.simulate import simulate
from prognograph_trainer.tuning.tune import tune

each_preset = pytest.mark.parametrize("preset", ["default", "paper"])


def read(tmp_path, text):
    (tmp_path / "k.yaml").write_text(text)
    return read_knowledge(tmp_path / "k.yaml")


def trained_graph(preset, table=None, **knowledge):
    cohort = cohort_of(make_patients() if table is None else table)
    return tune(cohort, quick(preset, folds=3, kappas=(0.5,), knowledge=Knowledge(**knowledge))).graph


def test_the_file_format(tmp_path):
    text = "\ufefftiers:\n  - [no, 1971]\n  - [b c]\nrequired:\n  - no -> b c\n  - [1971, no]\nforbidden:\n"
    assert read(tmp_path, text) == Knowledge(
        tiers=[["no", "1971"], ["b c"]], required=[("no", "b c"), ("1971", "no")]
    )
    assert read(tmp_path, "# nothing yet\n") == Knowledge()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("required: [a -> b, b -> c, c -> a]", "cycle: a -> b -> c -> a"),
        ("required: [a -> b]\nforbidden: [a -> b]", "both required and forbidden"),
        ("tiers: [[a], [b]]\nrequired: [b -> a]", "from a later tier"),
        ("tiers: [[a], [a]]", "'a' is in two tiers"),
        ("tiers: [a, b]", "tiers: item 1: Input should be a list"),
        ("required: [a -> b, a b]", "item 2: write an edge as cause -> effect"),
        ("requird: [a -> b]", "requird"),
        ("required: [a -> b]\nrequired: [c -> d]", "given twice"),
        ("tiers: [&a [x], *a]", "no aliases"),
        ("[" * 50_000, "deeper lists"),
        ("tiers: [[a", "k.yaml"),
        ("just words", "k.yaml"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_files_name_the_cause(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)


def test_limits_and_graph_files(tmp_path):
    with pytest.raises(LimitError):
        read(tmp_path, "#" * 300_000)
    (tmp_path / "g.json").write_text(
        json.dumps({"edges": [{"source": "a", "target": "b", "directed": False}]})
    )
    assert read_knowledge(None, tmp_path / "g.json") == Knowledge(undirected=[("a", "b")], complete=True)


def test_names_are_checked_against_the_table():
    with pytest.raises(InputError, match="did you mean 'age'"):
        trained_graph("default", tiers=[["agee"]])
    with pytest.raises(InputError, match="needs column 'stay', which is left out"):
        trained_graph("default", required=["stay -> died"])


@each_preset
def test_training_keeps_a_required_edge_of_no_effect_and_drops_a_forbidden_strong_one(preset):
    found = arrows(
        trained_graph(
            preset,
            required=["noise -> ward"],
            forbidden=["age -> died", "stay -> age"],
            tiers=[["pressure"], ["age"]],
        )
    )
    assert ("noise", "ward") in found
    assert not found & {("age", "died"), ("age", "pressure")}


@each_preset
def test_a_fixed_graph_is_the_graph(preset):
    edges = {("died", "noise"), ("marker", "died"), ("ward", "smoker")}
    assert arrows(trained_graph(preset, required=edges, complete=True)) == edges


def test_the_outcome_causes_only_what_a_later_tier_lets_it():
    table = make_patients()
    table["symptom"] = 2 * table["died"] + np.random.default_rng(1).normal(size=400)
    assert trained_graph("default", table).related("children", "died") == []
    assert trained_graph("default", table, tiers=[["died"], ["symptom"]]).related("children", "died") == [
        "symptom"
    ]


@pytest.mark.parametrize("seed", range(8))
def test_random_knowledge_is_obeyed_exactly(seed):
    random, table = np.random.default_rng(seed), simulate("neural", 200, 6, seed).table
    table["x0"], table["x1"] = table["x0"] > 0, np.where(table["x1"] > 0, "high", "low")
    order = random.permutation(table.columns).tolist()
    required = {(a, b) for k, a in enumerate(order) for b in order[k + 1 :] if random.random() < 0.25}
    forbidden = {(a, b) for a in order for b in order if random.random() < 0.3} - required
    knowledge = Knowledge(tiers=[order[:2], order[3:]], required=required, forbidden=forbidden)
    found = arrows(discover(type_table(table), ["joint", "order"][seed % 2], knowledge))
    assert required <= found and not forbidden & found
    assert not [edge for edge in found if edge[0] in order[3:] and edge[1] in order[:2]]
