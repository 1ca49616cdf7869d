"""One fit gives every cause's risk at any time, the same through every interface."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sksurv.metrics import concordance_index_ipcw
from sksurv.util import Surv
from typer.testing import CliRunner

import prognograph as pg
from calls import INFER, refusal, scrape, tensors
from patients import PREDICTORS, make_followed, serving, shorten_training
from prognograph.inference import inference_pb2 as oip
from prognograph_cli.main import app
from prognograph_client import InvalidInputError
from prognograph_core.scoring.runner import onnx_session
from prognograph_core.whatif.questions import Question
from prognograph_trainer.simulate import simulate_years
from prognograph_trainer.statistics.survival import FollowUp

pytestmark = pytest.mark.usefixtures("few_resamples")

SMALL = {"folds": 4, "kappa": 0.5}
ENDINGS = {"time": "days", "event": "death", "censored": "lost"}
QUESTION = "ending = death before days reaches 365"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("curves"), make_followed(600)
    table.to_csv(folder / "t.csv", index=False)
    model = pg.fit(table, "ending", horizon=[365, 730], **ENDINGS, **SMALL)
    model.save(folder, "m")
    shutil.copytree(Path(__file__).with_name("stores") / "format-1-horizon" / "m", folder / "released")
    with serving(folder, folder / "log") as server, pg.Client(server.address) as client:
        yield SimpleNamespace(folder=folder, table=table, model=model, server=server, client=client)


def test_risks_never_fall_and_never_pass_one(site):
    patients = pd.concat([site.table[PREDICTORS], pd.DataFrame({"age": [1e300, -1e300, None]})])
    times = np.linspace(0, site.model.manifest.curve.times[-1], 150)
    with pytest.warns(pg.DataWarning):
        found = (
            site.model.predict(patients, horizon=times).filter(like="risk_").to_numpy().reshape(-1, 2, 150)
        )
    assert (np.diff(found) >= 0).all() and (found[:, :, 0] == 0).all() and found.sum(axis=1).max() <= 1
    follow_up = FollowUp.of(
        site.table["days"].to_numpy(),
        site.table["ending"].map({"lost": 0, "death": 1, "transplant": 2}).to_numpy(),
    )
    observed = [follow_up.incidence_before(times[:100], cause) for cause in (1, 2)]
    np.testing.assert_allclose(found[:600, :, :100].mean(axis=0), observed, atol=0.035)


def test_crossing_hazards_late_entry_and_sampling_weights():
    random = np.random.default_rng(0)
    x, operated = random.normal(size=6000), random.random(6000) < 0.5
    shape, scale = np.where(operated, 0.7, 1.8), 6 * np.exp(-x / 3)
    entry = random.uniform(0, 2, 6000) * (random.random(6000) < 0.5)
    death, loss = scale * random.weibull(shape), entry + random.exponential(9, 6000)
    table = pd.DataFrame(
        {
            "x": x,
            "operated": operated,
            "entered": entry,
            "years": np.minimum(death, loss),
            "died": death < loss,
        }
    )
    # All of the deaths, and a third of the others.
    sampled = table.assign(w=np.where(table["died"], 1, 3))[
        (death > entry) & (table["died"] | (table.index % 3 == 0))
    ]
    model = pg.fit(
        sampled, "died", time="years", entry="entered", weight="w", allow="w", baselines="cox", **SMALL
    )
    times = np.array([1, 2, 4, 8])
    found = model.predict(table, horizon=times).filter(like="risk_").to_numpy()
    assert np.abs(found + np.expm1(-((times / scale[:, None]) ** shape[:, None]))).mean() < 0.02
    gaps = found[operated].mean(axis=0) - found[~operated].mean(axis=0)
    assert gaps[0] > 0.15 and gaps[-1] < -0.03
    assert model.manifest.differences["cox"]["integrated_brier"].high < 0
    assert not model.manifest.calibration["p_1"]["intercept"].side_of(0)


def test_what_predicts_only_a_competing_ending_is_not_ranked_as_important():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(800, 2)), columns=["marker", "frailty"])
    times = random.exponential(np.exp([np.ones(800), -0.6 * table["marker"], -1.5 * table["frailty"]]))
    table = table.assign(years=times.min(axis=0), ending=times.argmin(axis=0))
    model = pg.fit(table, "ending", time="years", event=1, censored=0, baselines="none", **SMALL)
    importance = model.manifest.importance
    assert importance["marker"].estimate > 5 * abs(importance["frailty"].estimate)


def test_whole_years_give_kaplan_meiers_risks():
    table = simulate_years(1500, 1, drift=0, seed=0).table
    table["days"] = np.ceil(table["days"] / 365)
    found = pg.fit(
        table, "died", time="days", horizon=3, baselines="none", features="smoker", **SMALL
    ).predict(table, horizon=[2, 3, 4])
    observed = FollowUp.of(table["days"].to_numpy(), table["died"].to_numpy()).incidence_before(
        np.array([2, 3, 4])
    )
    np.testing.assert_allclose(found.filter(like="risk_").mean(), observed, atol=0.012)


def test_the_command_offline_and_through_a_server(site):
    written = []
    for where in (["--store", site.folder], ["--server", site.server.address]):
        out = site.folder / "risks.csv"
        command = [
            "predict",
            site.folder / "t.csv",
            "--model",
            "m",
            "--horizon",
            "365,90.50,1e3",
            "--out",
            out,
            *where,
        ]
        assert QUESTION in CliRunner().invoke(app, [*map(str, command)], catch_exceptions=False).stdout
        written.append(pd.read_csv(out))
    risks = ["risk_365", "risk_90.50", "risk_1e3"]
    assert list(written[0]) == [
        "p_0",
        "p_1",
        "spread",
        "low",
        "high",
        *risks,
        *(f"{name}_transplant" for name in risks),
        *(name.replace("risk", end) for end in ("low", "high") for name in risks),
    ]
    np.testing.assert_allclose(written[0][["low_365", "high_365"]], written[0][["low", "high"]])
    assert written[0]["risk_1e3"].between(written[0]["low_1e3"], written[0]["high_1e3"], "neither").all()
    assert (written[0]["p_1"] == written[0]["risk_365"]).all()
    pd.testing.assert_frame_equal(*written, atol=1e-6)
    assert QUESTION in CliRunner().invoke(app, ["models", "show", "m", "--store", str(site.folder)]).stdout


def test_every_call_gives_the_whole_curve(site, patient):
    expected, curve = site.model.predict(patient, horizon="all"), site.model.manifest.curve
    assert expected.shape == (1, 5 + 2 * curve.intervals)
    (streamed,) = site.client.predict_stream("m", [patient], horizon="all")
    for found in (
        streamed,
        *(site.client.predict("m", rows, horizon="all") for rows in (patient, [patient] * 2)),
    ):
        pd.testing.assert_frame_equal(found.to_frame()[:1], expected, atol=1e-6)
        assert found.question == QUESTION
    request = tensors(patient, 2, raw=False)
    request.model_name = "m"
    for name in ("risk_200_transplant", "curve", "p_1"):
        request.outputs.add(name=name)
    with grpc.insecure_channel(site.server.address) as channel:
        infer = channel.unary_unary(
            f"/{INFER}", oip.ModelInferRequest.SerializeToString, oip.ModelInferResponse.FromString
        )
        reply = infer(request)
        request.outputs.add(name="risk_9999")
        assert "beyond follow-up" in refusal(infer, request)[1]
    one, whole, _ = (np.reshape(tensor.contents.fp64_contents, tensor.shape) for tensor in reply.outputs)
    np.testing.assert_allclose(whole[1].ravel(), expected.filter(like="risk_").iloc[0], atol=1e-6)
    assert one[0] == pytest.approx(
        site.model.predict(patient, horizon=200)["risk_200_transplant"][0], abs=1e-6
    )
    assert reply.parameters["question"].string_param == QUESTION


def test_a_server_says_what_the_risk_is_of(site):
    described = site.client.describe("m")
    assert (described.question, described.event, described.follow_up.horizon) == (QUESTION, ("death",), 365)
    assert described.follow_up.curve_times == site.model.manifest.curve.times
    assert site.client.models()[0].question == QUESTION
    assert {"model": "m", "question": QUESTION} in [sample.labels for sample in scrape(site.server)]


@pytest.mark.parametrize(
    ("horizon", "words"),
    [
        (5000, "5000 is beyond follow-up"),
        (-1, "from 0 up"),
        ("soon", "from 0 up"),
        (range(999), "at most 200"),
    ],
)
def test_a_bad_horizon_is_refused_everywhere(site, patient, horizon, words):
    for ask in (
        lambda: site.model.predict(patient, horizon=horizon),
        lambda: site.model.whatif(horizon=horizon),
        lambda: site.client.predict("m", patient, horizon=horizon),
    ):
        with pytest.raises((pg.InputError, InvalidInputError), match=words):
            ask()


def test_the_onnx_file_keeps_its_outputs_and_adds_the_curve(site):
    outputs = onnx_session((site.folder / "m/1/model.onnx").read_bytes()).get_outputs()
    intervals = site.model.manifest.curve.intervals
    assert {output.name: output.shape[1] for output in outputs} == {
        "outputs": 3,
        "intervals": 2,
        "incidence": 2 * intervals,
    }


def test_what_if_at_any_horizon(site, patient):
    times = [30, 200, 365, 1000, 1400]
    names = [f"risk_{time}" for time in times]
    answer = site.model.whatif(patient=patient, do={"smoker": False}, horizon=times)
    own = site.model.predict(patient, horizon=times).loc[0, names]
    assert [answer.baseline[name].estimate for name in names] == pytest.approx(own.tolist(), abs=1e-6)
    assert (np.diff([answer.outputs[name].estimate for name in names]) >= 0).all()
    assert dict(answer.difference["risk_365"]) == pytest.approx(dict(answer.difference["p_1"]))
    assert answer.difference["risk_200"].high < 0 and answer.question == QUESTION
    served = site.client.whatif("m", Question(patient=patient, do={"smoker": False}, horizon=times))
    assert served.difference == answer.difference

    smokers = site.table[site.table["smoker"]]
    follow_up = FollowUp.of(
        smokers["days"].to_numpy(), smokers["ending"].map({"lost": 0, "death": 1, "transplant": 2}).to_numpy()
    )
    found = site.model.whatif(given={"smoker": True}, horizon=times).outputs
    assert [found[name].estimate for name in names] == pytest.approx(
        follow_up.incidence_before(np.array(times)), abs=0.04
    )
    with pytest.raises(pg.InputError, match="a question about the outcome"):
        site.model.whatif(target="age", horizon=100)


def test_results_at_each_horizon_beside_cox(site):
    manifest = site.model.manifest
    assert list(manifest.baselines) == ["cox", "linear", "boosting"] and list(manifest.horizons) == [
        "365",
        "730",
    ]
    assert manifest.horizons["365"].metrics["auc"] == manifest.metrics["auc"]
    assert {"c_index", "integrated_brier"} <= manifest.metrics.keys() & manifest.baselines["cox"].keys()
    for words in (
        "Hazard ratios of the Cox baseline",
        "ending = transplant",
        "Risk over time",
        "Calibration at 730",
    ):
        assert words in site.model.report.html
    # Followed for too short a time to test the second horizon.
    others = make_followed(500, seed=1)
    others.loc[others["days"] > 500, ["days", "ending"]] = 500, "lost"
    found = site.model.validate(others)
    assert (
        list(found.horizons) == ["365"]
        and abs(found.metrics["c_index"].estimate - manifest.metrics["c_index"].estimate) < 0.07
    )


def test_a_recalibrated_curve_follows_new_hazards(site):
    from prognograph_core.scoring.runner import Runner
    from prognograph_trainer.cohort.as_trained import validation_cohort
    from prognograph_trainer.retraining.recalibration import Recalibration

    faster = make_followed(1500, seed=2).eval("days = days / 2")
    cohort, manifest = validation_cohort(faster, site.model.manifest, b""), site.model.manifest
    onnx_model = (site.folder / "m/1/model.onnx").read_bytes()
    for _ in range(2):
        outputs = Runner(onnx_model).run(cohort.inputs)
        onnx_model = Recalibration(cohort.outcome, outputs).appended_to(onnx_model, outputs.shape[1])
    after, times = Runner(onnx_model).run(cohort.inputs), np.array([100, 365, 600])
    curves = manifest.curve.at(after[:, 5:], times)
    observed = [cohort.outcome.follow_up.incidence_before(times, cause) for cause in (1, 2)]
    np.testing.assert_allclose(curves.mean(axis=0), observed, atol=0.04)
    np.testing.assert_allclose(curves[:, 0, 1], after[:, 1])
    assert ((after[:, 3] < after[:, 1]) & (after[:, 1] < after[:, 4])).all()


def test_a_released_bundle_with_a_horizon_serves_and_retrains(site, tmp_path, monkeypatch):
    shorten_training(monkeypatch)
    years = pd.read_csv(Path(__file__).with_name("stores") / "simulated_years.csv")
    expected = pd.read_csv(Path(__file__).with_name("stores") / "format-1-horizon" / "expected.csv")
    found = site.client.predict("released", years[:20], horizon=365)
    np.testing.assert_allclose([found["p_1"], found["risk_365"]], [expected["p_1"]] * 2, atol=1e-5)
    with pytest.raises(InvalidInputError, match="train it again"):
        site.client.predict("released", years[:20], horizon=100)
    answer = site.client.whatif("released", Question(horizon=365)).outputs
    assert answer["risk_365"] == answer["p_1"]
    shutil.copytree(site.folder / "released", tmp_path / "m")
    later = simulate_years(300, 6, drift=0.2, seed=1).table.tail(600)
    decision = pg.retrain(tmp_path, "m", [years, later], accept="died")
    assert decision.action == "promoted"
    assert json.loads((tmp_path / "m/2/manifest.json").read_text())["study"]["horizon"] == 365


def test_the_estimator_takes_scikit_survivals_target():
    table = make_followed(400).set_axis(np.arange(400)[::-1])
    X, y = (
        table[PREDICTORS],
        Surv.from_arrays(table["ending"] == "death", table["days"] + np.random.default_rng(0).random(400)),
    )
    model = clone(pg.JointSurvival(folds=3, kappas=[0.5], horizon=365)).fit(X, y)
    assert model.score(X, y) == pytest.approx(
        concordance_index_ipcw(y, y, model.predict(X), model.unique_times_[-1])[0]
    )
    functions, array = (
        model.predict_survival_function(X[:5], return_array) for return_array in (False, True)
    )
    assert functions[2](365) == pytest.approx(1 - model.predict(X)[2]) and model.score(X, y) > 0.7
    np.testing.assert_allclose([function(model.unique_times_) for function in functions], array)
    np.testing.assert_allclose(model.predict_cumulative_hazard_function(X[:5], True), -np.log(array))
    with pytest.raises(pg.InputError, match="beyond follow-up"):
        functions[0](1e6)
    with pytest.raises(pg.InputError, match="first field of y must be the event"):
        model.fit(X, table[["days", "smoker"]])
