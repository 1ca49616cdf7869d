"""What a validation found."""

import hashlib
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from prognograph_core.bundles.manifest import HorizonScores, Manifest
from prognograph_core.bundles.verdicts import ValidationRecord, Verdict
from prognograph_core.columns.drift import LARGE_PSI, Drift
from prognograph_core.intervals import Metrics
from prognograph_core.pages import Page
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.fingerprints import row_hashes
from prognograph_trainer.evaluation import Evaluation


@dataclass(frozen=True)
class Workings:
    """What the report is drawn from. It holds patients' values."""

    model_name: str
    manifest: Manifest
    cohort: Cohort
    evaluation: Evaluation
    comparisons: dict[str, Evaluation]


@dataclass(frozen=True)
class Validation:
    """How a model did on a table. It draws its report in a notebook.

    Attributes:
        question: What was predicted, and by when.
        rows: The number that had an outcome, and were scored.
        metrics: The same as in training, each with a 95% interval.
        calibration: Each output's `slope`, `intercept` and `observed_over_expected`.
        horizons: For a time to event, the metrics and calibration at each that the table reaches.
        baselines: The metrics of each score that was compared. `differences` are the model's less those.
        thresholds: At each, `flagged`, `sensitivity`, `specificity`, `ppv`, `npv` and `net_benefit`.
        drift: How far each predictor is from the training cohort's, the furthest first.
        verdict: Its `tone`, `headline` and `points`, in plain words, and which qualities are `lost`.
        notes: How the outcome was read, which rows were left out, and which cells were flagged.
        recorded: Whether it was added to the store.
    """

    question: str
    rows: int
    metrics: Metrics
    calibration: dict[str, Metrics]
    horizons: dict[str, HorizonScores]
    baselines: dict[str, Metrics]
    differences: dict[str, Metrics]
    thresholds: dict[float, Metrics]
    drift: dict[str, Drift]
    verdict: Verdict
    notes: tuple[str, ...]
    _workings: Workings = field(repr=False, compare=False)
    recorded: bool = False

    @cached_property
    def report(self) -> Page:
        """A page with curves, Table 1, and results by subgroup, site and period."""
        from prognograph_trainer.report import figures, table_one
        from prognograph_trainer.report.results import results_of
        from prognograph_trainer.report.templating import render

        found = self._workings
        cohort = found.cohort.without_extremes()
        return render(
            "validation.html",
            **results_of(found.manifest, cohort, found.evaluation, [*self.thresholds]),
            heading="Validating a model of",
            model_name=found.model_name,
            verdict=self.verdict,
            differences=table_one.differences(cohort, found.manifest.profiles, self.drift),
            large_psi=LARGE_PSI,
            comparisons=[
                (name, part, figures.comparison_curves(part)) for name, part in found.comparisons.items()
            ],
        )

    def to_dict(self) -> dict[str, Any]:
        """As plain values, which the command prints as JSON."""
        shown = [own.name for own in fields(self) if own.repr]
        return {name: to_jsonable_python(getattr(self, name)) for name in shown}

    def as_record(self) -> ValidationRecord:
        cohort = self._workings.cohort
        rows = np.sort(row_hashes(cohort.cells(), None))
        return ValidationRecord(
            data="sha256:" + hashlib.sha256(self.question.encode() + rows.tobytes()).hexdigest(),
            question=self.question,
            rows=self.rows,
            metrics=self.metrics,
            calibration=self.calibration,
            verdict=self.verdict,
        )

    def __str__(self) -> str:
        return "\n".join([self.verdict.headline, *self.verdict.points, *self.notes])

    def _repr_html_(self) -> str:
        return self.report._repr_html_()
