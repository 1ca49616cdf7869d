"""`effect`: its coverage, its individual effects on IHDP, and its time against DoWhy with EconML."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import effect_peers
from commands import command, gusto
from prognograph_core.graphs.dagitty import parse_dagitty
from prognograph_core.tables import read_table
from prognograph_trainer.effects import Design, estimate_effect
from scores import print_table

NHEFS = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
COVARIATES = [f"x{k}" for k in range(1, 26)]
SIX = list("abcdef")


def simulated(kind, rows, seed):
    """A table, and each patient's true effect."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 6)), columns=SIX)
    a, b, c, d = (table[name].copy() for name in "abcd")
    curved = kind == "curved"
    t = random.random(rows) < expit(
        0.6 * a - 0.5 * b + (0.3 * c**2 + 0.4 * a * b if curved else 0.3 * c) - 0.4
    )
    base = a + 0.5 * b + 0.5 * d + (np.sin(2 * c) + 0.5 * c**2 + a * b if curved else c)
    if kind == "risk":
        risks = expit(base - 1.5), expit(base - 2.2)
        return table.assign(t=t, y=random.random(rows) < np.where(t, *risks[::-1])), risks[1] - risks[0]
    if kind == "front door":
        m = t + random.normal(size=rows)
        return pd.DataFrame({"t": t, "m": m, "y": base + 1.5 * m + random.normal(size=rows)}), 1.5 + 0 * a
    effects = 1 + 0.5 * a * (kind != "linear")
    if kind == "blanks":
        table[["a", "b"]] = table[["a", "b"]].mask(random.random((rows, 2)) < 0.25)
    return table.assign(t=t, y=base + t * effects + random.normal(size=rows)), effects


def coverage(kind, rows, runs):
    large, effects = simulated(kind, 2_000_000, 10**6)
    truth = effects[large["t"]].mean() if kind == "on the treated" else effects.mean()
    design = {"adjust": SIX, "population": "treated" if kind == "on the treated" else "all"}
    design = {"graph": parse_dagitty("dag { t -> m -> y; t <-> y }")} if kind == "front door" else design
    found = [
        estimate_effect(simulated(kind, rows, seed)[0], Design("t", "y", **design, seed=seed))
        for seed in range(runs)
    ]
    errors = np.array([own.estimate for own in found]) - truth
    return [
        kind,
        rows,
        f"{np.mean([own.low <= truth <= own.high for own in found]):.1%}",
        f"{errors.mean():.4f}",
        f"{errors.std():.4f}",
    ]


def ihdp_errors(table):
    ours = estimate_effect(
        table, Design("treatment", "y_factual", adjust=COVARIATES, per_patient=True)
    ).per_patient
    theirs = effect_peers.individual_effects(table, "treatment", "y_factual", COVARIATES)
    truth = table["mu1"] - table["mu0"]
    errors = [np.sqrt(np.mean((own - truth) ** 2)) for own in (ours["effect"], theirs)]
    return [*errors, truth.between(ours["low"], ours["high"]).mean()]


def redrawn(table, seed):
    """Hill's response surface B again, with new coefficients and noise."""
    random, x = np.random.default_rng(seed), table[COVARIATES].assign(x14=table["x14"] - 1).to_numpy()
    weights = random.choice([0, 0.1, 0.2, 0.3, 0.4], 25, p=[0.6, 0.1, 0.1, 0.1, 0.1])
    mu0, mu1, treated = np.exp((x + 0.5) @ weights), x @ weights, table["treatment"] == 1
    mu1 += 4 - (mu1 - mu0)[treated].mean()
    return table.assign(mu0=mu0, mu1=mu1, y_factual=np.where(treated, mu1, mu0) + random.normal(size=len(x)))


def race(name, table, treatment, outcome, confounders):
    with tempfile.TemporaryDirectory() as folder:
        table = table[[treatment, outcome, *confounders]].dropna()
        table.to_csv(file := f"{folder}/table.csv", index=False)
        cost = command(
            "effect",
            file,
            "--treatment",
            treatment,
            "--outcome",
            outcome,
            "--adjust",
            ",".join(confounders),
            "--json",
        )
        started = time.perf_counter()
        estimate_effect(table, Design(treatment, outcome, adjust=confounders))
        between = time.perf_counter()
        line = [sys.executable, effect_peers.__file__, file, treatment, outcome, ",".join(confounders)]
        theirs = json.loads(subprocess.run(line, capture_output=True, check=True).stdout.splitlines()[-1])
    figures = [
        json.loads(cost.output)["estimate"],
        theirs["estimate"],
        cost.seconds,
        time.perf_counter() - between,
        between - started,
        theirs["seconds"],
    ]
    return [name, len(table), *(f"{figure:.3g}" for figure in figures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds effects/ and cohorts/")
    parser.add_argument("--runs", type=int, default=500)
    options = parser.parse_args()
    tables = [read_table(options.data / "effects" / f"ihdp_npci_{k}.csv") for k in range(1, 6)]
    trial = gusto(options.data).query("tx != 'SK+tPA'").assign(tx=lambda own: (own["tx"] == "tPA") * 1)
    races = [
        race("NHEFS", read_table(options.data / "effects" / "nhefs.csv"), "qsmk", "wt82_71", NHEFS),
        race("IHDP", tables[0], "treatment", "y_factual", COVARIATES),
        race(
            "GUSTO-I",
            trial,
            "tx",
            "day30",
            list(trial.select_dtypes("number").columns.drop(["tx", "day30", "tpa"])),
        ),
    ]
    print_table(
        "Estimates and seconds",
        ["table", "rows", "estimate", "DoWhy's", "command", "DoWhy's", "Python", "DoWhy's"],
        races,
    )
    groups = {"the 5 files": tables, "20 new draws": [redrawn(tables[0], seed) for seed in range(20)]}
    errors = {name: np.array([*map(ihdp_errors, own)]) for name, own in groups.items()}
    rows = [
        [name, *(f"{figure:.2f}" for figure in (*own.mean(0), np.median(own[:, 0] / own[:, 1])))]
        for name, own in errors.items()
    ]
    print_table(
        "IHDP: root mean squared error of individual effects",
        ["", "ours", "forest", "in the interval", "median ratio"],
        rows,
    )
    cases = [
        ("linear", 300),
        ("linear", 1000),
        ("curved", 1000),
        ("risk", 1000),
        ("on the treated", 1000),
        ("front door", 1000),
        ("blanks", 1000),
    ]
    print_table(
        f"{options.runs} simulations",
        ["", "rows", "coverage", "bias", "deviation"],
        [coverage(*case, options.runs) for case in cases],
    )


if __name__ == "__main__":
    main()
