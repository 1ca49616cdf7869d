"""The report's opening: in plain words, whether the model is any good."""

from typing import Literal, NamedTuple

from prognograph_core.bundles.manifest import Manifest, Scores
from prognograph_core.intervals import Interval
from prognograph_trainer.evaluation.metrics import discrimination, loss_name
from prognograph_trainer.evaluation.validation import Validation
from prognograph_trainer.report.wording import METRIC_NAMES, sign_of

# With 100 events an AUC is known to about ±0.05, and a calibration slope to about ±0.3.
_TOO_FEW = 50
_FEW = 100
_FEW_GROUPS = 10


class Verdict(NamedTuple):
    tone: Literal["good", "fair", "poor"]
    headline: str
    points: list[str]


def verdict_on(manifest: Manifest, validation: Validation) -> Verdict:
    truth, loss = validation.truth, loss_name(validation.truth)
    skill = discrimination(truth, validation.held_out.model)
    counted = "patients in the smallest class" if truth.classes else "patients"
    if truth.classes == 2 and truth.counts.argmin() == 1:
        counted = "events"
    better = [name for name, own in manifest.differences.items() if sign_of(own[loss]) > 0]
    level = [name for name, own in manifest.differences.items() if sign_of(own[loss]) == 0]
    warnings = [*_forward_warnings(manifest, loss), *_calibration_warnings(manifest)]
    if validation.cohort.leaks:
        warnings.insert(
            0, f"Kept in on request, though it gives the outcome away: {', '.join(validation.cohort.leaks)}."
        )
    points = [_accuracy(manifest, validation, loss), *_against_baselines(manifest, loss), *warnings]
    if truth.groups is not None and (groups := len(set(truth.groups.tolist()))) < _FEW_GROUPS:
        points.append(
            f"Each of only {groups} groups was predicted from the others, so the intervals are wide."
        )
    if truth.fewest < _FEW:
        points.append(f"It rests on {truth.fewest} {counted}. A sound validation takes about {_FEW}.")

    if truth.fewest < _TOO_FEW:
        return Verdict(
            "poor", f"Too few {counted} ({truth.fewest}) to tell how well this model predicts.", points
        )
    if skill is None or skill.low <= 0.5:
        return Verdict(
            "poor", "This model has not been shown to predict better than chance. Do not use it.", points
        )
    if better:
        winner = min(better, key=lambda name: manifest.baselines[name][loss].estimate)
        return Verdict("poor", f"The baseline “{winner}” predicts better than this model.", points)
    if level:
        headline = (
            "This model predicts better than chance, "
            f"and is not clearly better or worse than {_named(level)}."
        )
    elif manifest.differences:
        headline = f"This model predicts better than {_named(list(manifest.differences))}."
    else:
        headline = "This model predicts better than chance. It was compared with no baseline."
    if warnings:
        return Verdict("fair", f"{headline} Mind the cautions below.", points)
    return Verdict("fair" if level or not manifest.differences else "good", headline, points)


def _accuracy(manifest: Manifest, validation: Validation, loss: str) -> str:
    if "auc" in manifest.metrics:
        return (
            f"On patients it had not seen, its AUC was {manifest.metrics['auc']}, "
            "where 0.5 is chance and 1 is perfect."
        )
    variance = validation.cohort.outcome.var()
    against = f", against {variance:.4g} for guessing the mean" if loss == "mse" else ""
    return (
        "On patients it had not seen, "
        f"its {METRIC_NAMES[loss].lower()} was {manifest.metrics[loss]}{against}."
    )


def _against_baselines(scores: Scores, loss: str) -> list[str]:
    words = {-1: "better than", 0: "level with", 1: "worse than"}
    return [
        f"In {METRIC_NAMES[loss].lower()} it is {words[sign_of(own[loss])]} “{name}”: "
        f"a difference of {own[loss]}."
        for name, own in scores.differences.items()
    ]


def _forward_warnings(manifest: Manifest, loss: str) -> list[str]:
    forward = manifest.forward
    if forward is None:
        return []
    warnings = [
        f"Predicting a later year, “{name}” did better."
        for name, own in forward.differences.items()
        if sign_of(own[loss]) > 0
    ]
    later, within = forward.metrics.get("auc"), manifest.metrics.get("auc")
    if later and within and later.high < within.estimate:
        warnings.append(f"Predicting a later year, its AUC fell to {later}.")
    if loss == "mse" and forward.metrics[loss].low > manifest.metrics[loss].high:
        warnings.append(f"Predicting a later year, its error rose to {forward.metrics[loss]}.")
    return warnings


def _calibration_warnings(manifest: Manifest) -> list[str]:
    warnings = []
    for output, fit in manifest.calibration.items():
        if side := _beside(fit["slope"], 1, margin=0.1):
            warnings.append(
                f"{output} is too {'extreme' if side < 0 else 'timid'}: "
                f"its calibration slope is {fit['slope']}."
            )
        if side := _beside(fit["intercept"], 0, margin=0):
            warnings.append(
                f"{output} is too {'high' if side < 0 else 'low'}: "
                f"its calibration intercept is {fit['intercept']}."
            )
    return warnings


def _beside(interval: Interval, ideal: float, margin: float) -> int:
    """On which side of the ideal the interval lies, if the estimate is far enough off to matter."""
    return ((interval.low > ideal) - (interval.high < ideal)) * (abs(interval.estimate - ideal) > margin)


def _named(baselines: list[str]) -> str:
    return " and ".join(f"“{name}”" for name in baselines)
