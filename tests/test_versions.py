"""A server follows its store: promotions, bad bundles, pinned versions and shadows."""

import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import prognograph as pg
from calls import MODEL, scrape, total, wait_until
from patients import make_patients, run
from prognograph_client import ModelNotFoundError, PrognographError


def test_it_follows_promotions_and_outlives_a_bad_version(start, patient):
    server = start()
    server.process.send_signal(signal.SIGSTOP)
    server.store.promote(MODEL, "2")
    (server.store.path(MODEL, "2") / "model.onnx").write_bytes(b"half")
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: total(scrape(server), "prognograph_model_load_failing", model=MODEL))
    assert server.client.predict(MODEL, patient).version == "1"
    with pytest.raises(
        PrognographError, match=r"^FAILED_PRECONDITION: version '2' of 'default-died' cannot be loaded$"
    ):
        server.client.predict(MODEL, patient, version="2")
    server.store.promote(MODEL, "3")
    wait_until(lambda: server.client.predict(MODEL, patient).version == "3")
    samples = scrape(server)
    assert (
        total(samples, "prognograph_model_info", version="3")
        == total(samples, "prognograph_model_load_failures_total")
        == 1
    )
    wait_until(lambda: not total(scrape(server), "prognograph_store_damaged"))
    assert [json.loads(line)["message"] for line in server.log.read_text().splitlines()] == [
        "loaded a model",
        "cannot load a model",
        "the store is damaged",
        "loaded a model",
    ]


def test_it_notices_a_store_rebuilt_under_it(start, trained):
    server = start()
    shutil.rmtree(server.store.root)
    server.store.publish(MODEL, trained["default-stay"].bundle)
    wait_until(lambda: total(scrape(server), "prognograph_outcome_scale"))
    assert server.client.describe(MODEL).schema.outcome.name == "stay"


def test_it_serves_on_and_says_so_while_its_store_stalls_or_is_gone_and_stops_once_retired(start, patient):
    server = start("--refresh-time", 0.05)
    root, expected = server.store.root, server.client.predict(MODEL, patient)["p_1"][0]
    pointer = root / MODEL / "live.json"
    os.mkfifo(pipe := root / "pipe")  # reading it hangs until something is written
    os.link(pipe, root / "draft")
    (root / "draft").replace(pointer)
    try:
        wait_until(lambda: total(scrape(server), "prognograph_store_look_age_seconds") > 0.5)
        assert server.client.predict(MODEL, patient)["p_1"][0] == expected
    finally:
        pointer.unlink()
        os.close(os.open(pipe, os.O_RDWR))
    wait_until(lambda: total(scrape(server), "prognograph_store_look_age_seconds") < 0.5)

    root.rename(away := root.with_name("away"))
    wait_until(lambda: total(scrape(server), "prognograph_store_damaged", model=MODEL, part="folder"))
    assert server.client.predict(MODEL, patient)["p_1"][0] == expected
    away.rename(root)
    server.client.predict(MODEL, patient, version="2")
    server.store.retire(MODEL)
    shutil.rmtree(root / MODEL)
    wait_until(lambda: not server.client.models() and not total(scrape(server), "prognograph_store_damaged"))
    for version in ("", "2"):
        with pytest.raises(ModelNotFoundError):
            server.client.predict(MODEL, patient, version=version)


def test_a_pinned_version_answers_and_no_name_leaves_the_store(start):
    server, table = start(), make_patients(5)
    pinned = server.client.predict(MODEL, table, version="2")
    assert (pinned.version, server.client.describe(MODEL, version="2").version) == ("2", "2")
    np.testing.assert_allclose(
        pinned.values, pg.load(server.store.root, MODEL, "2").predictions(table).values, atol=1e-6
    )
    for model, version in [
        (MODEL, "4"),
        (MODEL, "../default-died/2"),
        (MODEL, "9" * 5000),
        (MODEL, "2\0"),
        ("..", "1"),
    ]:
        with pytest.raises(ModelNotFoundError) as raised:
            server.client.predict(model, table, version=version)
        assert str(server.store.root) not in str(raised.value)


def test_a_hundred_promotions_under_load_fail_no_call_and_keep_memory_flat(start, patient):
    server, done, memory = start("--refresh-time", 0.02), threading.Event(), []
    expected = {v: server.client.predict(MODEL, patient, version=v)["p_1"][0] for v in "12"}

    def ask():
        calls = 0
        while not done.wait(0.002):
            answer, calls = server.client.predict(MODEL, patient), calls + 1
            assert answer["p_1"][0] == expected[answer.version]
        return calls

    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(ask) for _ in range(3)]
        try:
            for version in "21" * 50:
                server.store.promote(MODEL, version)
                wait_until(lambda version=version: server.client.models()[0].version == version)
                memory.append(psutil.Process(server.process.pid).memory_info().rss)
        finally:
            done.set()
    assert min(caller.result() for caller in callers) > 100
    assert max(memory[80:]) - max(memory[:20]) < 5e6


def test_a_shadow_is_measured_and_never_answers(start, trained):
    server, everyone = start("--refresh-time", 0.05), make_patients(20)
    table, last = everyone[:19], everyone[19:]
    run("models", "shadow", MODEL, 2, "--store", server.store.root)
    wait_until(lambda: total(scrape(server), "prognograph_shadow_info", version="2"))
    live = server.client.predict(MODEL, table)
    assert server.client.predict(MODEL, last.iloc[0]).version == live.version == "1"
    wait_until(lambda: total(scrape(server), "prognograph_shadow_difference_count") == 20)
    first, second = (pg.load(server.store.root, MODEL, v).predictions(everyone)["p_1"] for v in "12")
    assert total(scrape(server), "prognograph_shadow_difference_sum") == pytest.approx(
        np.abs(first - second).sum(), abs=1e-4
    )

    server.store.set_shadow(MODEL, other := server.store.publish(MODEL, trained["default-stay"].bundle))
    wait_until(lambda: total(scrape(server), "prognograph_shadow_info", version=other))
    server.client.predict(MODEL, table)
    wait_until(lambda: total(scrape(server), "prognograph_shadow_errors_total") == 1)
    server.store.promote(MODEL, other)
    wait_until(lambda: not total(scrape(server), "prognograph_shadow_info"))


def test_drift_and_risk_are_watched_but_no_single_patient_is_shown(start):
    server, table = start(), make_patients(3000, seed=6)
    server.client.predict(MODEL, table[:5])
    assert not [sample for sample in scrape(server) if "input" in sample.labels]
    assert not any(
        sample.value for sample in scrape(server) if sample.name.startswith("prognograph_prediction")
    )
    table = table.assign(pressure=table["pressure"] + 25, noise=np.nan)
    risks = [server.client.predict(MODEL, table[first : first + 300])["p_1"] for first in range(0, 3000, 300)]
    samples = scrape(server)
    drift = {s.labels["input"]: s.value for s in samples if s.name == "prognograph_input_drift"}
    assert {name for name, index in drift.items() if index > 0.1} == {"pressure", "noise"}
    missing = [
        total(samples, "prognograph_input_missing_ratio", input=name) for name in ("noise", "marker", "age")
    ]
    assert missing == pytest.approx([1, 0.2, 0], abs=0.05)
    assert total(samples, "prognograph_prediction_count") == 3005
    assert total(samples, "prognograph_prediction_bucket", le="0.2") == pytest.approx(
        np.sum(np.ravel(risks) <= 0.2), abs=5
    )
