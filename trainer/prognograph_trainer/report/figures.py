"""The report's charts."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Floats
from prognograph_core.intervals import METRIC_NAMES
from prognograph_trainer.calibration import smooth_calibration
from prognograph_trainer.evaluation import Evaluation, roc_curve
from prognograph_trainer.report.chart import COLOURS, GREY, Axis, Chart, Line, extent
from prognograph_trainer.thresholds import net_benefit

MODEL_LABEL = "this model"
_MAX_OUTPUTS_DRAWN = 6
_THRESHOLDS_DRAWN = 26


def curves_of(evaluation: Evaluation) -> dict[str, list[Chart]]:
    """For each output in which these patients differ."""
    outcome = evaluation.outcome
    charts = {"roc": _roc, "calibration": _calibration, "decision": _decision}
    return {
        name: [charts[curve](evaluation, output) for curve in outcome.curves]
        for name, output in list(outcome.reported_outputs.items())[:_MAX_OUTPUTS_DRAWN]
        if np.ptp(outcome.targets[outcome.weights > 0, output])
    }


def comparison_curves(comparison: Evaluation) -> list[Chart]:
    """Of this model beside an existing score."""
    outcome = comparison.outcome
    if "roc" not in outcome.curves or not outcome.effective_size:
        return []
    charts = (_roc,) if comparison.rankings else (_roc, _decision)
    return [chart(comparison, outcome.main_output) for chart in charts]


def risk_groups(evaluation: Evaluation, clock: str) -> Chart | None:
    if not evaluation.curves:
        return None
    groups = [
        group for group in evaluation.curves.risk_groups(evaluation.predictions) if len(group.times) > 1
    ]
    if not groups:
        return None
    names = ["lowest risk", *[""] * (len(groups) - 2), "highest risk"] if len(groups) > 1 else ["everyone"]
    lines = []
    for name, group, colour in zip(names, groups, COLOURS, strict=False):
        lines += [
            Line(name, colour, group.times, group.predicted),
            Line("", colour, group.times, group.observed, dashed=True),
        ]
    return Chart(
        "Risk over time",
        "Patients in equal groups by risk. A solid line is their mean prediction, and a dashed one what "
        "happened (Aalen-Johansen), until few are left.",
        Axis.around(clock, [time for group in groups for time in group.times]),
        Axis.around("Risk", [risk for line in lines for risk in line.y], percent=True),
        lines,
    )


def calibration_by_horizon(evaluation: Evaluation) -> list[Chart]:
    """Of those after the first, which has its own section."""
    return [
        replace(_calibration(part, 1), title=f"Calibration at {name}")
        for name, part in list(evaluation.by_horizon.items())[1:]
    ]


def kappa_curve(manifest: Manifest, loss: str) -> Chart:
    scores = sorted(manifest.kappa_curve, key=lambda score: score.kappa)
    intervals = [score.metrics[loss] for score in scores]
    return Chart(
        "The weight κ",
        "κ weighs predicting the outcome against reconstructing the other columns. "
        f"The model has κ = {manifest.kappa:g}. "
        "The best point is flattered by having been chosen, and the metrics above are not.",
        Axis.around("κ", [0, 1]),
        Axis.around(METRIC_NAMES[loss], extent(intervals)),
        [Line.through("", COLOURS[0], [score.kappa for score in scores], intervals)],
    )


def _models(evaluation: Evaluation) -> list[tuple[str, str, Floats]]:
    """Name, colour and predictions. This model is last, to be drawn on top."""
    predictions = {MODEL_LABEL: evaluation.predictions, **evaluation.others}
    return [
        (name, colour, predicted) for (name, predicted), colour in zip(predictions.items(), cycle(COLOURS))
    ][::-1]


def _roc(evaluation: Evaluation, output: int) -> Chart:
    lines = [
        Line(name, colour, *roc_curve(evaluation.outcome, predicted, output))
        for name, colour, predicted in _models(evaluation)
    ]
    return Chart(
        "ROC curve",
        "The nearer the top left, the better. The dashed line is chance.",
        Axis.around("1 − specificity", [0, 1], percent=True),
        Axis.around("Sensitivity", [0, 1], percent=True),
        [Line("", GREY, [0, 1], [0, 1], dashed=True), *lines],
    )


def _calibration(evaluation: Evaluation, output: int) -> Chart:
    bins = evaluation.calibration_bins(output)
    in_percent = evaluation.outcome.in_percent
    predicted, observed = zip(*bins, strict=True)
    lines = [replace(Line.through("", GREY, predicted, observed), is_joined=False)]
    caption = (
        f"Patients in {len(bins)} equal groups by prediction, with 95% intervals. The dashed line is ideal."
    )
    if smooth := smooth_calibration(evaluation.outcome, evaluation.predictions, output):
        lines.append(Line.banded("", COLOURS[0], smooth.predicted.tolist(), smooth.observed))
        caption += " The curve is a spline, with its band."
    reach = [*(x for line in lines for x in line.x), *extent(observed), *([0] if in_percent else [])]
    x, y = (Axis.around(title, reach, percent=in_percent) for title in ("Predicted", "Observed"))
    return Chart("Calibration", caption, x, y, [Line("", GREY, x.ticks, y.ticks, dashed=True), *lines])


def _decision(evaluation: Evaluation, output: int) -> Chart:
    outcome = evaluation.outcome
    rate = outcome.sample.mean(outcome.targets[:, output]).value
    x = Axis.around("Risk at which one would act", [0, min(max(4 * rate, 0.05), 0.95)], percent=True)
    thresholds = np.linspace(0, min(x.ticks[-1], 0.95), _THRESHOLDS_DRAWN)
    lines = [
        Line(name, colour, thresholds, net_benefit(outcome, predicted[:, output], output, thresholds))
        for name, colour, predicted in _models(evaluation)
    ]
    everyone = rate - (1 - rate) * thresholds / (1 - thresholds)
    return Chart(
        "Decision curve",
        "A model helps at the thresholds where it is above acting for everyone and for no one.",
        x,
        Axis.around("Net benefit", [-rate / 10, rate]),
        [
            Line("no one", GREY, thresholds, 0 * thresholds),
            Line("everyone", GREY, thresholds, everyone, dashed=True),
            *lines,
        ],
    )
