"""`models verify`, `export` and `import`."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import prognograph as pg
from prognograph_cli.main import app
from prognograph_core.errors import BundleError, InputError, LimitError
from prognograph_core.store import Store
from prognograph_core.store.archive import MAX_ARCHIVE_BYTES

STORES = Path(__file__).with_name("stores")
HOME = Store(STORES / "format-1-retrained")


def models(store, *arguments, code=0):
    done = CliRunner().invoke(app, ["models", *map(str, arguments), "--store", str(store.root)])
    assert done.exit_code == code, (done.output, done.exception)
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


@pytest.fixture
def export(tmp_path):
    HOME.export_version("m", "1", tmp_path / "m.tar")
    return tmp_path / "m.tar"


@pytest.fixture
def site(tmp_path):
    return Store(tmp_path / "site")


def test_a_version_moves_unchanged_without_fingerprints_and_replaces_none(site, export, tmp_path):
    assert models(HOME, "export", "m", "--out", tmp_path / "live.tar", "--json")["version"] == "2"
    assert HOME.fingerprints("m", "2") not in (tmp_path / "live.tar").read_bytes()
    imported = [models(site, "import", "n", file, "--json") for file in (tmp_path / "live.tar", export)]
    assert [(own["version"], own["live"]) for own in imported] == [("1", True), ("2", False)]
    there, here = (
        {file.name: file.read_bytes() for file in folder.iterdir()}
        for folder in (HOME.path("m", "2"), site.path("n", "1"))
    )
    assert here == there and site.fingerprints("n", "1") == b"" and not site.verify("n")
    assert "models promote n 3" in models(site, "import", "n", export)


def test_an_imported_version_is_validated_with_a_note_and_retrained_only_on_its_own_cohort(site, export):
    site.import_version("m", export)
    patients = pd.read_csv(STORES / "simulated_patients.csv")
    found = pg.load(site.root, "m").validate(patients[200:], record=True)
    assert found.recorded and any("recognised" in note for note in found.notes)
    with pytest.raises(InputError, match="no fingerprints"):
        pg.retrain(site.root, "m", patients[200:])
    assert site.live_version("m") == "1" and not site.verify("m")


def repacked(export, change):
    with tarfile.open(export) as archive:
        members = [(member, archive.extractfile(member).read()) for member in archive]
    with tarfile.open(export, "w") as archive:
        for member, content in change(members):
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../outside", tarfile.REGTYPE),
        ("sub/../../model.onnx", tarfile.REGTYPE),
        ("fingerprints", tarfile.REGTYPE),
        ("model.onnx", tarfile.REGTYPE),
        ("mechanisms.onnx", tarfile.REGTYPE),
        ("mechanisms.onnx", tarfile.SYMTYPE),
    ],
)
def test_any_other_member_is_refused(site, export, name, kind):
    member = tarfile.TarInfo(name)
    member.type = kind
    repacked(export, lambda members: [*members, (member, b"")])
    with pytest.raises(BundleError, match=name):
        site.import_version("m", export)
    assert list(export.parent.iterdir()) == [export]


@pytest.mark.parametrize("name", ["manifest.json", "model.onnx", "graph.json", "report.html", "seal"])
def test_a_changed_or_absent_member_is_refused(site, export, name):
    whole = export.read_bytes()
    for change in (
        lambda members: [(m, text.replace(b"1", b"2", 1) if m.name == name else text) for m, text in members],
        lambda members: [(m, text) for m, text in members if m.name != name],
    ):
        export.write_bytes(whole)
        repacked(export, change)
        with pytest.raises(BundleError):
            site.import_version("m", export)
    assert not site.names()


def test_a_file_that_is_cut_off_or_too_large_is_refused(site, export):
    whole = export.read_bytes()
    for size in range(0, whole.index(b"seal\0"), 1777):
        export.write_bytes(whole[:size])
        with pytest.raises(BundleError):
            site.import_version("m", export)
    with export.open("wb") as file:
        file.truncate(MAX_ARCHIVE_BYTES + 1)
    with pytest.raises(LimitError):
        site.import_version("m", export)


def test_one_damaged_model_is_named_and_hides_no_other(site, export):
    shutil.copytree(HOME.root, site.root)
    site.import_version("n", export)
    assert models(site, "verify") == "m is whole.\nn is whole.\n"
    (site.root / "m/live.json").write_text("")
    assert [(own["name"], own["live"]) for own in models(site, "list", "--json")["models"]] == [
        ("m", None),
        ("n", "1"),
    ]
    assert models(site, "verify", "--json", code=3)["models"] == [
        {
            "name": "m",
            "damage": [{"part": "live", "path": str(site.root / "m/live.json"), "problem": "is damaged"}],
        },
        {"name": "n", "damage": []},
    ]
    assert "models promote m VERSION" in models(site, "verify", "m", code=3)
    assert len(models(site, "history", "m", "--json")["decisions"]) == 2
    models(site, "promote", "m", 2)
    models(site, "retire", "n")
    assert "retired" in models(site, "list") and "m is whole" in models(site, "verify")
