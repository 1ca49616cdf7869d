"""Whatever is lost or changed in a store: no wrong answer, an alert, no lost history, and a way back."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from alerts import assert_promtool_passes
from prognograph_core.bundles.decisions import Decision
from prognograph_core.bundles.verdicts import ValidationRecord, Verdict
from prognograph_core.errors import BundleError, InputError, NotFoundError
from prognograph_core.store import Store
from prognograph_server.model_metrics import ModelCollector
from prognograph_server.models import Models

STORES = Path(__file__).with_name("stores")
PATIENT = {"age": 71, "pressure": 150.5, "smoker": True, "ward": "renal"}


def released(name, version="1"):
    return replace(Store(STORES / f"format-1-{name}").read("m", version), fingerprints=b"12345678")


def check_of(data):
    verdict = Verdict(tone="good", headline="Fine", points=())
    return ValidationRecord(data=data, question="died", rows=100, metrics={}, calibration={}, verdict=verdict)


@pytest.fixture
def store(tmp_path):
    """Version 2 of `m` is live, 1 was, and 3 never has been."""
    store = Store(tmp_path / "store")
    for bundle in (released("retrained"), released("mechanisms"), released("retrained", "2")):
        store.publish("m", bundle)
    store.record("m", Decision(action="promoted", reason="it is better", before="1", live="2", data="x"))
    for data in "ab":
        store.record_validation("m", "2", check_of(data))
    store.publish("other", released("plain"))
    return store


@pytest.fixture
def old_store(tmp_path):
    """As release 0.1.0 left it, with no ledger. Version 2 is live, and 1 was."""
    return Store(shutil.copytree(STORES / "format-1-retrained", tmp_path / "old"))


def serving(store):
    models = Models(store, "cpu")
    models.refresh()
    return models


def answer(models, name="m"):
    loaded = models.get(name)
    return loaded.version, loaded.scorer.run(loaded.scorer.schema.encode_row(PATIENT)).tolist()


def raised(models):
    """The series of trouble that are not zero, as Prometheus would name them."""
    return {
        sample.name + "{" + ",".join(f'{label}="{value}"' for label, value in sample.labels.items()) + "}"
        for family in ModelCollector(models).collect()
        for sample in family.samples
        if sample.value and sample.name in ("prognograph_store_damaged", "prognograph_model_load_failing")
    }


def damage(path, kind, random):
    if kind == "missing":
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    elif path.is_dir():
        entries = sorted(entry for entry in path.iterdir() if entry.name not in (".lock", "other"))
        if kind == "edited":
            entries[random.integers(len(entries))].rename(path / "renamed")
        for entry in {"empty": entries, "cut off": entries[len(entries) // 2 :], "edited": []}[kind]:
            damage(entry, "missing", random)
    else:
        content = bytearray(path.read_bytes())
        if kind == "edited":  # one digit for another, so that JSON stays JSON
            place = random.choice([place for place, byte in enumerate(content) if byte in b"12345678"])
            content[place] += 1
        else:
            del content[0 if kind == "empty" else random.integers(1, len(content)) :]
        path.write_bytes(content)


def repair(store, export):
    """As docs/store.md says."""
    damaged = {found.path for found in store.verify("m")}
    sound = [version for version in "21" if store.root / "m" / version not in damaged]
    version = sound[0] if sound else store.import_version("m", export)
    store.promote("m", version)
    return version


def assert_alerts_fire(states, folder):
    tests = [
        {
            "interval": "1m",
            "input_series": [
                {"series": series, "values": "1x5"} for series in [*state, 'up{job="prognograph"}']
            ],
            "promql_expr_test": [
                {
                    "expr": 'group(ALERTS{alertstate="firing"})',
                    "eval_time": "3m",
                    "exp_samples": [{"value": 1}],
                }
            ],
        }
        for state in states
    ]
    assert_promtool_passes(tests, folder)


def test_each_file_and_folder_damaged_in_turn(store, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # it would take most of the time, and no power is cut
    random, states = np.random.default_rng(0), set()
    whole = shutil.copytree(store.root, tmp_path / "whole")
    store.export_version("m", "2", export := tmp_path / "m.tar")
    running, history, check = serving(store), store.history("m"), store.last_validation("m", "2")
    right, others = answer(running), answer(running, "other")
    records = {file: file.read_bytes() for file in (store.root / "m").glob("[dv]*/**/*.json")}
    paths = [store.root / "m", *sorted((store.root / "m").rglob("[!.]*")), store.root / ".ledgers/m.json"]
    assert len(paths) == 30 and len(records) == 4
    for path, kind in [(path, kind) for path in paths for kind in ("missing", "empty", "cut off", "edited")]:
        case = f"{path.relative_to(store.root)} {kind}"
        running.refresh()
        assert not raised(running), case
        damage(path, kind, random)

        running.refresh()
        assert (answer(running), answer(running, "other")) == (right, others), case
        # Only the restarted server's own model is loaded again, to save time.
        restarted = Models(store, "cpu")
        restarted.live = {"other": running.live["other"]}
        restarted.refresh()
        is_unloadable = store.root / "m/2" in [found.path for found in store.verify("m")]
        assert ("m" in restarted.failing) == is_unloadable and not running.failing, case
        assert "m" not in restarted.live if is_unloadable else answer(restarted) == right, case
        for state in map(raised, (running, restarted)):
            assert state and all('model="m"' in series for series in state), case
            states.add(frozenset(state))
        assert (store.history("m"), store.last_validation("m", "2")) == (history, check), case

        version = repair(store, export)
        assert not store.verify("m") and store.live_version("m") == version, case
        assert store.history("m")[:2] == history and store.history("m")[2].action == "repaired", case
        assert {file: file.read_bytes() for file in records} == records, case
        if version == "2":
            running.refresh()
            assert not raised(running), case
            if "1" not in store.pointer("m").written_off:
                assert store.rollback("m") == "1", case
        assert store.publish("m", store.read("m")) == ("5" if version == "4" else "4"), case

        shutil.rmtree(store.root)
        shutil.copytree(whole, store.root)
    assert_alerts_fire(states, tmp_path)


@pytest.mark.parametrize("kind", ["missing", "empty", "cut off", "edited"])
def test_the_folder_of_ledgers_is_rebuilt(store, kind):
    history = store.history("m")
    damage(store.root / ".ledgers", kind, np.random.default_rng(0))
    models = serving(store)
    assert raised(models) and set(models.live) == {"m", "other"} and not models.failing
    for name in ("m", "other"):
        store.promote(name, store.live_version(name))
    models.refresh()
    assert not raised(models) and store.history("m")[:2] == history and store.rollback("m") == "1"


@pytest.mark.parametrize("file", ["m/live.json", ".ledgers/m.json", "m"])
def test_an_older_copy_undoes_nothing(store, tmp_path, file):
    older = shutil.copytree(store.root, tmp_path / "older")
    store.rollback("m")
    store.publish("m", released("plain"))
    history = store.history("m")
    damage(store.root / file, "missing", None)
    (older / file).rename(store.root / file)
    assert store.verify("m") and answer(serving(store))[0] == "1"
    assert store.publish("m", released("plain")) == "5"
    store.promote("m", "1")
    assert not store.verify("m") and store.history("m")[:3] == history


@pytest.mark.parametrize("source", ["m/1", "other/1"])
def test_a_version_copied_over_another_is_refused(store, source):
    models = serving(store)
    right = answer(models)
    shutil.rmtree(store.root / "m/2")
    shutil.copytree(store.root / source, store.root / "m/2")
    with pytest.raises(BundleError, match="not the one stored under that number"):
        store.read("m")
    models.refresh()
    assert answer(models) == right and raised(models)


@pytest.mark.parametrize(("file", "own"), [("{}/live.json", "live"), (".ledgers/{}.json", "ledger")])
def test_another_models_record_is_not_believed(store, file, own):
    for _ in range(9):
        store.promote("other", "1")
    shutil.copy(store.root / file.format("other"), store.root / file.format("m"))
    assert store.live_version("m") == "2" and [found.part for found in store.verify("m")] == [own]


def edit(path, change):
    fields = json.loads(path.read_text())
    change(fields)
    path.write_text(json.dumps(fields))


@pytest.mark.parametrize("kept", [None, ("version", "earlier", "decisions")])
def test_an_edited_pointer_promotes_nothing(store, kept):
    path = store.root / "m/live.json"
    fields = json.loads(path.read_text()) | {"version": "3"}
    path.write_text(json.dumps({name: fields[name] for name in kept or fields}))
    models = serving(store)
    assert answer(models)[0] == "2" and raised(models) == {'prognograph_store_damaged{model="m",part="live"}'}


def swap_predictors(manifest):
    predictors = manifest["schema"]["predictors"]
    predictors[0], predictors[1] = predictors[1], predictors[0]


def test_swapped_predictors_are_refused_in_either_format(store, old_store):
    for own in (store, old_store):
        edit(own.root / "m/2/manifest.json", swap_predictors)
        with pytest.raises(BundleError, match=r"manifest\.json"):
            own.read("m")


@pytest.mark.parametrize("drops_checksum", [False, True])
def test_an_edited_manifest_cannot_pass_for_an_old_one(trained, tmp_path, drops_checksum):
    def change(manifest):
        manifest["format_version"] = 1
        manifest["schema"]["outcome"]["levels"].reverse()
        if drops_checksum:
            del manifest["checksums"]["manifest.json"]

    first, second = Store(tmp_path / "first"), Store(tmp_path / "second")
    folder = first.path("m", first.publish("m", trained["default-died"].bundle))
    edit(shutil.copytree(folder, second.root / "m/1") / "manifest.json", change)  # where it has no seal
    with pytest.raises(BundleError, match=r"manifest\.json does not match its checksum"):
        second.read("m", "1")


def test_an_old_manifest_is_guarded_once_it_is_in_memory_or_sealed(old_store):
    models, path = serving(old_store), old_store.root / "m/2/manifest.json"
    right, original = answer(models), path.read_bytes()
    edit(path, lambda manifest: manifest["schema"]["predictors"][3]["levels"].reverse())
    models.refresh()
    assert answer(models) == right and raised(models)
    edited = path.read_bytes()
    path.write_bytes(original)
    old_store.promote("m", "2")
    assert len(old_store.history("m")) == 2 and not old_store.verify("m")
    path.write_bytes(edited)
    with pytest.raises(BundleError):
        old_store.read("m")


@pytest.mark.parametrize(
    "content", [None, "", '{"version":"2","ear', '{"version":"1","decisions":2}', '{"version":"2"}']
)
def test_with_no_ledger_a_bad_pointer_waits_for_a_person(old_store, content):
    store, running, history = old_store, serving(old_store), old_store.history("m")
    pointer = store.root / "m/live.json"
    pointer.unlink() if content is None else pointer.write_text(content)
    for _ in ("before training", "after it"):
        running.refresh()
        assert answer(running)[0] == "2" and raised(running) and "m" in serving(store).failing
        with pytest.raises(BundleError, match="models promote"):
            store.read("m")
        store.publish("m", released("plain"))
    store.promote("m", "2")
    assert store.versions("m") == ["1", "2", "3", "4"] and not store.verify("m")
    assert store.history("m")[:2] == history and store.rollback("m") == "1"


def test_a_decision_that_the_old_release_never_carried_out_is_kept(old_store):
    """It was killed between writing the decision and the pointer."""
    orphan = Decision(action="promoted", reason="killed", before="2", live="1")
    (old_store.root / "m/decisions/3.json").write_text(orphan.model_dump_json())
    assert old_store.live_version("m") == "2" and old_store.verify("m")
    old_store.promote("m", "2")
    assert [past.action for past in old_store.history("m")[2:]] == ["promoted", "repaired"]
    assert old_store.history("m")[2] == orphan and old_store.rollback("m") == "1"


@pytest.mark.parametrize("kind", ["missing", "cut off"])
def test_a_decision_with_no_copy_leaves_a_gap_and_fails_no_load(old_store, kind):
    damage(old_store.root / "m/decisions/2.json", kind, np.random.default_rng(0))
    assert raised(serving(old_store)) == {'prognograph_store_damaged{model="m",part="decisions"}'}
    with pytest.raises(BundleError, match="is lost"):
        old_store.history("m")
    old_store.promote("m", "2")
    assert sorted(file.name for file in (old_store.root / "m/decisions").iterdir()) == ["1.json", "3.json"]
    assert "decisions" in old_store.history("m")[-1].reason and not old_store.verify("m")


def test_a_deleted_versions_number_is_not_given_again_and_rollback_passes_it(store, old_store):
    for path in ("m/2", "m/fingerprints/2", "m/live.json"):
        damage(old_store.root / path, "missing", None)
    assert old_store.publish("m", released("plain")) == "3"

    store.promote("m", "3")
    shutil.rmtree(store.root / "m/2")
    with pytest.raises(NotFoundError, match="no version '2'"):
        store.rollback("m")
    store.promote("m", "3")
    assert store.rollback("m") == "1"


def test_a_damaged_record_is_kept_aside_and_its_number_is_not_given_again(store):
    (store.root / "m/validations/2/2.json").write_text("scribble")
    assert store.record_validation("m", "2", check_of("c"))
    kept = [json.loads((store.root / f"m/validations/2/{n}.json").read_text())["data"] for n in (1, 2, 3)]
    assert kept == ["a", "b", "c"]
    assert [file.read_text() for file in (store.root / "m/damaged").iterdir()] == ["scribble"]


def test_damaged_fingerprints_are_never_used(store):
    (store.root / "m/fingerprints/2").write_bytes(b"1234")
    with pytest.raises(BundleError, match="models promote"):
        store.fingerprints("m", "2")
    store.promote("m", "2")
    assert store.fingerprints("m", "2") == b""


def test_a_retired_model_comes_back_only_by_promotion(store):
    models = serving(store)
    store.retire("m")
    store.publish("m", released("plain"))
    for change in (store.rollback, store.read, store.retraining):
        with pytest.raises(InputError, match="is retired"):
            change("m")
    models.refresh()
    assert set(models.live) == {"other"} and not raised(models)
    store.promote("m", "2")
    models.refresh()
    assert answer(models)[0] == "2"
