"""Effects against published figures, plain implementations and simulations."""

from importlib.metadata import distribution

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from statsmodels.stats.contingency_tables import Table2x2

from patients import run, run_json
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError
from prognograph_core.graphs.dagitty import parse_dagitty
from prognograph_trainer.cohort.outcome import Number
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.effects import Design, estimate_effect
from prognograph_trainer.effects.aipw import Aipw, compare
from prognograph_trainer.statistics.uncertainty import Sample

NHEFS = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]


def shipped(name):
    return pd.read_stata(str(distribution("causaldata").locate_file(f"causaldata/{name}/{name}.dta")))


def effect_of(table, graph=None, treatment="t", outcome="y", **design):
    return estimate_effect(table, Design(treatment, outcome, graph and parse_dagitty(graph), **design))


def main(effect):
    return effect.analyses[0].contrasts[0]


def observational(rows=4000, seed=0):
    """x and the ward confound, by curves. t works through m, by 2 + x."""
    random = np.random.default_rng(seed)
    x, ward = random.normal(size=rows), random.choice(["a", "b", "c"], rows)
    t = random.random(rows) < expit(0.8 * x + 0.4 * x**2 + (ward == "b") - 1)
    m = t * (2 + x) + random.normal(size=rows)
    y = m + x**2 + 2 * x + 3 * (ward == "b") + random.normal(size=rows)
    return pd.DataFrame({"x": x, "ward": ward, "t": t, "m": m, "y": y})


GRAPH = "dag { {x ward} -> {t y}; x -> m; t -> m -> y }"


def test_quitting_smoking_in_nhefs():
    found = effect_of(shipped("nhefs"), None, "qsmk", "wt82_71", adjust=NHEFS)
    assert 3.1 < found.estimate < 3.8 and (found.low, found.high) == pytest.approx((2.45, 4.45), abs=0.3)
    assert main(found).crude.estimate == pytest.approx(2.54, abs=0.005) and found.rows == 1629


def test_lalondes_experiment_and_its_survey_controls():
    trial = shipped("nsw_mixtape")
    found = effect_of(trial, None, "treat", "re78", randomised=True)
    welch = stats.ttest_ind(*(trial.query(f"treat == {arm}")["re78"] for arm in (1, 0)), equal_var=False)
    assert found.estimate == pytest.approx(1794, abs=0.5)
    assert (found.low, found.high) == pytest.approx(welch.confidence_interval(), abs=6)

    survey = pd.concat([trial.query("treat == 1"), shipped("cps_mixtape")])
    columns = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]
    with pytest.raises(InputError, match=r"poor overlap: \d\d% .* `population='treated'`"):
        effect_of(survey, None, "treat", "re78", adjust=columns)
    treated = effect_of(survey, None, "treat", "re78", adjust=columns, population="treated")
    assert 0 < treated.low < 1794 < treated.high and main(treated).crude.estimate == pytest.approx(
        -8498, abs=1
    )


def test_a_trial_of_three_arms_gives_each_ones_risk_difference_and_ratio():
    counts = {"B": (90, 910), "placebo": (120, 880), "A": (60, 440)}
    table = pd.DataFrame(
        [(arm, y) for arm, own in counts.items() for y in np.repeat(["yes", "no"], own)], columns=["t", "y"]
    )
    found = effect_of(table, randomised=True)
    assert (found.treated, found.control, found.event, found.scale) == (
        "B",
        "placebo",
        ("yes",),
        "risk difference",
    )
    for contrast in found.analyses[0].contrasts:
        reference = Table2x2([counts[contrast.treated], counts["placebo"]])
        assert contrast.difference.estimate == pytest.approx({"B": -0.03, "A": 0}[contrast.treated])
        assert (contrast.ratio.low, contrast.ratio.high) == pytest.approx(
            reference.riskratio_confint(), rel=3e-3
        )
    assert effect_of(
        table, randomised=True, treated="a", control="b", event=["NO"]
    ).estimate == pytest.approx(-0.03)


def test_an_arm_with_no_events_still_has_an_interval():
    found = effect_of(pd.DataFrame({"t": [0, 1] * 50, "y": [1] + [0] * 99}), randomised=True)
    assert found.high > 0.03 and main(found).ratio is None and "rough" in found.warnings[0]


def test_the_estimator_is_the_textbooks():
    random = np.random.default_rng(0)
    e, (m0, m1) = random.uniform(0.2, 0.8, 20_000), random.normal(size=(2, 20_000))
    t = (random.random(20_000) < e) * 1
    y = np.where(t, m1, m0) + random.normal(size=20_000)
    scores = {
        False: m1 - m0 + t * (y - m1) / e - (1 - t) * (y - m0) / (1 - e),
        True: (t - (1 - t) * e / (1 - e)) * (y - m0) / t.mean(),
    }
    outcome = Number(Column(name="y", kind="number"), y, Sample(np.ones(len(y))))
    for on_treated, own in scores.items():
        found = compare(
            [Aipw(outcome, t, np.array([1 - e, e]), np.array([m0, m1]), on_treated)], 1
        ).difference
        assert found.estimate == pytest.approx(own.mean(), abs=1e-3)
        assert found.high - found.estimate == pytest.approx(1.96 * stats.sem(own), rel=0.03)


def test_average_treated_subgroup_and_patient_effects_under_curved_confounding():
    table = observational()
    found = effect_of(table, GRAPH, by=["x"], per_patient=True)
    contrast, truth = main(found), 2 + table["x"]
    assert found.adjusted_for == ("x", "ward") and contrast.crude.low > 4 and found.low < 2 < found.high < 2.2
    assert [own.difference.estimate for own in contrast.subgroups] == pytest.approx([0.91, 2, 3.09], abs=0.25)
    assert np.sqrt(np.mean((found.per_patient["effect"] - truth) ** 2)) < 0.15
    assert truth.between(found.per_patient["low"], found.per_patient["high"]).mean() > 0.85
    assert contrast.balance[0].before > 0.5 and max(own.after for own in contrast.balance) < 0.1
    assert abs(contrast.placebo.estimate) < 0.2
    on_treated = effect_of(table, GRAPH, population="treated")
    assert on_treated.estimate == pytest.approx(truth[table["t"]].mean(), abs=0.15)


def test_patients_intervals_allow_for_a_modifier_that_the_model_lacks():
    covered = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.normal(size=(1500, 4)), columns=list("abcd")).assign(
            t=random.integers(2, size=1500)
        )
        truth = 1 + table["a"] * table["b"] / 2
        table["y"] = table["a"] + table["t"] * truth + random.normal(size=1500)
        found = effect_of(table, adjust=list("abcd"), randomised=True, per_patient=True).per_patient
        covered.append(truth.between(found["low"], found["high"]).mean())
        assert (found["high"] - found["low"]).mean() < 1.5
    assert np.mean(covered) > 0.9


def test_blanks_in_a_confounder_leave_no_confounding():
    random = np.random.default_rng(0)
    x, ward = random.normal(size=5000), random.integers(3, size=5000)
    t = random.random(5000) < expit(x + (ward == 1) - 0.5)
    table = pd.DataFrame(
        {
            "x": x,
            "ward": np.array(list("abc"))[ward],
            "t": t,
            "y": t + 2 * x + 2 * (ward == 1) + random.normal(size=5000),
        }
    )
    whole = effect_of(table, adjust=["x", "ward"])
    table[["x", "ward"]] = table[["x", "ward"]].mask(random.random((5000, 2)) < 0.3)
    found = effect_of(table, adjust=["x", "ward"], by=["ward"])
    assert found.low < 1 < found.high < 1.25 and found.high - found.low > whole.high - whole.low
    assert [own.level for own in main(found).subgroups] == ["a", "b", "c", "blank"]


def test_intervals_cover_the_truth():
    found = [effect_of(observational(400, seed), adjust=["x", "ward"], seed=seed) for seed in range(100)]
    assert 0.89 <= np.mean([own.low < 2 < own.high for own in found]) < 1
    assert np.mean([own.high - own.low for own in found]) < 5 * np.std([own.estimate for own in found])


@pytest.mark.parametrize("population", ["all", "treated"])
def test_the_front_door_sees_past_a_hidden_confounder(population):
    random = np.random.default_rng(0)
    u = random.normal(size=8000)
    t = random.random(8000) < expit(1.5 * u)
    m = t + random.normal(size=8000)
    table = pd.DataFrame({"t": t, "m": m, "y": m * (2 + u) + 3 * u + random.normal(size=8000)})
    found = effect_of(table, "dag { t -> m -> y; t <-> y }", population=population)
    assert found.method == "front-door" and main(found).crude.low > 5
    assert found.low < 2 + (u[t].mean() if population == "treated" else 0) < found.high < found.low + 0.5


def test_the_sensitivity_bound_is_the_bias_of_such_a_confounder():
    random = np.random.default_rng(0)
    x, u = random.normal(size=(2, 20_000))
    e = expit(0.8 * u)
    t = random.random(20_000) < e
    table = pd.DataFrame({"x": x, "t": t, "y": x + 0.42 * u + random.normal(size=20_000)})
    share = 1 - 4 / np.mean(1 / e + 1 / (1 - e))  # u explains about as much of the outcome
    assert main(effect_of(table, adjust=["x"])).sensitivity.robustness == pytest.approx(share, abs=0.025)


def test_an_undirected_edge_at_the_treatment_gives_a_range():
    found = effect_of(observational(), "pdag { ward -> {t y}; x -- t -> y; x -> y }")
    assert (
        found.estimate is None and found.method == "range over orientations" and "range" in found.warnings[0]
    )
    by_direction = {own.assumes: own.contrasts[0].difference.estimate for own in found.analyses}
    assert by_direction[(("x", "t"),)] == pytest.approx(2, abs=0.2) and by_direction[(("t", "x"),)] > 3
    assert found.low < 2 and found.high > 3


def test_repeated_patients_do_not_narrow_the_interval():
    table = observational(500)
    once, thrice = (
        effect_of(own, adjust=["x", "ward"])
        for own in (table, pd.concat([table.rename_axis("patient_id").reset_index()] * 3))
    )
    assert thrice.high - thrice.low == pytest.approx(once.high - once.low, rel=0.2)


@pytest.mark.parametrize(
    ("graph", "design", "words"),
    [
        (GRAPH, {"adjust": ["x", "ward", "m"]}, "'m' is a mediator"),
        (GRAPH, {"adjust": ["ward"]}, "the path t <- x -> y stays open"),
        (GRAPH, {"by": ["m"]}, "'m' follows from the treatment"),
        (
            None,
            {"adjust": ["x", "m"], "knowledge": Knowledge(tiers=[["x", "t"], ["m"]])},
            "may be a mediator",
        ),
        (
            "dag { t -> y; t <- frailty -> y }",
            {},
            "not identifiable: no observed set blocks the path t <- frailty -> y",
        ),
        ("dag { y -> t }", {}, "'y' causes 't'"),
        (None, {}, "pass `graph=`, `adjust=` or `randomised=True`"),
        (None, {"adjust": ["X"]}, "did you mean 'x'"),
        (None, {"adjust": ["y"]}, "must all differ"),
        (None, {"treatment": "x", "randomised": True, "by": ["ward"]}, "put it into bands"),
        (
            None,
            {"treatment": "x", "randomised": True, "treated": "9"},
            "next to nobody had the dose 'x' at '9'",
        ),
        (None, {"outcome": "ward", "randomised": True}, "say with `event=` which value"),
        (None, {"randomised": True, "per_patient": True}, "pass `adjust=`"),
    ],
)
def test_what_cannot_be_learnt_is_refused(graph, design, words):
    with pytest.raises(InputError, match=words):
        effect_of(observational(300), graph, **design)


def test_the_command_warns_first_and_writes_its_files(tmp_path):
    table = observational(1500).rename(columns={"ward": "<b>ward"})
    table.loc[table["x"] < -1, "t"] = False
    table.assign(code=[f"{row:05}" for row in table.index]).to_csv(tmp_path / "t.csv", index=False)
    command = ["effect", tmp_path / "t.csv", "--treatment", "t", "--outcome", "y", "--adjust", "x,<b>ward"]
    files = ["--out", tmp_path / "each.csv", "--keep", "code", "--report", tmp_path / "effect.html"]
    said, found = run(*command, *files).stdout, run_json(*command)
    assert said.startswith("Warning: There is poor overlap") and f"{found['estimate']:.3f}" in said
    assert found["low"] < found["estimate"] < found["high"] and found["adjusted_for"] == ["x", "<b>ward"]
    assert (tmp_path / "each.csv").read_text().startswith("code,effect,low,high\n00000,")
    page = (tmp_path / "effect.html").read_text()
    assert page.count("<figure") == 2 and "&lt;b&gt;ward" in page and "<b>ward" not in page
