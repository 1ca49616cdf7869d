"""One patient, one fold, and nothing of one patient in a bundle."""

import numpy as np
import pandas as pd
import pytest

import prognograph as pg
from patients import make_patients, quick
from prognograph.arguments import frame_of
from prognograph_trainer.cohort import Study, build_cohort
from prognograph_trainer.cohort.splits import assign_folds
from prognograph_trainer.pipeline import train

SEEDS = range(5)


def visits(seed, patients=150, most=6):
    """Each patient's rows, shuffled, and whose they are. Only `pulse` changes, and the labels are random."""
    random = np.random.default_rng(seed)
    people = pd.DataFrame(random.normal(size=(patients, 6)).round(1 + seed % 2)).add_prefix("x")
    people["y"] = random.integers(2, size=patients)
    who = random.permutation(np.arange(patients).repeat(random.integers(1, most + 1, patients)))
    return people.iloc[who].reset_index(drop=True).assign(pulse=random.integers(50, 120, len(who))), who


def assert_kept_together(cohort, who):
    folds = np.empty(len(who), int)
    for number, rows in enumerate(assign_folds(cohort, 5, 0)):
        folds[rows] = number
    assert pd.Series(folds).groupby(who).nunique().max() == 1
    assert cohort.outcome.sample.patients_among() == pytest.approx(len(set(who)), rel=0.02)


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_that_share_their_fixed_columns(seed):
    table, who = visits(seed)
    assert_kept_together(build_cohort(table, "y"), who)
    assert_kept_together(build_cohort(table.assign(visit_id=table.index), "y"), who)
    assert_kept_together(build_cohort(table.assign(site=who % 6), "y", study=Study(group="site")), who)
    assert build_cohort(table, "y", study=Study.checked([], group="none")).outcome.sample.groups is None


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("hospital_no", lambda who: who * 7 + 3),
        ("k", lambda who: 4_000_000 + who * 3571),
        ("k", lambda who: who + 1),
        ("who", lambda who: [f"Smith{number}, Jo" for number in who]),
    ],
)
def test_a_code_or_a_name_that_repeats_a_few_times(name, code, seed):
    table, who = visits(seed)
    # No two rows have the same value now.
    table = table + np.random.default_rng(0).normal(0, 0.01, table.shape) * (table.columns != "y")
    cohort = build_cohort(table.assign(**{name: code(who)}), "y")
    assert_kept_together(cohort, who)
    assert name in cohort.schema.unused


@pytest.mark.parametrize(
    "columns", [["age", "pressure", "noise", "died"], ["decade", "smoker", "ward", "died"]]
)
def test_files_that_overlap(columns, tmp_path):
    table = make_patients(300).assign(decade=lambda t: t["age"] // 10)[columns]
    table[:200].to_csv(tmp_path / "a.csv", index=False)
    table[120:].to_csv(tmp_path / "b.csv", index=False)
    frame = frame_of([tmp_path / "a.csv", tmp_path / "b.csv", tmp_path / "a.csv"], {})
    assert_kept_together(build_cohort(frame, "died"), np.r_[:200, 120:300])


@pytest.mark.parametrize("seed", range(10))
def test_strangers_who_are_alike_are_not_one_patient(seed):
    random, rows = np.random.default_rng(seed), 300 * (1 + seed)
    height, weight = random.normal(170, 9, rows).round(), random.normal(75, 12, rows).round()
    site, is_ill = random.integers(40, size=rows), random.random(rows) < 0.3
    table = pd.DataFrame(
        {
            "age": random.integers(40, 80, rows),
            "sex": random.choice(["F", "M"], rows),
            "height": height,
            "weight": weight,
            "bmi": (weight / height**2 * 1e4).round(2),
            "centre": [f"centre {number}" for number in site],
            "beds": 100 + site * 37 % 400,
            **{f"flag {number}": is_ill & (random.random(rows) < 0.7) for number in range(8)},
            "died": random.integers(2, size=rows),
        }
    )
    for columns in (table.columns, ["height", "weight", "bmi", "died"], ["age", "sex", "died"]):
        assert build_cohort(table[columns], "died").outcome.sample.groups is None


def test_random_labels_score_a_half_and_no_one_is_in_the_bundle(tmp_path):
    table, who = visits(0, most=9)
    one = np.bincount(who).argmax()
    table["called"] = [f"Secret{number}" for number in who]
    table["ward"] = np.where(who == one, "Secret room", np.where(who % 2, "east", "west"))
    table["dose"] = np.where(who == one, 437.25, 0)
    table["x0"] = table["x0"].mask(who == one, 6.125)
    table["remark"] = [f"Secret {row}" if row % 9 else "Secret, as before" for row in table.index]
    model = pg.Model(train(build_cohort(table, "y"), quick(kappas=(0.5,))))
    assert model.metrics["auc"].low < 0.5 < model.metrics["auc"].high
    assert not [
        edge for edge in (*model.graph.edges, *pg.discover(table, resamples=4).edges) if edge.is_stable
    ]
    assert "150 patients" in model.report.html
    assert model.schema.unused == ("called", "dose", "remark")
    for file in model.save(tmp_path, "m").iterdir():
        assert not [text for text in (b"Secret", b"437.2", b"6.125") if text in file.read_bytes()], file

    table["y"] = table["y"].astype(str).mask(table.index == 3, "Secret: moved to her daughter's")
    with pytest.raises(pg.InputError, match="'y' has a class other than '0', '1' in row 4"):
        pg.retrain(tmp_path, "m", table)
    assert not [file for file in tmp_path.rglob("*.json") if "Secret" in file.read_text()]


def test_subgroups_of_the_group_are_its_sites():
    table = make_patients(600).assign(inst=np.arange(600) % 33 + 1).drop(columns=["grade", "stay"])
    ((column, _),) = build_cohort(table, "died", study=Study(group="inst", subgroups=("inst",))).subgroups
    assert len(column.levels) == 33
