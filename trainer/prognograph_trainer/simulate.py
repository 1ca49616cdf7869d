"""Tables with a known truth: the paper's cases, other mechanisms on a random graph, and yearly cohorts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.cohort.preparation import MAX_PREDICTORS, MAX_TRAINING_CELLS
from prognograph_trainer.discovery.stability import published_graph

type MechanismName = Literal["case1", "case2", "linear", "additive", "neural"]
OUTCOME = "y"
_DEGREE = 3
FIRST_YEAR = 2020
_MAX_PATIENTS = 5_000_000
_MEAN_DAYS_TO_LOSS = 540
_LONGEST_FOLLOW_UP = 1826


@dataclass(frozen=True)
class Simulation:
    """`weights[i, j]` is the edge from column i to column j. `expected` is y before its noise."""

    table: pd.DataFrame
    weights: Floats
    expected: Floats

    def graph(self) -> CausalGraph:
        return published_graph(tuple(self.table.columns), self.weights, self.weights[None])


def simulate(mechanism: MechanismName, rows: int, columns: int, seed: int) -> Simulation:
    """Each column is a function of its parents plus N(0, 1) noise. The last, y, causes nothing.

    A seed fixes the graph and its functions, and a longer table starts with a shorter one's rows.

    >>> simulate("case1", rows=100, columns=4, seed=0).table.columns.tolist()
    ['x0', 'x1', 'x2', 'y']
    """
    if not (2 <= columns <= MAX_PREDICTORS and 0 < rows * columns <= MAX_TRAINING_CELLS and seed >= 0):
        raise InputError(
            f"give 2 to {MAX_PREDICTORS} columns, 1 to {MAX_TRAINING_CELLS:,} cells and a seed from 0 up"
        )
    generator = np.random.default_rng([seed, 0])
    order = np.append(generator.permutation(columns - 1), columns - 1)
    in_order = np.triu(generator.random((columns, columns)) < _DEGREE / (columns - 1), k=1)
    weights = np.zeros((columns, columns))
    weights[np.ix_(order, order)] = in_order * _signed(generator, columns, columns)

    data = np.random.default_rng([seed, 1]).normal(size=(rows, columns))
    for node in order:
        parents = np.flatnonzero(weights[:, node])
        expected = _FUNCTIONS[mechanism](data[:, parents], weights[parents, node], generator)
        data[:, node] += expected
    strangers = np.flatnonzero(weights[:-1, -1] == 0)
    if mechanism == "case2" and len(strangers):
        # The paper's "non-parent" enters y's equation, which makes it a parent.
        extra = np.cos(data[:, strangers[0]] + 1.5)
        data[:, -1] += extra
        expected = expected + extra
        weights[strangers[0], -1] = 1
    names = [*(f"x{index}" for index in range(columns - 1)), OUTCOME]
    return Simulation(pd.DataFrame(data, columns=names), weights, expected)


def _signed(generator: np.random.Generator, *shape: int) -> Floats:
    """±U(0.5, 2)"""
    return np.asarray(generator.uniform(0.5, 2, shape) * generator.choice([-1.0, 1.0], shape))


def _sine(parents: Floats, weights: Floats, _: np.random.Generator) -> Floats:
    index = (parents + 1) @ weights + 0.5
    return np.asarray(2 * np.sin(index) + np.cos(index))


def _linear(parents: Floats, weights: Floats, _: np.random.Generator) -> Floats:
    return np.asarray(parents @ weights)


def _additive(parents: Floats, weights: Floats, generator: np.random.Generator) -> Floats:
    """For each parent, a draw from a Gaussian process of length scale 1, by 50 random features."""
    frequency = generator.normal(size=(50, len(weights)))
    phase = generator.uniform(0, 2 * np.pi, frequency.shape)
    curves = sum(np.cos(parents * f + p) for f, p in zip(frequency, phase, strict=True)) / 5
    return np.asarray(np.asarray(curves) @ weights)


def _neural(parents: Floats, weights: Floats, generator: np.random.Generator) -> Floats:
    """One hidden layer of 100 sigmoids over all the parents."""
    first, second = _signed(generator, len(weights), 100), _signed(generator, 100)
    return np.asarray(np.tanh(parents @ first / 2) / 2 @ second)


_FUNCTIONS: dict[MechanismName, Callable[[Floats, Floats, np.random.Generator], Floats]] = {
    "case1": _sine,
    "case2": _sine,
    "linear": _linear,
    "additive": _additive,
    "neural": _neural,
}


@dataclass(frozen=True)
class Cohorts:
    """`died` and `days` are the event and the time. `hazard` is each patient's true rate, for a day."""

    table: pd.DataFrame
    hazard: Floats

    def true_risk(self, days: float) -> Floats:
        return -np.expm1(-self.hazard * days)


def simulate_years(rows: int, years: int, drift: float, seed: int) -> Cohorts:
    """`rows` patients a year. Each year the log hazard rises by `drift`, and patients are 5 × `drift` older.

    About 40% are lost within 365 days, the old more often.

    >>> simulate_years(rows=10, years=2, drift=0, seed=0).table["year"].unique().tolist()
    [2020, 2021]
    """
    if not (
        rows > 0 and 0 < years <= 100 and rows * years <= _MAX_PATIENTS and abs(drift) <= 5 and seed >= 0
    ):
        raise InputError(
            f"give 1 to 100 years, 1 to {_MAX_PATIENTS:,} rows in all, a drift within ±5 and a seed from 0 up"
        )
    random = np.random.default_rng(seed)
    total = rows * years
    wave = np.repeat(np.arange(years), rows)
    age = random.normal(62 + 5 * drift * wave, 11)
    smoker = random.random(total) < 0.35
    ward = random.choice(["cardiac", "general", "renal"], total)
    pressure = 95 + 0.6 * age + 6 * smoker + random.normal(0, 12, total)
    creatinine = np.exp(0.008 * (age - 62) + 0.5 * (ward == "renal") + random.normal(0, 0.3, total))
    log_hazard = 0.05 * (age - 62) + 0.7 * smoker + 1.2 * np.log(creatinine) + drift * wave
    hazard = np.exp(log_hazard) / 1800
    to_death = random.exponential(1 / hazard)
    to_loss = random.exponential(_MEAN_DAYS_TO_LOSS * np.exp(-0.03 * (age - 62))).clip(max=_LONGEST_FOLLOW_UP)
    table = pd.DataFrame(
        {
            "year": FIRST_YEAR + wave,
            "age": age.round(),
            "smoker": smoker,
            "ward": ward,
            "pressure": pressure.round(),
            "creatinine": np.where(random.random(total) < 0.1, np.nan, creatinine.round(2)),
            "weight": random.normal(78, 14, total).round(1),
            "days": np.minimum(to_death, to_loss).round(1),
            "died": (to_death < to_loss).astype(int),
        }
    )
    return Cohorts(table, hazard)
