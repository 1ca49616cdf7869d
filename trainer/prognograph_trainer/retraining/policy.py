"""Which candidate to promote, if any, and why."""

from collections.abc import Mapping
from typing import NamedTuple

from prognograph_core.bundles.decisions import CandidateName
from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import Interval
from prognograph_trainer.evaluation.metrics import differences, discrimination, loss_name, statistics
from prognograph_trainer.evaluation.truth import Truth
from prognograph_trainer.retraining.intake import Intake

_MIN_ROWS = 20
_MIN_CLASS_ROWS = 5


class Choice(NamedTuple):
    candidate: CandidateName
    reason: str


def too_few(intake: Intake) -> str | None:
    """Why the new patients cannot show which model is better, if they cannot."""
    truth = intake.cohort.truth.take(intake.new)
    waiting = f"; {intake.waiting:,} have not been followed to the horizon yet" if intake.waiting else ""
    if not len(intake.new):
        return f"there are no new patients to learn from{waiting}"
    if truth.known < _MIN_ROWS or (truth.classes and sorted(truth.counts)[-2] < _MIN_CLASS_ROWS):
        found = f" ({' and '.join(map(str, truth.counts))} by class)" if truth.classes else ""
        needed = f", and {_MIN_CLASS_ROWS} in each of two classes" if truth.classes else ""
        return (
            f"the {truth.known:,} new patients{found} are too few to compare models on: "
            f"it takes {_MIN_ROWS}{needed}{waiting}"
        )
    return None


def choose(intake: Intake, predictions: Mapping[CandidateName, Floats], usual_auc: float) -> Choice:
    """`predictions` has all rows. `usual_auc` is how well the live model used to discriminate."""
    if reason := _scrambled(intake, predictions, usual_auc):
        return Choice("live", reason)
    truth, loss = intake.cohort.truth.take(intake.new), loss_name(intake.cohort.truth)
    on_new = {name: own[intake.new] for name, own in predictions.items()}
    less_live = {
        name: differences(truth, own, on_new["live"]) for name, own in on_new.items() if name != "live"
    }
    objections = {name: _objection(truth, on_new[name], own, loss) for name, own in less_live.items()}
    fit = [name for name, objection in objections.items() if not objection]
    if not fit:
        return Choice("live", "; ".join(f"the {name} model {text}" for name, text in objections.items()))
    chosen = fit[-1]
    if len(fit) > 1:
        # Only retraining learns from the new patients' predictors, so it wins a close call.
        gap = statistics(truth, on_new["retrained"])[loss].less(
            statistics(truth, on_new["recalibrated"])[loss]
        )
        chosen = "recalibrated" if gap.value > truth.variance(gap) ** 0.5 else "retrained"
    change = f"its {_words(loss)} less the live model's is {less_live[chosen][loss]}"
    return Choice(chosen, f"the {chosen} model is not worse on {len(intake.new):,} new patients: {change}")


def _scrambled(intake: Intake, predictions: Mapping[CandidateName, Floats], usual_auc: float) -> str | None:
    """On outcomes that are noise, a candidate beats the live model just by predicting the average."""
    for batch, rows in intake.batches().items():
        truth = intake.cohort.truth.take(rows)._replace(groups=None)
        aucs = [auc for own in predictions.values() if (auc := discrimination(truth, own[rows]))]
        if aucs and max(auc.high for auc in aucs) < (0.5 + usual_auc) / 2:
            best = max(aucs, key=lambda auc: auc.estimate)
            return (
                f"no model can predict the outcomes of {batch}: "
                f"the best AUC is {best}, where the live model's was "
                f"{usual_auc:.3f}. The labels may be shuffled, recoded or matched to the wrong rows"
            )
    return None


def _objection(truth: Truth, predictions: Floats, less_live: Mapping[str, Interval], loss: str) -> str | None:
    auc = discrimination(truth._replace(groups=None), predictions)  # a few sites would leave it open
    if auc is None or auc.low <= 0.5:
        return (
            f"is not shown to beat chance on the new patients (AUC {auc or 'unknown'}), "
            "as when events are few or labels are shuffled"
        )
    if not less_live[loss].estimate <= 0:
        return f"has a higher {_words(loss)} than the live one, by {less_live[loss]}"
    if "auc" in less_live and less_live["auc"].high < -0.01:
        return f"has a lower AUC than the live one: the difference is {less_live['auc']}"
    return None


def _words(loss: str) -> str:
    return "squared error" if loss == "mse" else "log loss"
