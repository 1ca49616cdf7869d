"""What training gives a paper and a clinic, and what no server offers."""

from types import SimpleNamespace
from xml.etree import ElementTree

import grpc
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import prognograph as pg
from calls import INFER, tensors, wait_until
from patients import PREDICTORS, cohort_of, make_patients, run, run_json, serving, shorten_training
from prognograph.inference import inference_pb2 as oip
from prognograph_cli.main import app
from prognograph_client import ModelNotFoundError
from prognograph_trainer.report.dependence import Dependence
from prognograph_trainer.report.table_one import table_one

KNOWLEDGE = """
labels: {age: Age, died: Death, smoker: =SUM(1)}
units: {age: years}
threshold: [20%, 0.6]
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    table = make_patients(300)[[*PREDICTORS, "died"]].assign(mrn=[f"{n:05}" for n in range(300)])
    table["died"] = table["died"].mask(table.index < 4)
    table.to_csv(folder / "m.csv", index=False)
    (folder / "k.yaml").write_text(KNOWLEDGE)
    options = "--outcome died --folds 3 --kappa 0.5 --baselines linear --knowledge k.yaml --store ."
    outputs = "--export paper --out-of-fold held.csv --keep mrn"
    printed = run_json("train", "m.csv", *options.split(), *outputs.split(), cwd=folder)
    return SimpleNamespace(folder=folder, table=table, printed=printed, model=pg.load(folder, "m"))


def test_out_of_fold_predictions_give_the_reported_metrics(site):
    held = pd.read_csv(site.folder / "held.csv", dtype={"mrn": str})
    assert held["mrn"].tolist() == site.table["mrn"][4:].tolist() and held["row"].tolist() == [*range(5, 301)]
    assert (held["observed"] == site.table["died"][4:].to_numpy()).all() and set(held["fold"]) == {1, 2, 3}
    for column, metrics in (
        ("p_1", site.printed["metrics"]),
        ("p_1 by linear", site.printed["baselines"]["linear"]),
    ):
        assert roc_auc_score(held["observed"], held[column]) == pytest.approx(metrics["auc"]["estimate"])
    assert site.model.out_of_fold is None


def test_every_table_and_figure_is_exported(site):
    paper, html = site.folder / "paper", site.model.report.html
    assert len([*paper.glob("*.csv")]) == html.count("<table>")
    figures = [ElementTree.parse(path).getroot() for path in paper.glob("*.svg")]
    assert len(figures) == html.count("<svg xmlns") and {root.tag for root in figures} == {
        "{http://www.w3.org/2000/svg}svg"
    }
    auc = pd.read_csv(paper / "performance.csv").loc[0, ["AUC", "AUC, low", "AUC, high"]]
    assert auc.tolist() == pytest.approx([*site.printed["metrics"]["auc"].values()], abs=5e-4)

    first = pd.read_csv(paper / "table-1.csv", index_col=0)
    dead = site.table.query("died == 1")
    assert first.loc["'=SUM(1): yes", "Death: 1"] == f"{dead['smoker'].sum()} ({dead['smoker'].mean():.1%})"
    assert float(first.loc["Age (years)", "Death: 1"].split()[0]) == pytest.approx(
        dead["age"].median(), abs=0.5
    )
    assert first.loc["marker: missing", "Death: 1"].startswith(f"{dead['marker'].isna().sum()} (")
    assert (paper / "sample-size.csv").exists() and (paper / "at-20-by-subgroup.csv").exists()


def test_table_one_shows_no_small_group_even_by_subtraction():
    table = make_patients(200)
    table.loc[:2, "grade"] = "d"
    found = table_one(cohort_of(table.assign(smoker=table.index == 7), "grade"))
    assert ("smoker: yes", ["1 (0.5%)", *["too few to split"] * 3]) in [rows[0] for rows in found.sections]
    everyone, *counts = map(int, found.sections[0][0].cells)
    assert sum(counts) == everyone and min(counts) >= 10 and len(counts) == 3


def test_the_band_of_a_dependence_is_as_wide_as_a_regressions_error():
    """Of the true model, against the spread of fits to other samples."""
    random = np.random.default_rng(0)
    inputs = np.column_stack([random.normal(size=300), random.random(300) < 0.3])
    treated = np.column_stack([inputs[:, 0], np.ones(300)])

    def run(rows):
        return expit(np.outer(rows @ [1, 0.8] - 0.5, [-1, 1]))

    outcomes = random.random((100, 300)) < run(inputs)[:, 1]
    fits = [
        LogisticRegression(C=100).fit(inputs, died).predict_proba(treated)[:, 1].mean() for died in outcomes
    ]
    cohort = cohort_of(pd.DataFrame(inputs, columns=["x", "drug"]).assign(died=outcomes[0]))
    found = dict(Dependence(cohort, run, ["x", "drug"]).curve(1))[1]
    assert found.estimate == pytest.approx(run(treated)[:, 1].mean())
    assert found.high - found.low == pytest.approx(2 * 1.96 * np.std(fits), rel=0.2)


def test_a_band_is_served_through_every_interface(site, patient):
    table = make_patients(50, seed=1)
    offline = site.model.predict(table)
    assert offline["band"].tolist() == np.digitize(offline["p_1"], [0.2, 0.6]).tolist()
    assert set(offline["band"]) == {0, 1, 2}
    with serving(site.folder, site.folder / "log") as server, pg.Client(server.address) as client:
        assert client.describe("m").thresholds == (0.2, 0.6)
        assert client.predict("m", table[PREDICTORS])["band"].tolist() == offline["band"].tolist()
        (band,) = site.model.predict(patient)["band"]
        assert client.predict("m", patient)["band"].tolist() == [band]
        request = tensors(patient, 1, raw=False)
        request.model_name = "m"
        with grpc.insecure_channel(server.address) as channel:
            reply = oip.ModelInferResponse.FromString(
                channel.unary_unary(f"/{INFER}")(request.SerializeToString())
            )
        assert (reply.outputs[-1].name, reply.outputs[-1].contents.fp64_contents) == ("band", [band])


def test_the_command_explains_the_row_that_is_asked_for(site):
    line = ["explain", "m.csv", "--model", "m", "--store", ".", "--out", "p.html"]
    assert "choose one with --row" in run(*line, cwd=site.folder, code=2).stderr
    run(*line, "--row", 7, "--keep", "mrn", cwd=site.folder)
    page = (site.folder / "p.html").read_text()
    assert page == site.model.explain(site.table[6:7], label="mrn 00006").html and "Risk of “Death”" in page


def test_a_model_that_should_not_be_used_is_served_only_once_promoted(
    start, trained, patient, monkeypatch, tmp_path
):
    shorten_training(monkeypatch)
    noise = make_patients(300)[PREDICTORS].assign(died=np.arange(300) % 2)
    noise.to_csv(tmp_path / "noise.csv", index=False)
    server = start("--refresh-time", 0.05)
    store = server.store
    options = f"--outcome died --folds 3 --kappa 0.5 --baselines none --store {store.root}"
    said = CliRunner().invoke(app, ["train", str(tmp_path / "noise.csv"), *options.split()]).stdout
    assert "Do not use it" in said and "It is live" not in said and "models promote noise 1" in said
    useless = pg.load(store.root, "noise")
    assert "Do not use it" in useless.explain(patient).html and len(useless.predict(noise)) == 300

    pinned = useless.save(store.root, "default-died").name
    useless.save(store.root, "later")
    store.publish("later", trained["default-died"].bundle)
    wait_until(lambda: len(server.client.models()) > 1)
    assert [(m.name, m.version) for m in server.client.models()] == [("default-died", "1"), ("later", "2")]
    for name, version in (("noise", None), ("default-died", pinned), ("later", "1")):
        with pytest.raises(ModelNotFoundError):
            server.client.predict(name, patient, version=version)
    with pytest.raises(pg.InputError, match="no earlier"):
        store.rollback("later")
    store.promote("noise", "1")
    wait_until(lambda: len(server.client.models()) == 3)
