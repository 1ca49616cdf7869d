"""What the benchmarks share: graph errors, intervals over seeds, and Markdown tables."""

import numpy as np
from scipy import stats


def wrong_edges(found, truth):
    """Structural Hamming distance. A true edge left undirected, and so set both ways, counts a half."""
    found, truth = found != 0, truth != 0
    undirected = found & found.T & (truth | truth.T)
    differs = (found != truth) | (found != truth).T
    return float(np.triu(differs).sum() - np.triu(undirected).sum() / 2)


def edge_rates(found, truth):
    """FDR, TPR and FPR as NOTEARS defines them, where a reversed edge is a false one."""
    found, truth = found != 0, truth != 0
    false, pairs = (found & ~truth).sum(), len(truth) * (len(truth) - 1) / 2
    return {
        "FDR": false / max(found.sum(), 1),
        "TPR": (found & truth).sum() / max(truth.sum(), 1),
        "FPR": false / (pairs - truth.sum()),
        "SHD": wrong_edges(found, truth),
    }


def over_seeds(values, digits=3):
    """The mean, and half the width of its 95% t interval."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else np.nan
    return f"{np.mean(values):.{digits}f} ± {half:.{digits}f}"


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
