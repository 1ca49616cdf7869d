"""The README's path from the demo to a served prediction, as it is written there."""

import re
import shlex
from pathlib import Path

import pandas as pd
import psutil

from patients import run, serving

ROOT = Path(__file__).parent.parent


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.S)


def test_the_demo_and_the_examples_that_follow_it(tmp_path, monkeypatch, capsys):
    (tmp_path / "build").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PROGNOGRAPH_STORE", str(tmp_path / "store"))

    demo = run(*re.search(r"prognograph (demo.*)", (ROOT / "Makefile").read_text())[1].split()).stdout
    assert len(re.findall(r"\d+\.\d% +(yes|no)", demo)) == 5
    assert re.search(r"age +-> +died", demo) and "over 5 predictions" in demo
    port = int(re.search(r"server at 127.0.0.1:(\d+)", demo)[1])
    assert not [c for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == port]
    assert list(tmp_path.iterdir()) == [tmp_path / "build"]

    commands = [
        shlex.split(line, comments=True)
        for line in re.findall(r"^prognograph (.*)", "".join(blocks("sh")), re.M)
    ]
    assert commands.pop() == ["serve"]
    for command in commands:
        run(*command)
    risks = pd.read_csv("build/risks.csv")
    assert len(risks) == 1629 and abs(risks["p_1"].mean() - 318 / 1629) < 0.02

    with serving(tmp_path / "store", tmp_path / "log") as server:
        exec(blocks("python")[0].replace("127.0.0.1:50051", server.address), {})
    assert f"{risks['p_1'][0]:.4f}" in capsys.readouterr().out
