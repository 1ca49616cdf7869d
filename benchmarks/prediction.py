"""Predictions on the eight fixed tasks, against the best peer's, and what the graph adds to them."""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from prognograph_core.columns.frames import frame_values
from prognograph_core.tables import read_table
from prognograph_trainer.cohort import ColumnChoices, build_cohort
from prognograph_trainer.cohort.splits import assign_folds, final_splits
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.execution.tasks import Job
from prognograph_trainer.learners.presets import DefaultPreset
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import tune
from scores import print_table

BLANKINGS = 5


def ablations(cohort):
    """The published ensemble, refitted with one thing changed."""
    job = Job(cohort, final_splits(assign_folds(cohort, 10, seed=0)))

    def learner_for(knowledge):
        structure = DefaultPreset(knowledge=knowledge).search(job, job.splits[0]).on_all_rows(job.heartbeat)
        return DefaultPreset(structures=dict.fromkeys(range(10), structure))

    def fitted(kappa, learner):
        learner = replace(learner, kappas=[kappa])
        return learner.ensemble(job, learner.fit_members(job))

    searched = learner_for(Knowledge())
    for kappa in (*TrainSettings.kappas, 1):
        yield f"κ = {kappa}", fitted(kappa, searched)
    yield "κ = 1, no edges", fitted(1, learner_for(Knowledge(complete=True)))


def risks_of(ensemble, inputs):
    return ensemble(torch.from_numpy(inputs)).numpy()[:, :-1]


def scores_of(ensemble, inputs, outcome):
    risks = risks_of(ensemble, inputs)
    labels = range(risks.shape[1])
    auc = roc_auc_score(outcome, risks[:, 1] if len(labels) == 2 else risks, multi_class="ovr")
    # As at a site that does not record a third of the columns.
    hidden = np.random.default_rng(0).random((BLANKINGS, inputs.shape[1])) < 1 / 3
    blanked = [
        log_loss(outcome, risks_of(ensemble, np.where(h, np.nan, inputs)), labels=labels) for h in hidden
    ]
    return log_loss(outcome, risks, labels=labels), auc, np.mean(blanked)


def run_task(path):
    table, scores, pairs = read_table(path), defaultdict(list), []
    for fold in sorted(set(table["fold"]) - {-1}):
        cohort = build_cohort(table[table["fold"] != fold], "outcome", ColumnChoices(ignore=("fold",)))
        test = frame_values(table[table["fold"] == fold])
        inputs, outcome = cohort.schema.encode(test), cohort.schema.outcome.encode(test["outcome"])
        default = tune(cohort, TrainSettings(baselines=())).ensemble
        for name, ensemble in [("default", default), *ablations(cohort)]:
            scores[name].append(scores_of(ensemble, inputs, outcome))
        pairs.append((risks_of(default, inputs)[:, -1], outcome == cohort.outcome.width - 1))
    risk, event = map(np.concatenate, zip(*pairs, strict=True))
    slope = LogisticRegression(C=np.inf).fit(logit(risk.clip(1e-9, 1 - 1e-9))[:, None], event).coef_.item()
    calibration = [f"{slope:.2f}", f"{event.mean() / risk.mean():.2f}"]
    return {name: np.mean(folds, axis=0) for name, folds in scores.items()}, calibration


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tasks/ and peer_scores.csv")
    data = parser.parse_args().data
    torch.set_num_threads(1)
    peers = pd.read_csv(data / "peer_scores.csv")
    best = peers.groupby("task").agg(log_loss=("log_loss", "min"), auc=("auc", "max"))
    results = {task: run_task(data / "tasks" / f"{task}.csv") for task in best.index}

    rows = []
    for task, (scores, calibration) in results.items():
        (loss, auc, _), (peer_loss, peer_auc) = scores["default"], best.loc[task]
        rows.append(
            [task, *(f"{x:.3f}" for x in (loss, peer_loss, loss / peer_loss, auc, peer_auc)), *calibration]
        )
    header = [
        "Task",
        "Log loss",
        "Best peer's",
        "Ratio",
        "AUC",
        "Best peer's",
        "Calibration slope",
        "Observed / expected",
    ]
    print_table("Each task", header, rows)

    rows = []
    for name in next(iter(results.values()))[0]:
        loss, auc, blanked = np.array([scores[name] for scores, _ in results.values()]).T
        rows.append(
            [name, *(f"{np.mean(x):.4f}" for x in (loss / best["log_loss"], auc, blanked / best["log_loss"]))]
        )
    for name, own in peers.set_index("task").groupby("peer"):
        rows.append(
            [name, f"{(own['log_loss'] / best['log_loss']).mean():.4f}", f"{own['auc'].mean():.4f}", ""]
        )
    print_table("Means", ["Model", "Log loss ratio", "AUC", "Ratio with a third of the columns blank"], rows)


if __name__ == "__main__":
    main()
