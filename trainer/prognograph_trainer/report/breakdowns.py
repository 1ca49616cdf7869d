"""The cohort and its results, column by column, year by year and subgroup by subgroup."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import private_quantile
from prognograph_core.columns.schema import Column
from prognograph_core.intervals import Metrics, percent
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.names import names_demographic
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.evaluation import Bin, Evaluation
from prognograph_trainer.statistics.sampling import Mask, Rows, bands_of, count_patients

# Nothing is said of fewer patients, who could be recognised.
MIN_SHOWN_PATIENTS = 10
_MAX_BANDS = 12
_LEVELS_DESCRIBED = 4
_FLAGS = ("no", "yes")
_IMPORTANT_INPUTS = 2


class Part(NamedTuple):
    """Some of the patients. `calibration` is that of the last output."""

    name: str
    outcome: Outcome
    calibration: Bin
    metrics: Metrics


def by_year(cohort: Cohort, evaluation: Evaluation | None) -> list[Part]:
    if cohort.years is None or evaluation is None:
        return []
    return _parts(evaluation, ((f"{year:g}", cohort.years == year) for year in np.unique(cohort.years)))


def by_subgroup(manifest: Manifest, cohort: Cohort, evaluation: Evaluation) -> dict[str, list[Part]]:
    """Those asked for; age, sex and race, by their columns' names; and the inputs that matter most."""
    important = list(manifest.importance)[:_IMPORTANT_INPUTS]
    shown = {
        column.title: (_largest(bands_of(column, cells, _FLAGS)))
        for column, cells in cohort.predictors
        if names_demographic(column.name) or column.name in important
    }
    asked = {column.title: list(bands_of(column, cells, _FLAGS)) for column, cells in cohort.subgroups}
    return {title: _parts(evaluation, bands) for title, bands in (asked | shown | asked).items()}


def _largest(bands: Iterable[tuple[str, Mask]]) -> list[tuple[str, Mask]]:
    bands = list(bands)
    kept = np.argsort([-rows.sum() for _, rows in bands], kind="stable")[:_MAX_BANDS]
    return [bands[index] for index in sorted(kept)]


def _parts(evaluation: Evaluation, bands: Iterable[tuple[str, Mask]]) -> list[Part]:
    parts = ((name, evaluation.among(rows)) for name, rows in bands)
    return [
        Part(name, part.outcome, part.predicted_and_observed(part.outcome.width - 1), part.metrics)
        for name, part in parts
        if part.outcome.sample.patients_among() >= MIN_SHOWN_PATIENTS
    ]


def distribution_of(column: Column, cells: Floats, patients: Rows | None) -> str:
    present = cells[~np.isnan(cells)]
    if count_patients(~np.isnan(cells), patients) < 2 * MIN_SHOWN_PATIENTS:
        return "too few values to show"
    if column.kind == "boolean":
        return f"yes: {percent(present.mean())}"
    if column.kind == "number":
        ordered = np.sort(present)
        low, middle, high = (private_quantile(ordered, quartile / 4) for quartile in (1, 2, 3))
        return f"{_rounded(middle)} ({_rounded(low)} to {_rounded(high)})"
    counts = np.bincount(present.astype(int), minlength=len(column.levels))[: len(column.levels)]
    commonest = np.argsort(-counts, kind="stable")[:_LEVELS_DESCRIBED]
    more = f"; and {len(counts) - len(commonest)} more" if len(counts) > len(commonest) else ""
    shares = (f"{column.levels[code]}: {percent(counts[code] / len(present))}" for code in commonest)
    return "; ".join(shares) + more


def _rounded(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
