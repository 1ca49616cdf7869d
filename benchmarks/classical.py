"""PC, GES, hill climbing and MMHC against causal-learn's and pgmpy's, with the same test or score."""

import argparse
import contextlib
import io
import multiprocessing
import time
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
from pgmpy import causal_discovery
from pgmpy.estimators import MmhcEstimator
from threadpoolctl import threadpool_limits

import graph_peers
import networks
from commands import cpu_seconds
from prognograph_trainer.cohort import type_table
from prognograph_trainer.discovery.classical.search import ClassicalSearch
from prognograph_trainer.discovery.discover import discover
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.methods import Algorithm
from scores import print_table, wrong_edges

ROWS = 5000


def our_search(method, table, discrete):
    """The equivalence class alone, as the peers give it."""
    algorithm = Algorithm(method, score="bic" if method == "hill-climb" else None)
    return ClassicalSearch.of(type_table(table), algorithm, Knowledge(assumptions=False), 0).graph(
        None, lambda: None
    )


def our_discover(method, table, discrete):
    """With resamples, and only the directions that pass its checks."""
    score = "bic" if method == "hill-climb" else None
    return np.array(discover(type_table(table), method, score=score).adjacency)


def causal_learn(method, table, discrete):
    data = table.apply(lambda column: column.factorize(sort=True)[0]) if discrete else table
    return graph_peers.PEERS[method](data.to_numpy(), discrete)


def pgmpy(method, table, discrete):
    table = table.astype("category") if discrete else table
    if method == "mmhc":
        graph = MmhcEstimator(table).estimate(significance_level=0.05).to_pdag()
    else:
        test = "chi_square" if discrete else "pearsonr"
        search = {
            "pc": causal_discovery.PC("stable", test, significance_level=0.05, n_jobs=1, show_progress=False),
            "ges": causal_discovery.GES("bdeu" if discrete else "bic-g"),
            "hill-climb": causal_discovery.HillClimbSearch(
                "bic-d" if discrete else "bic-g", show_progress=False
            ),
        }[method]
        graph = search.fit(table).causal_graph_
    graph = nx.DiGraph(graph.edges)
    graph.add_nodes_from(table.columns)
    return nx.to_numpy_array(graph, list(table.columns))


PEERS = {"pc": (causal_learn, pgmpy), "ges": (causal_learn, pgmpy), "hill-climb": (pgmpy,), "mmhc": (pgmpy,)}


def measured(learn, method, table, truth, discrete, limit):
    """Wrong edges and CPU seconds, or None if it takes longer than the limit or fails."""

    def work():
        started = cpu_seconds()
        with (
            threadpool_limits(1),
            contextlib.redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            found = learn(method, table, discrete)
        results.put((wrong_edges(found, truth), cpu_seconds() - started))

    context = multiprocessing.get_context("fork")
    results, process = context.SimpleQueue(), context.Process(target=work)
    process.start()
    process.join(limit)
    process.kill()
    return None if results.empty() else results.get()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds graphs/")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--limit", type=float, default=150, help="seconds for one search")
    options = parser.parse_args()
    rows = []
    for network in (networks.ecoli70, networks.alarm):
        discrete = network is networks.alarm
        samples = [network(options.data / "graphs", ROWS, seed) for seed in range(options.seeds)]
        for method, peers in PEERS.items():
            for learn in (our_search, our_discover, *peers):
                if learn is pgmpy and method == "mmhc" and not discrete:
                    continue  # it takes only categories
                started, runs = time.monotonic(), []
                for table, truth in samples:
                    if None not in runs:
                        runs.append(measured(learn, method, table, truth, discrete, options.limit))
                figures = ["", f"no result after {time.monotonic() - started:.0f} s"]
                if None not in runs:
                    errors, seconds = np.mean(runs, axis=0)
                    figures = [f"{errors:.1f}", f"{seconds:.2f}"]
                rows.append([network.__name__, method, learn.__name__, *figures])
                print(*rows[-1], runs, flush=True)
    print_table("Means over seeds", ["network", "method", "library", "wrong edges", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
