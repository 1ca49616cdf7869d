"""A frozen model on another hospital's patients, against independent references."""

import shutil

import numpy as np
import pandas as pd
import pytest
from dcurves import dca
from scipy.special import expit, logit
from sklearn.metrics import confusion_matrix, roc_auc_score
from sksurv.datasets import load_gbsg2
from sksurv.metrics import brier_score, concordance_index_ipcw, cumulative_dynamic_auc
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import prognograph as pg
from patients import cohort_of, make_patients, run, run_json
from prognograph_core.store import Store
from prognograph_trainer.calibration import smooth_calibration
from prognograph_trainer.cohort.fingerprints import fingerprints, training_rows
from prognograph_trainer.sample_size import needed_for_a_number, needed_for_classes
from prognograph_trainer.simulate import simulate_years
from prognograph_trainer.thresholds import at_threshold

pytestmark = pytest.mark.usefixtures("few_resamples")

THRESHOLDS = [0.3, 0.5]
SMALL = {"folds": 3, "kappa": 0.5, "baselines": "none"}


@pytest.fixture(scope="module")
def model(store):
    return pg.load(store.root, "default-died")


@pytest.fixture(scope="module")
def curves():
    """A model of the risk within 1,000 days."""
    return pg.fit(simulate_years(1500, 1, 0, seed=0).table, "died", time="days", horizon=1000, **SMALL)


@pytest.mark.usefixtures("short_training")
def test_real_patients_score_as_in_scikit_survival_and_dcurves():
    table, times = load_gbsg2()
    # Ties between an event and a loss are each library's own convention.
    table = table.assign(days=times["time"] + np.linspace(0.1, 0.9, len(table)), relapsed=times["cens"])
    model = pg.fit(table[::2], "relapsed", time="days", horizon=1095, **SMALL)
    others = table[1::2].assign(risk=lambda t: model.predict(t)["p_1"])
    found = model.validate(table, threshold=THRESHOLDS)
    assert found.rows == len(others) and "Being lost depends" not in str(found)

    truth, risk = Surv.from_arrays(others["relapsed"], others["days"]), others["risk"]
    early = truth.copy()
    early["event"] &= early["time"] < 1095  # or it would look up the weights of later events
    expected = {
        "auc": cumulative_dynamic_auc(truth, early, risk, [1095])[1],
        "brier": brier_score(truth, truth, 1 - risk, [1095])[1][0],
        "c_index": concordance_index_ipcw(truth, truth, risk, tau=1095)[0],
    }
    assert {name: found.metrics[name].estimate for name in expected} == pytest.approx(expected, abs=1e-6)
    days, free = kaplan_meier_estimator(truth["event"], truth["time"])
    ratio = (1 - free[days < 1095][-1]) / risk.mean()
    assert found.calibration["p_1"]["observed_over_expected"].estimate == pytest.approx(ratio)
    benefit = dca(others, "relapsed", ["risk"], THRESHOLDS, time=1095, time_to_outcome_col="days")
    assert [at["net_benefit"].estimate for at in found.thresholds.values()] == pytest.approx(
        benefit.query("model == 'risk'")["net_benefit"].tolist()
    )


def test_thresholds_agree_with_a_confusion_matrix_and_dcurves(model):
    table = make_patients(900, seed=3).assign(risk=lambda t: model.predict(t)["p_1"])
    found = model.validate(table, threshold=["30%", 0.5]).thresholds
    benefit = dca(table, "died", ["risk"], THRESHOLDS).query("model == 'risk'")["net_benefit"]
    for threshold, net_benefit in zip(THRESHOLDS, benefit, strict=True):
        tn, fp, fn, tp = confusion_matrix(table["died"], table["risk"] >= threshold).ravel()
        assert {name: value.estimate for name, value in found[threshold].items()} == pytest.approx(
            {
                "flagged": (tp + fp) / 900,
                "sensitivity": tp / (tp + fn),
                "specificity": tn / (tn + fp),
                "ppv": tp / (tp + fp),
                "npv": tn / (tn + fn),
                "net_benefit": net_benefit,
            }
        )


def test_intervals_at_a_threshold_cover_the_truth():
    random = np.random.default_rng(0)
    risks = expit(random.normal(-1, 1.2, 60_000))
    outcome = cohort_of(pd.DataFrame({"x": risks, "died": random.random(len(risks)) < risks})).outcome
    truth = at_threshold(outcome, risks, 0.3)
    samples = [
        at_threshold(outcome.take(rows), risks[rows], 0.3) for rows in np.arange(60_000).reshape(-1, 300)
    ]
    for name, value in truth.items():
        assert 0.91 <= np.mean([not found[name].side_of(value.estimate) for found in samples]) <= 0.99


def test_the_smooth_curve_follows_a_bend():
    random = np.random.default_rng(0)
    scores = random.normal(-1, 1.2, 8000)

    def true_risk(scores):
        return expit(np.where(scores > -1, -1 + 0.4 * (scores + 1), scores))

    outcome = cohort_of(pd.DataFrame({"x": scores, "died": random.random(8000) < true_risk(scores)})).outcome
    predicted, observed = smooth_calibration(outcome, expit(np.outer(scores, [-1, 1])), 1)
    np.testing.assert_allclose([point.estimate for point in observed], true_risk(logit(predicted)), atol=0.04)


def test_a_model_of_years_is_judged_after_six_months(curves):
    table = simulate_years(6000, 1, 0, seed=1).table
    followed = np.random.default_rng(0).uniform(0, 183, len(table))
    early = table.assign(
        died=table["died"] & (table["days"] < followed), days=np.minimum(table["days"], followed)
    )
    found = curves.validate(early)
    (reach,) = map(float, found.horizons)
    assert 100 < reach < 183 and f"judged only as far as {reach:g}" in str(found) and not found.verdict.lost
    assert found.metrics["auc"].estimate == pytest.approx(
        curves.validate(table, horizon=reach).metrics["auc"].estimate, abs=0.02
    )
    assert curves.validate(early.assign(died=early["died"] & (early.index % 2))).verdict.lost == (
        "calibration",
    )
    with pytest.raises(pg.InputError, match="horizon 1000 is beyond follow-up"):
        curves.validate(early, horizon=1000)
    with pytest.raises(pg.InputError, match="this model's runs from 0"):
        curves.validate(table, horizon=9000)


def test_a_site_that_loses_more_patients_does_not_seem_riskier(curves, tmp_path):
    simulated, random = simulate_years(6000, 1, 0, seed=1), np.random.default_rng(0)
    site = np.arange(6000) % 2
    to_death, to_loss = (
        random.exponential(1 / simulated.hazard),
        random.exponential(np.where(site, 300, 5000)),
    )
    table = simulated.table.assign(days=np.minimum(to_death, to_loss), died=to_death < to_loss, hospital=site)
    curves.validate(table, horizon=365).report.export(tmp_path)
    observed = pd.read_csv(tmp_path / "by-subgroup.csv", index_col=0)["Observed"].filter(like="hospital")
    truth = 100 * simulated.true_risk(365).mean()
    assert observed.str.rstrip("%").astype(float).tolist() == pytest.approx([truth, truth], abs=3)


@pytest.mark.parametrize(
    ("score", "metrics"),
    [
        (lambda risk: risk, {"auc", "log_loss", "brier"}),
        (lambda risk: 1 - risk, {"auc", "log_loss", "brier"}),
        (lambda risk: (100 * risk).astype(str) + "%", {"auc", "log_loss", "brier"}),
        (lambda risk: 20 * risk + 3, {"auc"}),
        (lambda risk: -20 * risk, {"auc"}),
    ],
)
def test_an_existing_score_is_compared_on_the_patients_who_have_it(model, score, metrics):
    table = make_patients(900, seed=3)
    risk = expit((table["age"] - 60) / 10)
    has = table.index % 5 > 0
    found = model.validate(table.assign(old=score(risk).where(has)), compare="old")
    ours, theirs = (
        roc_auc_score(table["died"][has], part[has]) for part in (model.predict(table)["p_1"], risk)
    )
    assert found.baselines["old"].keys() == metrics and found.rows == 900
    assert found.differences["old"]["auc"].estimate == pytest.approx(ours - theirs)
    assert "better than “old”" in str(found) and "Beside old" in found.report.html


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"threshold": 20}, "such as 0.2 or 20%"),
        ({"compare": "ward"}, "'ward' takes numbers"),
        ({"compare": "apache"}, "unknown column 'apache'"),
        ({"horizon": 30}, "no horizon"),
    ],
)
def test_bad_options_are_named(model, options, words):
    with pytest.raises(pg.InputError, match=words):
        model.validate(make_patients(seed=3), **options)


def test_training_rows_with_many_twins_are_found_in_a_cumulative_file():
    inputs = np.random.default_rng(0).normal([60, 0.5, 5], [12, 0.4, 3], (21_000, 3)).round()
    stored = fingerprints(inputs[:1000], None, np.zeros(1000))
    assert (training_rows(inputs[:1500], None, stored) == (np.arange(1500) < 1000)).all()
    assert all(training_rows(inputs[1000:end], None, stored) is None for end in (1100, 2000, 5000, 21_000))


def test_an_outcome_may_be_spelt_another_way(model):
    table = make_patients(seed=3)
    for spelt in (table["died"] == 1, table["died"].map({0: "No", 1: "yes"})):
        assert model.validate(table.assign(died=spelt)).metrics == model.validate(table).metrics


def test_errors_at_two_sites_do_not_cancel_and_flags_name_each_files_rows(model):
    first, second = (make_patients(1500, seed).assign(site=f"s{seed}") for seed in (3, 4))
    first["age"] += 8
    second["age"] -= 8
    second.loc[6, "age"] = 700
    found = model.validate([first, second])
    assert "“site: s3”, its risks are too high" in str(found) and "“site: s4”, its risks are too low" in str(
        found
    )
    assert "Its risks are too high" not in str(found) and "Its risks are too low" not in str(found)
    (note,) = (note for note in found.notes if note.startswith("table 2: 'age'"))
    assert note.startswith("table 2: 'age' has a value far outside the training range: row 7")


def test_what_is_lost_is_told_apart(model):
    table = make_patients(3000, seed=3)
    assert model.validate(table).verdict.lost == ()
    assert "calibration" in model.validate(table.assign(died=0)).verdict.lost
    scrambled = model.validate(
        table.assign(age=table["age"].to_numpy()[::-1], pressure=table["pressure"] + 30)
    )
    assert "discrimination" in scrambled.verdict.lost and next(iter(scrambled.drift)) == "pressure"


def test_the_command_needs_only_the_bundle_and_records_once(store, tmp_path):
    shutil.copytree(store.path("default-died", "1"), tmp_path / "m/1")
    table = make_patients(600, seed=3).assign(age=lambda t: t["age"].mask(t.index == 0, 71.2345))
    table.to_csv(all_rows := tmp_path / "all.csv", index=False)
    table[:200].to_csv(some := tmp_path / "some.csv", index=False)
    line = ["validate", "m", some, all_rows, "--version", 1, "--store", tmp_path, "--threshold", "0.3"]
    found = run_json(*line)
    assert found["rows"] == 600 and found["metrics"].keys() == {"auc", "log_loss", "brier"}
    assert found["verdict"]["usable"] and [path.name for path in (tmp_path / "m").iterdir()] == ["1"]

    said = run(*line, "--record", "--report", tmp_path / "r.html", "--export", tmp_path / "paper").stdout
    assert found["verdict"]["headline"] in said and "It is recorded" in said and "sensitivity" in said
    assert (tmp_path / "paper/at-thresholds.csv").exists() and "71.23" not in (
        tmp_path / "r.html"
    ).read_text()
    assert not pg.load(tmp_path, "m", 1).validate(table[::-1], record=True).recorded
    assert Store(tmp_path).last_validation("m", "1").metrics["auc"].estimate == pytest.approx(
        found["metrics"]["auc"]["estimate"]
    )
    assert "would overwrite the input" in run(*line, "--report", some, code=2).stderr


def test_a_scheduled_check_with_no_new_patients_is_no_failure(trained, tmp_path):
    Store(tmp_path).publish("m", trained["default-died"].bundle)
    make_patients().to_csv(tmp_path / "t.csv", index=False)
    line = ["validate", "m", tmp_path / "t.csv", "--store", tmp_path]
    assert "400 rows match" in run(*line, code=2).stderr and run(*line, "--record", code=3)


def test_rileys_criteria_give_what_pmsampsize_does():
    assert [*needed_for_classes(24, 0.288, np.array([0.826, 0.174])).values()] == [623, 662, 221]
    assert [*needed_for_a_number(25, 0.2).values()] == [918, 401, 259]
