"""What-if against three trials' own rates, and the coverage of `do` in simulated cohorts."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import prognograph as pg
from prognograph_core.tables import read_table
from scores import print_table

QUICK = {"folds": 3, "kappa": 0.5, "baselines": "none"}  # these bear on the predictor, and not on what-if
MIN_PATIENTS = 60
# The file, its outcome, any horizon, the columns to leave out, and any arm with two of its levels.
TRIALS = {
    "GUSTO-I": ("cohorts/gusto1.csv.gz", "day30", None, ["ttr"], ("tx", "tPA", "SK")),
    "colon": ("survival/colon.csv", "outcome", 1826, ["fold"], ("rx", "Lev+5FU", "Obs")),
    "ACTG 320": ("survival/actg320.csv", "outcome", 270, ["fold"], ("tx", "level 1", "level 0")),
    "TRACE": ("survival/trace.csv", "outcome", 5, ["fold"], None),
    "SMART": ("survival/smart.csv", "outcome", 1826, ["fold"], None),
    "SUPPORT": ("survival/support.csv", "outcome", 365, ["fold"], None),
}


def rate(table, outcome, horizon):
    """The risk and its standard error: with a horizon, by Kaplan-Meier and Greenwood."""
    events = table[outcome].astype(float).to_numpy() == 1
    if horizon is None:
        return events.mean(), np.sqrt(events.var() / len(events))
    times = table["time"].astype(float).to_numpy()
    when, deaths = np.unique(times[events & (times < horizon)], return_counts=True)
    at_risk = (times >= when[:, None]).sum(axis=1)
    survival = np.prod(1 - deaths / at_risk)
    return 1 - survival, survival * np.sqrt(np.sum(deaths / (at_risk * np.maximum(at_risk - deaths, 1))))


def on_patients(data, name):
    file, outcome, horizon, ignored, arm = TRIALS[name]
    table = pd.read_csv(data / file)
    follow_up = {"time": "time", "horizon": horizon, "event": 1} if horizon else {}
    model = pg.fit(read_table(data / file), outcome, ignore=ignored, **follow_up, **QUICK)

    def errors(conditions):
        for given, rows in conditions:
            if rows.sum() < MIN_PATIENTS:
                continue
            seen, error = rate(table[rows], outcome, horizon)
            if error:
                yield abs(model.whatif(given=given).outputs["p_1"].estimate - seen) / error

    levels, ranges = [], []
    for column in model.schema.predictors:
        values = table[column.name]
        if column.kind != "number" or values.nunique() <= 10:
            levels += [({column.name: level}, values == level) for level in values.dropna().unique().tolist()]
        else:
            low, high = values.quantile([0.2, 0.7])
            ranges += [
                ({column.name: pg.Between(high=low)}, values <= low),
                ({column.name: pg.Between(high)}, values >= high),
            ]
    chosen = np.random.default_rng(0).integers(len(levels), size=(60, 2))
    pairs = [(levels[a][0] | levels[b][0], levels[a][1] & levels[b][1]) for a, b in chosen]
    found = [np.array(list(errors(conditions))) for conditions in (levels, ranges, pairs)]
    row = [name, *(f"{np.sum(own <= 1.5)} of {len(own)}" for own in found), f"{found[0].max():.1f}"]
    if not arm:
        return [*row, "", "", ""]
    column, treated, control = arm
    (a, a_error), (b, b_error) = (
        rate(table[table[column] == level], outcome, horizon) for level in (treated, control)
    )
    risks = [model.whatif(do={column: level}).outputs["p_1"].estimate for level in (treated, control)]
    switch = model.whatif(given={column: control}, do={column: treated}).difference["p_1"]
    trial = f"{100 * (a - b):.2f} ({100 * np.hypot(a_error, b_error):.2f})"
    return [
        *row,
        trial,
        f"{100 * (risks[0] - risks[1]):.2f}",
        f"{100 * switch.low:.1f} to {100 * switch.high:.1f}",
    ]


def cohort(seed, rows, treated=None):
    """Flags and numbers with mute names: 4 confounders, a treatment, 3 mediators and an outcome."""
    laws, noise = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, rows])
    names = [*"abcd", "x", *"mno", "y"]
    is_flag = (laws.random(len(names)) < 0.5) | np.isin(names, ["x", "y"])
    columns, causes = {}, np.zeros((0, rows))
    for name, flag in zip(names, is_flag, strict=True):
        # A third of the links are absent, a third weak and a third strong.
        slopes = laws.choice([0, 0.15, 0.6], len(causes)) * laws.choice([-1, 1], len(causes))
        mean = slopes @ causes + laws.normal(0, 0.2) * np.tanh(causes[:2].sum(axis=0)) ** 2
        draw = noise.logistic(size=rows) if flag else noise.normal(size=rows)
        values = (mean + draw > laws.uniform(0, 1)) * 1 if flag else mean + draw
        columns[name] = values if name != "x" or treated is None else np.full(rows, treated)
        causes = np.vstack([causes, 2 * columns[name] - 1 if flag else columns[name]])
    return pd.DataFrame(columns)


def coverage(cohorts):
    tiers = pg.Knowledge(tiers=[list("abcd"), ["x"], list("mno")])
    results = {"without tiers": [], "with tiers": []}
    for seed in range(cohorts):
        truth = cohort(seed, 400_000, treated=1)["y"].mean() - cohort(seed, 400_000)["y"].mean()
        table = cohort(seed, [500, 1000, 3000][seed % 3])
        for found, knowledge in zip(results.values(), (None, tiers), strict=True):
            answer = pg.fit(table, "y", knowledge=knowledge, **QUICK).whatif(do={"x": 1}).difference["p_1"]
            found.append(
                [answer.low <= truth <= answer.high, answer.high - answer.low, abs(answer.estimate - truth)]
            )
    for name, found in results.items():
        held, width, error = np.mean(found, axis=0)
        yield [name, f"{held:.1%}", f"{100 * width:.1f}", f"{100 * error:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cohorts/ and survival/")
    parser.add_argument("--cohorts", type=int, default=200, help="to simulate")
    options = parser.parse_args()
    header = ["cohort", "levels", "ranges", "pairs", "worst level", "trial (SE)", "do", "interval"]
    print_table(
        "Within 1.5 standard errors, and the arm's effect in points",
        header,
        [on_patients(options.data, name) for name in TRIALS],
    )
    if options.cohorts:
        print_table(
            "Intervals of `do`, in points",
            ["", "coverage", "mean width", "mean error"],
            coverage(options.cohorts),
        )


if __name__ == "__main__":
    main()
