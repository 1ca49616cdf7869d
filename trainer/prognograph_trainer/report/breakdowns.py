"""The cohort and its results, column by column, year by year and subgroup by subgroup."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_core.intervals import Metrics
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.roles import Strata
from prognograph_trainer.evaluation.curves import Bin, expected_and_observed
from prognograph_trainer.evaluation.metrics import metrics
from prognograph_trainer.evaluation.truth import Truth
from prognograph_trainer.evaluation.validation import Validation
from prognograph_trainer.report.wording import share

# Nothing is said of fewer patients, who could be recognised.
MIN_ROWS = 10
_MAX_LEVELS = 12
_LEVELS_DESCRIBED = 4
_IMPORTANT_INPUTS = 2
_DEMOGRAPHIC = re.compile(r"(^|[\W_])(age|sex|gender|male|female|race|ethnic\w*)($|[\W_])", re.IGNORECASE)


class Part(NamedTuple):
    """Some of the patients. `events` and `calibration` are those of the last class."""

    name: str
    rows: int
    events: int | None
    calibration: Bin
    metrics: Metrics


class Described(NamedTuple):
    name: str
    kind: str
    summary: str
    missing: float


def by_year(validation: Validation, predictions: Floats, truth: Truth) -> list[Part]:
    years = validation.cohort.years
    if years is None:
        return []
    tested = ~np.isnan(predictions[:, 0]) & ~np.isnan(years)
    return _parts(truth, predictions, ((f"{year:g}", years == year) for year in np.unique(years[tested])))


def by_subgroup(manifest: Manifest, validation: Validation) -> dict[str, list[Part]]:
    """Those asked for; age, sex and race, by their columns' names; and the inputs that matter most."""
    cohort, important = validation.cohort, list(manifest.importance)[:_IMPORTANT_INPUTS]
    inputs = map(Strata, cohort.schema.predictors, cohort.inputs.T)
    chosen = [s for s in inputs if _DEMOGRAPHIC.search(s.column.name) or s.column.name in important]
    return {
        column.name: _parts(validation.truth, validation.held_out.model, _bands(column, cells))
        for column, cells in (*cohort.subgroups, *chosen)
    }


def described(cohort: Cohort) -> list[Described]:
    return [
        Described(
            column.name, column.kind, _summary(column, cells[~np.isnan(cells)]), float(np.isnan(cells).mean())
        )
        for column, cells in zip(cohort.schema.predictors, cohort.inputs.T, strict=True)
    ]


def _parts(truth: Truth, predictions: Floats, members: Iterator[tuple[str, NDArray[np.bool_]]]) -> list[Part]:
    parts = []
    for name, rows in members:
        own = truth.take(rows)
        if own.known >= MIN_ROWS:
            events = int(own.counts[-1]) if truth.classes else None
            calibration = expected_and_observed(own, predictions[rows], predictions.shape[1] - 1)
            parts.append(Part(name, int(rows.sum()), events, calibration, metrics(own, predictions[rows])))
    return parts


def _bands(column: Column, cells: Floats) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    present = cells[~np.isnan(cells)]
    distinct, counts = np.unique(present, return_counts=True)
    if column.kind != "number" or len(distinct) <= 5:
        names = dict(enumerate(column.levels or (("no", "yes") if column.kind == "boolean" else ())))
        for code in np.sort(distinct[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]]):
            yield names.get(code, "rarer levels" if names else f"{code:g}"), cells == code
    else:
        thirds = np.quantile(present, [1 / 3, 2 / 3])
        # Rounded to a tenth of the spread, so that a cut is no patient's exact value.
        cuts = np.unique(thirds.round(1 - int(np.floor(np.log10(np.ptp(thirds) or present.std())))))
        yield f"up to {cuts[0]:g}", cells <= cuts[0]
        if len(cuts) > 1:
            yield f"over {cuts[0]:g}, up to {cuts[1]:g}", (cells > cuts[0]) & (cells <= cuts[1])
        yield f"over {cuts[-1]:g}", cells > cuts[-1]
    yield "missing", np.isnan(cells)


def _summary(column: Column, present: Floats) -> str:
    if len(present) < 2 * MIN_ROWS:
        return "too few values to show"
    if column.kind == "boolean":
        return f"yes: {share(present.mean())}"
    if column.kind == "number":
        ordered = np.sort(present)
        # Each is the mean of the five values around the quartile.
        low, middle, high = (ordered[len(ordered) * k // 4 - 2 :][:5].mean() for k in (1, 2, 3))
        return f"{_rounded(middle)} ({_rounded(low)} to {_rounded(high)})"
    counts = np.bincount(present.astype(int), minlength=len(column.levels))[: len(column.levels)]
    commonest = np.argsort(-counts, kind="stable")[:_LEVELS_DESCRIBED]
    more = f"; and {len(counts) - len(commonest)} more" if len(counts) > len(commonest) else ""
    return (
        "; ".join(f"{column.levels[code]}: {share(counts[code] / len(present))}" for code in commonest) + more
    )


def _rounded(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
