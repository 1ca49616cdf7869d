"""Test a fitted model on other patients."""

from dataclasses import dataclass, replace

import pandas as pd

from prognograph_core.bundles.manifest import HorizonScores
from prognograph_core.intervals import Metrics
from prognograph_core.pages import Page
from prognograph_core.scoring.frames import score_frame
from prognograph_core.scoring.scorer import Scorer
from prognograph_trainer.cohort.as_trained import validation_cohort
from prognograph_trainer.evaluation import evaluate
from prognograph_trainer.report.page import results_of
from prognograph_trainer.report.templating import render
from prognograph_trainer.report.verdict import Verdict, shift_cautions, verdict_on


@dataclass(frozen=True)
class Validation:
    """How a model did on a table. It draws its report in a notebook.

    Attributes:
        rows: The number that had an outcome, and were scored.
        metrics: The same as in training, each with a 95% interval.
        calibration: Each output's `slope`, ideally 1, and `intercept`, ideally 0.
        horizons: For a time to event, the metrics and calibration at each that the table reaches.
        verdict: Its `tone`, `headline` and `points`, in plain words.
        notes: How the outcome was read, which rows were left out, and which cells were flagged.
        report: A page with curves, and results by subgroup and year.
    """

    rows: int
    metrics: Metrics
    calibration: dict[str, Metrics]
    horizons: dict[str, HorizonScores]
    verdict: Verdict
    notes: tuple[str, ...]
    report: Page

    def __str__(self) -> str:
        return "\n".join([self.verdict.headline, *self.verdict.points, *self.notes])

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def validate(scorer: Scorer, frame: pd.DataFrame, fingerprints: bytes) -> Validation:
    manifest = scorer.manifest
    cohort = validation_cohort(frame, manifest, fingerprints)
    cohort = replace(cohort, notes=(*cohort.notes, *score_frame(scorer, frame).warnings()))
    evaluation = evaluate(cohort.outcome, cohort.outcome.predictions_among(scorer.run(cohort.inputs)))
    fell = shift_cautions(
        "Against cross-validation", evaluation.scores, manifest.metrics, cohort.outcome.loss_name
    )
    verdict = verdict_on(evaluation, list(fell))
    report = render("results.html", **results_of(manifest, cohort, evaluation, verdict))
    return Validation(
        cohort.rows,
        evaluation.scores.metrics,
        evaluation.calibration,
        evaluation.horizon_scores,
        verdict,
        cohort.notes,
        report,
    )
