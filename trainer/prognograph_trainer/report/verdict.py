"""A report's opening: in plain words, whether a model is any good."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from prognograph_core.bundles.manifest import Scores
from prognograph_core.bundles.verdicts import Quality, Verdict
from prognograph_core.intervals import METRIC_NAMES, Interval, Metrics, percent, rounded
from prognograph_trainer.calibration import level_shift
from prognograph_trainer.evaluation import Evaluation
from prognograph_trainer.report.breakdowns import Part

# With 100 events an AUC is known to about ±0.05, and a calibration slope to about ±0.3.
_TOO_FEW = 50
_FEW = 100
_FEW_GROUPS = 10
_MIN_EVENTS_JUDGED = 10  # for a slope or an AUC to count as lost
# A margin that the whole interval must pass, and a size that the estimate must reach.
_NOTABLE = (0, 0.1)  # in log odds, standard deviations or slope
_LOST = (0.1, 0.25)
_LOST_IN_A_PART = (0.25, 0.5)  # stricter, as there are many
_PARTS_NAMED = 5
_AUC_LOST = (0, 0.05)
_ERROR_LOST = 0.25  # as a share of the usual error
_AGAINST = {-1: "better than", 0: "level with", 1: "worse than"}
_NO_BETTER_THAN_CHANCE = "This model has not been shown to predict better than chance. Do not use it."


def verdict_on(evaluation: Evaluation, cautions: Sequence[str] = ()) -> Verdict:
    """In training. `cautions` are those that the predictions themselves cannot show."""
    outcome = evaluation.outcome
    cautions = [*cautions, *_miscalibration(evaluation, _NOTABLE)]
    points = (_accuracy(evaluation), *_comparisons(evaluation), *cautions, *_imprecision(evaluation))
    is_few = outcome.effective_size < _TOO_FEW
    if not _beats_chance(evaluation):
        headline = f"{_too_few(evaluation)} {_NO_BETTER_THAN_CHANCE}" if is_few else _NO_BETTER_THAN_CHANCE
        return Verdict(tone="poor", headline=headline, points=points, usable=False)
    if is_few:
        return Verdict(tone="poor", headline=_too_few(evaluation), points=points)
    if winner := _winner(evaluation):
        headline = f"The baseline “{winner}” predicts better than this model."
        return Verdict(tone="poor", headline=headline, points=points)
    gaps = _gaps(evaluation)
    if level := _named(name for name, (_, gap) in gaps.items() if gap.side_of(0) == 0):
        headline = f"This model predicts better than chance, and is not clearly better or worse than {level}."
    elif gaps:
        headline = f"This model predicts better than {_named(gaps)}."
    else:
        headline = "This model predicts better than chance. It was compared with no baseline."
    if cautions:
        return Verdict(tone="fair", headline=f"{headline} Mind the cautions below.", points=points)
    return Verdict(tone="good" if gaps and not level else "fair", headline=headline, points=points)


def verdict_elsewhere(
    evaluation: Evaluation,
    usual: Metrics,
    comparisons: Sequence[Evaluation],
    settings: Sequence[Part],
    remarks: Sequence[str],
) -> Verdict:
    """On other patients. `usual` is how it did in cross-validation. `settings` are sites and the like."""
    size = evaluation.outcome.effective_size
    faults = [*_miscalibration(evaluation, _LOST)]
    cautions = [*_miscalibration(evaluation, _NOTABLE)]
    fall = _fall(evaluation.metrics, usual) if size >= _MIN_EVENTS_JUDGED else None
    is_useless = size >= _TOO_FEW and not _beats_chance(evaluation)
    losses: dict[Quality, object] = {"calibration": faults, "discrimination": fall or is_useless}
    points = [_accuracy(evaluation), *([f"Against cross-validation, {fall}."] if fall else []), *cautions]
    uneven = [*islice(_miscalibrated_parts(settings), _PARTS_NAMED)]
    points += uneven
    points += [line for comparison in comparisons for line in _comparisons(comparison)]
    found = Verdict(
        tone="poor",
        headline="",
        points=(*points, *remarks, *_imprecision(evaluation)),
        usable=not is_useless,
        lost=tuple(quality for quality, sign in losses.items() if sign),
    )
    opening = "In these patients the model predicts better than chance"
    tone = "poor"
    if is_useless:
        headline = (
            "In these patients the model has not been shown to predict better than chance. Do not use it."
        )
    elif size < _TOO_FEW:
        headline = _too_few(evaluation) + (" Even so, it is clearly miscalibrated." if faults else "")
    elif faults:
        headline = f"{opening}, but it is miscalibrated. Recalibrate it before acting on its numbers."
    elif winner := next(filter(None, map(_winner, comparisons)), None):
        headline = f"{opening}, but worse than “{winner}”."
    elif uneven:
        tone, headline = "fair", f"{opening}, but it is miscalibrated in some groups of them."
    elif fall:
        tone, headline = "fair", f"{opening}, but less well than it did in development."
    elif cautions:
        tone, headline = "fair", f"{opening}, and its calibration is a little off."
    else:
        tone = "good" if size >= _FEW else "fair"
        headline = f"{opening}, and shows no fault in calibration."
    return found.model_copy(update={"tone": tone, "headline": headline})


def shift_cautions(when: str, there: Scores, usual: Metrics, loss: str) -> Iterator[str]:
    """How a model did worse on other patients than in cross-validation."""
    for name, differences in there.differences.items():
        if differences[loss].side_of(0) > 0:
            yield f"{when}, “{name}” did better."
    if fall := _fall(there.metrics, usual):
        yield f"{when}, {fall}."


def _fall(there: Metrics, usual: Metrics) -> str | None:
    """A log loss moves with the rate of events too, so an AUC is the fairer test."""
    if "auc" in usual:
        if "auc" in there and there["auc"].minus(usual["auc"]).side_beyond(*_AUC_LOST) < 0:
            return f"its AUC fell from {usual['auc'].estimate:.3f} to {there['auc']}"
    elif there["mse"].minus(usual["mse"]).side_beyond(0, _ERROR_LOST * usual["mse"].estimate) > 0:
        return f"its error rose from {rounded(usual['mse'].estimate)} to {there['mse']}"
    return None


def _beats_chance(evaluation: Evaluation) -> bool:
    auc = evaluation.metrics.get("auc") or evaluation.outcome.discrimination(evaluation.predictions)
    return auc is not None and auc.low > 0.5


def _too_few(evaluation: Evaluation) -> str:
    outcome = evaluation.outcome
    return f"Too few {outcome.counted} ({outcome.effective_size}) to tell how well this model predicts."


def _gaps(evaluation: Evaluation) -> dict[str, tuple[str, Interval]]:
    """For each other model, the metric that decides, and this model's less the other's."""
    differences = evaluation.scores.differences
    metrics = {
        name: "auc" if name in evaluation.rankings else evaluation.outcome.loss_name for name in differences
    }
    return {
        name: (metric, differences[name][metric])
        for name, metric in metrics.items()
        if metric in differences[name]
    }


def _deficit(metric: str, gap: Interval) -> int:
    return -gap.side_of(0) if metric == "auc" else gap.side_of(0)


def _winner(evaluation: Evaluation) -> str | None:
    ahead = {
        name: abs(gap.estimate)
        for name, (metric, gap) in _gaps(evaluation).items()
        if _deficit(metric, gap) > 0
    }
    return max(ahead, key=ahead.__getitem__, default=None)


def _comparisons(evaluation: Evaluation) -> Iterator[str]:
    for name, (metric, gap) in _gaps(evaluation).items():
        measure = "AUC" if metric == "auc" else METRIC_NAMES[metric].lower()
        yield f"In {measure} it is {_AGAINST[_deficit(metric, gap)]} “{name}”: a difference of {gap}."


def _imprecision(evaluation: Evaluation) -> Iterator[str]:
    outcome = evaluation.outcome
    if 1 < (groups := outcome.sample.group_count) < _FEW_GROUPS:
        yield f"The patients come from only {groups} groups, so the intervals are wide."
    if (size := outcome.effective_size) < _FEW:
        yield f"It rests on {size} {outcome.counted}. A sound validation takes about {_FEW}."


def _accuracy(evaluation: Evaluation) -> str:
    outcome, metrics = evaluation.outcome, evaluation.metrics
    counted = "patients" if outcome.sample.patients is None else "rows"
    whom = "On patients it had not seen" if outcome.sample.folds else f"On these {len(outcome):,} {counted}"
    if "auc" in metrics:
        return f"{whom}, its AUC was {metrics['auc']}, where 0.5 is chance and 1 is perfect."
    means = np.average(outcome.targets, axis=0, weights=outcome.weights)
    guessing = outcome.mean_loss(np.tile(means, (len(outcome), 1)))
    loss = f"{METRIC_NAMES[outcome.loss_name].lower()} was {metrics[outcome.loss_name]}"
    return f"{whom}, its {loss}, against {rounded(guessing)} for guessing the mean."


def _miscalibration(evaluation: Evaluation, limits: tuple[float, float]) -> Iterator[str]:
    outcome = evaluation.outcome
    subjects = []
    for name, output in outcome.reported_outputs.items():
        of_class = f" of {outcome.column.levels[output]}" if outcome.width > 2 else ""
        subjects.append(
            (f"Its risks{of_class}" if outcome.in_percent else "Its predictions", evaluation, name)
        )
    subjects += [(f"Its risks at {time}", part, "p_1") for time, part in [*evaluation.by_horizon.items()][1:]]
    for subject, part, name in subjects:
        output = part.outcome.reported_outputs[name]
        if level := _wrong_level(part, output, limits):
            yield f"{subject} are {level}."
        slope = part.calibration[name]["slope"]
        side = slope.shifted(-1).side_beyond(*limits)
        if side and part.outcome.effective_size >= _MIN_EVENTS_JUDGED:
            fault = "too extreme" if side < 0 else "too close to the average"
            yield f"{subject} are {fault}: the calibration slope is {slope}."


def _miscalibrated_parts(parts: Sequence[Part]) -> Iterator[str]:
    for name, part in parts:
        if fault := _wrong_level(part, part.outcome.main_output, _LOST_IN_A_PART):
            yield f"For “{name}”, its {'risks' if part.outcome.in_percent else 'predictions'} are {fault}."


def _wrong_level(evaluation: Evaluation, output: int, limits: tuple[float, float]) -> str | None:
    if not (side := level_shift(evaluation.outcome, evaluation.predictions, output).side_beyond(*limits)):
        return None
    written = percent if evaluation.outcome.in_percent else rounded
    predicted, observed = evaluation.predicted_and_observed(output)
    return (
        f"too {'high' if side < 0 else 'low'}: {written(predicted)} on average, where "
        f"{written(observed.estimate)} ({written(observed.low)} to {written(observed.high)}) was observed"
    )


def _named(baselines: Iterable[str]) -> str:
    names = [f"“{name}”" for name in baselines]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
