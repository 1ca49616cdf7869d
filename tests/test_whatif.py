"""What-if answers against exact inference, and against simulations whose truth is known."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pgmpy.inference import VariableElimination
from scipy.special import expit
from scipy.stats import norm

from bayes_nets import ARROWS, SIZES, random_network
from prognograph_core.columns.frames import frame_values
from prognograph_core.errors import InputError
from prognograph_core.graphs.edges import Edge
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.whatif.network import CausalNetwork
from prognograph_core.whatif.questions import Between, Question
from prognograph_trainer.cohort import ColumnChoices, build_cohort
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.mechanisms import mechanisms_of


def network_of(table, outcome, arrows):
    """Mechanisms on a known graph, without the time that an outcome model takes."""
    cohort = build_cohort(table, outcome, ColumnChoices(allow=tuple(table)))
    edges = (Edge(source=a, target=b) for a, b in arrows)
    graph = CausalGraph.of(cohort.schema.node_names, edges)
    mechanisms = mechanisms_of(cohort, graph, Knowledge())
    manifest = SimpleNamespace(columns=cohort.schema, study=cohort.study, assumptions={}, question="")
    bundle = SimpleNamespace(manifest=manifest, graph=graph, mechanisms=mechanisms)
    return CausalNetwork("m", "1", bundle, forecast=None)


def test_answers_are_pgmpys_exact_ones_and_their_intervals_hold_them():
    exact, table = random_network(8000)
    network, random, errors, held = network_of(table, "g", ARROWS), np.random.default_rng(0), [], []
    for count in range(80):
        target, *others = random.permutation(list(SIZES))[: random.integers(2, 5)].tolist()
        values = {node: f"{node}{random.integers(SIZES[node])}" for node in others}
        do = dict([values.popitem()]) if count % 2 else {}
        truth = VariableElimination(exact.do(list(do))).query([target], values | do, show_progress=False)
        found = network.ask(Question(target, values, do)).outputs
        for level, chance in zip(truth.state_names[target], truth.values, strict=True):
            errors.append(abs(found[f"p_{level}"].estimate - chance))
            held.append(found[f"p_{level}"].low <= chance <= found[f"p_{level}"].high)
    assert np.mean(errors) < 0.012 and np.mean(held) > 0.88


CONFOUNDED = [
    ("age", "drug"),
    ("age", "pressure"),
    ("drug", "pressure"),
    ("age", "died"),
    ("pressure", "died"),
]


def confounded(rows=6000, drug=None, seed=0):
    """The old get the drug and die. It lowers pressure by 20, which helps."""
    random = np.random.default_rng(seed)
    age = random.normal(60, 10, rows)
    given = random.random(rows) < expit((age - 60) / 5)
    given = given if drug is None else np.full(rows, drug)
    pressure = 80 + age - 20 * given + random.normal(0, 8, rows)
    died = random.random(rows) < expit((age - 60) / 7 + (pressure - 130) / 25 - 1)
    return pd.DataFrame(
        {"age": age, "drug": given, "pressure": pressure, "noise": random.normal(size=rows), "died": died * 1}
    )


@pytest.fixture(scope="module")
def network():
    return network_of(confounded(), "died", CONFOUNDED)


def test_setting_recovers_the_truth_where_conditioning_does_not(network):
    truth = [confounded(400_000, drug)["died"].mean() for drug in (False, True)]
    set_, seen = (
        [network.ask(Question(**{kind: {"drug": v}})).outputs["p_1"].estimate for v in (0, 1)]
        for kind in ("do", "given")
    )
    np.testing.assert_allclose(set_, truth, atol=0.02)
    assert truth[1] - truth[0] < -0.08 and seen[1] - seen[0] > 0.15
    np.testing.assert_allclose(seen, confounded(400_000).groupby("drug")["died"].mean(), atol=0.02)


def test_subgroups_the_treated_and_evidence_from_below(network):
    everyone, untreated = confounded(400_000), confounded(400_000, drug=False)
    old = network.ask(Question(given={"age": Between(70)}, do={"drug": False}))
    assert old.outputs["p_1"].estimate == pytest.approx(untreated.query("age >= 70")["died"].mean(), abs=0.03)
    assert old.baseline["p_1"].estimate == pytest.approx(everyone.query("age >= 70")["died"].mean(), abs=0.03)
    treated = network.ask(Question(given={"drug": True}, do={"drug": False})).outputs["p_1"]
    assert treated.estimate == pytest.approx(untreated["died"][everyone["drug"]].mean(), abs=0.03)
    age = network.ask(Question("age", {"pressure": 150, "died": 1})).outputs["mean"]
    assert age.estimate == pytest.approx(
        everyone.query("149 < pressure < 151 and died == 1")["age"].mean(), abs=1.5
    )


def test_a_patients_mediators_move_from_their_own_values(network):
    patient = {"age": 60, "drug": False, "pressure": 155, "noise": None, "died": 1}
    moved = network.ask(Question("pressure", do={"drug": True}, patient=patient | {"died": None}))
    assert moved.outputs["mean"].estimate == pytest.approx(135, abs=1)
    assert moved.difference["mean"].low < -20 < moved.difference["mean"].high < -18
    same_noise = network.ask(Question("pressure", do={"drug": True}, patient=patient, counterfactual=True))
    assert same_noise.outputs["mean"].estimate == pytest.approx(135, abs=1)
    assert same_noise.baseline["mean"].estimate == pytest.approx(155)
    # With one threshold on the same noise, a death stays one with the ratio of the risks.
    death = network.ask(Question(do={"drug": True}, patient=patient, counterfactual=True))
    assert death.outputs["p_1"].estimate == pytest.approx(expit(0.2 - 1) / expit(1 - 1), abs=0.05)
    survivor = network.ask(Question(do={"drug": True}, patient=patient | {"died": 0}, counterfactual=True))
    assert survivor.outputs["p_1"].estimate == 0


def test_a_seed_repeats_and_fewer_rows_widen_the_interval(network):
    answers = [network.ask(Question(do={"drug": True}, seed=seed)) for seed in (1, 1, 2)]
    assert answers[0] == answers[1] != answers[2]
    small = network_of(confounded(300), "died", CONFOUNDED).ask(Question(do={"drug": True})).difference["p_1"]
    assert small.high - small.low > 2.5 * (
        answers[0].difference["p_1"].high - answers[0].difference["p_1"].low
    )


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (Question(do={"pressure": 400}), "outside the training data, which run from"),
        (Question(given={"age": 30}, do={"drug": True}), "those like them almost never have it"),
        (Question(do={"noise": 0}), "no path from 'noise' to 'died'"),
        (Question(given={"pressure": 120}, do={"drug": True}), "not the whole effect"),
    ],
)
def test_doubtful_questions_are_flagged(network, question, words):
    assert words in " ".join(network.ask(question).warnings)
    assert not network.ask(Question(given={"age": 60}, do={"drug": True})).warnings


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (Question(do={"Age": 1}), "did you mean 'age'"),
        (Question(do={"age": None}), "needs a value"),
        (Question(do={"age": "old"}), "takes numbers"),
        (Question(given={"died": 1}), "cannot also be set or given"),
        (Question(given={"age": Between(500)}), "next to nobody"),
        (Question(given={"drug": Between(0, 1)}), "takes no range"),
        (Question("drug", {"died": 2}), "takes one of '0', '1'"),
        (Question(counterfactual=True), "needs an intervention"),
    ],
)
def test_bad_questions_are_refused(network, question, words):
    with pytest.raises(InputError, match=words):
        network.ask(question)


def test_synthetic_patients_resemble_the_cohort_and_obey_an_intervention(network):
    real = confounded().astype(float)
    synthetic = pd.DataFrame({k: list(v) for k, v in network.sample(20_000)[0].items()})
    synthetic = synthetic[list(real)].astype(float)
    np.testing.assert_allclose(synthetic.corr(), real.corr(), atol=0.04)
    np.testing.assert_allclose((synthetic.mean() - real.mean()) / real.std(), 0, atol=0.04)
    np.testing.assert_allclose(synthetic.std() / real.std(), 1, atol=0.04)
    columns, _ = network.sample(5000, {"drug": True})
    assert set(columns["drug"]) == {True} and np.mean(columns["pressure"]) == pytest.approx(120, abs=1)


def test_blanks_are_filled_from_causes_and_effects_but_never_from_the_outcome(network):
    whole = confounded(1000, seed=1)
    holed = whole.astype(float).mask(np.random.default_rng(0).random(whole.shape) < [0.3, 0.3, 0, 0, 0])
    cells = network.fill(frame_values(holed))
    assert len(cells) == holed.isna().sum().sum()
    ages = pd.DataFrame([cell for cell in cells if cell.column == "age"]).set_index("row").join(whole["age"])
    assert np.std(ages["value"] - ages["age"]) < 7.5  # of 10
    assert ages["age"].between(ages["low"], ages["high"]).mean() == pytest.approx(0.95, abs=0.04)
    for cell in (cell for cell in cells if cell.column == "drug" and cell.row not in ages.index):
        age, pressure = whole.loc[cell.row, ["age", "pressure"]]
        chance = expit(
            (age - 60) / 5 + norm.logpdf(pressure, 60 + age, 8) - norm.logpdf(pressure, 80 + age, 8)
        )
        assert cell.probability == pytest.approx(chance if cell.value else 1 - chance, abs=0.15)
    assert network.fill(frame_values(holed.assign(died=1 - holed["died"]))) == cells
    alone = network.fill(frame_values(holed.iloc[[cells[0].row]]))[0]
    assert alone.value == pytest.approx(cells[0].value, rel=1e-4)


def test_curves_interactions_and_blanks_in_a_confounder():
    random = np.random.default_rng(0)
    a, c = random.normal(size=(2, 6000))
    b = a + random.normal(size=6000)
    table = pd.DataFrame(
        {"a": a, "b": b, "c": c, "y": 2 * a + np.sin(2 * b) + b * c + random.normal(size=6000)}
    )
    table.loc[random.random(6000) < expit(b), "a"] = np.nan
    network = network_of(table, "y", ["ab", "ay", "by", "cy"])
    for b, c in [(-0.75, 1), (0.75, 1), (0.75, -1)]:
        found = network.ask(Question(given={"a": 0, "c": c}, do={"b": b})).outputs["mean"]
        assert found.estimate == pytest.approx(np.sin(2 * b) + b * c, abs=0.2)


def test_five_parents_of_twenty_levels_take_little_memory():
    random = np.random.default_rng(0)
    codes = random.integers(20, size=(3000, 5))
    table = pd.DataFrame(codes, columns=list("abcde")).map("level {}".format)
    table["y"] = random.random(3000) < expit(2 * (codes[:, 0] % 2) - 1)
    tracemalloc.start()
    network = network_of(table, "y", [(name, "y") for name in "abcde"])
    answer = network.ask(Question(do={"a": "level 1"}, given={"b": ["level 2", "level 3"]}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 and answer.outputs["p_True"].estimate == pytest.approx(expit(1), abs=0.08)
