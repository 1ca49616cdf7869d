"""Generated cohorts with known causes, and ways to run the product on them."""

import json
import multiprocessing
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from prognograph_trainer.cohort.splits import assign_folds, evaluation_splits
from prognograph_trainer.execution import tasks
from prognograph_trainer.execution.tasks import Job
from prognograph_trainer.learners.presets import DefaultPreset, PaperPreset
from prognograph_trainer.model.feed import Feed, Schedule
from prognograph_trainer.model.scaler import Nodes
from prognograph_trainer.retraining import trial
from prognograph_trainer.tuning import blanks
from prognograph_trainer.tuning.settings import TrainSettings

COMMAND = [sys.executable, "-m", "prognograph_cli"]
# Its forks have made the imports already, which take longer than most commands.
FORK = multiprocessing.get_context("forkserver")
FORK.set_forkserver_preload(
    ["patients", "prognograph_cli.main", "prognograph.training", "prognograph_trainer.retraining.retrain"]
)
OUTCOMES = ["died", "grade", "stay"]
PREDICTORS = ["age", "pressure", "marker", "smoker", "ward", "noise"]
SCHEDULES = {"default": None, "paper": Schedule(rounds=4, steps=40, batch_rows=1000, learning_rate=1e-2)}


def make_patients(rows=400, seed=0):
    """age -> pressure; age, smoker and ward -> each outcome. marker and noise cause nothing."""
    random = np.random.default_rng(seed)
    age = random.normal(60, 12, rows).round(1)
    smoker = random.random(rows) < 0.4
    ward = random.choice(["cardiac", "general", "renal"], rows)
    severity = (age - 60) / 8 + 1.8 * smoker + 1.8 * (ward == "renal") - 1.5
    table = pd.DataFrame(
        {
            "age": age,
            "pressure": 80 + age + random.normal(0, 10, rows),
            "marker": np.where(random.random(rows) < 0.2, np.nan, random.lognormal(size=rows)),
            "smoker": smoker,
            "ward": ward,
            "noise": random.normal(size=rows),
            "died": (severity + random.logistic(size=rows) > 0).astype(int),
            "grade": pd.cut(
                severity + random.normal(size=rows), [-99, -1, 1, 99], labels=["a", "b", "c"]
            ).astype(str),
            "stay": 10 + severity + random.normal(size=rows),
        }
    )
    table.loc[random.random(rows) < 0.05, "ward"] = None
    return table


def make_followed(rows=400, seed=0):
    """The same patients over time. The worst die soonest, and a transplant may come first."""
    table, random = make_patients(rows, seed), np.random.default_rng([seed, 1])
    to_death = random.exponential(900 * np.exp((10 - table["stay"]) / 2))
    times = np.array([random.uniform(0, 2000, rows), to_death, random.exponential(2500, rows)])
    ending = np.array(["lost", "death", "transplant"])[times.argmin(axis=0)]
    return table[PREDICTORS].assign(days=np.ceil(times.min(axis=0)), ending=ending)


def cohort_of(table, outcome="died"):
    from prognograph_trainer.cohort import ColumnChoices, Study, build_cohort

    if outcome == "ending":
        study = Study(time="days", horizon=365, other_horizons=(730,), event=("death",), censored=("lost",))
        return build_cohort(table, outcome, study=study)
    others = tuple(name for name in OUTCOMES if name != outcome and name in table)
    return build_cohort(table, outcome, ColumnChoices(ignore=others))


def altered(cohort, inputs=None, outcome=None):
    """The same columns, with other cells."""
    predictors = cohort.predictors if inputs is None else replace(cohort.predictors, cells=inputs)
    outcome = cohort.outcome if outcome is None else replace(cohort.outcome, values=outcome)
    return replace(cohort, predictors=predictors, outcome=outcome)


def arrows(graph):
    return {(edge.source, edge.target) for edge in graph.edges}


def quick(preset="default", **changes):
    """Settings with a small grid. The default preset keeps its own schedule."""
    small = {"folds": 4, "kappas": (0.25, 0.75), "baselines": (), "device": "cpu"}
    return TrainSettings(**{"preset": preset, "schedule": SCHEDULES[preset], **small, **changes})


def shorten_training(patch=None, steps=8):
    """For a test of what happens around a fit, and not of what it learns."""
    patch = patch or pytest.MonkeyPatch()
    patch.setattr(DefaultPreset, "own_schedule", lambda *_: Schedule(3, steps, 128, learning_rate=0.02))
    patch.setitem(SCHEDULES, "paper", replace(SCHEDULES["paper"], rounds=2, steps=steps))
    patch.setattr(tasks, "RESAMPLES", 2)
    patch.setattr(trial, "_MEMBERS", 1)
    patch.setattr(blanks, "_CELLS", 0)


def _run_forked(arguments, folder, environment, cwd):
    from prognograph_cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor in (1, 2):
        os.dup2(os.open(Path(folder, str(descriptor)), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv[1:] = arguments
    main()


def _forked(arguments, env=None, cwd=None):
    with TemporaryDirectory() as folder:
        process = FORK.Process(
            target=_run_forked, args=(arguments, folder, dict(env or os.environ), cwd or Path.cwd())
        )
        process.start()
        process.join(280)
        process.kill()
        stdout, stderr = (Path(folder, name).read_text() for name in "12")
    return subprocess.CompletedProcess(arguments, process.exitcode, stdout, stderr)


def run(*arguments, code=0, fresh=False, **options):
    """The command in a process of its own, which if `fresh` makes its own imports."""
    arguments = [*map(str, arguments)]
    if fresh:
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=280, **options)
    else:
        done = _forked(arguments, **options)
    assert done.returncode == code, done.stderr
    return done


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


@contextmanager
def serving(store, log, *options, **process_options):
    command = [
        *COMMAND,
        "serve",
        "--store",
        str(store),
        "--port",
        "0",
        "--metrics-port",
        "0",
        "--json",
        *map(str, options),
    ]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, **process_options) as process,
    ):
        try:
            line = process.stdout.readline()
            assert line, log.read_text()
            yield SimpleNamespace(process=process, log=log, **json.loads(line))
        finally:
            process.terminate()


LEARNERS = {
    "default": DefaultPreset(kappas=(0.5,)),
    "paper": PaperPreset(Schedule(rounds=3, steps=15, batch_rows=1000, learning_rate=1e-3), (0.5,)),
}
each_preset = pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
each_outcome = pytest.mark.parametrize("outcome", ["died", "grade", "stay"])


# Only the default preset learns a curve.
each_network = pytest.mark.parametrize(
    ("learner", "outcome"),
    [
        pytest.param(LEARNERS[preset], outcome, id=f"{preset}-{outcome}")
        for preset in LEARNERS
        for outcome in OUTCOMES
    ]
    + [pytest.param(LEARNERS["default"], "ending", id="default-ending")],
)


def job_for(outcome="died", rows=301):
    """301 rows make folds of unequal size, so members are padded."""
    cohort = cohort_of((make_followed if outcome == "ending" else make_patients)(rows), outcome)
    return Job(cohort, evaluation_splits(assign_folds(cohort, 4, seed=0))[:3])


def feed_for(job, copies=1):
    return Feed(job.cohort, Nodes.of(job.cohort), job.splits, job.seed, job.device, copies)
