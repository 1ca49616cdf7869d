"""Wrong edges of `discover` and its peers, on simulated mechanisms and reference networks."""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import networkx as nx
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

MECHANISMS = ("linear", "additive", "neural")
OURS, QUICK_PEERS, SLOW_PEERS = ("joint", "order"), ("pc", "ges", "boss"), ("gae", "dagma")


def simulated(mechanism, seed):
    simulation = simulate(mechanism, 1000, 20, seed)
    return simulation.table, simulation.weights


def mixed(seed):
    """A linear simulation's graph, in which a third of the columns are flags and a sixth categories."""
    weights = simulate("linear", 1000, 20, seed).weights
    random = np.random.default_rng(seed)
    table, signals = {}, np.zeros((20, 1000))
    for node in nx.topological_sort(nx.DiGraph(weights)):
        mean, kind = weights[:, node] @ signals, random.choice(3, p=[1 / 2, 1 / 3, 1 / 6])
        if kind == 0:
            table[node] = signal = mean + random.normal(size=1000)
        elif kind == 1:
            table[node] = signal = (mean + random.logistic(size=1000) > random.normal()) * 1
        else:
            levels = (np.outer([-1, 0, 1], mean) + random.gumbel(size=(3, 1000))).argmax(axis=0)
            table[node], signal = np.array(list("abc"))[levels], random.permutation(3)[levels]
        signals[node] = (signal - signal.mean()) / signal.std()
    return pd.DataFrame(table).sort_index(axis=1).add_prefix("x"), weights


def noise(seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(1000, 20))).add_prefix("x"), np.zeros(
        (20, 20)
    )


def learn(method, table, cache):
    """The adjacency matrix and CPU seconds. Ours include the resamples for stability."""
    numbers = table.select_dtypes("number")
    if method in QUICK_PEERS + SLOW_PEERS:
        codes = {name: table[name].factorize(sort=True)[0] for name in table if name not in numbers}
        return peer_graph(method, np.ascontiguousarray(table.assign(**codes)), cache, discrete=numbers.empty)
    table, started = table.assign(**((numbers - numbers.mean()) / numbers.std())), cpu_seconds()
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
        nargs=3,
        default=[3] * 3,
        metavar="N",
        help="seeds of each mechanism for GAE and DAGMA, which take minutes a fit",
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    folder, cache = options.data / "graphs", options.cache

    groups = {name: [simulated(name, seed) for seed in range(10)] for name in MECHANISMS}
    groups["mixed types"] = [mixed(seed) for seed in range(10)]
    groups["ecoli70"] = [networks.ecoli70(folder, 1000, seed) for seed in range(3)]
    groups["alarm"] = [networks.alarm(folder, 5000, seed) for seed in range(3)]
    compare("Mean wrong edges", groups, OURS + QUICK_PEERS, cache)
    others = {
        "case1": [simulated("case1", seed) for seed in range(10)],
        "pure noise": [noise(seed) for seed in range(10)],
        "Sachs, observational": [networks.sachs(folder, "sachs_obs_853.csv")],
        "Sachs, pooled": [networks.sachs(folder, "sachs_7466.csv")],
    }
    compare("Mean wrong edges on other tables", others, OURS + QUICK_PEERS, cache, total=False)
    counts = zip(MECHANISMS, options.slow_seeds, strict=True)
    if first := {f"{name}, seeds: {count}": groups[name][:count] for name, count in counts if count}:
        compare("Mean wrong edges against the gradient methods", first, ("`discover`", *SLOW_PEERS), cache)


if __name__ == "__main__":
    main()
