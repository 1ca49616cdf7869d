"""Yearly cohorts with a known risk, losses to follow-up, and drift."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError

FIRST_YEAR = 2020
_MAX_ROWS = 5_000_000
_MEAN_DAYS_TO_LOSS = 540
_LONGEST_FOLLOW_UP = 1826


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
    if not (rows > 0 and 0 < years <= 100 and rows * years <= _MAX_ROWS and abs(drift) <= 5 and seed >= 0):
        raise InputError(
            f"give 1 to 100 years, 1 to {_MAX_ROWS:,} rows in all, a drift within ±5 and a seed of 0 or more"
        )
    random, total = np.random.default_rng(seed), rows * years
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
