"""The paper's tables 1 to 6, its training time against d and its κ curve, beside the published figures."""

import argparse
import json
from pathlib import Path

import torch

from paper_protocol import measure
from scores import over_seeds, print_table

CASES = ("case1:20", "case2:20")
BASELINES = ("mlp", "mlp-l2", "mlp-l2-validated", "castle")
OURS = ("paper:0.25", "default:0.25")
# For each model, the published figure on each of a table's tasks.
TABLE_1 = {
    "mlp": (1.141, 0.991),
    "mlp-l2": (1.091, 0.882),
    "mlp-l2-validated": (0.974, 0.857),
    "castle": (1.073, 0.923),
    "causal-gae": (1.172, 1.027),
    "paper:0.25": (0.938, 0.815),
}
TABLE_2 = {
    ("case1:20", "causal-gae"): (0.59, 0.27, 0.06, 26),
    ("case1:20", "paper:0.25"): (0.59, 0.62, 0.14, 29),
    ("case2:20", "causal-gae"): (0.40, 0.27, 0.00, 23),
    ("case2:20", "paper:0.25"): (0.59, 0.58, 0.13, 30),
}
TABLE_3 = {"causal-gae": (1.172, 1.027), "paper:1": (0.951, 0.848), "paper:0.25": (0.938, 0.815)}
WIDTHS = tuple(f"case2:{d}" for d in (10, 20, 30, 40, 50))
TABLE_4 = {"castle": (0.667, 0.923, 1.104, 1.305, 1.018), "paper:0.25": (0.626, 0.815, 0.830, 0.874, 0.693)}
TABLE_5 = {
    "mlp": (0.935, 0.991, 0.574),
    "mlp-l2": (0.936, 0.996, 0.571),
    "mlp-l2-validated": (0.954, 0.995, 0.336),
    "castle": (0.928, 0.997, 0.553),
    "paper:0.25": (0.931, 0.996, 0.658),
}
TABLE_6 = {
    "mlp": (0.595, 0.582),
    "mlp-l2": (0.652, 0.595),
    "mlp-l2-validated": (0.499, 0.426),
    "castle": (0.567, 0.588),
    "paper:0.25": (0.834, 0.693),
}


class Experiments:
    """Each result is kept in the cache, so that an interrupted run goes on where it stopped."""

    def __init__(self, options):
        self.options = options
        options.cache.mkdir(parents=True, exist_ok=True)

    def values(self, task, model, key="score"):
        options, values = self.options, []
        for seed in range(options.seeds):
            saved = options.cache / f"{task}-{model}-{seed}-{options.fold_models}.json".replace(":", "_")
            if not saved.exists():
                saved.write_text(json.dumps(measure(options.data, task, model, seed, options.fold_models)))
            values.append(json.loads(saved.read_text())[key])
        return values

    def table(self, title, tasks, models, published, key="score", gaps=False):
        def cell(place, task, model):
            text = over_seeds(self.values(task, model, key), 2)
            if gaps:
                text += f" ({sum(self.values(task, model, 'gap')) / self.options.seeds:.2f})"
            return text + (f" *{published[model][place]:.2f}*" if model in published else "")

        rows = [[model, *(cell(place, task, model) for place, task in enumerate(tasks))] for model in models]
        print_table(title, ["Model", *tasks], rows)

    def graph_table(self):
        keys, rows = ("FDR", "TPR", "FPR", "SHD"), []
        for task in CASES:
            for model in ("causal-gae", *OURS):
                published = [f" *{value}*" for value in TABLE_2.get((task, model), [])] or [""] * 4
                found = (over_seeds(self.values(task, model, key), 1 if key == "SHD" else 2) for key in keys)
                rows.append([task, model, *map(str.__add__, found, published, strict=True)])
        print_table("Table 2: the graph", ["Case", "Model", *keys], rows)

    def differences(self):
        """Seeds draw different graphs, so only paired differences can tell two models apart."""
        tasks = (*CASES, "statlog", "wisconsin", "las_vegas", "whas_random", "whas_next_year")
        pairs = [("paper:0.25", "castle"), ("paper:0.25", "mlp-l2-validated")]

        def difference(task, first, second):
            return over_seeds(
                [a - b for a, b in zip(self.values(task, first), self.values(task, second), strict=True)], 2
            )

        rows = [[task, *(difference(task, *pair) for pair in pairs)] for task in tasks]
        print_table("Paired differences in MSE or AUC", ["Task", *(" − ".join(pair) for pair in pairs)], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tasks/")
    parser.add_argument("--cache", type=Path, default=Path("build/benchmarks"))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--fold-models", type=int, default=10, help="how many of the 10 folds' models to fit")
    torch.set_num_threads(1)
    run = Experiments(parser.parse_args())
    run.table("Table 1: MSE (gap to training)", CASES, (*BASELINES, "causal-gae", *OURS), TABLE_1, gaps=True)
    run.graph_table()
    run.table("Table 3: ablation, MSE", CASES, (*TABLE_3, "default:1", "default:0.25"), TABLE_3)
    run.table("Table 4: MSE against d", WIDTHS, ("castle", *OURS), TABLE_4)
    run.table("Figure 1: CPU seconds for one model", WIDTHS, ("castle", *OURS), {}, key="seconds")
    run.table(
        "Table 5: AUC (gap to training)",
        ("statlog", "wisconsin", "las_vegas"),
        BASELINES + OURS,
        TABLE_5,
        gaps=True,
    )
    run.table(
        "Table 6: AUC (gap to training)",
        ("whas_random", "whas_next_year"),
        BASELINES + OURS,
        TABLE_6,
        gaps=True,
    )
    curve = [f"{preset}:{kappa}" for preset in ("paper", "default") for kappa in (0.25, 0.5, 0.75, 1)]
    run.table("Figure 3: MSE against κ", CASES, ("causal-gae", *curve), {})
    run.differences()


if __name__ == "__main__":
    main()
