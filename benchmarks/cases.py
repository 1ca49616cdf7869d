"""The paper's two cases: squared error above that of the true equation, against CatBoost's."""

import numpy as np
from catboost import CatBoostRegressor

from prognograph_trainer import JointRegressor
from prognograph_trainer.simulate import OUTCOME, simulate
from scores import over_seeds, print_table

SEEDS, TRAIN, TEST = 10, 1000, 5000


def run(case, seed):
    simulation = simulate(case, TRAIN + TEST, 20, seed)
    x, y = simulation.table.drop(columns=OUTCOME), simulation.table[OUTCOME]
    ours = JointRegressor().fit(x[:TRAIN], y[:TRAIN]).predict_frame(x[TRAIN:])
    theirs = (
        CatBoostRegressor(verbose=0, allow_writing_files=False).fit(x[:TRAIN], y[:TRAIN]).predict(x[TRAIN:])
    )
    least, *errors = (
        np.mean((y[TRAIN:] - p) ** 2) for p in (simulation.expected[TRAIN:], ours["prediction"], theirs)
    )
    return *(error - least for error in errors), y[TRAIN:].between(ours["low"], ours["high"]).mean()


if __name__ == "__main__":
    rows = []
    for case in ("case1", "case2"):
        ours, theirs, covered = np.array([run(case, seed) for seed in range(SEEDS)]).T
        rows.append(
            [
                case,
                over_seeds(ours),
                over_seeds(theirs),
                f"{ours.sum() / theirs.sum():.2f}",
                over_seeds(covered),
            ]
        )
    print_table("Excess error", ["Case", "Prognograph", "CatBoost", "Ratio", "95% intervals cover"], rows)
