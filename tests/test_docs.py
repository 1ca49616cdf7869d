"""The manual's examples, run as they are written, in the order that a reader meets them."""

import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import psutil
import pytest
import typer
from typer.testing import CliRunner

from patients import run, serving, shorten_training
from prognograph_cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = sorted(ROOT.glob("docs/*.md"))
# Later pages use the files and models of earlier ones.
ORDER = [
    "tutorial",
    "training",
    "survival",
    "retraining",
    "operations",
    "store",
    "graphs",
    "causal",
    "serving",
]
STEP = re.compile(r"^(?:cat > .*?^END$|head [^\n]*|prognograph (?:\\\n|[^\n])*)", re.S | re.M)


def blocks(page, *languages):
    return re.findall(rf"```({'|'.join(languages)})\n(.*?)```", page.read_text(), re.S)


def commands(block):
    lines = re.findall(r"^prognograph (.*)", block.replace("\\\n", " "), re.M)
    return [shlex.split(line.removesuffix("&"), comments=True) for line in lines]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    (folder / "build").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("HOME", str(folder))
        patch.delenv("PROGNOGRAPH_STORE")
        yield folder


@pytest.fixture(scope="module")
def demo(folder):
    said = run(
        *re.search(r"prognograph (demo.*)", (ROOT / "Makefile").read_text())[1].split(), fresh=True
    ).stdout
    assert list(folder.iterdir()) == [folder / "build"]
    return said


def follow(page, folder):
    names = {}
    for language, block in blocks(page, "sh", "python"):
        if language == "python" and "127.0.0.1:50051" in block:
            with serving(folder / ".prognograph/store", folder / "log") as server:
                exec(block.replace("127.0.0.1:50051", server.address), names)
        elif language == "python":
            exec(block, names)
        for step in STEP.findall(block):
            if not commands(step):
                subprocess.run(step, shell=True, check=True)
            elif (command := commands(step)[0]) != ["serve"]:
                done = CliRunner().invoke(app, command, catch_exceptions=False)
                assert done.exit_code == 0, (command, done.output)


def test_the_demo(demo):
    assert len(re.findall(r"\d+\.\d% +\d+% to \d+% +(yes|no)", demo)) == 5
    assert re.search(r"age +-> +died", demo) and "over 5 predictions" in demo
    port = int(re.search(r"server at 127.0.0.1:(\d+)", demo)[1])
    assert not [c for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == port]


def test_the_readme_and_then_the_manual(demo, folder, capsys, monkeypatch):
    shorten_training(monkeypatch)  # the demo has trained on this cohort at the defaults
    follow(ROOT / "README.md", folder)
    risks = pd.read_csv("build/risks.csv")
    assert len(risks) == 1629 and abs(risks["p_1"].mean() - 318 / 1629) < 0.02
    assert f"{risks['p_1'][0]:.4f}" in capsys.readouterr().out
    for page in sorted(PAGES, key=lambda page: ORDER.index(page.stem) if page.stem in ORDER else len(ORDER)):
        follow(page, folder)
    assert pd.read_csv("filled.csv")["cholesterol"].notna().all() and Path("effect.html").exists()


def test_commands_that_need_the_readers_own_files_parse():
    found = [command for page in PAGES for _, block in blocks(page, "shell") for command in commands(block)]
    for name, *arguments in found:
        typer.main.get_command(app).commands[name].make_context(name, arguments)
    assert len(found) >= 5


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings
                ], (page, anchor)
