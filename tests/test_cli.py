import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from patients import COMMAND, make_patients, run, run_json

SMALL = ["--outcome", "died", "--ignore", "grade,stay", "--folds", 3, "--kappa", 0.5]


@pytest.fixture
def file(tmp_path):
    make_patients(150).to_csv(tmp_path / "ward 7.csv", index=False)
    return tmp_path / "ward 7.csv"


def test_train_twice_then_promote_and_roll_back(file, tmp_path):
    store = ["--store", tmp_path / "store"]
    done = run("train", file, "--outcome", "died", "--ignore", "grade, stay", "--json", *store)
    first = json.loads(done.stdout)
    assert (first["name"], first["version"], first["live"]) == ("ward-7", "1", True)
    assert set(first["metrics"]) == {"auc", "log_loss", "brier"}
    assert all(m["low"] < m["estimate"] < m["high"] for m in first["metrics"].values())
    assert list(first["baselines"]) == ["linear", "boosting"]
    manifest = json.loads(Path(first["path"], "manifest.json").read_text())
    assert (manifest["settings"]["folds"], len(manifest["kappa_curve"])) == (10, 5)
    for line in (r"smoker +boolean", r"ward +category", r"marker +number +\d+%", "100%"):
        assert re.search(line, done.stderr)

    assert "models promote ward-7 2" in run("train", file, *SMALL, "--baselines", "none", *store).stdout
    assert run_json("models", "list", *store) == {
        "models": [{"name": "ward-7", "live": "1", "versions": ["1", "2"]}]
    }
    run("models", "promote", "ward-7", 2, *store)
    assert run_json("models", "show", "ward-7", *store)["settings"]["folds"] == 3
    assert run_json("models", "rollback", "ward-7", *store)["live"] == "1"
    assert "cardiac, general, renal" in run("models", "show", "ward-7", *store).stdout


def test_the_paper_preset_and_every_baseline(tmp_path):
    make_patients(45)[["age", "smoker", "stay"]].to_parquet(tmp_path / "t.parquet")
    options = ["--preset", "paper", "--baselines", "all", "--folds", 3, "--kappa", 0.25]
    result = run_json("train", tmp_path / "t.parquet", "--outcome", "stay", *options, "--store", tmp_path)
    assert list(result["metrics"]) == ["mse"]
    assert list(result["baselines"]) == [
        "linear",
        "boosting",
        "mlp",
        "mlp-l2",
        "mlp-l2-validated",
        "castle",
        "causal-gae",
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train", "absent.csv", "--outcome", "died"], "no such file: absent.csv"),
        (["train", "FILE", "--outcome", "death"], "unknown column 'death'"),
        (["train", "FILE", "--outcome", "died", "--name", "a/b"], "cannot name a model"),
        (["train", "FILE", "--outcome", "died", "--kappa", "half"], "--kappa takes numbers"),
        (["predict", "FILE", "--model", "absent", "--out", "o.csv"], "unknown model 'absent'"),
        (["predict", "FILE", "--model", "default-died", "--out", "FILE"], "would overwrite the input"),
        (["predict", "FILE", "--model", "default-died", "--out", "absent/o.csv"], "cannot write"),
        (["graph", "default-died", "parents", "agee"], "did you mean 'age'"),
        (["graph", "default-died", "paths"], "a source and a target"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(store, file, tmp_path, arguments, words):
    before = file.read_bytes()
    done = run(*(file if a == "FILE" else a for a in arguments), "--store", store.root, code=2, cwd=tmp_path)
    assert words in done.stderr and "Traceback" not in done.stderr and not done.stdout
    assert list(tmp_path.iterdir()) == [file] and file.read_bytes() == before


def test_predict_names_a_bad_cell_and_flags_an_unseen_level(store, server, tmp_path):
    table = make_patients(10).astype({"age": object}).assign(record_number=range(10))
    table.loc[3, "ward"] = "maternity"
    for source in (["--store", store.root], ["--server", server.address]):
        command = [
            "predict",
            tmp_path / "in.csv",
            "--model",
            "default-died",
            "--out",
            tmp_path / "out.parquet",
            *source,
        ]
        table.to_csv(tmp_path / "in.csv", index=False)
        assert run_json(*command)["unseen_levels"] == {"ward": [4]}
        assert pd.read_parquet(tmp_path / "out.parquet").shape == (10, 5)
        table.drop(columns="age").to_csv(tmp_path / "in.csv", index=False)
        assert "no column 'age'" in run(*command, code=2).stderr
        table.assign(age=[60] * 6 + ["elderly"] * 4).to_csv(tmp_path / "in.csv", index=False)
        assert "'age' takes numbers but holds text in row 7" in run(*command, code=2).stderr


def test_graph(store, server, tmp_path):
    for source in (["--store", store.root], ["--server", server.address]):
        graph = ["graph", "default-stay", *source]
        assert run(*graph, "parents").stdout.split() == ["age", "smoker", "ward"]
        assert run_json(*graph, "markov-blanket", "ward")["nodes"] == ["age", "smoker", "stay"]
        assert run(*graph, "paths", "smoker").stdout == "smoker -> stay\n"
        assert re.search(r"smoker +-> +stay +[\d.]+ +100%", run(*graph, "--out", tmp_path / "g.json").stdout)
        published = store.path("default-stay", "1") / "graph.json"
        assert json.loads((tmp_path / "g.json").read_text()) == json.loads(published.read_text())


def test_simulate_discover_and_train_on_a_fixed_graph(tmp_path):
    def edges(path):
        return {
            (edge["source"], edge["target"]) for edge in json.loads(Path(tmp_path, path).read_text())["edges"]
        }

    run("simulate", "additive", "--columns", 6, "--out", "t.csv", "--graph", "true.json", cwd=tmp_path)
    printed = run_json("discover", "t.csv", "--out", "found.json", cwd=tmp_path)
    assert printed == json.loads((tmp_path / "found.json").read_text())
    assert edges("found.json") == edges("true.json") != set()

    source, target = min(edges("true.json"))
    (tmp_path / "k.yaml").write_text(f"forbidden:\n  - {source} -> {target}\n")
    run("discover", "t.csv", "--out", "k.json", "--method", "order", "--knowledge", "k.yaml", cwd=tmp_path)
    assert (source, target) not in edges("k.json")

    train = ["train", "t.csv", "--outcome", "y", "--folds", 3, "--kappa", 0.5, "--store", "store"]
    assert edges(Path(run_json(*train, "--graph", "k.json", cwd=tmp_path)["path"], "graph.json")) == edges(
        "k.json"
    )
    clash = run(*train, "--graph", "true.json", "--knowledge", "k.yaml", cwd=tmp_path, code=2)
    assert "both required and forbidden" in clash.stderr


def test_only_training_imports_torch(store, file, tmp_path):
    predict = ["predict", file, "--model", "default-died", "--out", tmp_path / "o.csv", "--store", store.root]
    for arguments, absent in (
        (["--help"], {"torch", "numpy", "grpc"}),
        (predict, {"torch", "ray", "sklearn"}),
    ):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
            capture_output=True,
            text=True,
            check=True,
        )
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert "typer" in imported and not imported & absent


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "file:///src", "dir_info": {"editable": True}}, '".[train]", in the checkout'),
        ({"url": "file:///a.whl", "archive_info": {}}, '"prognograph[train] @ file:///a.whl"'),
        (
            {"url": "file:///src", "vcs_info": {"vcs": "git", "commit_id": "c0"}},
            '"prognograph[train] @ git+file://localhost/src@c0"',
        ),
    ],
)
def test_a_missing_extra_prints_its_install_line(tmp_path, origin, source):
    (about := tmp_path / "prognograph-0.1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: prognograph\n")
    (about / "direct_url.json").write_text(json.dumps(origin))
    (tmp_path / "scipy.py").write_text("raise ModuleNotFoundError(name='scipy')")
    done = run(
        "train",
        "t.csv",
        "--outcome",
        "y",
        "--store",
        tmp_path,
        code=1,
        fresh=True,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert done.stderr == f"error: this needs scipy. Run: pip install {source}\n"
