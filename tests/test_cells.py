"""A clean table, rewritten as people write cells, gives the same results or a stop that names the column."""

import numpy as np
import pandas as pd
import pytest

import prognograph as pg
from patients import quick, serving, shorten_training
from prognograph_client import Client
from prognograph_core.columns.schema import Column
from prognograph_core.tables import read_table
from prognograph_trainer.cohort import ColumnChoices, build_cohort
from prognograph_trainer.pipeline import train

SEEDS = range(4)
NAMES = ["sbp", "Weight (baseline)", "x7", "Blutdruck"]
UNKNOWN = ["UNK", "--", "[Not Available]", "Not Reported", "unknown", "[Not Applicable]", "not done", "N/K"]


def clean(seed, rows=300):
    """`level` has blanks, a floor and a ceiling, and confounds the drug. So does `flag`."""
    random = np.random.default_rng(seed)
    level = random.normal(125, 20, rows).round(1).clip(95, 160)
    flag = random.random(rows) < 0.4
    risk = (level - 125) / 20 + flag - 0.5
    return pd.DataFrame(
        {
            "age": random.integers(30, 90, rows) * 1.0,
            "level": np.where(random.random(rows) < 0.15, np.nan, level),
            "flag": flag * 1.0,
            "drug": (risk + random.logistic(size=rows) > 0) * 1.0,
            "died": (risk + random.logistic(size=rows) > 0) * 1.0,
        }
    )


def written(template, blank=None):
    return lambda cells, random: cells.map(lambda value: blank if np.isnan(value) else template.format(value))


def at_limits(low, high):
    return lambda cells, random: cells.astype(object).replace({95.0: low, 160.0: high})


REWRITES = {
    "words for unknown": lambda cells, random: cells.astype(object).fillna(random.choice(UNKNOWN)),
    "several words": lambda cells, random: cells.where(cells.notna(), random.choice(UNKNOWN, len(cells))),
    "a unit": written("{:g} mmHg"),
    "a unit in two spellings": lambda cells, random: cells.map(
        lambda value: f"{value:g}{random.choice([' kg', 'KG', ' kgs'])}", na_action="ignore"
    ),
    "a strange unit": written("{:g} AU/well", "UNK"),
    "a percentage": written("{:g}%"),
    "money": written("${:.2f}"),
    "limits": at_limits("<95", "> 160"),
    "limits in words": at_limits("≤ 95", "160 or more"),
    "a top code": at_limits(95.0, "160+"),
    "a high code": lambda cells, random: cells.fillna(random.choice([999, 9999, 888, 999.9])),
    "a low code": lambda cells, random: cells.fillna(random.choice([-99, -9, -1, -999])),
    "codes at both ends": lambda cells, random: cells.where(
        cells.notna(), random.choice([-9, 998, 999], len(cells))
    ),
}


def effect_of(table, adjust, **options):
    return pg.effect(table, "drug", "died", adjust=adjust, **options).estimate


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rewrite", REWRITES.values(), ids=REWRITES)
def test_a_rewritten_number_reads_as_the_clean_one(rewrite, seed, tmp_path):
    name = NAMES[seed]
    table = clean(seed).rename(columns={"level": name})
    dirty = table.assign(**{name: rewrite(table[name], np.random.default_rng(seed))})
    dirty.to_csv(tmp_path / "t.csv", index=False)
    expected = build_cohort(table, "died")
    for source in (dirty, read_table(tmp_path / "t.csv")):
        found = build_cohort(source, "died")
        assert found.data_hash() == expected.data_hash()
        # As `predict` and the server read it, from the bundle's schema alone.
        schema = type(found.schema).model_validate_json(found.schema.model_dump_json())
        rows = [schema.encode_row(row)[0] for row in source[:40].to_dict("records")]
        np.testing.assert_array_equal(rows, expected.inputs[:40])
    if seed == 0:
        assert effect_of(tmp_path / "t.csv", [name, "flag"]) == effect_of(table, [name, "flag"])


@pytest.mark.parametrize(("cell", "blank"), [("{} mg/l", ""), ("{}", "UNK"), ("{}", "n.a.")])
def test_decimal_commas_beside_units_and_words(cell, blank, tmp_path):
    table = clean(0)
    cells = [blank if np.isnan(value) else cell.format(value).replace(".", ",") for value in table["level"]]
    table.assign(level=cells).convert_dtypes().to_csv(tmp_path / "t.csv", sep=";", index=False)
    found = build_cohort(read_table(tmp_path / "t.csv"), "died")
    assert found.data_hash() == build_cohort(table, "died").data_hash()


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda cells: cells.map("{:g} kg".format).mask(
            cells.index % 7 == 3, (cells * 2.2).map("{:g} lb".format)
        ),
        lambda cells: cells.map("{:g} cm".format).mask(cells.index % 7 == 3, cells / 100),
        lambda cells: cells.mask(cells.index % 7 == 3, cells / 100),
        lambda cells: cells.astype(object).mask(cells.index % 3 > 0, "sample was clotted"),
        lambda cells: (cells * 7 - 400).round().mask(cells.index % 7 == 3, 999),
    ],
    ids=["two units", "one unit unwritten", "both unwritten", "mostly a remark", "a code not far off"],
)
def test_what_could_mean_two_things_stops_and_names_the_column(rewrite):
    table = clean(0).dropna(ignore_index=True)
    table["level"] = rewrite(table["level"])
    with pytest.raises(pg.InputError, match=r"^column 'level'.*`(ignore|missing)=`"):
        build_cohort(table, "died")
    with pytest.raises(pg.InputError, match=r"^column 'level'"):
        effect_of(table, "level")


@pytest.mark.parametrize("seed", range(30))
def test_honest_numbers_keep_their_nines(seed):
    random, rows = np.random.default_rng(seed), 40 * 2 ** (seed % 6)
    table = pd.DataFrame(
        {
            "visits": random.poisson(2.5, rows),
            "age": random.normal(75, 10, rows).round().clip(max=99),
            "saturation": 99 - random.poisson(2, rows),
            "change": random.normal(0, 2, rows).round(),
            "dose": random.choice([1, 3, 9], rows),
            "cost": random.lognormal(5, 1, rows).round(),
            "died": np.arange(rows) % 2,
        }
    )
    np.testing.assert_array_equal(build_cohort(table, "died").inputs, table.drop(columns="died"))


def test_a_declared_code_spares_a_column_where_it_is_an_ordinary_value():
    table = clean(0).assign(chol=lambda t: (t["age"] * 3).mask(t.index < 20, 0))
    table["flag"] = table["flag"].mask(table.index % 50 == 0, 77)
    assert (table["age"] == 77).any()
    cohort = build_cohort(table, "died", ColumnChoices(missing=("77", "chol=0")))
    expected = table.assign(flag=table["flag"].replace(77, np.nan), chol=table["chol"].replace(0, np.nan))
    assert cohort.data_hash() == build_cohort(expected, "died").data_hash()
    with pytest.raises(pg.InputError, match="did you mean 'chol'"):
        build_cohort(table, "died", ColumnChoices(missing=("chl=0",)))
    real = table.assign(level=table["level"].fillna(999))
    assert np.nanmax(build_cohort(real, "died", ColumnChoices(missing=("level=",))).inputs) == 999


@pytest.mark.parametrize("column", ["drug", "died"])
@pytest.mark.parametrize("code", [9, -99, 999, "Unknown", "Refused"])
def test_a_code_in_the_arm_or_the_outcome_is_never_a_value(column, code):
    table = clean(1)
    gaps = table.index % 25 == 0
    expected = effect_of(table.assign(**{column: table[column].mask(gaps)}), "flag")
    if isinstance(code, str):
        table[column] = table[column].map({0: "No", 1: "Yes"})
    else:
        with pytest.raises(pg.InputError, match=f"'{column}={code}' to `missing=`"):
            effect_of(table.assign(**{column: table[column].mask(gaps, code)}), "flag")
    table[column] = table[column].mask(gaps, code)
    assert effect_of(table, "flag", missing=None if isinstance(code, str) else code) == expected


@pytest.mark.parametrize(
    ("arms", "endings"),
    [
        (("Unchecked", "Checked"), ("Unchecked", "Checked")),
        (("placebo", "aspirin"), ("Survived", "Dead")),
        (("No statin", "Atorvastatin"), ("0:LIVING", "1:DECEASED")),
        (("B", "Active"), ("Negative", "Positive")),
        (("0 mg", "20 mg"), ("no stroke", "Stroke")),
        ((None, "x"), (None, 1)),
    ],
)
def test_the_event_and_the_treated_arm_where_anyone_would_agree(arms, endings):
    table = clean(2)
    worded = table.assign(
        drug=table["drug"].map(dict(enumerate(arms))), died=table["died"].map(dict(enumerate(endings)))
    )
    assert effect_of(worded, "flag") == effect_of(table, "flag")
    np.testing.assert_array_equal(build_cohort(worded, "died").outcome.values, table["died"])


def test_arms_and_events_that_could_be_either_are_asked_about_together():
    table = clean(2)
    coded = table.assign(drug=2 - table["drug"], died=2 - table["died"])
    with pytest.raises(pg.InputError, match=r"(?s)which arm of 'drug'.*which value of 'died'"):
        effect_of(coded, "flag")
    assert effect_of(coded, "flag", treated=1, event=1) == effect_of(table, "flag")
    table["died"] = table["died"].map({0: "No", 1: "Yes"}).mask(table.index < 9, "Transferred")
    with pytest.raises(pg.InputError, match="'Transferred', which would count as no event"):
        effect_of(table, "flag", event="Yes")


@pytest.mark.parametrize(
    "cells",
    [lambda t: t["flag"].replace({0: np.nan, 1: 2}), lambda t: [f"{i % 100}'{i % 3}" for i in t.index]],
)
def test_a_named_column_is_used_or_the_run_stops(cells):
    table = clean(0).assign(odd=cells)
    with pytest.raises(pg.InputError, match="column 'odd'"):
        effect_of(table, ["odd", "age"])
    with pytest.raises(pg.InputError, match="column 'odd'"):
        build_cohort(table, "died", ColumnChoices(features=("odd", "age")))


def test_a_stored_level_that_now_means_unknown_is_still_that_level():
    column = Column(name="race", kind="category", levels=("1,5 mg", "Unknown", "White"))
    np.testing.assert_array_equal(column.encode(["unknown", "1.5 mg", "UNK", None]), [1, 0, np.nan, np.nan])


def test_what_was_decided_travels_to_predict_the_server_and_retraining(tmp_path, monkeypatch):
    shorten_training(monkeypatch)

    def dirtied(table):
        return pd.DataFrame(
            {
                "age": table["age"].map("{:g} years".format),
                "level": table["level"].fillna(999),
                "flag": table["flag"].mask(table.index % 9 == 0, 4),
                "bp": [
                    f"{high:g}/{low:g}" for high, low in table[["bp_systolic", "bp_diastolic"]].to_numpy()
                ],
                "died": table["died"].map({0: "survived", 1: "died"}),
            }
        )

    random = np.random.default_rng(0)
    table = clean(3, 600).assign(
        bp_systolic=random.integers(110, 190, 600), bp_diastolic=random.integers(50, 100, 600)
    )
    dirty = dirtied(table)
    table["flag"] = table["flag"].mask(table.index % 9 == 0)
    cohort = build_cohort(dirty[:300], "died", ColumnChoices(missing=("flag=4",)))
    model = pg.Model(train(cohort, quick(folds=3, kappas=(0.5,))))
    expected = model.predict(table)
    assert list(expected) == ["p_survived", "p_died", "spread", "low", "high"]
    pd.testing.assert_frame_equal(model.predict(dirty), expected)
    pd.testing.assert_frame_equal(model.predict(table.fillna({"level": -7}), missing=-7), expected)
    assert model.validate(dirty).metrics == model.validate(table.assign(died=dirty["died"])).metrics
    with pytest.raises(pg.InputError, match="'age' takes numbers in years but holds another unit in row 1"):
        model.predict(dirty.assign(age="18 months"))

    model.save(tmp_path, "m")
    with serving(tmp_path, tmp_path / "log") as server, Client(server.address) as client:
        np.testing.assert_allclose(client.predict("m", dirty)["p_died"], expected["p_died"])
        assert client.predict("m", dirty.iloc[0])["p_died"][0] == pytest.approx(expected["p_died"][0])
        assert client.describe("m").schema.sources == ("bp",)

    assert pg.retrain(tmp_path, "m", dirty).evidence.new_rows == 300
    assert pg.load(tmp_path, "m").schema == model.schema
