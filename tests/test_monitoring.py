"""The alerts and the dashboard, and metrics that show no one patient."""

import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

import prognograph as pg
from alerts import assert_promtool_passes
from calls import MODEL, wait_until
from patients import PREDICTORS, make_patients
from prognograph_core.bundles.decisions import Decision
from prognograph_core.columns.frames import frame_values
from prognograph_core.store import Store
from prognograph_server.model_metrics import ModelCollector
from prognograph_server.models import Models
from prognograph_server.shadow import Shadow
from prognograph_server.tally import Tally
from tools import tool

DEPLOY = Path(__file__).parent.parent / "deploy"


def test_every_alert_fires_and_is_quiet():
    subprocess.run([tool("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml"], check=True)
    subprocess.run([tool("promtool"), "test", "rules", DEPLOY / "prometheus/alerts_test.yml"], check=True)
    alerts, tests = ((DEPLOY / "prometheus" / name).read_text() for name in ("alerts.yml", "alerts_test.yml"))
    assert re.findall(r"alert: Prognograph(\w+)", alerts) == re.findall(r"name: (\w+) fires", tests)


def test_a_real_prometheus_has_data_for_every_panel_and_fires_after_a_bad_validation(
    start, trained, tmp_path
):
    server, table = start("--refresh-time", 0.1), make_patients(100).assign(ward="maternity")
    server.store.publish("stay", trained["default-stay"].bundle)
    server.store.set_shadow(MODEL, "2")
    server.store.record(MODEL, Decision(action="kept", reason="a test", before="1", live="1", data="x"))
    settings = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    model, labelled = pg.load(server.store.root, MODEL), make_patients(600, seed=1)
    model.validate(labelled, record=True)
    settings["global"] = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    settings["rule_files"] = [str(DEPLOY / "prometheus/alerts.yml")]
    settings["scrape_configs"][0]["static_configs"] = [{"targets": [server.metrics_url.split("/")[2]]}]
    (tmp_path / "prometheus.yml").write_text(yaml.dump(settings))
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"

    panels = json.loads((DEPLOY / "grafana/dashboards/prognograph.json").read_text())["panels"]
    queries = {target["expr"] for panel in panels for target in panel["targets"]}
    queries |= set(
        re.findall(r"\b(?:prognograph|process)_\w+", (DEPLOY / "prometheus/alerts.yml").read_text())
    )

    def series_of(query):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with suppress(OSError), urllib.request.urlopen(url) as reply:
            return json.load(reply)["data"]["result"]
        return []

    random = np.random.default_rng(0)

    def all_have_data():
        server.client.predict(MODEL, table.sample(frac=1, random_state=random))  # others for the shadow
        for query in list(queries):
            filled = query.replace("$model", MODEL).replace("$__rate_interval", "1m")
            if any(series["value"][1] != "NaN" for series in series_of(filled)):
                queries.remove(query)
        return not queries

    def firing():
        return [series["metric"]["alertname"] for series in series_of('ALERTS{alertstate="firing"}')]

    line = [
        tool("prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            wait_until(all_have_data, lambda: queries)
            assert not firing()
            model.validate(labelled.assign(died=labelled["died"] | (labelled["age"] > 58)), record=True)
            wait_until(lambda: firing() == ["PrognographCalibrationLost"], firing)
            server.store.promote(MODEL, "3")
            wait_until(lambda: not firing(), firing)
        finally:
            prometheus.kill()


def watching(bundle, folder):
    """A model with a shadow, and a function that answers patients and then gives the models' metrics."""
    store = Store(folder)
    store.publish("m", bundle)
    store.set_shadow("m", store.publish("m", bundle))
    models, shadow = Models(store, "cpu"), Shadow(None)
    models.refresh()
    live = models.get("m")

    def ask(patients):
        table = frame_values(patients[PREDICTORS])
        inputs = live.scorer.schema.encode(table)
        live.monitor.observe(inputs, outputs := live.scorer.run(inputs))
        shadow.offer(live, models.shadows["m"], table, outputs)
        shadow.score_waiting()
        return {
            (sample.name, *sample.labels.values()): sample.value
            for family in ModelCollector(models).collect()
            for sample in family.samples
            if "look_age" not in sample.name
        }

    return ask


@pytest.mark.parametrize("name", ["default-died", "default-stay"])
def test_between_two_scrapes_no_metric_moves_by_one_patient(trained, tmp_path, name):
    ask, patients = watching(trained[name].bundle, tmp_path), make_patients(110, seed=3)
    scrapes = [ask(patients[row : row + 1]) for row in range(110)]
    moved = [row + 1 for row in range(1, 110) if scrapes[row] != scrapes[row - 1]]
    assert moved == [20, 40, 50, 60, 80, 100]
    assert scrapes[18]["prognograph_prediction_sum", "m", "1"] == 0
    assert scrapes[-1]["prognograph_shadow_difference_count", "m"] == 100


def test_a_patient_who_is_asked_about_again_does_not_fill_a_block():
    tally, others = Tally((0.5,)), np.linspace(0.1, 0.2, 19)
    for _ in range(10):
        tally.add(np.full(500, 0.9))
    assert tally.totals == ((0, 0), 0, None)
    tally.add(others)
    assert tally.totals == ((19, 20), pytest.approx(others.sum() + 0.9), pytest.approx(0.1875))
    tally.add(np.repeat(np.linspace(0, 1, 20), 3))
    assert tally.totals.counts == (49, 80)


def test_an_outcome_with_negative_values_fires_its_alert(trained, tmp_path):
    """The profile decides the histogram's edges, and one with a negative edge has no sum."""
    bundle = trained["default-stay"].bundle
    profile = bundle.manifest.profiles["stay"]
    lowered = profile.model_copy(update={"edges": tuple(edge - 10 for edge in profile.edges)})
    manifest = bundle.manifest.model_copy(update={"profiles": bundle.manifest.profiles | {"stay": lowered}})
    ask, patients = watching(replace(bundle, manifest=manifest), tmp_path), make_patients(200)
    before, same = ask(patients), ask(make_patients(200, seed=1))
    after = ask(patients.assign(age=patients["age"] + 15))
    assert not [key for key in after if key[0] == "prognograph_prediction_sum"]

    def case(now, fires):
        means = [scrape["prognograph_prediction_recent_mean", "m"] for scrape in (before, now)]
        rows = before["prognograph_prediction_bucket", "m", "1", "+Inf"]
        series = {
            'prognograph_prediction_recent_mean{model="m"}': "{}x120 {}x90".format(*means),
            'prognograph_outcome_scale{model="m"}': f"{now['prognograph_outcome_scale', 'm']}x210",
            'prognograph_prediction_bucket{model="m",le="+Inf"}': f"0+{rows}x210",
        }
        query = 'count(ALERTS{alertname="PrognographNumbersShifted",alertstate="firing"})'
        expected = [{"value": 1}] if fires else []
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{"expr": query, "eval_time": "190m", "exp_samples": expected}],
        }

    assert_promtool_passes([case(after, True), case(same, False)], tmp_path)
