"""Stores that released versions wrote must go on opening. Never regenerate those in `stores/`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prognograph as pg
from prognograph_core.errors import InputError
from prognograph_core.store import Store
from prognograph_core.tables import read_table
from prognograph_core.whatif.questions import Answer
from prognograph_trainer.retraining.intake import digest_of

STORES = Path(__file__).with_name("stores")
PATIENTS = STORES / "simulated_patients.csv"


@pytest.fixture(params=["format-1-plain", "format-1-retrained", "format-1-mechanisms"])
def store(request, tmp_path):
    return Store(shutil.copytree(STORES / request.param, tmp_path / "store"))


def test_it_opens_and_predicts_as_it_did(store):
    bundle, patients = store.read("m"), pd.read_csv(PATIENTS)
    assert bundle.manifest.format_version == 1 and bundle.manifest.metrics["auc"].estimate > 0.7
    assert "age" in bundle.graph.related("parents", "died")
    found = pg.load(store.root, "m").predict(patients[:20])
    np.testing.assert_allclose(found, pd.read_csv(store.root / "expected.csv"), atol=1e-5)


@pytest.mark.parametrize(("name", "table"), [("number", "patients"), ("horizon", "years")])
def test_a_numeric_outcome_and_a_horizon_predict_as_they_did(name, table):
    store, patients = Store(STORES / f"format-1-{name}"), pd.read_csv(STORES / f"simulated_{table}.csv")
    found = pg.load(store.root, "m").predict(patients[:20])
    np.testing.assert_allclose(found, pd.read_csv(store.root / "expected.csv"), rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize(("name", "output"), [("mechanisms", "p_1"), ("horizon", "p_1"), ("number", "mean")])
def test_its_mechanisms_answer_as_they_did(name, output):
    store = Store(STORES / f"format-1-{name}")
    expected = Answer.model_validate_json((store.root / "expected_whatif.json").read_text())
    found = pg.load(store.root, "m").whatif(do={"age": 80})
    assert dict(found.difference[output]) == pytest.approx(dict(expected.difference[output]), abs=0.02)


def test_a_recalibrated_version_keeps_its_report_and_its_record():
    store = Store(STORES / "format-1-retrained")
    assert store.read("m").manifest.recalibrates == "1" and "<h2>Cohort</h2>" in store.read("m").report
    assert [decision.live for decision in store.history("m")] == ["1", "2"]


def test_a_store_with_no_fingerprints_can_be_retrained_and_rolled_back(tmp_path):
    store = Store(shutil.copytree(STORES / "format-1-plain", tmp_path / "store"))
    pd.read_csv(PATIENTS)[::-1].to_csv(tmp_path / "reversed.csv", index=False)
    with pytest.raises(InputError, match="do not start with exactly its cohort"):
        pg.retrain(store.root, "m", [tmp_path / "reversed.csv"])
    decision = pg.retrain(store.root, "m", [PATIENTS], accept="died")
    assert (decision.action, decision.evidence.old_rows, decision.evidence.new_rows) == ("promoted", 200, 200)
    assert store.rollback("m") == "1"


def test_fingerprints_are_computed_as_they_were(tmp_path):
    store = Store(shutil.copytree(STORES / "format-1-retrained", tmp_path / "store"))
    pd.read_csv(PATIENTS).assign(ward_round=1).to_csv(tmp_path / "again.csv", index=False)
    assert pg.retrain(store.root, "m", [tmp_path / "again.csv"]).evidence.old_rows == 400


def test_a_table_has_the_digest_that_decisions_recorded_for_it(tmp_path):
    """Or data that were decided on, and rolled back, would be promoted again."""
    (tmp_path / "t.csv").write_text("age,dose,drug\n61,1.50,NA\n70,, aspirin\n1e2,?,\n")
    digest = digest_of({"t": read_table(tmp_path / "t.csv")}, ())
    assert digest == "sha256:37d84b82fc8bab5085de998eca3510a25247954674725f6ced64385ce4f6a1fb"
