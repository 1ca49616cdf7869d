"""`train --time`: its log loss on real cohorts, its curves against a known truth, and its time."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid

import prognograph as pg
from commands import command
from scores import over_seeds, print_table
from survival_tasks import log_loss, tasks_in

COLUMNS = list("abcdef")
GRID = np.linspace(0, 8, 801)
SCORED = np.linspace(0.5, 5, 10)
PEER_FITS = 50  # as many as the grid of folds and κ has


def over_own_baseline(model):
    """In cross-validation, at the first horizon."""
    best = min(metrics["log_loss"].estimate for metrics in model.manifest.baselines.values())
    return model.metrics["log_loss"].estimate / best


def real_tasks(data):
    rows, ratios = [], []
    for name, table, peers, horizons in tasks_in(data):
        folds = [table["fold"] == fold for fold in range(table["fold"].max() + 1)]
        models = [pg.fit(table[~tested], "outcome", time="time", ignore="fold") for tested in folds]
        risks = [
            model.predict(table[tested], horizon=horizons).filter(like="risk_")
            for model, tested in zip(models, folds, strict=True)
        ]
        own = np.mean([*map(over_own_baseline, models)])
        loss = log_loss(pd.concat([table[tested] for tested in folds]), np.vstack(risks), horizons)
        ratios.append([loss, *peers] / peers.min())
        rows.append([name, f"{loss:.4f}", *(f"{ratio:.3f}" for ratio in ratios[-1]), f"{own:.3f}"])
    rows.append(["mean", "", *(f"{ratio:.4f}" for ratio in np.mean(ratios, axis=0))])
    print_table(
        "Log loss, and each model's over the best peer's",
        ["task", "log loss", "ours", *peers.index, "over its best baseline"],
        rows,
    )


def simulated(rows, seed, late_entry=True):
    """Two causes with Weibull hazards whose shapes differ between patients, so that they cross.

    Returns the table, and the true [rows, causes, SCORED] incidence. About 40% are lost.
    """
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(3 * rows, len(COLUMNS))), columns=COLUMNS)
    table["c"] = (table["c"] > 0) * 1.0
    a, b, c, d = (table[name].to_numpy() for name in "abcd")
    shapes = np.array([0.8 + 1.0 * c, 1.2 + 0 * c])
    scales = np.exp([1.6 - 0.45 * a - 0.15 * (b**2 - 1) - 0.2 * c, 2.1 - 0.4 * d + 0.2 * a])
    entry = random.uniform(0, 2, len(table)) * (random.random(len(table)) < 0.5) * late_entry
    times = np.vstack([entry + random.exponential(4.2 * np.exp(-0.2 * a)), scales * random.weibull(shapes)])
    table = table.assign(entered=entry, years=times.min(axis=0), ending=times.argmin(axis=0))
    seen = np.flatnonzero(table["years"] > entry)[:rows]
    return table.iloc[seen], lambda: true_incidence(shapes[:, seen, None], scales[:, seen, None])


def true_incidence(shapes, scales):
    hazards = (GRID / scales) ** shapes
    incidence = cumulative_trapezoid(np.exp(-hazards.sum(axis=0)) + 0 * hazards, hazards, initial=0)
    return incidence[:, :, np.searchsorted(GRID, SCORED - 1e-9)].swapaxes(0, 1)


def peer_fit(table):
    from hazardous import SurvivalBoost

    target = table[["ending", "years"]].set_axis(["event", "duration"], axis=1)
    return SurvivalBoost(show_progressbar=False, random_state=0).fit(table[COLUMNS], target)


def curve_errors(rows, seed, late_entry):
    """[ours and the peer's, causes] mean absolute errors. The peer has no way to take an entry."""
    table, _ = simulated(rows, seed, late_entry)
    new, truth = simulated(2000, 1000 + seed, late_entry=False)
    entry = {"entry": "entered"} if late_entry else {"ignore": "entered"}
    model = pg.fit(table, "ending", time="years", event=1, censored=0, baselines="none", **entry)
    ours = model.predict(new, horizon=SCORED).filter(like="risk_").to_numpy().reshape(len(new), 2, -1)
    theirs = peer_fit(table).predict_cumulative_incidence(new[COLUMNS], SCORED)[:, 1:]
    return np.abs([ours, theirs] - truth()).mean(axis=(1, 3)), np.mean(table["ending"] == 0)


def simulations(seeds):
    rows = []
    for size, late_entry in ((3000, True), (3000, False), (10_000, True)):
        errors, lost = zip(*(curve_errors(size, seed, late_entry) for seed in range(seeds)), strict=True)
        cells = [over_seeds(values, 4) for values in np.reshape(errors, (seeds, -1)).T]
        rows.append([f"{size:,}", "yes" if late_entry else "no", f"{np.mean(lost):.0%}", *cells])
    header = [
        "rows",
        "late entry",
        "lost",
        "event",
        "other ending",
        "SurvivalBoost's",
        "SurvivalBoost's other",
    ]
    print_table("Mean error of the curves", header, rows)


def speed(peer_fits):
    rows = []
    for size in (3000, 30_000):
        table, _ = simulated(size, 0, late_entry=False)
        table = table.drop(columns="entered").assign(ending=(table["ending"] == 1) * 1)
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(file := f"{folder}/table.csv", index=False)
            train = ["train", file, "--outcome", "ending", "--store", folder]
            ours, binary = (command(*train, *more, "years").seconds for more in (["--time"], ["--ignore"]))
        started = time.perf_counter()
        for _ in range(peer_fits):
            peer_fit(table.sample(frac=0.8))
        theirs = (time.perf_counter() - started) * PEER_FITS / peer_fits
        rows.append(
            [
                f"{size:,}",
                f"{ours:.1f}",
                f"{binary:.1f}",
                f"{ours / binary:.2f}",
                f"{theirs:.0f}",
                f"{theirs / ours:.1f}×",
            ]
        )
    print_table(
        "Seconds",
        ["rows", "--time", "yes or no", "ratio", f"{PEER_FITS} SurvivalBoost fits", "faster by"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds survival/")
    parser.add_argument(
        "--parts", nargs="+", default=["tasks", "curves", "speed"], choices=["tasks", "curves", "speed"]
    )
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-fits", type=int, default=5, help=f"to time, and scale up to {PEER_FITS}")
    options = parser.parse_args()
    warnings.simplefilter("ignore", pg.DataWarning)
    if "tasks" in options.parts:
        real_tasks(options.data)
    if "curves" in options.parts:
        simulations(options.seeds)
    if "speed" in options.parts:
        speed(options.peer_fits)
