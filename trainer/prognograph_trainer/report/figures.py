"""The report's charts."""

from itertools import cycle

import numpy as np

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Floats
from prognograph_trainer.evaluation.curves import calibration_bins, net_benefit, roc
from prognograph_trainer.evaluation.metrics import loss_name
from prognograph_trainer.evaluation.validation import Validation
from prognograph_trainer.report.chart import COLOURS, GREY, Axis, Chart, Line, extent
from prognograph_trainer.report.wording import METRIC_NAMES

OWN_NAME = "this model"


def curves_of(validation: Validation, output: int) -> list[Chart]:
    if not validation.truth.classes:
        return [_calibration(validation, output)]
    return [chart(validation, output) for chart in (_roc, _calibration, _decision)]


def kappa_curve(manifest: Manifest, validation: Validation) -> Chart:
    loss = loss_name(validation.truth)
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


def _models(validation: Validation) -> list[tuple[str, str, Floats]]:
    """Name, colour and predictions. This model is last, to be drawn on top."""
    predictions = {OWN_NAME: validation.held_out.model} | validation.held_out.baselines
    return [(name, colour, own) for (name, own), colour in zip(predictions.items(), cycle(COLOURS))][::-1]


def _roc(validation: Validation, output: int) -> Chart:
    lines = [
        Line(name, colour, *roc(validation.truth, own, output)) for name, colour, own in _models(validation)
    ]
    return Chart(
        "ROC curve",
        "The nearer the top left, the better. The dashed line is chance.",
        Axis.around("1 − specificity", [0, 1], percent=True),
        Axis.around("Sensitivity", [0, 1], percent=True),
        [Line("", GREY, [0, 1], [0, 1], dashed=True), *lines],
    )


def _calibration(validation: Validation, output: int) -> Chart:
    bins = calibration_bins(validation.truth, validation.held_out.model, output)
    is_risk = bool(validation.truth.classes)
    predicted, observed = [own.predicted for own in bins], [own.observed for own in bins]
    reach = [*predicted, *extent(observed), *([0] if is_risk else [])]
    x, y = (Axis.around(title, reach, percent=is_risk) for title in ("Predicted", "Observed"))
    return Chart(
        "Calibration",
        f"Patients in {len(bins)} equal groups by prediction, with 95% intervals. The dashed line is ideal.",
        x,
        y,
        [Line("", GREY, x.ticks, y.ticks, dashed=True), Line.through("", COLOURS[0], predicted, observed)],
    )


def _decision(validation: Validation, output: int) -> Chart:
    truth = validation.truth
    rate = truth.mean(truth.targets[:, output]).value
    x = Axis.around("Risk at which one would act", [0, min(max(4 * rate, 0.05), 0.95)], percent=True)
    thresholds = np.linspace(0, min(x.ticks[-1], 0.95), 41)
    lines = [
        Line(name, colour, thresholds, net_benefit(truth, own[:, output], output, thresholds))
        for name, colour, own in _models(validation)
    ]
    everyone = net_benefit(truth, np.ones(len(truth.outcome)), output, thresholds)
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
