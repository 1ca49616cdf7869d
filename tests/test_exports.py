"""Files as databases export them, and the questions that they raise."""

import os
import pty
import resource
import subprocess

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import prognograph as pg
from patients import COMMAND, PREDICTORS, make_followed, make_patients, run, shorten_training
from prognograph_core.columns.inputs import predictors_of
from prognograph_core.tables import TableFile, read_table, write_table
from prognograph_core.tables.layout import Reading
from prognograph_trainer.cohort import ColumnChoices, Study, build_cohort

TABLE = make_patients(120)[[*PREDICTORS, "died"]].round(2).astype({"smoker": int})
LABELS = [
    "Age in years",
    "Mean pressure",
    "A marker",
    "Smokes now",
    "Ward of admission",
    "Noise",
    "Died here",
]


def text_of(table, separator=",", **options):
    return table.to_csv(sep=separator, **{"index": False} | options)


def with_line(text, index, cells):
    lines = text.split("\n")
    return "\n".join([*lines[:index], ",".join(cells), *lines[index:]])


def longitudinal(table):
    first = table.drop(columns="died").assign(redcap_event_name="baseline_arm_1", record_id=table.index + 1)
    later = first[["record_id", "pressure"]].assign(pressure=table["died"] * 50, weight=table["died"] + 70)
    later = later.assign(redcap_event_name="day_90_arm_1", died=table["died"])
    rows = pd.concat([first, later]).sort_values("record_id", kind="stable", ignore_index=True)
    return rows[["record_id", "redcap_event_name", *PREDICTORS, "weight", "died"]]


STATUS = np.resize([2, 2, 0, 1, 2], len(TABLE))
WORDS = np.array(["Incomplete", "Unverified", "Complete"])[STATUS]
SHUFFLED = TABLE.set_axis(np.random.default_rng(0).choice(5000, len(TABLE), replace=False))
EXPORTS = {
    "cBioPortal": "".join(f"#{'\t'.join(row)}\n" for row in (LABELS, ["STRING"] * 7, ["1"] * 7))
    + text_of(TABLE, "\t"),
    "GDC": text_of(TABLE, "\t", na_rep="'--"),
    "labels below": with_line(text_of(TABLE), 1, LABELS),
    "labels above": with_line(text_of(TABLE), 0, LABELS),
    "units below": with_line(text_of(TABLE), 1, ["years", "mmHg", "", "", "", "mV", ""]),
    "two files joined": with_line(text_of(TABLE), 70, TABLE.columns),
    "R with tabs": text_of(SHUFFLED, "\t", index=True, index_label=False, na_rep="NA"),
    "R with spaces": text_of(TABLE, " ", index=True, index_label=False, na_rep="NA", quoting=2),
    "REDCap raw": text_of(TABLE.assign(record_id=TABLE.index, intake_complete=STATUS)),
    "REDCap labelled": text_of(
        TABLE.assign(a=WORDS, b=WORDS[::-1]).rename(columns=dict.fromkeys("ab", "Complete?"))
    ),
    "REDCap longitudinal": text_of(longitudinal(TABLE)),
}


@pytest.mark.parametrize("content", EXPORTS.values(), ids=EXPORTS)
def test_an_export_gives_the_clean_tables_cohort_and_inputs(content, tmp_path):
    (tmp_path / "t.txt").write_text(content)
    cohort = build_cohort(read_table(tmp_path / "t.txt"), "died")
    assert cohort.data_hash() == build_cohort(TABLE, "died").data_hash()
    schema = cohort.schema
    rows = predictors_of(TableFile(tmp_path / "t.txt").frame(schema.input_names), schema).iloc[
        cohort.table_rows
    ]
    np.testing.assert_array_equal(
        [schema.encode_row(row)[0] for row in rows.to_dict("records")], cohort.inputs
    )


def test_a_longitudinal_export_gives_the_clean_tables_effect_and_fills_later_rows():
    rows = longitudinal(TABLE)
    expected, found = (pg.effect(table, "smoker", "died", adjust="pressure") for table in (TABLE, rows))
    assert (found.estimate, found.rows) == (expected.estimate, 120)
    schema = build_cohort(TABLE, "died").schema
    assert predictors_of(rows, schema)["age"].tolist() == TABLE["age"].repeat(2).tolist()
    undone = rows[rows["died"] == 1].assign(died=0, redcap_event_name="day_180_arm_1")
    with pytest.raises(pg.InputError, match="'died' goes from yes to no"):
        build_cohort(pd.concat([rows, undone]), "died")


def test_deaths_at_the_first_event_do_not_make_later_events_predictors():
    rows = longitudinal(TABLE)
    early = rows["died"].shift(-1).where(rows.index % 10 == 0, 0)
    cohort = build_cohort(rows.assign(died=rows["died"].fillna(early)), "died")
    assert cohort.data_hash() == build_cohort(TABLE, "died").data_hash()
    pain = rows.drop(columns="died").assign(pain=np.random.default_rng(0).normal(size=len(rows)))
    assert build_cohort(pain, "pain").rows == len(rows)


def test_a_row_with_one_cell_too_many_is_not_always_rs(tmp_path):
    (tmp_path / "t.csv").write_text("id,age\n1,50,a\n2,50,b\n3,61,c\n")
    with pytest.raises(pg.InputError, match="line 2 has 3 cells"):
        read_table(tmp_path / "t.csv")


def test_columns_of_one_name_are_never_taken_for_each_other(tmp_path):
    (file := tmp_path / "t.csv").write_text(text_of(TABLE.rename(columns={"noise": "age"})))
    for read in (lambda: build_cohort(read_table(file), "died"), lambda: TableFile(file).frame(["age"])):
        with pytest.raises(pg.InputError, match="more than one column is named 'age'"):
            read()
    cohort = build_cohort(read_table(file), "died", ColumnChoices(ignore=("age",)))
    assert cohort.schema.predictor_names == tuple(PREDICTORS[1:-1])


def test_statas_encoding_under_any_of_its_names(tmp_path):
    pyreadstat.write_dta(pd.DataFrame({"ward": ["cafX"]}), tmp_path / "t.dta", version=10)
    (tmp_path / "t.dta").write_bytes((tmp_path / "t.dta").read_bytes().replace(b"cafX", b"caf\xe9"))
    for name in ("latin-1", "latin_1", "windows-1252"):
        assert read_table(tmp_path / "t.dta", Reading(encoding=name))["ward"][0] == "café"


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_full_disk_leaves_the_old_file(name, tmp_path):
    (tmp_path / name).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=name):
            write_table(TABLE, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.fixture
def followed():
    table = make_followed(500)
    return table.assign(died=(table.pop("ending") == "death") * 1)


@pytest.mark.parametrize(
    "name", ["days", "lenfol", "OS_MONTHS", "dtime", "Follow-up (years)", "time_to_death"]
)
def test_follow_up_is_no_predictor(name, followed):
    table = followed.rename(columns={"days": name})
    with pytest.raises(pg.InputError, match=r"seems to be the length of follow-up.*`time=`") as raised:
        build_cohort(table, "died")
    assert [question.column for question in raised.value.questions] == [name]
    assert build_cohort(table, "died", ColumnChoices(allow=(name,))).leaks == (name,)
    unrelated = table.assign(**{name: np.random.default_rng(0).permutation(table[name])})
    assert name in build_cohort(unrelated, "died").schema.predictor_names


@pytest.mark.parametrize("days", [30.44, 365.25, 1 / 24])
def test_the_time_in_other_units_is_no_predictor(days, followed):
    other = (followed["days"] / days).round(1) + followed["died"] * followed["age"] / days
    with pytest.raises(pg.InputError, match="'q' gives the outcome away: it is the time of follow-up again"):
        build_cohort(followed.assign(q=other), "died", study=Study(time="days", horizon=365))


def test_a_sign_that_only_the_ill_have_is_no_leak():
    table, random = make_patients()[[*PREDICTORS, "died"]], np.random.default_rng(0)
    signs = {f"s{number}": table["died"] * (random.random(400) < 0.4) for number in range(5)}
    assert not build_cohort(table.assign(**signs), "died").leaks
    assert not build_cohort(table.assign(hypertension=signs["s0"]), "died").leaks
    with pytest.raises(pg.InputError, match=r"^'autopsy' gives the outcome away"):
        build_cohort(table.assign(**signs, autopsy=table["died"] * (random.random(400) < 0.4)), "died")


@pytest.fixture
def untidy(followed, tmp_path):
    table = followed.drop(columns="died").assign(
        status=2 - followed["died"],
        marker=followed["marker"].astype(object).mask(followed.index == 4, "SECRET"),
        relapse_days=followed["days"] * np.tile([1, 0.4], 250),
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_all_questions_come_at_once_and_a_cell_goes_only_to_a_terminal(untidy):
    arguments = ["train", untidy, "--outcome", "status", "--store", untidy.parent]
    piped = run(*arguments, code=2).stderr
    for words in (
        "4 questions",
        "'marker' holds numbers but row 5",
        "--time",
        "--event",
        "'relapse_days' gives",
    ):
        assert words in piped
    assert "SECRET" not in piped
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, *arguments], stderr=theirs, timeout=100)
    assert b"The cell reads 'SECRET'" in os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)


def test_the_drafted_knowledge_answers_them_and_labels_the_report(untidy, tmp_path, monkeypatch):
    shorten_training(monkeypatch)
    file = tmp_path / "known.yaml"
    found = pg.describe(untidy, "status", out=file)
    assert found.index[found["question"] != ""].tolist() == ["marker", "days", "status", "relapse_days"]
    assert found.loc["age", "range"] == "{:g} to {:g}".format(*pd.read_csv(untidy)["age"].agg(["min", "max"]))
    assert "SECRET" not in file.read_text()
    answers = file.read_text().replace("\n#  - ", "\n  - ").replace("\n#time", "\ntime")
    file.write_text(answers + "labels: {age: Age at entry}\nunits: {age: years}\nmissing: {noise: 5}\n")
    assert not pg.describe(untidy, knowledge=file).attrs["questions"]
    model = pg.fit(untidy, knowledge=file, event=1, folds=3, kappa=0.5, baselines="none")
    assert model.manifest.question.startswith("status = 1 before days")
    assert "Age at entry (years)" in model.report.html
    assert model.schema.unused == ("marker", "days", "relapse_days")
