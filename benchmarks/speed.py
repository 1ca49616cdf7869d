"""Wall time of each interface, on a small and a large real cohort, with CatBoost beside training."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from prognograph_client import Client
from prognograph_core.scoring import score
from prognograph_core.store import Store
from prognograph_core.tables import read_table
from prognograph_trainer.cohort import build_cohort
from prognograph_trainer.cohort.splits import assign_folds
from scores import print_table

COMMAND = [sys.executable, "-m", "prognograph_cli"]
SIZES = (500, 5000, 40_000)
OUTCOME = "day30"
GRID = 50


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return np.median(times)


def command(*arguments, repeats=1):
    line = [*COMMAND, *map(str, arguments)]
    return seconds(lambda: subprocess.run(line, check=True, capture_output=True), repeats)


def catboost_grid(table, fits):
    """The time of one fit for each fold and κ, scaled up from the first `fits`."""
    from catboost import CatBoostClassifier

    folds = assign_folds(build_cohort(table, OUTCOME), 10, seed=0)
    x, y = pd.get_dummies(table.drop(columns=OUTCOME)), table[OUTCOME]

    def fit_all():
        for fit in range(fits):
            rows = np.setdiff1d(np.arange(len(table)), folds[fit % 10])
            CatBoostClassifier(verbose=0, allow_writing_files=False).fit(x.iloc[rows], y.iloc[rows])

    return seconds(fit_all) * GRID / fits


@contextmanager
def served(store):
    line = [*COMMAND, "serve", "--store", store, "--port", "0", "--metrics-port", "0", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield json.loads(server.stdout.readline())["address"]
        finally:
            server.terminate()


def time_training(cohort, folder, fits):
    rows = []
    for size in SIZES:
        file = folder / f"{size}.csv"
        cohort[:size].to_csv(file, index=False)
        ours = command("train", file, "--outcome", OUTCOME, "--store", folder)
        theirs = catboost_grid(cohort[:size], fits)
        graph = command("discover", file, "--out", folder / "graph.json")
        rows.append([f"{size:,}", f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.1f}×", f"{graph:.1f}"])
    print_table("Seconds", ["Rows", "`train`", f"CatBoost, {GRID} fits", "Ratio", "`discover`"], rows)


def time_answers(cohort, folder):
    model, large = str(SIZES[1]), cohort.sample(100_000, replace=True, random_state=0)
    row, files = cohort.iloc[0].to_dict(), {"1,000": folder / "small.csv", "100,000": folder / "large.csv"}
    large[:1000].to_csv(files["1,000"], index=False)
    large.to_csv(files["100,000"], index=False)
    with served(folder) as address, Client(address) as client:
        times = {
            "`--help`": command("--help", repeats=5),
            "`graph`": command("graph", model, "--store", folder, repeats=3),
        }
        for size, file in files.items():
            predict = ["predict", file, "--model", model, "--out", folder / "out.csv"]
            times[f"`predict`, {size} rows"] = command(*predict, "--store", folder, repeats=3)
            times[f"`predict --server`, {size} rows"] = command(*predict, "--server", address, repeats=3)
        times["`score`, 100,000 rows"] = seconds(lambda: score(Store(folder), model, large), 3)
        times["`Client.predict`, one row"] = seconds(lambda: client.predict(model, row), 2000)
        times["`Client.predict`, 1,000 rows"] = seconds(lambda: client.predict(model, large[:1000]), 50)
        times["`Client.predict`, 100,000 rows"] = seconds(lambda: client.predict(model, large), 3)
        times["`Client.related`"] = seconds(lambda: client.related(model, "markov_blanket"), 2000)
        times["`Client.paths`"] = seconds(lambda: client.paths(model, "age"), 500)
        times["`Client.graph`"] = seconds(lambda: client.graph(model), 200)
    print_table(
        "Median milliseconds",
        ["Call", "ms"],
        [[name, f"{1e3 * t:.3g}" if t < 1 else f"{1e3 * t:,.0f}"] for name, t in times.items()],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cohorts/gusto1.csv.gz")
    parser.add_argument("--catboost-fits", type=int, default=GRID)
    options = parser.parse_args()
    gusto = (
        read_table(options.data / "cohorts" / "gusto1.csv.gz")
        .drop(columns="ttr")
        .sample(frac=1, random_state=0)
    )
    with tempfile.TemporaryDirectory() as scratch:
        time_training(gusto, Path(scratch), options.catboost_fits)
        time_answers(gusto, Path(scratch))
