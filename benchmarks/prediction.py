"""Predictions on fixed tasks, against peers and the model's own baselines, and what the graph adds."""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score

from prognograph_core.columns.frames import frame_values
from prognograph_core.tables import read_table
from prognograph_trainer.cohort import ColumnChoices, build_cohort
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.execution.tasks import Job, Workload
from prognograph_trainer.learners.presets import DefaultPreset
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import tune
from scores import print_table

BLANKINGS = 5
OWN = ["Over its best baseline", "Linear's weight", "Boosting's"]


def ablations(cohort):
    """The joint model alone, refitted with one thing changed."""
    job = Job(cohort, Workload.of(cohort, 10, seed=0).splits["final"])

    def learner_for(knowledge):
        structure = DefaultPreset(knowledge=knowledge).search(job, job.splits[0]).on_all_rows(job.heartbeat)
        return DefaultPreset(structures=dict.fromkeys(range(10), structure))

    def fitted(kappa, learner):
        learner = replace(learner, kappas=[kappa])
        return learner.ensemble(job, learner.fit_members(job))

    searched = learner_for(Knowledge())
    for kappa in (0.5, 1):
        yield f"joint model, κ = {kappa}", fitted(kappa, searched)
    yield "joint model, κ = 1, no edges", fitted(1, learner_for(Knowledge(complete=True)))


def risks_of(ensemble, inputs):
    return ensemble(torch.from_numpy(inputs)).numpy()[:, : ensemble.width]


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


def folds_of(path):
    """Each fold's cohort, its model at the defaults, and the test rows' inputs and outcomes."""
    table = read_table(path)
    for fold in sorted(set(table["fold"]) - {-1}):
        cohort = build_cohort(table[table["fold"] != fold], "outcome", ColumnChoices(ignore=("fold",)))
        test = frame_values(table[table["fold"] == fold])
        inputs, outcome = cohort.schema.encode(test), cohort.schema.outcome.encode(test["outcome"])
        yield cohort, tune(cohort, TrainSettings()), inputs, outcome


def over_own_baseline(tuned):
    """The cross-validated loss over the best baseline's, and each baseline's weight."""
    held_out = tuned.held_out
    loss = held_out.outcome.mean_loss
    return loss(held_out.predictions) / min(
        map(loss, held_out.others.values())
    ), *tuned.blend.weights.values()


def varied_tasks(data):
    best = pd.read_csv(data / "varied" / "peer_scores.csv").groupby("task")["loss"].min()
    found = defaultdict(list)
    for task, peer in best.items():
        for cohort, tuned, inputs, outcome in folds_of(data / "varied" / f"{task}.csv"):
            predictions = risks_of(tuned.ensemble, inputs)
            measure = log_loss if cohort.outcome.column.levels else mean_squared_error
            found[task].append([measure(outcome, predictions) / peer, *over_own_baseline(tuned)])
    means = pd.DataFrame({task: np.mean(folds, axis=0) for task, folds in found.items()}).T
    means.loc["Mean"] = means.mean()
    rows = [[task, *(f"{x:.3f}" for x in row)] for task, row in means.iterrows()]
    print_table("Varied tables", ["Task", "Ratio", *OWN], rows)


def run_task(path):
    scores, pairs, own = defaultdict(list), [], []
    for cohort, tuned, inputs, outcome in folds_of(path):
        default = tuned.ensemble
        own.append(over_own_baseline(tuned))
        for name, ensemble in [("default", default), *ablations(cohort)]:
            scores[name].append(scores_of(ensemble, inputs, outcome))
        pairs.append((risks_of(default, inputs)[:, -1], outcome == cohort.outcome.width - 1))
    risk, event = map(np.concatenate, zip(*pairs, strict=True))
    slope = LogisticRegression(C=np.inf).fit(logit(risk.clip(1e-9, 1 - 1e-9))[:, None], event).coef_.item()
    calibration = [f"{slope:.2f}", f"{event.mean() / risk.mean():.2f}"]
    calibration += [f"{x:.3f}" for x in np.mean(own, axis=0)]
    return {name: np.mean(folds, axis=0) for name, folds in scores.items()}, calibration


def clinical_tasks(data):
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
        *OWN,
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
    parts = {"tasks": clinical_tasks, "varied": varied_tasks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tasks/, varied/ and peer_scores.csv")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    torch.set_num_threads(1)
    for part in options.parts:
        parts[part](options.data)
