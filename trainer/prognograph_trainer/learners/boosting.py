"""LightGBM's boosted trees."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import torch

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.execution.tasks import Arrays, Job, Task
from prognograph_trainer.learners.base import Blendable, Fitted, score_loadings
from prognograph_trainer.learners.design import Design
from prognograph_trainer.model.ensemble import Part
from prognograph_trainer.model.heads import fitting_head
from prognograph_trainer.model.scaler import Scaler
from prognograph_trainer.model.trees import Node, Trees, pruned, tree_attributes
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.sampling import Rows

_SETTINGS = {
    "learning_rate": 0.1,
    "num_leaves": 32,
    "extra_trees": True,
    "feature_fraction_bynode": 0.6,
    "lambda_l2": 10,
    "max_bin": 127,
    "min_data_in_bin": MIN_PATIENTS,
    "min_data_per_group": 10,
    "max_cat_to_onehot": 8,
    "boost_from_average": False,  # so that a tree holds only a correction, and can be pruned away
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
# Thresholds drawn at random make smooth functions, and the best ones find sharp steps.
_GREEDY_EVERY = 3
_MAX_TREES = 2000
_PATIENCE = 25  # rounds, and a fifth of those so far
_CELL_SECONDS = 6e-7


class _Patience:
    """Stops when validation has not improved for a while, and waits longer after a long run of gains."""

    def __init__(self) -> None:
        self._best: lightgbm.callback.CallbackEnv | None = None

    def __call__(self, now: lightgbm.callback.CallbackEnv) -> None:
        if self._best is None or _loss(now) < _loss(self._best):
            self._best = now
        waited = now.iteration - self._best.iteration
        if waited >= _PATIENCE + self._best.iteration / 5 or now.iteration + 1 == now.end_iteration:
            raise lightgbm.EarlyStopException(self._best.iteration, self._best.evaluation_result_list or [])


def _loss(state: lightgbm.callback.CallbackEnv) -> float:
    assert state.evaluation_result_list
    return float(state.evaluation_result_list[0][2])


class Booster:
    """One split's trees. They stop on its validation fold, or else `effort` says how many to grow."""

    def __init__(self, cohort: Cohort, split: Split, seed: int, effort: float | None = None) -> None:
        self._outcome = outcome = cohort.outcome
        self.matrix = (design := Design(cohort, split.seen)).for_trees(cohort.inputs)
        self._head = fitting_head(outcome)(ColumnEncoder(outcome.column, outcome.known_values[split.seen]))
        self._loadings = score_loadings(outcome)
        self._rows = self._known(split.train if effort is None else split.seen)
        self.constants = self._head.start(outcome.take(self._rows), 1)[0]
        rows_each = len(self._rows) / outcome.take(self._rows).sample.patients_among()
        settings = _SETTINGS | _objective(outcome) | {"seed": seed % 2**31}
        settings["min_data_in_leaf"] = math.ceil(MIN_PATIENTS * rows_each)
        train = self._dataset(self._rows, params=settings, categorical_feature=design.categories)
        most = _MAX_TREES // self._loadings.shape[1]
        turns = lightgbm.reset_parameter(extra_trees=lambda done: (done + 1) % _GREEDY_EVERY != 0)
        # LightGBM cannot change a setting if it has no column to split on.
        can_split = any(map(train.construct().feature_num_bin, range(self.matrix.shape[1])))
        callbacks: list[Callable[..., None]] = [turns] if can_split else []
        if effort is None:
            validation = self._dataset(self._known(split.validation), reference=train)
            self.model = lightgbm.train(
                settings, train, most, [validation], callbacks=[*callbacks, _Patience()]
            )
        else:
            rounds = math.ceil(math.exp(effort) * self._allowance)
            self.model = lightgbm.train(settings, train, rounds, callbacks=callbacks)

    @property
    def effort(self) -> float:
        return math.log(max(self.model.best_iteration, 1) / self._allowance)

    def predict(self, rows: Rows) -> Floats:
        scores = np.reshape(
            self.model.predict(self.matrix[rows], raw_score=True, num_threads=1), (len(rows), -1)
        )
        outputs = self._loadings @ scores.T + self.constants[:, None]
        return self._head.predictions(torch.from_numpy(outputs)[None])[0].T.numpy()

    def trees(self) -> list[Node | None]:
        """Pruned. LightGBM only estimates a leaf's rows as it splits, and knows nothing of patients."""
        trees = [tree["tree_structure"] for tree in self.model.dump_model()["tree_info"]]
        patients = self._outcome.sample.patients
        if patients is None:
            return [pruned(tree, lambda leaf: leaf.get("leaf_count", 0)) for tree in trees]
        matrix = self.matrix[self._rows]
        kept: list[Node | None] = []
        for step in range(self.model.current_iteration()):
            by_tree = self.model.predict(matrix, step, 1, pred_leaf=True, num_threads=1)
            for leaves in np.reshape(by_tree, (len(matrix), -1)).T:
                is_in = np.zeros((leaves.max() + 1, patients.max() + 1), bool)
                is_in[leaves, patients[self._rows]] = True
                kept.append(pruned(trees[len(kept)], partial(_count_of, is_in.sum(axis=1))))
        return kept

    @property
    def _allowance(self) -> float:
        """More rows can bear more trees."""
        return math.sqrt(len(self._rows))

    def _known(self, rows: Rows) -> Rows:
        return np.asarray(rows[self._outcome.weights[rows] > 0])

    def _dataset(self, rows: Rows, **options: Any) -> lightgbm.Dataset:
        outcome = self._outcome
        start = np.diff(self.constants) if outcome.width == 2 else self.constants
        return lightgbm.Dataset(
            self.matrix[rows],
            self._head.target(outcome.values[rows]),
            weight=outcome.weights[rows],
            init_score=np.tile(start, (len(rows), 1)) if len(start) > 1 else start.repeat(len(rows)),
            **options,
        )


@dataclass(frozen=True)
class FittedBoosters(Fitted):
    boosters: Sequence[Booster]

    def predict(self, rows: Sequence[Rows]) -> list[Floats]:
        return [booster.predict(wanted)[None] for booster, wanted in zip(self.boosters, rows, strict=True)]

    def efforts(self) -> list[float]:
        return [booster.effort for booster in self.boosters]


class Boosting(Blendable):
    def fit(self, job: Job) -> FittedBoosters:
        boosters: list[Booster] = []
        for split in job.splits:
            job.progress(len(boosters) / len(job.splits))
            boosters.append(Booster(job.cohort, split, job.seed))
        return FittedBoosters(boosters)

    def task(self, name: str, cohort: Cohort) -> Task:
        return Task(name, self.cross_validate, "evaluation", 0.05 + _CELL_SECONDS * cohort.inputs.size)

    def fit_whole(self, effort: float, job: Job) -> list[Arrays]:
        booster = Booster(job.cohort.as_classes(), job.splits[0], job.seed, effort)
        scores = score_loadings(job.cohort.outcome).shape[1]
        return [tree_attributes(booster.trees(), scores) | {"constants": booster.constants}]

    def part(self, arrays: Arrays, cohort: Cohort, scaler: Scaler) -> Part:
        loadings = score_loadings(cohort.outcome)
        attributes = {name: values for name, values in arrays.items() if name != "constants"}
        head = fitting_head(cohort.outcome)(scaler.of_outcome)
        return Part(Trees(scaler.nodes, attributes, loadings.shape[1]), loadings, arrays["constants"], head)


def _objective(outcome: Outcome) -> dict[str, Any]:
    if outcome.width > 2:
        return {"objective": "multiclass", "num_class": outcome.width}
    if outcome.is_amount:
        return {"objective": "tweedie", "tweedie_variance_power": 1.5}
    return {"objective": "binary" if outcome.width == 2 else "l2"}


def _count_of(counts: Rows, leaf: Node) -> int:
    return int(counts[leaf.get("leaf_index", 0)])
