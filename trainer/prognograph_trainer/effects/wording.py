"""An effect in words and rows, the same on a terminal and on its page."""

from collections.abc import Iterator

from prognograph_core.intervals import Interval
from prognograph_trainer.effects.results import Analysis, Comparison, Effect


def headline(effect: Effect) -> str:
    whom = "the treated among " if effect.population == "treated" else ""
    what = (
        f"the risk of {effect.outcome} = {' or '.join(effect.event)}"
        if effect.event
        else f"mean {effect.outcome}"
    )
    start = (
        f"For {whom}{effect.rows:,} patients, "
        f"{effect.treatment} = {effect.treated} instead of {effect.control} changes {what} by"
    )
    differences = [own.contrasts[0].difference for own in effect.analyses]
    unit = " percentage points" * bool(effect.event)
    if effect.estimate is not None:
        return f"{start} {size(effect, differences[0])}{unit}."
    estimates = [own.estimate * scale_of(effect) for own in differences]
    return f"{start} {min(estimates):.3g} to {max(estimates):.3g}{unit}, by the direction of edges."


def method(analysis: Analysis) -> str:
    arrows = ", ".join(" -> ".join(arrow) for arrow in analysis.assumes)
    text = {
        "doubly robust": f"Doubly robust and cross-fitted, adjusted for {', '.join(analysis.adjusted_for)}",
        "front-door": f"By the front door, through {', '.join(analysis.mediators)}",
        "plain comparison": "A plain comparison of the arms",
        "no effect": "The outcome causes the treatment, so there is no effect",
    }[analysis.method]
    return f"{text}{f', if {arrows}' if arrows else ''}. Ranges are 95% intervals."


def contrast_table(effect: Effect, analysis: Analysis) -> tuple[list[str], list[list[str]]]:
    """A header and rows."""

    def cells(own: Comparison) -> list[str]:
        means = [
            f"{mean:.2%}" if effect.event else f"{mean:.5g}" for mean in (own.treated_mean, own.control_mean)
        ]
        return [*means, size(effect, own.difference), *([str(own.ratio or "")] if effect.event else [])]

    rows = []
    for contrast in analysis.contrasts:
        rows.append([f"{contrast.treated} against {contrast.control}", *cells(contrast)])
        rows += [
            [f"  {own.column}: {own.level} ({own.rows:,} rows)", *cells(own)] for own in contrast.subgroups
        ]
    scales = ["risk difference, in points", "risk ratio"] if effect.event else ["difference of means"]
    return [effect.treatment, "if treated", "if control", *scales], rows


def checks(effect: Effect, analysis: Analysis) -> Iterator[str]:
    """Of the main contrast."""
    contrast = analysis.contrasts[0]
    if analysis.adjusted_for or analysis.mediators:
        yield f"Unadjusted, the difference is {size(effect, contrast.crude)}."
    if contrast.overlap:
        yield f"Overlap: {contrast.overlap.lacking:.1%} had next to no chance of one of the two treatments."
    if contrast.balance:
        before, after = contrast.balance[0], max(contrast.balance, key=lambda own: own.after)
        yield (
            f"Balance: the largest standardised difference is {before.before:.2f} ({before.column}) "
            f"before weighting, and {after.after:.2f} ({after.column}) after."
        )
    if contrast.placebo:
        yield (
            f"Placebo: a sham treatment shows {size(effect, contrast.placebo)}. "
            "That should hold 0, 19 times in 20."
        )
    if own := contrast.sensitivity:
        yield (
            f"Sensitivity: a hidden confounder that explains {own.robustness:.1%} of what is left of both "
            f"treatment and outcome could erase the difference, and {own.robustness_of_interval:.1%} could "
            f"bring 0 into its interval.{f' The E-value is {own.e_value:.2f}.' if own.e_value else ''}"
        )


def scale_of(effect: Effect) -> int:
    """Risks differ by percentage points."""
    return 100 if effect.event else 1


def size(effect: Effect, difference: Interval) -> str:
    if not effect.event:
        return str(difference)
    return "{:.2f} ({:.2f} to {:.2f})".format(*(100 * end for end in difference.model_dump().values()))
