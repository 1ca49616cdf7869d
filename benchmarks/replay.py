"""Replay two real cohorts year by year, against a running server."""

import argparse
import json
import tempfile
import time
from pathlib import Path

from commands import command, served
from prognograph_client import Client
from prognograph_core.tables import read_table
from scores import print_table

# For each file, the last year of the first training, and its options.
STUDIES = {
    "rotterdam": (1984, "--outcome death --time dtime --horizon 1826 --ignore rtime,recur"),
    "whas500": (1997, "--outcome fstat --time lenfol --horizon 365 --ignore los,dstat"),
}


def wait_for(client, name, patient, version):
    deadline = time.monotonic() + 10
    while (
        served_version := client.predict(name, patient).version
    ) != version and time.monotonic() < deadline:
        time.sleep(0.1)
    return served_version


def replay(name, table, folder):
    first, options = STUDIES[name]
    files = [folder / f"{first}.csv"]
    table[table["year"] <= first].to_csv(files[0], index=False)
    command("train", files[0], "--name", name, "--year", "year", *options.split(), "--store", folder)
    rows = []
    with served(folder) as (_, address), Client(address) as client:
        for year, cohort in table[table["year"] > first].groupby("year"):
            files.append(folder / f"{year:.0f}.csv")
            cohort.to_csv(files[-1], index=False)
            line = ["retrain", name, *files, "--store", folder, "--json"]
            cost = command(*line, codes=(0, 3))
            decision = json.loads(cost.output)
            if held := ",".join(decision["evidence"]["held"]):
                print(decision["reason"])
                cost = command(*line, "--accept", held, codes=(0, 3))
                decision = json.loads(cost.output)
            evidence = decision["evidence"]
            candidates = [evidence["candidates"].get(own) for own in ("live", "recalibrated", "retrained")]
            rows.append(
                [
                    f"{year:.0f}",
                    evidence["new_rows"],
                    f"{candidates[0]['metrics']['auc']['estimate']:.2f}",
                    *(f"{own['metrics']['log_loss']['estimate']:.3f}" if own else "" for own in candidates),
                    evidence["chosen"] if decision["action"] == "promoted" else "kept",
                    held,
                    wait_for(client, name, table[:1], decision["live"]),
                    f"+{len(evidence['edges_added'])} −{len(evidence['edges_removed'])}",
                    f"{cost.seconds:.0f}",
                ]
            )
    header = ["Year", "New patients", "Live AUC", "Live log loss", "Recalibrated", "Retrained"]
    print_table(name, [*header, "Decision", "Accepted", "Version served", "Edges", "Seconds"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cohorts/")
    data = parser.parse_args().data
    for name in STUDIES:
        table = read_table(data / "cohorts" / f"{name}.csv")
        if name == "whas500":
            table["year"] = 1995 + 2 * table["year"]  # the file numbers its waves
        with tempfile.TemporaryDirectory() as scratch:
            replay(name, table, Path(scratch))
