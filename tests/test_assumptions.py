"""What names and values say of the columns' order, and how knowledge overrules it."""

import numpy as np
import pandas as pd
import pytest

import prognograph as pg
from patients import run, run_json
from prognograph_core.timing.assumptions import Stage
from prognograph_trainer.cohort import type_table
from prognograph_trainer.discovery.constraints import constraints_of
from prognograph_trainer.discovery.knowledge import Knowledge, read_knowledge

ROWS = 400
RANDOM = np.random.default_rng(0)
NUMBER, FLAG = RANDOM.normal(60, 10, ROWS).round(1), RANDOM.integers(2, size=ROWS)
CODE, YEAR = RANDOM.integers(1, 6, ROWS), RANDOM.integers(1995, 2020, ROWS)


def levels(*names):
    return np.resize(names, ROWS)


def assumed(table):
    return type_table(pd.DataFrame(table)).assumptions


def order_of(table, knowledge=None):
    """The pairs of names that are known to come one before the other."""
    table = pd.DataFrame(table)
    before = constraints_of(list(table), knowledge or Knowledge(), assumed(table)).order.before
    return {(table.columns[a], table.columns[b]) for a, b in np.argwhere(before)}


def numbers(*names):
    return dict(zip(names, np.random.default_rng(1).normal(100, 10, (len(names), ROWS)), strict=True))


def is_exogenous(name, values):
    found = assumed({name: values, **numbers("x")})
    return name in found and found[name].stage == Stage.EXOGENOUS


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (
            NUMBER,
            "age|AGE_YRS|Age (years)|PatientAge|age_at_diagnosis|RIDAGEYR|anchor_age|preOp_age|Edad|Âge",
        ),
        (FLAG, "sex|Gender|male|is_female|RIAGENDR|sex_at_birth|Geschlecht|race_black|hispanic|site_2"),
        (levels("Male", "Female"), "q7|col_3"),
        (levels("White", "Black", "Asian", "Other"), "race|Ethnic Group|q8"),
        (CODE, "site|SITEID|center|Centre No|hospital_id|raceth|agegrp"),
        (YEAR, "birth_year|YOB|year of diagnosis|admit_yr|sample.yr|year"),
    ],
)
def test_nothing_causes_these(values, names):
    assert [name for name in names.split("|") if not is_exogenous(name, values)] == []


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (NUMBER, "gestational_age|age_at_death|AgeAtMenopause|bone age|age_started_smoking|dosage|stage"),
        (NUMBER, "white_cell_count|birth_weight|years_smoking|hospital_days|sex_hormone|sex_partners"),
        (FLAG, "hospital|sexually_active|surgical_site_infection|male_infertility"),
        (levels("left colon", "right colon", "rectum"), "site|tumour_site"),
        (YEAR, "year_of_death|year_quit"),
    ],
)
def test_names_that_only_look_alike_do_not_count(values, names):
    assert [name for name in names.split("|") if is_exogenous(name, values)] == []


@pytest.mark.parametrize(
    "names",
    [
        "qol_baseline|qol_day3|qol_week2|qol_6m|qol_2y",
        "QPre|QPost",
        "preop_q|postop_q",
        "score_V1|score_V2|score_V10",
        "q visit 1|q visit 2",
        "qol_bl|qol_3m|qol_12m",
        "cough30min|cough90min|cough4hour",
        "wt71|wt82",
        "qol_2019|qol_2021",
        "family_history|prior_stroke|heart_rate|length_of_stay",
    ],
)
def test_names_put_their_columns_in_order(names):
    names = names.split("|")
    expected = {(a, b) for index, a in enumerate(names) for b in names[index + 1 :]}
    assert order_of(numbers(*reversed(names))) == expected


@pytest.mark.parametrize(
    "names",
    ["T3|T4", "V1|V2|V3", "vitamin_d2|vitamin_d3", "ecg_V1|ecg_V2", "spo2_min|pao2_min|cd4_min", "x1|x2"],
)
def test_numbers_that_are_no_times_order_nothing(names):
    assert order_of(numbers(*names.split("|"))) == set()


def test_computed_columns_follow_their_parts():
    random = np.random.default_rng(0)
    height, weight = random.normal(170, 9, ROWS).round(), random.normal(80, 14, ROWS).round(1)
    items = dict(zip(["qa", "qb", "qc"], random.integers(5, size=(3, ROWS)), strict=True))
    table = pd.DataFrame({"height": height, "weight": weight, **items, **numbers("marker")})
    table["bmi"] = (weight / (height / 100) ** 2).round(1)
    table["k"] = sum(items.values())
    table["raised"] = table["marker"] > 105
    table.loc[:40, "weight"] = np.nan
    table.loc[50, "bmi"] = 52  # a typing error
    found = {name: own.parts for name, own in assumed(table).items() if own.is_computed}
    assert found == {"bmi": ("height", "weight"), "k": ("qa", "qb", "qc"), "raised": ("marker",)}


def test_a_column_that_can_only_be_read_off_another_is_not_computed():
    grade = levels("1", "2", "3", "not assessed")
    table = {"pg": grade, "chemotherapy": grade == "not assessed"}
    table |= {"pregnancies": FLAG * CODE, "sex": FLAG}
    assert not [name for name, own in assumed(table).items() if own.is_computed]


def cohort(rows=1500):
    """Weight's link to sex, and smoking's to age, are what a search alone points backwards."""
    random = np.random.default_rng(0)
    age, male = random.uniform(25, 75, rows).round(), random.integers(2, size=rows)
    height = (162 + 13 * male + random.normal(0, 6, rows)).round(1)
    return pd.DataFrame(
        {
            "age": age,
            "sex": np.where(male, "male", "female"),
            "years_smoking": (age - 15 - random.gamma(2, 3, rows)).clip(1).round(),
            "height": height,
            "weight": (height - 100 + random.gamma(4, 4, rows)).round(1),
            "marker": age / 10 + random.normal(size=rows),
        }
    )


@pytest.mark.parametrize("method", ["joint", "order", "pc", "ges", "hill-climb", "mmhc"])
def test_every_method_obeys_the_assumptions_and_says_so(method):
    edges = {str(edge): edge.basis for edge in pg.discover(cohort(), method=method, resamples=0).edges}
    assert edges["age -> years_smoking"] == edges["sex -> height"] == "exogenous"
    assert edges["height -> weight"] == "time order"
    assert not [edge for edge in edges if edge.endswith(("> age", "> sex"))]


def test_knowledge_overrules_what_it_contradicts_and_no_more():
    table = cohort()
    overruled = order_of(table, Knowledge(tiers=[["marker"], ["age"]]))
    assert ("marker", "age") in overruled and ("age", "marker") not in overruled
    assert {("sex", "weight"), ("height", "weight")} <= overruled
    graph = pg.discover(table, knowledge=Knowledge(required=["weight -> height"]), resamples=0)
    assert {str(edge): edge.basis for edge in graph.edges}["weight -> height"] == "knowledge"
    assert ("marker", "height") in order_of(table, Knowledge(exogenous=["marker"]))
    assert order_of(table, Knowledge(assumptions=False)) == set()


def test_the_commands_show_draft_and_turn_off_the_assumptions(tmp_path):
    table = cohort().rename(columns={"marker": 'no: #"1"'})
    table.to_csv(file := tmp_path / "t.csv", index=False)
    columns = run_json("describe", file, "--out", tmp_path / "k.yaml")["columns"]
    assert [column["assumed"] for column in columns[:3]] == ["nothing causes it"] * 2 + ["history"]
    drafted = read_knowledge(tmp_path / "k.yaml")
    assert drafted.tiers[0] == ("age", "sex") and order_of(table, drafted) == order_of(table)
    completed = (tmp_path / "k.yaml").read_text().replace("#    - ", "    - ")
    (tmp_path / "k.yaml").write_text(completed)
    assert set(read_knowledge(tmp_path / "k.yaml").tier_of()) == set(table)
    assert "give a new file" in run("describe", file, "--out", tmp_path / "k.yaml", code=2).stderr
    assert (tmp_path / "k.yaml").read_text() == completed

    edges = run_json("discover", file, "--no-assumptions", "--resamples", 0, "--out", tmp_path / "g.json")[
        "edges"
    ]
    assert edges and {edge["basis"] for edge in edges} <= {None, "residuals", "independences"}


def test_a_bundle_stores_its_assumptions(store):
    assumptions = store.read("default-died").manifest.assumptions
    assert assumptions["age"].stage == Stage.EXOGENOUS and "noise" not in assumptions
