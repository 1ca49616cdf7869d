"""The grid as one captured stack, against the same fits one at a time in eager mode, and against the CPU."""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from commands import OUTCOME, gusto
from prognograph_trainer.cohort import build_cohort
from prognograph_trainer.cohort.splits import assign_folds, evaluation_splits
from prognograph_trainer.execution.tasks import Job
from prognograph_trainer.model import capture
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import tune
from scores import print_table


def timed(work, *arguments):
    """Results come back to the host, so the device has finished when the work returns."""
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def one_at_a_time(job, learner):
    with patch.object(capture, "as_fast_as_possible", lambda step, device: step):
        singles = [replace(learner, kappas=[kappa]) for kappa in learner.kappas]
        return [
            single.cross_validate(replace(job, splits=[split]))[0]
            for split in job.splits
            for single in singles
        ]


def compare(cohort, device):
    settings = TrainSettings(baselines=())
    job = Job(cohort, evaluation_splits(assign_folds(cohort, settings.folds, settings.seed)), device=device)
    learner = settings.learner()
    learner = replace(learner, structures=learner.search_folds(job))
    schedule = learner.schedule_for(cohort)
    replace(learner, kappas=[0.5], schedule=replace(schedule, rounds=1)).fit(job)  # loads the kernels
    stacked, together = timed(learner.cross_validate, job)
    singles, apart = timed(one_at_a_time, job, learner)
    losses = (
        np.concatenate([result["test_predictions"].ravel() for result in results])
        for results in (stacked, singles)
    )
    steps = schedule.rounds * schedule.steps
    row = [
        f"{together:.1f}",
        f"{apart:.1f}",
        f"{apart / together:.1f}×",
        f"{np.abs(np.subtract(*losses)).max():.0e}",
    ]
    row.append(f"{1e3 * together / steps:.2f}")
    for where in (device, "cpu"):
        tuned, seconds = timed(tune, cohort, replace(settings, device=where))
        scores = tuned.held_out.metrics
        auc, loss = (scores[name].estimate for name in ("auc", "log_loss"))
        row.append(f"{seconds:.1f} s, AUC {auc:.4f}, log loss {loss:.4f}")
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cohorts/gusto1.csv.gz")
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 5000, 40_000])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device")
    torch.set_num_threads(1)
    table = gusto(options.data)
    header = ["Rows", "Stack, s", "One at a time, s", "Ratio", "Largest gap in loss", "ms a step"]
    rows = [[f"{n:,}", *compare(build_cohort(table[:n], OUTCOME), options.device)] for n in options.rows]
    print_table(
        f"The grid on {options.device}", [*header, f"Whole run, {options.device}", "Whole run, cpu"], rows
    )
