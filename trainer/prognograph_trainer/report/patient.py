"""One page on one patient: the prediction, how sure it is, and what moves it."""

from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import Floats, level_name
from prognograph_core.columns.schema import Column
from prognograph_core.intervals import Interval, rounded
from prognograph_core.pages import Page
from prognograph_core.scoring.bands import BAND, band_names
from prognograph_core.scoring.horizons import ENDS
from prognograph_core.scoring.scorer import Scorer
from prognograph_trainer.report.chart import COLOURS, GREY, Axis, Chart, Line, extent
from prognograph_trainer.report.templating import render
from prognograph_trainer.report.wording import outcome_in_words, time_unit

_MAX_FACTORS = 10
_BLANKS_NAMED = 12


class Factor(NamedTuple):
    title: str
    value: str
    usual: str
    contribution: float


def patient_page(scorer: Scorer, inputs: Floats, model_name: str, label: str) -> Page:
    """`inputs` is [1, predictors]."""
    manifest, schema = scorer.manifest, scorer.schema
    output_names, values = scorer.named(scorer.run(inputs), {})
    outputs = dict(zip(output_names, values[0].tolist(), strict=True))
    names = schema.outputs.predictions
    output = schema.outputs.main if len(names) <= 2 else int(np.argmax([outputs[name] for name in names]))
    suffix = names[output].removeprefix("p") if len(names) > 2 else ""
    baseline, contributions = scorer.explain(inputs)
    factors, blanks = [], []
    for column, cell, contribution in zip(
        schema.predictors, inputs[0], contributions[0, output], strict=True
    ):
        if np.isnan(column.blank_unseen(cell)):
            blanks.append(column.title)
        else:
            profile = manifest.profiles.get(column.name)
            usual = rounded(profile.median) if profile and column.kind == "number" else ""
            factors.append(Factor(column.title, _written(column, cell), usual, float(contribution)))
    factors.sort(key=lambda factor: -abs(factor.contribution))
    if len(rest := factors[_MAX_FACTORS - 1 :]) > 1:
        others = Factor(f"The other {len(rest)} inputs", "", "", sum(factor.contribution for factor in rest))
        factors[_MAX_FACTORS - 1 :] = [others]
    titles = {column.name: column.title for column in schema.predictors}
    unseen, far, _ = ([titles[name] for name in kind] for kind in scorer.flags(inputs))
    return render(
        "patient.html",
        manifest=manifest,
        model_name=model_name,
        label=label,
        question=_question(scorer, output),
        is_risk=bool(schema.outcome.levels),
        prediction=outputs[names[output]],
        interval=_interval(outputs, names[output], suffix),
        classes={level: outputs[name] for level, name in zip(schema.outcome.levels, names, strict=False)},
        band=band_names(manifest.thresholds)[int(outputs[BAND])] if manifest.thresholds else None,
        curve=_curve(scorer, inputs),
        baseline=float(baseline[output]),
        factors=factors,
        largest=max([1e-12, *(abs(factor.contribution) for factor in factors)]),
        blanks=blanks[:_BLANKS_NAMED]
        + ([f"{len(blanks) - _BLANKS_NAMED} more"] if blanks[_BLANKS_NAMED:] else []),
        is_mostly_blank=2 * len(blanks) > len(titles),
        unseen=unseen,
        far=far,
    )


def _question(scorer: Scorer, output: int) -> str:
    study, outcome = scorer.manifest.study, scorer.schema.outcome
    if not outcome.levels:
        return f"Predicted {outcome.title}"
    return f"Risk of {outcome_in_words(outcome, study, outcome.levels[output])}"


def _interval(outputs: dict[str, float], name: str, suffix: str) -> Interval | None:
    if f"low{suffix}" not in outputs:
        return None
    return Interval.of(outputs[name], outputs[f"low{suffix}"], outputs[f"high{suffix}"])


def _written(column: Column, cell: float) -> str:
    return f"{cell:.6g}" if column.kind == "number" else (column.levels or ("no", "yes"))[int(cell)]


def _curve(scorer: Scorer, inputs: Floats) -> Chart | None:
    curve = scorer.manifest.curve
    study = scorer.manifest.study
    if not curve:
        return None
    # The curve is validated only that far.
    horizons = {level_name(time): time for time in curve.times[1:] if time <= max(study.horizons)}
    names, values = scorer.named(scorer.run(inputs), horizons)
    outputs = dict(zip(names, values[0].tolist(), strict=True))
    risks = {curve.times[0]: Interval.of(0, 0, 0)} | {
        time: Interval.of(*(outputs[f"{part}_{name}"] for part in ("risk", *ENDS)))
        for name, time in horizons.items()
    }
    observed = curve.observed[: len(risks)]
    return Chart(
        "Risk over time",
        "The band is the uncertainty.",
        Axis.around(time_unit(study) or study.clock, risks),
        Axis.around("Risk", [*extent(risks.values()), *observed], percent=True),
        [
            Line("the training cohort", GREY, [*risks], observed, dashed=True),
            Line.banded("this patient", COLOURS[0], [*risks], [*risks.values()]),
        ],
    )
