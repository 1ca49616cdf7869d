"""How often retraining holds a broken extract and names its column, and how often it holds a sound year."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import prognograph as pg
from prognograph_core.scoring.runner import Runner
from prognograph_core.store import Store
from prognograph_core.tables import read_table
from prognograph_trainer.retraining.gate import Gate
from prognograph_trainer.retraining.intake import take_in
from scores import print_table


class Hospital:
    """Its links have random strengths. In every other one, the measurements have only the outcome's."""

    outcome, measure, flags, category = "died", "hb", ["menopause", "treated"], "ward"

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.links = random.uniform(0.2, 0.6, 4) * (seed % 2)
        self.effects = random.uniform(0.3, 0.8, 5)
        self.hb_deviation = random.uniform(1.4, 2.2)
        self.intercept = random.uniform(-1.4, -0.6)

    def year(self, rows, random, older=0.0, sicker=0.0, risk_change=0.0):
        a, b, c, d = self.links
        age = random.normal(older, 1, rows)
        icu = random.random(rows) < expit(-1.3 + a * age + 2 * sicker)
        crp = b * age + c * icu + random.normal(sicker, 1, rows)
        hb = (-d * age - c * crp / 2 + random.normal(-sicker / 2, 1, rows)) / np.sqrt(1 + d**2)
        menopause = 2 * age + random.logistic(size=rows) > -0.5
        treated = random.random(rows) < expit(-1.3 + 0.8 * menopause + 0.3 * crp)
        risk = expit(self.intercept + self.effects @ [age, icu, crp / 1.5, -hb, -0.5 * treated])
        risk *= 1 + risk_change / risk.mean()
        columns = {
            "age": (62 + 13 * age).round(),
            "ward": np.where(icu, "icu", random.choice(["medical", "surgical"], rows, p=[0.6, 0.4])),
            "crp": np.exp(2.3 + 0.9 * crp).round(1),
            "hb": (13 + self.hb_deviation * hb).round(1),
            "menopause": menopause * 1,
            "treated": treated * 1,
            "weight": random.normal(78, 14, rows).round(1),
            "died": (random.random(rows) < risk) * 1,
        }
        return pd.DataFrame(columns)

    def sound_years(self, rows, random):
        older, sicker = random.uniform(0.3, 0.9), random.uniform(0.2, 0.6)
        yield "no change", self.year(rows, random)
        yield "older patients", self.year(rows, random, older=older)
        yield "sicker patients", self.year(rows, random, sicker=sicker)
        yield "older and sicker", self.year(rows, random, older=older, sicker=sicker)
        yield "chosen by two columns", chosen(self.year(20 * rows, random), rows, self.outcome, random)
        yield "a real fall in risk of 0.06", self.year(rows, random, risk_change=-0.06)


class Registry:
    """A real cohort, dealt at random into a first year and a pool for the second."""

    def __init__(self, table, seed, outcome, measure, flags, category):
        self.table = table.sample(frac=1, random_state=seed)
        self.outcome, self.measure, self.flags, self.category = outcome, measure, flags, category
        self.taken = 0

    def year(self, rows, random):
        if self.taken:
            return self.table[self.taken :].sample(rows, random_state=random)
        self.taken = rows
        return self.table[:rows]

    def sound_years(self, rows, random):
        yield "no change", self.year(rows, random)
        yield "chosen by two columns", chosen(self.table[self.taken :], rows, self.outcome, random)


def chosen(pool, rows, outcome, random):
    """Each of two columns moves by up to 0.7 of a deviation, and the rest follow."""
    ranks = pool.drop(columns=outcome).select_dtypes("number").rank().sample(2, axis=1, random_state=random)
    tilts = random.uniform(0.3, 0.7, 2) * random.choice([-1, 1], 2)
    scores = ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy() @ tilts
    return pool.iloc[np.argsort(-scores - random.gumbel(size=len(pool)))[:rows]]


def broken_years(source, rows, random):
    """Each with the columns to name."""
    outcome, measure, flags, category = source.outcome, source.measure, source.flags, source.category
    table = source.year(rows, random)
    first, second = table[category].value_counts().index[[0, -1]]
    is_linked = random.random(rows) < 0.4
    yield "60% of deaths not linked", table.assign(**{outcome: table[outcome] * is_linked}), {outcome}
    yield "two flags reversed", table.assign(**{flag: 1 - table[flag] for flag in flags}), set(flags)
    yield "a measurement times 1.15", table.assign(**{measure: (table[measure] * 1.15).round(2)}), {measure}
    swapped = table[category].replace({first: second, second: first})
    yield "two levels swapped", table.assign(**{category: swapped}), {category}
    yield "the outcome reversed", table.assign(**{outcome: 1 - table[outcome]}), {outcome}


def trial(source, rows, years, random, results):
    first = source.year(rows, random)
    with tempfile.TemporaryDirectory() as folder:
        pg.fit(first, source.outcome, baselines="none", group="none").save(folder, "m")
        live, fingerprints = Store(folder).read("m"), Store(folder).fingerprints("m", "1")
    run = Runner(live.onnx_model).run

    def held(second):
        intake = take_in({"first": first, "second": second}, live.manifest, fingerprints)
        return set(Gate(live, run, intake, intake.old).faults())

    for _ in range(years):
        for kind, table, columns in broken_years(source, rows, random):
            found = held(table)
            results[kind][rows].append((columns <= found, bool(found - columns)))
        for kind, table in source.sound_years(rows, random):
            results[f"sound: {kind}"][rows].append((bool(held(table)), False))


def report(title, sources, sizes, years):
    results = defaultdict(lambda: defaultdict(list))
    for rows in sizes:
        for seed, source in enumerate(sources()):
            trial(source, rows, years, np.random.default_rng([seed, rows]), results)
    header = [f"{what}, {rows:,} patients" for rows in sizes for what in ("Held", "Another column too")]
    lines = [
        [kind, *(f"{share:.0%}" for rows in sizes for share in np.mean(by_size[rows], axis=0))]
        for kind, by_size in results.items()
    ]
    print_table(title, ["Year", *header], lines)


def registries(data):
    support = read_table(data / "cohorts/support2.csv")
    support = support[
        [
            "age",
            "sex",
            "dzclass",
            "num.co",
            "diabetes",
            "meanbp",
            "hrt",
            "temp",
            "alb",
            "crea",
            "sod",
            "hospdead",
        ]
    ]
    support = support.assign(sex=support["sex"].str.strip().eq("male") * 1)
    gusto = read_table(data / "cohorts/gusto1.csv.gz")
    gusto = gusto[
        ["age", "sex", "Killip", "sysbp", "pulse", "height", "weight", "dia", "htn", "miloc", "day30"]
    ]
    gusto = gusto.assign(sex=gusto["sex"].eq("male") * 1)
    yield "SUPPORT", support, ("hospdead", "sod", ["sex", "diabetes"], "dzclass"), (400, 2000)
    yield "GUSTO-I", gusto, ("day30", "sysbp", ["sex", "htn"], "miloc"), (400, 4000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds cohorts/, to try real patients instead")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + 10)
    if not arguments.data:
        report("Simulated", lambda: map(Hospital, seeds), (400, 4000), 10)
    for name, table, columns, sizes in registries(arguments.data) if arguments.data else ():
        report(name, lambda t=table, c=columns: [Registry(t, seed, *c) for seed in seeds[:4]], sizes, 25)
