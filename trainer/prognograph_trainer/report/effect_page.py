"""The page of one `effect`."""

import numpy as np

from prognograph_trainer.effects import wording
from prognograph_trainer.effects.results import Contrast, Effect, Overlap, Sensitivity
from prognograph_trainer.report.chart import COLOURS, GREY, Axis, Chart, Line
from prognograph_trainer.report.templating import template


def render_effect(effect: Effect) -> str:
    return template("effect.html").render(effect=effect, wording=wording, charts_of=_charts)


def _charts(effect: Effect, contrast: Contrast) -> list[Chart]:
    charts = [_overlap(effect, contrast, contrast.overlap)] if contrast.overlap else []
    return charts + ([_sensitivity(effect, contrast, contrast.sensitivity)] if contrast.sensitivity else [])


def _overlap(effect: Effect, contrast: Contrast, overlap: Overlap) -> Chart:
    steps = np.linspace(0, 1, len(overlap.treated_shares) + 1).repeat(2)
    arms = ((contrast.control, overlap.control_shares), (contrast.treated, overlap.treated_shares))
    return Chart(
        "Overlap",
        "Where only one arm has patients, the effect is extrapolated.",
        Axis.around(f"chance of {effect.treatment} = {contrast.treated}", [0, 1], percent=True),
        Axis.around("share of the arm", [0, *overlap.treated_shares, *overlap.control_shares], percent=True),
        [
            Line(name, colour, steps, np.pad(np.repeat(shares, 2), 1))
            for (name, shares), colour in zip(arms, COLOURS, strict=False)
        ],
    )


def _sensitivity(effect: Effect, contrast: Contrast, sensitivity: Sensitivity) -> Chart:
    shares = np.linspace(0, np.clip(1.5 * sensitivity.robustness, 0.05, 0.9), 30)
    bias, scale = sensitivity.reach * shares / np.sqrt(1 - shares), wording.scale_of(effect)
    difference, there_and_back = contrast.difference, np.concatenate([shares[::-1], shares])
    bounds, widened = (
        scale * np.concatenate([low - bias[::-1], high + bias])
        for low, high in ((difference.estimate,) * 2, (difference.low, difference.high))
    )
    return Chart(
        "Hidden confounding",
        "How far the difference could move, by the share of the remaining variation in both treatment "
        "and outcome that a hidden confounder explains.",
        Axis.around("share explained", shares, percent=True),
        Axis.around("difference, in points" if effect.event else "difference", [0, *widened]),
        [
            Line("", "#000", shares[[0, -1]], [0, 0]),
            Line("with the interval", GREY, shares, widened[len(shares) :], dashed=True),
            Line("", GREY, shares[::-1], widened[: len(shares)], dashed=True),
            Line("estimate", COLOURS[0], there_and_back, bounds),
        ],
    )
