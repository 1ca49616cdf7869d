"""The plots on an effect's page."""

from collections.abc import Iterator, Sequence

import numpy as np

from prognograph_core.intervals import Interval
from prognograph_trainer.effects.results import Contrast, DosePoint, Overlap, Sensitivity
from prognograph_trainer.report.chart import COLOURS, GREY, Axis, Chart, Line, extent


def charts_of(treatment: str, clock: str, heading: str, factor: int, contrast: Contrast) -> Iterator[Chart]:
    """`heading` names the difference, which is drawn times `factor`."""
    if contrast.curve:
        yield _curves(clock, contrast)
    if contrast.overlap and contrast.overlap.treated_shares:
        yield _overlap(treatment, contrast, contrast.overlap)
    if contrast.sensitivity:
        yield _sensitivity(heading, factor, contrast.difference, contrast.sensitivity)


def dose_chart(treatment: str, subject: str, in_percent: bool, points: Sequence[DosePoint]) -> Chart:
    doses, means = [point.dose for point in points], [point.mean for point in points]
    return Chart(
        "Dose and response",
        f"{subject[0].upper()}{subject[1:]}, had everyone had each dose. The band holds each point's 95% "
        "interval.",
        Axis.around(treatment, doses),
        Axis.around("Risk" if in_percent else "Mean", extent(means), percent=in_percent),
        [Line.banded("", COLOURS[0], doses, means)],
    )


def _curves(clock: str, contrast: Contrast) -> Chart:
    times, start = [0, *(point.time for point in contrast.curve)], Interval.of(0, 0, 0)
    control = [start, *(point.control for point in contrast.curve)]
    treated = [start, *(point.treated for point in contrast.curve)]
    return Chart(
        "Risk over time",
        "Had everyone had each treatment. The bands hold each point's 95% interval.",
        Axis.around(clock, times),
        Axis.around("Risk", extent(control + treated), percent=True),
        [
            Line.banded(contrast.control, COLOURS[0], times, control),
            Line.banded(contrast.treated, COLOURS[1], times, treated),
        ],
    )


def _overlap(treatment: str, contrast: Contrast, overlap: Overlap) -> Chart:
    steps = np.linspace(0, 1, len(overlap.treated_shares) + 1).repeat(2)
    arms = ((contrast.control, overlap.control_shares), (contrast.treated, overlap.treated_shares))
    return Chart(
        "Overlap",
        "Where only one arm has patients, the effect is extrapolated.",
        Axis.around(f"chance of {treatment} = {contrast.treated}", [0, 1], percent=True),
        Axis.around("share of the arm", [0, *overlap.treated_shares, *overlap.control_shares], percent=True),
        [
            Line(name, colour, steps, np.pad(np.repeat(shares, 2), 1))
            for (name, shares), colour in zip(arms, COLOURS, strict=False)
        ],
    )


def _sensitivity(heading: str, factor: int, difference: Interval, sensitivity: Sensitivity) -> Chart:
    shares = np.linspace(0, np.clip(1.5 * sensitivity.robustness, 0.05, 0.9), 30)
    bias = sensitivity.reach * shares / np.sqrt(1 - shares)
    there_and_back = np.concatenate([shares[::-1], shares])
    bounds, widened = (
        factor * np.concatenate([low - bias[::-1], high + bias])
        for low, high in ((difference.estimate,) * 2, (difference.low, difference.high))
    )
    return Chart(
        "Hidden confounding",
        "How far the difference could move, by the share of the remaining variation in both treatment "
        "and outcome that a hidden confounder explains.",
        Axis.around("share explained", shares, percent=True),
        Axis.around(heading, [0, *widened]),
        [
            Line("", "#000", shares[[0, -1]], [0, 0]),
            Line("with the interval", GREY, shares, widened[len(shares) :], dashed=True),
            Line("", GREY, shares[::-1], widened[: len(shares)], dashed=True),
            Line("estimate", COLOURS[0], there_and_back, bounds),
        ],
    )
