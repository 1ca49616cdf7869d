"""Run the project's alerts on series that a test has made."""

import subprocess
from pathlib import Path

import yaml

from tools import tool

RULES = Path(__file__).parent.parent / "deploy/prometheus/alerts.yml"


def assert_promtool_passes(tests, folder):
    (folder / "test.yml").write_text(yaml.dump({"rule_files": [str(RULES)], "tests": tests}))
    subprocess.run([tool("promtool"), "test", "rules", folder / "test.yml"], check=True, timeout=60)
