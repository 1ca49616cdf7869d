"""`effect` with follow-up, competing events, blanks and doses: its bias and coverage, and two real trials."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sksurv.nonparametric import kaplan_meier_estimator

import prognograph as pg
from scores import print_table

HORIZON = 2
COVARIATES = list("abcd")
FOLLOW_UP = {"time": "years", "horizon": HORIZON, "event": 1, "censored": 0}
CASES = {
    "unequal follow-up": FOLLOW_UP,
    "competing events": FOLLOW_UP,
    "blank outcomes": {},
    "dose": {"control": 8, "treated": 12},
    "dose, for a risk": {"control": 8, "treated": 12},
    "dose, with follow-up": {"control": 8, "treated": 12, **FOLLOW_UP},
}


def simulated(case, rows, seed, treatment=None):
    """With a `treatment`, everyone has that and nobody is lost. No hazard is proportional."""
    random = np.random.default_rng(seed)
    a, b, d = random.normal(size=(3, rows))
    c = random.random(rows) < 0.4
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": d})
    leaning = 0.6 * a - 0.4 * b + 0.6 * c
    given = (
        10 + 1.5 * leaning + random.normal(0, 2.5, rows)
        if "dose" in case
        else random.random(rows) < expit(leaning - 0.3)
    )
    given = given if treatment is None else np.full(rows, treatment)
    strength = np.tanh((given - 8) / 5) if "dose" in case else given * 1.0
    sickness = 0.6 * a + 0.25 * b**2 - 0.3 * b + 0.5 * c + 0.3 * d - strength * (0.5 + 0.2 * a)
    table["drug"] = given
    if case == "dose":
        return table.assign(y=2 * sickness + random.normal(size=rows))
    if case in ("dose, for a risk", "blank outcomes"):
        is_blank = (case == "blank outcomes" and treatment is None) & (
            random.random(rows) < expit(strength * (1 + a) + 0.5 * d - 1.5)
        )
        return table.assign(y=np.where(is_blank, np.nan, random.random(rows) < expit(1.5 * sickness - 1)))
    to_event = 4 * np.exp(-sickness / 1.3) * random.weibull(1.1 + 0.5 * strength.clip(0))
    to_other = (
        random.exponential(6 * np.exp(-0.4 * d - 0.4 * strength))
        if case == "competing events"
        else np.inf + a
    )
    to_loss = (
        random.exponential(6 * np.exp(-0.9 * strength - 0.4 * a + 0.3 * d))
        if treatment is None
        else np.inf + a
    )
    times = np.array([to_loss, to_event, to_other])
    return table.assign(years=times.min(axis=0), y=times.argmin(axis=0))


def truths(case):
    """Each quantity's difference, in two million patients."""
    arms = (12, 8) if "dose" in case else (1, 0)
    treated, control = (simulated(case, 2_000_000, 10**6, arm) for arm in arms)
    if "years" not in treated:
        return {"": treated["y"].mean() - control["y"].mean()}
    quantities = {"": lambda table: (table["y"] == 1) & (table["years"] < HORIZON)}
    if "dose" not in case:
        quantities[", restricted mean"] = lambda table: table["years"].clip(upper=HORIZON)
    if case == "competing events":
        quantities[", the other ending"] = lambda table: (table["y"] == 2) & (table["years"] < HORIZON)
    return {name: of(treated).mean() - of(control).mean() for name, of in quantities.items()}


def estimates(case, rows, seed):
    effect = pg.effect(simulated(case, rows, seed), "drug", "y", adjust=COVARIATES, seed=seed, **CASES[case])
    contrast = effect.analyses[0].contrasts[0]
    parts = [contrast, contrast.restricted_mean, *contrast.competing.values()]
    return [[end for _, end in part.difference] for part in parts if part], contrast.crude.estimate


def coverage(case, rows, runs, pool):
    found, crude = zip(*pool.map(partial(estimates, case, rows), range(runs), chunksize=10), strict=True)
    for (name, truth), (estimate, low, high) in zip(
        truths(case).items(), np.transpose(found, (1, 2, 0)), strict=True
    ):
        covered = np.mean((low <= truth) & (truth <= high))
        plain = "" if name else f"{(np.mean(crude) - truth) / estimate.std():.1f}"
        yield [
            case + name,
            f"{truth:.4f}",
            f"{(estimate.mean() - truth) / estimate.std():.2f}",
            f"{covered:.1%}",
            plain,
        ]


def trial(table, arm, treated, control, horizon):
    def risk(level):
        rows = table[table[arm] == level]
        times, survival = kaplan_meier_estimator(rows["outcome"] == 1, rows["time"])
        return 1 - survival[times < horizon][-1]

    effect = pg.effect(
        table, arm, "outcome", time="time", horizon=horizon, randomised=True, treated=treated, control=control
    )
    return [
        f"{effect.estimate:.6f} ({effect.low:.3f} to {effect.high:.3f})",
        f"{risk(treated) - risk(control):.6f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds survival/")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    options = parser.parse_args()
    colon, actg = (pd.read_csv(options.data / "survival" / f"{name}.csv") for name in ("colon", "actg320"))
    rows = [
        ["Colon", *trial(colon, "rx", "Lev+5FU", "Obs", 1826)],
        ["ACTG 320", *trial(actg, "tx", "level 1", "level 0", 300)],
    ]
    print_table("Trials", ["", "effect", "Kaplan-Meier"], rows)
    with ProcessPoolExecutor() as pool:
        rows = [row for case in options.cases for row in coverage(case, options.rows, options.runs, pool)]
    print_table(
        f"{options.runs} simulations",
        ["", "truth", "bias, in SE", "coverage", "unadjusted bias, in SE"],
        rows,
    )
