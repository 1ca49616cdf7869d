"""How long `train` takes: beside CatBoost, on a long table, on wide ones beside CASTLE, and on Ray."""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import torch

from commands import OUTCOME, command, gusto
from prognograph_trainer import workers
from prognograph_trainer.cohort import build_cohort
from prognograph_trainer.cohort.splits import assign_folds, evaluation_splits
from prognograph_trainer.execution.tasks import Job, Unit
from prognograph_trainer.learners.baselines import Castle
from prognograph_trainer.simulate import simulate
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import tune
from scores import print_table

GRID = 50


def train(table, outcome, folder, *options, watch_memory=False):
    table.to_csv(folder / "table.csv", index=False)
    arguments = ["--outcome", outcome, "--store", folder, "--device", "cpu", "--json", *options]
    return command("train", folder / "table.csv", *arguments, watch_memory=watch_memory)


def catboost_seconds(table, fits, outcome=OUTCOME):
    """The time of one fit for each fold and κ, scaled up from the first `fits`."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    cohort = build_cohort(table, outcome)
    folds = assign_folds(cohort, 10, seed=0)
    peer = CatBoostClassifier if cohort.outcome.column.levels else CatBoostRegressor
    x, y, started = pd.get_dummies(table.drop(columns=outcome)), table[outcome], time.perf_counter()
    for fit in range(fits):
        rows = np.setdiff1d(np.arange(len(table)), folds[fit % 10])
        peer(verbose=0, allow_writing_files=False).fit(x.iloc[rows], y.iloc[rows])
    return (time.perf_counter() - started) * GRID / fits


def correlated_values():
    """2,000 patients' 60 laboratory values, which share six hidden causes."""
    random = np.random.default_rng(0)
    causes = random.normal(size=(2000, 6))
    logs = causes @ random.normal(size=(6, 60)) + random.normal(size=(2000, 60))
    died = causes[:, 0] + causes[:, 1] + random.logistic(size=2000) > 1
    return pd.DataFrame(np.exp(logs / 6).round(3)).add_prefix("lab").assign(outcome=died * 1)


def against_catboost(options, folder):
    cohort, rows = gusto(options.data), []
    tables = {f"GUSTO-I, {size:,} rows": (cohort[:size], OUTCOME) for size in (500, 5000, 40_000)}
    for name in ("cells", "alzheimer", "concrete", "job_lengths"):
        tables[name] = pd.read_csv(options.data / "varied" / f"{name}.csv").drop(columns="fold"), "outcome"
    tables["60 correlated columns"] = correlated_values(), "outcome"
    for name, (table, outcome) in tables.items():
        ours = train(table, outcome, folder).seconds
        theirs = catboost_seconds(table, options.catboost_fits, outcome)
        rows.append([name, f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.1f}×"])
    print_table("Seconds", ["Table", "`train`", f"CatBoost, {GRID} fits", "Ratio"], rows)


def long_table(options, folder):
    table = pd.read_csv(
        options.data / "cohorts" / "diabetes130_full.csv.gz", dtype=str, keep_default_na=False
    )
    table, rows = table.drop(columns=["discharge_disposition_id", "patient_nbr"]), []
    for part in (table.sample(frac=0.1, random_state=0), table):
        cost = train(part, "readmitted", folder, "--categorical", "diag_1,diag_2,diag_3", watch_memory=True)
        rows.append([f"{len(part):,}", f"{cost.seconds:.0f}", f"{cost.peak_bytes / 2**30:.2f}"])
    print_table("Ten times the rows", ["Rows", "Seconds", "Peak GiB"], rows)


def castle_epoch_seconds(table):
    """One epoch of one fold's model, on one core. A fit takes from 31 to 300."""
    cohort, times = build_cohort(table, "y"), []
    steps = Castle().schedule_for(cohort).steps

    def stop_after_an_epoch(done):
        times.append(time.perf_counter())
        if len(times) > steps:
            raise TimeoutError

    try:
        Castle().fit(
            Job(cohort, evaluation_splits(assign_folds(cohort, 10, 0))[:1], progress=stop_after_an_epoch)
        )
    except TimeoutError:
        return times[-1] - times[0]


def wide_tables(options, folder):
    rows = []
    for columns in (10, 20, 50, 100, 200):
        table = simulate("case2", 5000, columns, seed=0).table
        ours, epoch = train(table, "y", folder).seconds, castle_epoch_seconds(table)
        rows.append(
            [columns, f"{ours:.0f}", f"{epoch:.2f}", f"{epoch * 31 * GRID / joblib.cpu_count():,.0f}"]
        )
    header = ["Columns", "`train`", "CASTLE, an epoch", f"CASTLE, {GRID} fits at the least"]
    print_table("Seconds on 5,000 rows", header, rows)


def ray_overhead(options, folder):
    table, folds = gusto(options.data), ("--folds", 30)
    here, there = (train(table, OUTCOME, folder, *folds, *ray) for ray in [(), ("--ray", "local")])
    models = {Path(json.loads(cost.output)["path"], "model.onnx").read_bytes() for cost in (here, there)}
    row = [
        f"{here.seconds:.1f}",
        f"{there.seconds:.1f}",
        f"{there.seconds / here.seconds - 1:.1%}",
        len(models) == 1,
    ]
    print_table("Seconds", ["In process", "`--ray local`", "Overhead", "Same model"], [row])


def unit_costs(options, folder):
    costs, run = defaultdict(lambda: np.zeros(2)), Unit.run

    def timed(unit, *arguments):
        started, results = time.thread_time(), run(unit, *arguments)
        costs[unit.task.name.split("-0")[0]] += len(results), time.thread_time() - started
        return results

    with patch.object(Unit, "run", timed), patch.object(workers, "worker_count", lambda cells: 1):
        tune(build_cohort(gusto(options.data)[:40_000], OUTCOME), TrainSettings(device="cpu"))
    rows = [
        [name, f"{count:.0f}", f"{spent / count:.2f}", f"{spent:.1f}"]
        for name, (count, spent) in costs.items()
    ]
    print_table("CPU seconds on 40,000 rows", ["Task", "Splits", "Each", "In all"], rows)


PARTS = {
    "units": unit_costs,
    "catboost": against_catboost,
    "rows": long_table,
    "columns": wide_tables,
    "ray": ray_overhead,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cohorts/ and varied/")
    parser.add_argument("--catboost-fits", type=int, default=GRID)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    torch.set_num_threads(1)  # for CASTLE
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](options, Path(scratch))
