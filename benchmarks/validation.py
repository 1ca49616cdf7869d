"""Time to validate a model beside peers, and how often a patient's range holds their true risk."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import prognograph as pg
from commands import command
from prognograph_core.tables import read_table
from prognograph_trainer.simulate import simulate_years
from scores import print_table
from speed import seconds

# Each is given the predictions, and gives no intervals.
PEER = """
import sys
import pandas as pd
from dcurves import dca
table = pd.read_csv(sys.argv[1], low_memory=False)
if "days" in table:
    from sksurv.metrics import brier_score, concordance_index_ipcw, cumulative_dynamic_auc
    from sksurv.util import Surv
    truth = Surv.from_arrays(table["died"] & (table["days"] < 1000), table["days"])
    cumulative_dynamic_auc(truth, truth, table["risk"], [365])
    brier_score(truth, truth, 1 - table["risk"], [365])
    concordance_index_ipcw(truth, truth, table["risk"], 365)
    dca(table, "died", ["risk"], [0.1, 0.2], time=365, time_to_outcome_col="days")
else:
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
    for metric in (brier_score_loss, log_loss, roc_auc_score):
        metric(table["died"], table["risk"])
    LogisticRegression().fit(table[["risk"]], table["died"])
    dca(table, "died", ["risk"], [0.1, 0.2])
"""


def tables(data):
    """Each has 100,000 rows to validate on, after those to train on."""
    followed = simulate_years(101_500, 1, 0, seed=0).table.drop(columns="year")
    yield "Simulated, 6 predictors", followed.drop(columns="days"), {}
    yield "The same, with follow-up", followed, {"time": "days", "horizon": 365}
    diabetes = read_table(data / "cohorts/diabetes130_full.csv.gz").drop(columns="discharge_disposition_id")
    yield "Diabetes 130", diabetes.assign(died=(diabetes.pop("readmitted") == "<30") * 1), {}


def timed(name, table, options, folder):
    model = pg.fit(table[:-100_000], "died", baselines="none", **options)
    version = model.save(folder, "m").name
    for rows in (1000, 100_000):
        file, scored = folder / "t.csv", folder / "scored.csv"
        table[-rows:].to_csv(file, index=False)
        table[-rows:].assign(risk=model.predict(table[-rows:])["p_1"]).to_csv(scored, index=False)
        line = ["validate", "m", file, "--version", version, "--store", folder, "--threshold", "0.1,0.2"]
        steps = (
            lambda file=file: model.validate(file, threshold=[0.1, 0.2]),
            lambda line=line: command(*line),
            lambda line=line: command(*line, "--report", folder / "r.html"),
            lambda scored=scored: subprocess.run([sys.executable, "-c", PEER, scored], check=True),
        )
        yield [name, f"{rows:,}", *(f"{seconds(step, 3):.2f}" for step in steps)]


def coverage(rows):
    held = []
    for seed in range(10):
        simulated = simulate_years(rows + 500, 1, 0, seed)
        table = simulated.table.drop(columns="year")
        model = pg.fit(table[:rows], "died", time="days", horizon=365)
        found, truth = model.predict(table[rows:]), simulated.true_risk(365)[rows:]
        held.append(np.mean((found["low"] <= truth) & (truth <= found["high"])))
    return [f"{rows:,}", f"{np.mean(held):.0%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cohorts/diabetes130_full.csv.gz")
    with tempfile.TemporaryDirectory() as folder:
        lines = [row for case in tables(parser.parse_args().data) for row in timed(*case, Path(folder))]
    print_table("Median seconds", ["Table", "Rows", "Python", "Command", "With --report", "Peers"], lines)
    print_table(
        "A patient's range", ["Patients trained on", "Holds the true risk"], [*map(coverage, (400, 4000))]
    )
