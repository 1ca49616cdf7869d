"""What-if answers on asia and alarm against pgmpy's exact ones, and the time that questions take."""

import argparse
import tempfile
import time
from itertools import cycle
from pathlib import Path

import networkx as nx
import numpy as np
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader

import networks
import prognograph as pg
from commands import OUTCOME, command, gusto, served
from prognograph_client import Between, Client, Question
from prognograph_core.store import Store
from prognograph_trainer.simulate import simulate
from scores import print_table

ROWS, QUESTIONS = 5000, 200


def trained(table, outcome, folder, *options):
    table.to_csv(folder / "table.csv", index=False)
    quick = [
        "--baselines",
        "none",
        "--folds",
        3,
        "--kappa",
        0.5,
        "--features",
        ",".join(table.columns.drop(outcome)),
    ]
    command(
        "train",
        folder / "table.csv",
        "--outcome",
        outcome,
        "--name",
        outcome,
        "--store",
        folder,
        *quick,
        *options,
    )
    return pg.load(folder, outcome)


def accuracy(data, name, outcome, folder):
    exact = BIFReader(str(data / f"{name}.bif")).get_model()
    table, _ = networks.discrete(data, name, ROWS, seed=0)
    table = table.map("is {}".format)  # or TRUE and FALSE would be read as booleans
    (folder / "true.dagitty").write_text("dag {" + " ".join(f"{a} -> {b}" for a, b in exact.edges) + "}")
    network = trained(table, outcome, folder, "--graph", folder / "true.dagitty")
    random = np.random.default_rng(0)
    for kind in ("conditional", "interventional"):
        errors, held, seconds = [], [], np.zeros(2)
        while len(errors) < QUESTIONS:
            target, *others = random.permutation(table.columns)[: random.integers(2, 5)].tolist()
            given, do = table.iloc[random.integers(ROWS)][others].to_dict(), {}
            if kind == "interventional":
                if not (causes := sorted(nx.ancestors(exact, target))):
                    continue
                cause = str(random.choice(causes))
                do = {cause: str(random.choice(table[cause].unique()))}
                given = {node: level for node, level in given.items() if not nx.has_path(exact, cause, node)}
            started = time.perf_counter()
            found = network.whatif(target=target, given=given, do=do).outputs
            between = time.perf_counter()
            evidence = {node: level.removeprefix("is ") for node, level in (given | do).items()}
            truth = VariableElimination(exact.do(list(do))).query([target], evidence, show_progress=False)
            seconds += [between - started, time.perf_counter() - between]
            pairs = [
                (found[f"p_is {level}"], p)
                for level, p in zip(truth.state_names[target], truth.values, strict=True)
            ]
            errors.append(np.mean([abs(own.estimate - p) for own, p in pairs]))
            held += [own.low <= p <= own.high for own, p in pairs if 0 < p < 1]
        times = (f"{own * 1000 / QUESTIONS:.1f}" for own in seconds)
        yield [name, kind, f"{np.mean(errors):.4f}", f"{max(errors):.3f}", f"{np.mean(held):.0%}", *times]


def milliseconds(call, repeats=30):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return f"{1000 * np.median(times):.1f}"


def timings(name, table, outcome, folder):
    network = trained(table, outcome, folder)
    graph = Store(folder).read(outcome).graph
    # The cause with the most to redraw.
    cause = max(graph.related("ancestors", outcome), key=lambda node: len(graph.related("descendants", node)))
    patient, do = table.iloc[0].to_dict(), {cause: table[cause].iloc[1:2].tolist()[0]}
    number = next(column.name for column in network.schema.predictors if table[column.name].nunique() > 20)
    holed = table.head(1000).mask(np.random.default_rng(0).random((1000, table.shape[1])) < 0.1)
    questions = {
        "One patient": Question(do=do, patient=patient),
        "One patient, a third blank": Question(
            do=do, patient=dict(list(patient.items())[len(patient) // 3 :])
        ),
        "One patient's counterfactual": Question(do=do, patient=patient, counterfactual=True),
        "A subgroup": Question(given={number: Between(table[number].median())}, do=do),
        "The population": Question(do=do),
    }
    with served(folder) as (_, address), Client(address) as client:
        each = [
            Question(do={key: table[key].dropna().tolist()[1]}, patient=patient)
            for key in patient
            if key != outcome
        ]
        ours, theirs = cycle(each), cycle(each)
        yield [
            name,
            "One patient, each column in turn",
            milliseconds(lambda: network.whatif(**vars(next(ours))), 3 * len(each)),
            milliseconds(lambda: client.whatif(outcome, next(theirs)), 3 * len(each)),
        ]
        for title, own in questions.items():
            yield [
                name,
                title,
                milliseconds(lambda own=own: network.whatif(**vars(own))),
                milliseconds(lambda own=own: client.whatif(outcome, own)),
            ]
        yield [
            name,
            "10,000 synthetic patients",
            milliseconds(lambda: network.sample(10_000), 5),
            milliseconds(lambda: client.sample(outcome, 10_000), 5),
        ]
        yield [
            name,
            "Fill 1,000 rows, a tenth blank",
            milliseconds(lambda: network.fill(holed), 3),
            milliseconds(lambda: client.fill(outcome, holed), 3),
        ]
        yield [name, "Identify", "", milliseconds(lambda: client.identify(outcome, cause))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds graphs/ and cohorts/")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            row
            for own in (("asia", "dysp"), ("alarm", "BP"))
            for row in accuracy(data / "graphs", *own, Path(folder))
        ]
        header = ["network", "questions", "mean error", "worst", "in the interval", "ms", "pgmpy's ms"]
        print_table(f"{QUESTIONS} random questions of each kind", header, rows)
        tables = {
            "GUSTO-I": (gusto(data).iloc[:ROWS, :21], OUTCOME),
            "simulated": (simulate("additive", 1000, 20, 0).table, "y"),
        }
        rows = [row for name, own in tables.items() for row in timings(name, *own, Path(folder))]
        print_table("Median ms at 20 columns", ["table", "question", "Python", "gRPC"], rows)


if __name__ == "__main__":
    main()
