"""Wall time of each way to get an answer from a trained model, on small and large inputs."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import prognograph as pg
from commands import OUTCOME, command, gusto, served
from prognograph_client import Client
from scores import print_table


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return np.median(times)


def command_seconds(*arguments, repeats=3):
    return np.median([command(*arguments).seconds for _ in range(repeats)])


def time_answers(cohort, folder):
    model, large = "gusto", cohort.sample(100_000, replace=True, random_state=0)
    cohort[:5000].to_csv(folder / "gusto.csv", index=False)
    command("train", folder / "gusto.csv", "--outcome", OUTCOME, "--store", folder)
    row, files = cohort.iloc[0].to_dict(), {"1,000": folder / "small.csv", "100,000": folder / "large.csv"}
    large[:1000].to_csv(files["1,000"], index=False)
    large.to_csv(files["100,000"], index=False)
    with served(folder) as (_, address), Client(address) as client:
        times = {
            "`--help`": command_seconds("--help", repeats=5),
            "`graph`": command_seconds("graph", model, "--store", folder),
        }
        for size, file in files.items():
            predict = ["predict", file, "--model", model, "--out", folder / "out.csv"]
            times[f"`predict`, {size} rows"] = command_seconds(*predict, "--store", folder)
            times[f"`predict --server`, {size} rows"] = command_seconds(*predict, "--server", address)
        times["`load` and `Model.predict`, 100,000 rows"] = seconds(
            lambda: pg.load(folder, model).predict(large), 3
        )
        times["`Client.predict`, one row"] = seconds(lambda: client.predict(model, row), 2000)
        times["`Client.predict`, 1,000 rows"] = seconds(lambda: client.predict(model, large[:1000]), 50)
        times["`Client.predict`, 100,000 rows"] = seconds(lambda: client.predict(model, large), 3)
        for label, rows in [("one row", row), ("1,000 rows", large[:1000])]:
            explain = partial(client.predict, model, rows, contributions=True)
            times[f"`Client.predict` with contributions, {label}"] = seconds(
                explain, 3 if "," in label else 200
            )
        holed = large[:1000].mask(np.random.default_rng(0).random((1000, large.shape[1])) < 0.1)
        times["`Client.fill`, 1,000 rows with a tenth blank"] = seconds(lambda: client.fill(model, holed), 3)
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
    with tempfile.TemporaryDirectory() as scratch:
        time_answers(gusto(parser.parse_args().data), Path(scratch))
