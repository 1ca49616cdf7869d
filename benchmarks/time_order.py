"""Arrows on real cohorts, judged by when each column was fixed, beside causal-learn's."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import prognograph as pg
from graph_peers import peer_graph
from prognograph_core.tables import read_table
from prognograph_trainer.cohort import type_table
from scores import print_table

ROWS = 5000
OURS = {
    "default": {},
    "no assumptions": {"assumptions": False},
    "our PC": {"method": "pc"},
    "our GES": {"method": "ges"},
}
PEERS = ("pc", "ges", "boss")


def judged(adjacency, tiers):
    """Forward arrows, impossible ones, those of them that enter the first tier, and undirected edges."""
    found = np.asarray(adjacency) != 0
    arrows = found & ~found.T
    into_first = arrows & (tiers == 0)
    forward, backward = tiers[:, None] < tiers, tiers[:, None] > tiers
    return np.array(
        [
            np.sum(arrows & forward),
            np.sum(arrows & backward | into_first),
            into_first.sum(),
            np.sum(found & found.T) // 2,
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds time_order.yaml and its cohorts")
    parser.add_argument(
        "--cache", type=Path, default=Path("build/benchmarks"), help="keeps the peers' results"
    )
    options = parser.parse_args()
    counts = {}
    for file, tiers in yaml.safe_load((options.data / "time_order.yaml").read_text()).items():
        tier_of = {name: tier for tier, names in enumerate(tiers) for name in names}
        table = read_table(options.data / file)[list(tier_of)]
        table = table.sample(min(ROWS, len(table)), random_state=0)
        typed = type_table(table)
        ordered = np.array([tier_of[column.name] for column in typed.columns])
        graphs = {name: pg.discover(table, resamples=0, **how).adjacency for name, how in OURS.items()}
        # The peers take neither categories nor blanks, so they get codes and medians.
        codes = pd.DataFrame(typed.cells)
        graphs |= {
            name: peer_graph(name, codes.fillna(codes.median()).to_numpy(), options.cache)[0]
            for name in PEERS
        }
        counts[Path(file).name.split(".")[0]] = np.array(
            [judged(graph, ordered) for graph in graphs.values()]
        )
    total = sum(counts.values())
    rows = [
        [name, *(f"{a} and {b}" for a, b, *_ in own)] for name, own in (counts | {"total": total}).items()
    ]
    rows += [["into age, sex or race", *total[:, 2]], ["undirected", *total[:, 3]]]
    print_table("Forward and impossible arrows", ["", *OURS, *PEERS], rows)


if __name__ == "__main__":
    main()
