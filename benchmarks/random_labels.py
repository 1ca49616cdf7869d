"""How often the reported AUC interval holds 0.5, when the labels are random."""

import numpy as np
import pandas as pd

from prognograph_trainer.cohort import build_cohort
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import tune
from scores import print_table

REPEATS, ROWS = 200, 150


def reported_auc(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(ROWS, 4))).add_prefix("x")
    table["flag"], table["group"] = random.random(ROWS) < 0.3, random.choice(list("abc"), ROWS)
    table["label"] = random.random(ROWS) < random.uniform(0.15, 0.5)
    tuned = tune(build_cohort(table, "label"), TrainSettings(baselines=(), seed=seed))
    return tuned.held_out.metrics["auc"]


if __name__ == "__main__":
    aucs = [reported_auc(seed) for seed in range(REPEATS)]
    means = np.mean([(a.low <= 0.5 <= a.high, a.low > 0.5, a.estimate, a.high - a.low) for a in aucs], axis=0)
    header = ["Holds 0.5", "Wholly above 0.5", "Mean AUC", "Mean width"]
    print_table(f"{REPEATS} tables of {ROWS} rows", header, [[f"{mean:.3f}" for mean in means]])
