"""How often a number's 95% interval covers new patients, in each fifth of the predictions."""

import argparse
import warnings
from pathlib import Path

import pandas as pd

import prognograph as pg
from prognograph_core.tables import read_table
from scores import print_table

SUPPORT = ["age", "sex", "dzgroup", "num.co", "scoma", "race", "meanbp", "hrt", "alb", "crea", "hday", "ca"]


def tables_in(data):
    support = read_table(data / "cohorts" / "support2.csv")
    for name in ("charges", "slos"):
        yield f"SUPPORT's `{name}`", support[SUPPORT].assign(outcome=pd.to_numeric(support[name], "coerce"))
    for name in ("length_of_stay", "doctor_visits"):
        yield name, pd.read_csv(data / "varied" / f"{name}.csv").drop(columns="fold")


def crossed(table):
    """Each half is predicted by a model of the other."""
    table = table.dropna(subset="outcome").sample(frac=1, random_state=0)
    halves = table[::2], table[1::2]
    found = [pg.fit(one, "outcome").predict(other) for one, other in (halves, halves[::-1])]
    return pd.concat(found).join(table["outcome"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cohorts/ and varied/")
    warnings.simplefilter("ignore", pg.DataWarning)
    rows = []
    for name, table in tables_in(parser.parse_args().data):
        found = crossed(table)
        covered = found["outcome"].between(found["low"], found["high"])
        by_fifth = covered.groupby(pd.qcut(found["prediction"].rank(method="first"), 5)).mean()
        bias = found["prediction"].mean() / found["outcome"].mean()
        rows.append([name, f"{len(found):,}", f"{bias:.3f}", *(f"{share:.1%}" for share in by_fifth)])
    print_table(
        "Coverage", ["Outcome", "Rows", "Predicted over observed", "Lowest fifth", 2, 3, 4, "Highest"], rows
    )
