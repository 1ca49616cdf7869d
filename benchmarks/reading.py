"""Time to read a file and make a cohort of it, as it grows."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from prognograph_core.tables import read_table
from prognograph_trainer.cohort import build_cohort
from scores import print_table
from speed import seconds


def timed(table, file):
    table.to_csv(file, index=False)
    frame = read_table(file)
    steps = (
        lambda: pd.read_csv(file, low_memory=False),
        lambda: read_table(file),
        lambda: build_cohort(frame, "readmitted"),
    )
    return [f"{len(table):,}", *(f"{seconds(step, 5):.2f}" for step in steps)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cohorts/diabetes130_full.csv.gz")
    whole = pd.read_csv(
        parser.parse_args().data / "cohorts/diabetes130_full.csv.gz", dtype=str, keep_default_na=False
    )
    with tempfile.TemporaryDirectory() as folder:
        rows = [timed(whole[: len(whole) // share], Path(folder, "t.csv")) for share in (16, 4, 1)]
    print_table("Median seconds", ["Rows", "pandas.read_csv", "Reading", "Making the cohort"], rows)
