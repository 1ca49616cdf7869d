"""An effect, and its words and page."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

import pandas as pd
from pydantic import BaseModel, Field

from prognograph_core.intervals import Interval
from prognograph_core.pages import Page
from prognograph_trainer.effects.charts import charts_of, dose_chart
from prognograph_trainer.effects.results import Analysis, Comparison, EstimationMethod


class _Scale(NamedTuple):
    """How a kind of outcome's effects are written."""

    subject: str
    unit: str
    factor: int
    mean_format: str
    difference_format: str | None  # None suits it to the interval's size
    headings: tuple[str, ...]


_SCALES = {
    "risk difference": _Scale(
        "the risk of {}",
        " percentage points",
        100,
        ".2%",
        ".2f",
        ("risk difference, in points", "risk ratio"),
    ),
    "difference of means": _Scale("mean {}", "", 1, ".5g", None, ("difference of means",)),
}


class Effect(BaseModel, frozen=True, arbitrary_types_allowed=True):
    """A treatment's effect, with its 95% interval and checks. It draws itself in a notebook.

    There is one analysis for each way in which undirected edges change the answer.
    With several, `estimate` is None, and `low` and `high` take in all their intervals.
    """

    estimate: float | None
    low: float
    high: float
    method: EstimationMethod | Literal["range over orientations"]
    adjusted_for: tuple[str, ...]
    scale: str
    treatment: str
    treated: str
    control: str
    outcome: str
    event: tuple[str, ...]
    question: str  # the outcome, with any event and horizon, in words
    clock: str | None  # what the horizon is a value of
    horizon: float | None
    population: Literal["all", "treated"]
    rows: int
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    analyses: tuple[Analysis, ...]
    per_patient: pd.DataFrame | None = Field(None, exclude=True)

    @property
    def report(self) -> Page:
        """A page with plots of overlap, balance and sensitivity."""
        from prognograph_trainer.report.templating import render  # the terminal does not wait for Jinja

        scale = _SCALES[self.scale]
        charts = partial(charts_of, self.treatment, self.clock or "", scale.headings[0], scale.factor)
        by_dose = partial(dose_chart, self.treatment, scale.subject.format(self.question), scale.factor != 1)
        return render("effect.html", effect=self, charts_of=charts, dose_chart=by_dose)

    def headline(self) -> str:
        scale = _SCALES[self.scale]
        whom = "the treated among " if self.population == "treated" else ""
        start = (
            f"For {whom}{self.rows:,} patients, {self.treatment} = {self.treated} instead of {self.control} "
            f"changes {scale.subject.format(self.question)} by"
        )
        differences = [analysis.contrasts[0].difference for analysis in self.analyses]
        if self.estimate is not None:
            return f"{start} {self._written(differences[0])}{scale.unit}."
        estimates = [difference.estimate * scale.factor for difference in differences]
        return f"{start} {min(estimates):.3g} to {max(estimates):.3g}{scale.unit}, by the direction of edges."

    def table(self, analysis: Analysis) -> tuple[list[str], list[list[str]]]:
        """The header and rows of an analysis's contrasts."""
        scale = _SCALES[self.scale]

        def row(label: str, comparison: Comparison) -> list[str]:
            means = (
                format(mean, scale.mean_format) for mean in (comparison.treated_mean, comparison.control_mean)
            )
            contrasts = [self._written(comparison.difference), str(comparison.ratio or "")]
            return [label, *means, *contrasts[: len(scale.headings)]]

        rows = []
        for contrast in analysis.contrasts:
            rows.append(row(f"{contrast.treated} against {contrast.control}", contrast))
            rows += [
                row(f"  {part.column}: {part.level} ({part.rows:,} rows)", part)
                for part in contrast.subgroups
            ]
            rows += [
                row(f"  {self.outcome} = {name} instead", part) for name, part in contrast.competing.items()
            ]
        return [self.treatment, "if treated", "if control", *scale.headings], rows

    def dose_table(self, analysis: Analysis) -> tuple[list[str], list[list[str]]]:
        """The header and rows of a dose-response curve."""
        scale = _SCALES[self.scale]
        rows = [
            [f"{point.dose:g}", point.mean.written(scale.mean_format)] for point in analysis.dose_response
        ]
        return [self.treatment, scale.subject.format(self.question)], rows

    def checks(self, analysis: Analysis) -> Iterator[str]:
        """Of an analysis's main contrast."""
        contrast = analysis.contrasts[0]
        if mean := contrast.restricted_mean:
            yield (
                f"Restricted mean survival, the time free of any ending up to {self.horizon:g}, is "
                f"{mean.treated_mean:.4g} if treated and {mean.control_mean:.4g} if not: a difference of "
                f"{mean.difference}, in {self.clock}."
            )
        if analysis.adjusted_for or analysis.mediators:
            yield f"Unadjusted, the difference is {self._written(contrast.crude)}."
        if overlap := contrast.overlap:
            yield f"Overlap: {overlap.lacking:.1%} had next to no chance of one of the two treatments."
        if contrast.balance:
            before = contrast.balance[0]
            after = max(contrast.balance, key=lambda balance: balance.after)
            yield (
                f"Balance: the largest standardised difference is {before.before:.2f} ({before.column}) "
                f"before weighting, and {after.after:.2f} ({after.column}) after."
            )
        if contrast.placebo:
            sham = self._written(contrast.placebo)
            yield f"Placebo: a sham treatment shows {sham}. That should hold 0, 19 times in 20."
        if hidden := contrast.sensitivity:
            e_value = f" The E-value is {hidden.e_value:.2f}." if hidden.e_value else ""
            yield (
                f"Sensitivity: a hidden confounder that explains {hidden.robustness:.1%} of what is left of "
                "both treatment and outcome could erase the difference, and "
                f"{hidden.robustness_of_interval:.1%} could bring 0 into its interval.{e_value}"
            )

    def __str__(self) -> str:
        return "\n".join([*(f"Warning: {warning}" for warning in self.warnings), self.headline()])

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def _written(self, difference: Interval) -> str:
        scale = _SCALES[self.scale]
        return Interval.of(*(scale.factor * end for _, end in difference)).written(scale.difference_format)
