"""Which candidate to promote, if any, and why."""

from collections.abc import Mapping
from typing import NamedTuple

from prognograph_core.bundles.decisions import CandidateName, RetrainingEvidence
from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import METRIC_NAMES, Metrics
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.retraining.intake import Intake

_MIN_NEW_ROWS = 20
_MIN_NEW_EVENTS = 5


class Choice(NamedTuple):
    candidate: CandidateName
    reason: str


def too_few(intake: Intake) -> str | None:
    """Why the new patients cannot show which model is better, if they cannot."""
    outcome = intake.cohort.outcome.take(intake.new)
    waiting = f"; {intake.waiting:,} have not been followed to the horizon yet" if intake.waiting else ""
    if not len(outcome):
        return f"there are no new patients to learn from{waiting}"
    if shortfall := outcome.shortfall(_MIN_NEW_ROWS, _MIN_NEW_EVENTS):
        return (
            f"the {outcome.sample.size:,} new patients are too few to compare models on: {shortfall}{waiting}"
        )
    return None


def choose(
    intake: Intake,
    predictions: Mapping[CandidateName, Floats],
    evidence: RetrainingEvidence,
    usual_auc: float,
) -> Choice:
    """`predictions` has all rows. `usual_auc` is how well the live model used to discriminate."""
    if reason := _scrambled(intake, predictions, usual_auc):
        return Choice("live", reason)
    outcome = intake.cohort.outcome.take(intake.new)
    loss = outcome.loss_name
    on_new = {name: values[intake.new] for name, values in predictions.items() if name != "live"}
    objections = {
        name: _objection(outcome, on_new[name], evidence.candidates[name].less_live) for name in on_new
    }
    passing = [name for name, objection in objections.items() if not objection]
    if not passing:
        return Choice("live", "; ".join(f"the {name} model {text}" for name, text in objections.items()))
    chosen = passing[-1]
    if len(passing) > 1:
        # Only retraining learns from the new patients' predictors, so it wins a close call.
        gaps = outcome.row_losses(on_new["retrained"]) - outcome.row_losses(on_new["recalibrated"])
        gap = outcome.sample.estimate(outcome.sample.mean(gaps))
        chosen = "recalibrated" if gap.value > gap.variance**0.5 else "retrained"
    less_live = evidence.candidates[chosen].less_live[loss]
    change = f"its {METRIC_NAMES[loss].lower()} less the live model's is {less_live}"
    return Choice(chosen, f"the {chosen} model is not worse on {len(intake.new):,} new patients: {change}")


def _scrambled(intake: Intake, predictions: Mapping[CandidateName, Floats], usual_auc: float) -> str | None:
    """On outcomes that are noise, a candidate beats the live model just by predicting the average."""
    for batch, rows in intake.batches().items():
        outcome = intake.cohort.outcome.take(rows).with_sample(groups=None)
        aucs = [auc for values in predictions.values() if (auc := outcome.discrimination(values[rows]))]
        if aucs and max(auc.high for auc in aucs) < (0.5 + usual_auc) / 2:
            best = max(aucs, key=lambda auc: auc.estimate)
            return (
                f"no model can predict the outcomes of {batch}: "
                f"the best AUC is {best}, where the live model's was "
                f"{usual_auc:.3f}. The labels may be shuffled, recoded or matched to the wrong rows"
            )
    return None


def _objection(outcome: Outcome, predictions: Floats, less_live: Metrics) -> str | None:
    loss = outcome.loss_name
    auc = outcome.with_sample(groups=None).discrimination(predictions)  # a few sites would leave it open
    if auc is None or auc.low <= 0.5:
        return (
            f"is not shown to beat chance on the new patients (AUC {auc or 'unknown'}), "
            "as when events are few or labels are shuffled"
        )
    if not less_live[loss].estimate <= 0:
        return f"has a higher {METRIC_NAMES[loss].lower()} than the live one, by {less_live[loss]}"
    if "auc" in less_live and less_live["auc"].high < -0.01:
        return f"has a lower AUC than the live one: the difference is {less_live['auc']}"
    return None
