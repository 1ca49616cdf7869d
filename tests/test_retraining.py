"""Retraining, on simulated years whose truth is known."""

import shutil
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import prognograph as pg
import victims
from patients import FORK, PREDICTORS, make_patients, quick, run, run_json, serving, shorten_training
from prognograph_client import Client
from prognograph_core.errors import InputError
from prognograph_core.store import Store
from prognograph_core.tables import read_table
from prognograph_trainer.cohort import Study, build_cohort
from prognograph_trainer.cohort.fingerprints import are_among, fingerprints
from prognograph_trainer.pipeline import train
from prognograph_trainer.retraining import trial
from prognograph_trainer.retraining.retrain import Request, retrain
from prognograph_trainer.simulate import simulate_years

pytestmark = pytest.mark.usefixtures("few_resamples")

SMALL = quick(kappas=(0.5,), baselines=("linear",))


def year(number, seed, rows=1000, drift=0.0):
    table = simulate_years(rows, 2, drift, seed).table[rows:]
    return table.assign(year=number).reset_index(drop=True)


def saved(folder, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in tables]


@pytest.fixture(scope="module")
def first_store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("first"))
    study = Study(time="days", horizon=365, year="year")
    store.publish("m", train(build_cohort(year(2020, 0), "died", study=study), SMALL))
    return store


@pytest.fixture
def site(first_store, tmp_path):
    store = Store(shutil.copytree(first_store.root, tmp_path / "store"))

    def decide(accept=(), **later):
        return pg.retrain(store.root, "m", saved(tmp_path, first=year(2020, 0), **later), accept=accept)

    return SimpleNamespace(store=store, decide=decide)


def test_a_real_shift_is_promoted_and_served_and_the_same_data_then_do_nothing(site, tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "_MEMBERS", 1)
    files = saved(tmp_path, first=year(2020, 0), second=year(2021, 1, drift=0.8))
    later = simulate_years(3000, 2, 0.8, seed=2)
    patients, true_risk = later.table[3000:], later.true_risk(365)[3000:].mean()
    line = [*map(str, ["retrain", "m", *files, "--accept", "died", "--store", site.store.root])]
    with serving(site.store.root, tmp_path / "log") as server, Client(server.address) as client:
        assert client.predict("m", patients)["p_1"].mean() < true_risk - 0.1
        twins = [FORK.Process(target=victims.command, args=(line,)) for _ in range(2)]
        for twin in twins:
            twin.start()
        for twin in twins:
            twin.join()
        assert [twin.exitcode for twin in twins] == [0, 0]
        deadline = time.monotonic() + 10
        while (answer := client.predict("m", patients)).version != "2":
            assert time.monotonic() < deadline
        assert answer["p_1"].mean() == pytest.approx(true_risk, abs=0.05)

    evidence = run_json("models", "show", "m", "--store", site.store.root)["decisions"][-1]["evidence"]
    assert (evidence["old_rows"], evidence["new_rows"], evidence["accepted"]) == (1000, 1000, ["died"])
    assert evidence["live_calibration"]["p_1"]["intercept"]["low"] > 0.4
    assert evidence["drift"]["age"]["psi"] > 0.05 > evidence["drift"]["weight"]["psi"]

    site.store.rollback("m", "a doubt")
    together = saved(tmp_path, both=pd.concat(map(pd.read_csv, files)).sample(frac=1, random_state=0))
    assert pg.retrain(site.store.root, "m", together, accept="died").action == "unchanged"
    history = run_json("models", "history", "m", "--store", site.store.root)["decisions"]
    assert [(d["action"], d["before"], d["live"]) for d in history] == [
        ("promoted", None, "1"),
        ("promoted", "1", "2"),
        ("rolled_back", "2", "1"),
    ]
    assert history[-1]["reason"] == "a doubt" and site.store.versions("m") == ["1", "2"]


def test_a_new_cause_is_learnt_by_retraining_at_the_newest_level_of_risk(site, monkeypatch):
    monkeypatch.setattr(trial, "_MEMBERS", 2)
    table = year(2021, 1, rows=2000, drift=-0.3)
    table["weight"] += np.where(table["died"] & (table["days"] < 365), 14, 0) - 2
    decision = site.decide(second=table)
    assert (decision.action, decision.evidence.chosen) == ("promoted", "retrained")
    assert ("weight", "died") in decision.evidence.edges_added
    served = pg.load(site.store.root, "m")
    # Pooled with the year before, it would be 7% too high.
    ratio = served.validate(table.assign(year=2022)).calibration["p_1"]["observed_over_expected"]
    assert ratio.estimate == pytest.approx(1, abs=0.03) and served.manifest.baseline_rows == 2000
    before, after = (site.store.read("m", version).manifest for version in "12")
    assert (after.study, after.rows, list(after.baselines)) == (before.study, 3000, ["linear"])
    assert (after.settings["kappas"], after.settings["folds"], list(after.forward.years)) == (
        [0.5],
        4,
        [2021],
    )


def shuffled(table):
    order = np.random.default_rng(0).permutation(len(table))
    return table.assign(days=table["days"].to_numpy()[order], died=table["died"].to_numpy()[order])


def test_shuffled_labels_are_kept_out_even_beside_a_sound_year(site, tmp_path, monkeypatch):
    shorten_training(monkeypatch)
    files = saved(tmp_path, first=year(2020, 0), second=shuffled(year(2021, 1)))
    done = run("retrain", "m", *files, "--store", site.store.root, code=3)
    assert "Kept version 1" in done.stdout and list(site.store.history("m")[-1].evidence.held) == ["died"]
    assert "labels may be shuffled" in pg.retrain(site.store.root, "m", files, accept="died").reason
    decision = site.decide(second=shuffled(year(2021, 1)), third=year(2022, 2, rows=2000))
    assert decision.action == "kept" and "second.csv" in decision.reason and site.store.versions("m") == ["1"]


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("weight", lambda t: t["weight"] * 2.2, "about 2.2 times as large"),
        ("creatinine", lambda t: t["creatinine"] * 88.4, "times as large"),
        ("age", lambda t: t["age"] // 10, "other units"),
        ("days", lambda t: t["days"] * 7, "times as large"),
        ("pressure", lambda t: t["pressure"] + 60, "hardly overlap"),
        ("ward", lambda t: t["ward"].str[0], "unknown levels"),
        (
            "weight",
            lambda t: t["weight"].where((t["died"] == 0) | (t["days"] > 365)),
            "gives the outcome away",
        ),
    ],
)
def test_a_column_in_other_units_or_codes_is_named(site, column, change, words):
    decision = site.decide(second=year(2021, 1).assign(**{column: change}), third=year(2022, 2))
    assert (decision.action, decision.live) == ("kept", "1") and site.store.history("m")[-1] == decision
    assert f"'{column}'" in decision.reason and words in decision.reason and ";" not in decision.reason


def test_an_accepted_change_goes_on_to_the_comparison(site, monkeypatch):
    shorten_training(monkeypatch)
    table = year(2021, 1, rows=300).assign(weight=lambda t: t["weight"] * 2.2)
    assert list(site.decide(second=table).evidence.candidates) == ["live"]
    assert len(site.decide(["weight"], second=table).evidence.candidates) == 3


@pytest.mark.usefixtures("short_training")
def test_held_data_stay_held_and_a_dry_run_changes_nothing(site, tmp_path):
    files = saved(tmp_path, first=year(2020, 0), second=year(2021, 1).assign(smoker=lambda t: ~t["smoker"]))

    def contents():
        return {path: path.read_bytes() for path in site.store.root.rglob("*") if path.is_file()}

    before = contents()
    shown = run_json("retrain", "m", *files, "--dry-run", "--store", site.store.root, code=3)
    assert list(shown["evidence"]["held"]) == ["smoker"] and "--accept" in shown["reason"]
    sound = [year(2020, 0), year(2021, 1, rows=300, drift=0.8)]
    assert pg.retrain(site.store.root, "m", sound, accept="died", dry_run=True).action == "promoted"
    assert contents() == before
    first, again = (pg.retrain(site.store.root, "m", files) for _ in range(2))
    assert first.is_held and again == first and len(site.store.history("m")) == 2


def test_corrected_outcomes_replace_a_model_that_learnt_the_wrong_ones(site, monkeypatch):
    shorten_training(monkeypatch)
    corrected = year(2021, 1)
    not_linked = corrected.assign(died=corrected["died"] * (corrected.index % 3 == 0))
    assert list(site.decide(second=not_linked).evidence.held) == ["died"]

    def served_risk():
        return pg.load(site.store.root, "m").predict(corrected)["p_1"].mean()

    truth = simulate_years(1000, 2, 0, 1).true_risk(365)[1000:].mean()
    assert site.decide(["died"], second=not_linked).action == "promoted" and served_risk() < truth / 2
    decision = site.decide(second=corrected)
    assert (decision.action, decision.evidence.new_rows) == ("promoted", 1000)
    changed = (corrected["died"] != not_linked["died"]) & (corrected["days"] < 365)
    assert decision.evidence.corrected_rows == pytest.approx(changed.sum(), abs=3)
    assert served_risk() == pytest.approx(truth, abs=0.04)


def test_too_little_that_is_new_keeps_the_model(site):
    assert "no new patients" in site.decide().reason
    assert "too few to compare" in site.decide(second=year(2021, 1, rows=15)).reason
    recent = year(2021, 1).assign(
        died=lambda t: t["died"] & (t["days"] < 90), days=lambda t: t["days"].clip(upper=90)
    )
    assert "1,000 have not been followed to the horizon" in site.decide(second=recent).reason


def test_a_failure_is_recorded_once_and_can_be_tried_again(site, tmp_path):
    files = saved(tmp_path, first=year(2020, 0), second=year(2021, 1).drop(columns="age"))
    assert (
        "second.csv has no column 'age'"
        in run("retrain", "m", *files, "--store", site.store.root, code=2).stderr
    )
    with pytest.raises(InputError, match="no column 'age'"):
        pg.retrain(site.store.root, "m", files)
    assert [decision.action for decision in site.store.history("m")] == ["promoted", "failed"]
    with pytest.raises(InputError, match="only 0 of the 1,000 patients"):
        pg.retrain(site.store.root, "m", saved(tmp_path, second=year(2021, 1)))
    with pytest.raises(InputError, match=r"second\.csv: column 'smoker' takes true/false"):
        site.decide(second=year(2021, 1).assign(smoker="often"))


def test_a_promotion_by_hand_during_the_run_stands(site, tmp_path, monkeypatch):
    shorten_training(monkeypatch)
    other = site.store.publish("m", site.store.read("m"))
    files = saved(tmp_path, first=year(2020, 0), second=year(2021, 1, drift=0.8))
    decision = retrain(
        site.store,
        "m",
        lambda: {str(file): read_table(file) for file in files},
        Request(accept=("died",)),
        progress=lambda done: site.store.promote("m", other),
    )
    assert (decision.action, site.store.live_version("m")) == ("failed", other)


@pytest.mark.parametrize("outcome", ["stay", "grade"])
def test_other_outcomes_are_recalibrated_twice_over(outcome, tmp_path, monkeypatch):
    def wave(seed, shift):
        table = make_patients(700, seed)
        table["stay"] += shift
        table["grade"] = pd.cut(table["stay"], [-99, 9, 11, 99], labels=["a", "b", "c"]).astype(str)
        return table[[*PREDICTORS, outcome]]

    store, waves = Store(tmp_path / "store"), {"a": wave(0, 0)}
    store.publish("m", train(build_cohort(waves["a"], outcome), replace(SMALL, baselines=())))
    shorten_training(monkeypatch, steps=1)  # so that retraining loses
    for seed, shift in [(1, 2), (2, -1.5)]:
        waves[f"w{seed}"] = wave(seed, shift)
        assert (
            pg.retrain(store.root, "m", saved(tmp_path, **waves), accept=outcome).evidence.chosen
            == "recalibrated"
        )
        assert "recalibrated on 700 new patients" in " ".join(store.read("m").report.split())
        later = wave(9, shift)
        found = pg.load(store.root, "m").predict(later)
        if outcome == "stay":
            assert (found["prediction"] - later["stay"]).mean() == pytest.approx(0, abs=0.2)
            assert later["stay"].between(found["low"], found["high"]).mean() == pytest.approx(0.95, abs=0.03)
        else:
            assert found["p_c"].mean() == pytest.approx(np.mean(later["grade"] == "c"), abs=0.05)
            np.testing.assert_allclose(found[["p_a", "p_b", "p_c"]].sum(axis=1), 1)


@pytest.mark.usefixtures("short_training")
def test_an_outcome_in_other_units_is_a_fault_and_a_later_year_is_not(tmp_path):
    first, second = (
        make_patients(300, seed)[[*PREDICTORS, "stay"]].assign(wave=[seed * 2 + 1, seed * 2 + 2] * 150)
        for seed in (0, 1)
    )
    store = Store(tmp_path / "store")
    store.publish("m", train(build_cohort(first, "stay"), SMALL))
    decision = pg.retrain(
        store.root, "m", saved(tmp_path, a=first, b=second.assign(stay=second["stay"] * 24))
    )
    assert decision.action == "kept" and "'stay' seems to be in other units" in decision.reason
    assert "wave" not in decision.reason


def test_fingerprints_find_old_rows_in_any_order_and_count_copies():
    random = np.random.default_rng(0)
    rows = np.where(random.random((2000, 5)) < 0.1, np.nan, random.normal(size=(2000, 5)))
    order = random.permutation(2000)
    exported = rows[order].astype(np.float32).astype(float)
    assert (
        are_among(exported, None, fingerprints(rows[:1000], None, np.zeros(1000))) == (order < 1000)
    ).all()
    flags = random.integers(2, size=(300, 2)).astype(float)
    assert (
        are_among(flags, None, fingerprints(flags[:200], None, np.zeros(200))) == (np.arange(300) < 200)
    ).all()
