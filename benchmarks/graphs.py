"""Wrong edges of `discover` and its peers, on simulated mechanisms and reference networks."""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import networks
from commands import command, cpu_seconds
from graph_peers import peer_graph
from prognograph_trainer.cohort import type_table
from prognograph_trainer.discovery.discover import discover
from prognograph_trainer.simulate import simulate
from scores import print_table, wrong_edges

MECHANISMS = ("case1", "linear", "additive", "neural")
OURS, QUICK_PEERS, SLOW_PEERS = ("joint", "order"), ("pc", "ges", "boss"), ("gae", "dagma")


def simulated(mechanism, seed):
    simulation = simulate(mechanism, 1000, 20, seed)
    return simulation.table, simulation.weights


def noise(seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(1000, 20))), np.zeros((20, 20))


def learn(method, table, cache):
    """The adjacency matrix and CPU seconds. Ours include the resamples for stability."""
    discrete = not all(map(pd.api.types.is_numeric_dtype, table.dtypes))
    if method in QUICK_PEERS + SLOW_PEERS:
        data = table.apply(lambda column: column.factorize(sort=True)[0]) if discrete else table
        return peer_graph(method, np.ascontiguousarray(data.to_numpy()), cache, discrete)
    table, started = table if discrete else (table - table.mean()) / table.std(), cpu_seconds()
    if method in OURS:
        return np.array(discover(type_table(table), method).adjacency), cpu_seconds() - started
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/table.csv", index=False)
        cost = command("discover", f"{folder}/table.csv", "--out", f"{folder}/graph.json", "--json")
    return np.array(json.loads(cost.output)["adjacency"]), cost.cpu_seconds


def compare(title, groups, methods, cache, total=True):
    errors, seconds = defaultdict(lambda: defaultdict(float)), defaultdict(list)
    for group, tables in groups.items():
        for table, truth in tables:
            errors[group]["empty graph"] += np.count_nonzero(truth) / len(tables)
            for method in methods:
                found, spent = learn(method, table, cache)
                errors[group][method] += wrong_edges(found, truth) / len(tables)
                seconds[method].append(spent)
    frame = pd.DataFrame(errors).T
    if total:
        frame.loc["total"] = frame.sum()
    frame.loc["CPU seconds"] = {method: np.mean(spent) for method, spent in seconds.items()}
    rows = [[name, *(f"{value:.1f}".replace("nan", "") for value in row)] for name, row in frame.iterrows()]
    print_table(title, ["", *frame.columns], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds graphs/")
    parser.add_argument(
        "--cache", type=Path, default=Path("build/benchmarks"), help="keeps the peers' results"
    )
    parser.add_argument(
        "--slow-seeds",
        type=int,
        nargs=4,
        default=[3] * 4,
        metavar="N",
        help="seeds of each mechanism for GAE and DAGMA, which take minutes a fit",
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    folder, cache = options.data / "graphs", options.cache

    groups = {name: [simulated(name, seed) for seed in range(10)] for name in MECHANISMS}
    compare("Mean wrong edges over 10 seeds", groups, OURS + QUICK_PEERS, cache)
    references = {
        "pure noise": [noise(seed) for seed in range(10)],
        "Sachs, observational": [networks.sachs(folder, "sachs_obs_853.csv")],
        "Sachs, pooled": [networks.sachs(folder, "sachs_7466.csv")],
        "ecoli70": [networks.ecoli70(folder, 1000, seed) for seed in range(3)],
        "alarm": [networks.alarm(folder, 5000, seed) for seed in range(3)],
    }
    compare("Mean wrong edges on reference networks", references, OURS + QUICK_PEERS, cache, total=False)
    counts = zip(MECHANISMS, options.slow_seeds, strict=True)
    if first := {f"{name}, seeds: {count}": groups[name][:count] for name, count in counts if count}:
        compare("Mean wrong edges against the gradient methods", first, ("`discover`", *SLOW_PEERS), cache)


if __name__ == "__main__":
    main()
