"""The paper's protocol: hold out 10%, cross-validate on the rest, and test each fold's model on the 10%."""

import time

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from prognograph_core.tables import read_table
from prognograph_trainer.cohort import ColumnChoices, build_cohort
from prognograph_trainer.cohort.splits import Split, assign_folds, final_splits
from prognograph_trainer.discovery.stability import acyclic_part
from prognograph_trainer.execution.tasks import Job
from prognograph_trainer.learners.baselines import BASELINES
from prognograph_trainer.learners.presets import EDGE_THRESHOLD, PRESETS
from prognograph_trainer.simulate import simulate
from scores import edge_rates


def measure(data, task, model, seed, fold_models):
    """`task` is a file in data/tasks, or "case1:20". `model` is a baseline, or "paper:0.25"."""
    cohort, test, truth = _load(data, task, seed)
    rest = np.setdiff1d(np.arange(cohort.rows), test)
    folds = assign_folds(cohort.take(rest), 10, seed)
    # Every row is predicted, for the gap between training and test. Only `seen` rows are learnt from.
    everyone = np.arange(cohort.rows)
    splits = [Split(s.number, rest[s.train], rest[s.validation], everyone) for s in final_splits(folds)]
    results = [_fit(Job(cohort, [split], seed), model, test, truth) for split in splits[:fold_models]]
    return {key: float(np.mean([result[key] for result in results])) for key in results[0]}


def _load(data, task, seed):
    if ":" in task:
        mechanism, columns = task.split(":")
        simulation = simulate(mechanism, 1000, int(columns), seed)
        return build_cohort(simulation.table, "y"), np.arange(900, 1000), simulation.weights
    table = read_table(data / "tasks" / f"{task}.csv")
    cohort = build_cohort(table, "outcome", ColumnChoices(ignore=("fold",)))
    if task == "whas_next_year":
        return cohort, np.flatnonzero(table["fold"] == 0), None
    rows = np.arange(cohort.rows)
    return (
        cohort,
        train_test_split(rows, test_size=0.1, stratify=cohort.outcome.values, random_state=seed)[1],
        None,
    )


def _fit(job, model, test, truth):
    started = time.process_time()
    preset, _, kappa = model.partition(":")
    fitted = (PRESETS[preset](kappas=[float(kappa)]) if kappa else BASELINES[model]).fit(job)
    ((predictions,),) = fitted.predict([job.splits[0].test])
    result = {"seconds": time.process_time() - started}
    on_test, on_train = (_score(job.cohort, predictions, rows) for rows in (test, job.splits[0].train))
    result |= {
        "score": on_test,
        "gap": on_train - on_test if job.cohort.outcome.column.levels else on_test - on_train,
    }
    if (kappa or model == "causal-gae") and truth is not None:
        threshold = 0 if preset == "default" else EDGE_THRESHOLD
        result |= edge_rates(acyclic_part(fitted.adjacencies()[0][0], threshold), truth)
    return result


def _score(cohort, predictions, rows):
    outcome, predictions = cohort.outcome.values[rows], predictions[rows]
    if not cohort.outcome.column.levels:
        return cohort.outcome.take(rows).mean_loss(predictions)
    return np.mean([roc_auc_score(outcome == c, predictions[:, int(c)]) for c in np.unique(outcome)])
