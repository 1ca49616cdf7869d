"""kill -9 at any moment leaves the store whole and the live model serving."""

import shutil
import signal
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import victims
from killed_writer import publish_promote_and_roll_back
from patients import FORK, serving
from prognograph_client import Client
from prognograph_core.store import Store
from prognograph_trainer.simulate import simulate_years

TRAIN = "--name m --outcome died --ignore days --folds 3 --kappa 0.5 --baselines none"


def assert_whole(store):
    for version in store.versions("m"):
        assert store.read("m", version).report and store.fingerprints("m", version)
    assert store.history("m")[-1].live == store.live_version("m")
    assert not store.verify("m")


def started(*arguments):
    """The command in a fork of a process that has made the imports already."""
    process = FORK.Process(target=victims.command, args=([*map(str, arguments)],))
    process.start()
    return process


@pytest.fixture
def site(tmp_path):
    table, store = simulate_years(300, 2, 1.0, seed=0).table, Store(tmp_path / "store")
    table[:300].to_csv(tmp_path / "first.csv", index=False)
    first = started("train", tmp_path / "first.csv", *TRAIN.split(), "--store", store.root)
    first.join()
    assert first.exitcode == 0
    return store, table


def test_fifty_kills_at_random_moments(site, tmp_path):
    (store, table), random = site, np.random.default_rng(0)

    def command(kind, number):
        if kind == "train":
            return "train", tmp_path / "first.csv", *TRAIN.split(), "--seed", number
        if kind == "promote":
            return "models", "promote", "m", random.choice(store.versions("m"))
        # Data that are not yet decided on.
        table.assign(visit=number).to_csv(tmp_path / "all.csv", index=False)
        store.promote("m", "1")
        return "retrain", "m", tmp_path / "all.csv", "--accept", "died"

    def seconds_of(kind):
        began, process = time.monotonic(), started(*command(kind, 1000), "--store", store.root)
        process.join()
        assert process.exitcode == 0
        return time.monotonic() - began

    seconds = {kind: seconds_of(kind) for kind in ("train", "retrain", "promote")}
    killed = dict.fromkeys(seconds, 0)
    with serving(store.root, tmp_path / "log") as server:
        for number in range(200):
            kind = list(seconds)[number % 3]
            process = started(*command(kind, number), "--store", store.root)
            process.join(seconds[kind] * random.random())
            process.kill()
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)
            killed[kind] += process.exitcode == -signal.SIGKILL
            assert_whole(store)
            with Client(server.address) as client:
                assert 0 < client.predict("m", table[:1])["p_1"][0] < 1
            if sum(killed.values()) == 50:
                break
    assert sum(killed.values()) == 50 and min(killed.values()) >= 5
    seconds_of("train")


@pytest.fixture
def released(tmp_path):
    return Store(shutil.copytree(Path(__file__).parent / "stores/format-1-retrained", tmp_path / "store"))


def kills(store, name_of):
    """Random moments seldom fall among the writes, so this tries every one of those."""
    for last in count():
        process = FORK.Process(target=publish_promote_and_roll_back, args=(store, name_of(last), last))
        process.start()
        process.join()
        yield name_of(last)
        if process.exitcode != -signal.SIGKILL:
            break
    assert process.exitcode == 0 and last > 20


def test_a_kill_before_each_write_of_a_promotion(released):
    for _ in kills(released, lambda _: "m"):
        assert_whole(released)
    assert "repaired" not in [past.action for past in released.history("m")]


def test_a_kill_before_each_write_of_a_first_version(released):
    for name in kills(released, lambda last: f"new{last}"):
        released.publish(name, released.read("m"))
        assert [past.action for past in released.history(name)] == ["promoted"] and not released.verify(name)
