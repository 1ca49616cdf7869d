"""A report's opening: in plain words, whether a model is any good."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from prognograph_core.bundles.manifest import Scores
from prognograph_core.intervals import METRIC_NAMES, Metrics
from prognograph_core.scoring.horizons import risk_name
from prognograph_trainer.evaluation import Evaluation

# With 100 events an AUC is known to about ±0.05, and a calibration slope to about ±0.3.
_TOO_FEW = 50
_FEW = 100
_FEW_GROUPS = 10
_SLOPE_MARGIN = 0.1  # nearer to 1 than this, a slope does not matter
_AGAINST = {-1: "better than", 0: "level with", 1: "worse than"}


class Verdict(NamedTuple):
    tone: Literal["good", "fair", "poor"]
    headline: str
    points: list[str]


def verdict_on(evaluation: Evaluation, cautions: Sequence[str] = ()) -> Verdict:
    """`cautions` are those that the predictions themselves cannot show."""
    outcome, scores = evaluation.outcome, evaluation.scores
    loss, size = outcome.loss_name, outcome.effective_size
    gaps = {name: differences[loss] for name, differences in scores.differences.items()}
    cautions = [*cautions, *_calibration_cautions(evaluation)]
    points = [_accuracy(evaluation)]
    for name, gap in gaps.items():
        against = _AGAINST[gap.side_of(0)]
        points.append(f"In {METRIC_NAMES[loss].lower()} it is {against} “{name}”: a difference of {gap}.")
    points += cautions
    if 1 < (groups := outcome.sample.group_count) < _FEW_GROUPS:
        points.append(f"The patients come from only {groups} groups, so the intervals are wide.")
    if size < _FEW:
        points.append(f"It rests on {size} {outcome.counted}. A sound validation takes about {_FEW}.")

    if size < _TOO_FEW:
        return Verdict(
            "poor", f"Too few {outcome.counted} ({size}) to tell how well this model predicts.", points
        )
    auc = outcome.discrimination(evaluation.predictions)
    if auc is None or auc.low <= 0.5:
        return Verdict(
            "poor", "This model has not been shown to predict better than chance. Do not use it.", points
        )
    if better := [name for name, gap in gaps.items() if gap.side_of(0) > 0]:
        winner = max(better, key=lambda name: gaps[name].estimate)
        return Verdict("poor", f"The baseline “{winner}” predicts better than this model.", points)
    if level := _named(name for name, gap in gaps.items() if gap.side_of(0) == 0):
        headline = f"This model predicts better than chance, and is not clearly better or worse than {level}."
    elif gaps:
        headline = f"This model predicts better than {_named(gaps)}."
    else:
        headline = "This model predicts better than chance. It was compared with no baseline."
    if cautions:
        return Verdict("fair", f"{headline} Mind the cautions below.", points)
    return Verdict("good" if gaps and not level else "fair", headline, points)


def shift_cautions(when: str, there: Scores, usual: Metrics, loss: str) -> Iterator[str]:
    """How a model did worse on other patients than in cross-validation."""
    for name, differences in there.differences.items():
        if differences[loss].side_of(0) > 0:
            yield f"{when}, “{name}” did better."
    if "auc" in usual:  # a loss moves with the rate of events too, so an AUC is the fairer test
        if "auc" in there.metrics and there.metrics["auc"].high < usual["auc"].estimate:
            yield f"{when}, its AUC fell from {usual['auc'].estimate:.3f} to {there.metrics['auc']}."
    elif there.metrics[loss].low > usual[loss].high:
        yield f"{when}, its error rose from {usual[loss].estimate:.4g} to {there.metrics[loss]}."


def _accuracy(evaluation: Evaluation) -> str:
    outcome, metrics = evaluation.outcome, evaluation.metrics
    whom = "On patients it had not seen" if outcome.sample.folds else f"On these {len(outcome):,} patients"
    if "auc" in metrics:
        return f"{whom}, its AUC was {metrics['auc']}, where 0.5 is chance and 1 is perfect."
    means = np.average(outcome.targets, axis=0, weights=outcome.weights)
    guessing = outcome.mean_loss(np.tile(means, (len(outcome), 1)))
    loss = f"{METRIC_NAMES[outcome.loss_name].lower()} was {metrics[outcome.loss_name]}"
    return f"{whom}, its {loss}, against {guessing:.4g} for guessing the mean."


def _calibration_cautions(evaluation: Evaluation) -> Iterator[str]:
    later = {
        risk_name(name): part.calibration["p_1"] for name, part in list(evaluation.by_horizon.items())[1:]
    }
    for output, calibration in (evaluation.calibration | later).items():
        slope = calibration["slope"]
        shift = calibration["intercept"]
        if (side := slope.side_of(1)) and abs(slope.estimate - 1) > _SLOPE_MARGIN:
            yield f"{output} is too {'extreme' if side < 0 else 'timid'}: its calibration slope is {slope}."
        if side := shift.side_of(0):
            yield f"{output} is too {'high' if side < 0 else 'low'}: its calibration intercept is {shift}."


def _named(baselines: Iterable[str]) -> str:
    return " and ".join(f"“{name}”" for name in baselines)
