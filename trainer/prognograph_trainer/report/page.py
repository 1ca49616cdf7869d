"""Fill in the reports: a bundle's own, and that of a model on other patients."""

from typing import Any

import numpy as np
from markupsafe import Markup

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.graphs.edges import UNSTABLE
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.pages import Page
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cox_model import CauseSpecificCox
from prognograph_trainer.evaluation import Evaluation
from prognograph_trainer.report import breakdowns, figures
from prognograph_trainer.report.chart import extent
from prognograph_trainer.report.templating import render
from prognograph_trainer.report.verdict import Verdict, shift_cautions, verdict_on

_MAX_INPUTS_RANKED = 20
_MAX_NODES_DRAWN = 80


def training_report(
    manifest: Manifest, graph: CausalGraph, cohort: Cohort, held_out: Evaluation, forward: Evaluation | None
) -> Page:
    name, loss = cohort.outcome.column.name, cohort.outcome.loss_name
    cautions = []
    if cohort.leaks:
        cautions.append(f"Kept in on request, though it gives the outcome away: {', '.join(cohort.leaks)}.")
    if manifest.forward:
        cautions += shift_cautions("Predicting a later year", manifest.forward, manifest.metrics, loss)
    blanket = {name, *graph.related("markov_blanket", name)}
    near = blanket.union(*(graph.related("parents", member) for member in blanket))
    is_whole = len(graph.nodes) <= _MAX_NODES_DRAWN
    ranked = dict(list(manifest.importance.items())[:_MAX_INPUTS_RANKED])
    return render(
        "training.html",
        **results_of(manifest, cohort, held_out, verdict_on(held_out, cautions)),
        forward_years=breakdowns.by_year(cohort, forward),
        kappa_curve=figures.kappa_curve(manifest, loss),
        ranked=ranked,
        hazard_ratios=list(CauseSpecificCox(cohort).hazard_ratios()) if "cox" in held_out.others else [],
        largest_rise=max([1e-12, *extent(ranked.values())]),
        graph=graph,
        unstable=UNSTABLE,
        # These drawings escape the names in them.
        neighbourhood=Markup(graph.to_svg(name, blanket)),
        whole_graph=Markup(graph.to_svg(name, None if is_whole else near)),
        is_whole=is_whole,
        outcome_edges=sorted(
            (e for e in graph.edges if name in (e.source, e.target)), key=lambda e: -e.weight
        ),
    )


def results_of(
    manifest: Manifest, cohort: Cohort, evaluation: Evaluation, verdict: Verdict
) -> dict[str, Any]:
    """What `results.html` shows."""
    return {
        "manifest": manifest,
        "cohort": cohort,
        "evaluation": evaluation,
        "verdict": verdict,
        "titles": {column.name: column.title for column in cohort.schema.columns},
        "model_label": figures.MODEL_LABEL,
        "min_rows": breakdowns.MIN_SHOWN_PATIENTS,
        "complete_share": np.mean(~np.isnan(cohort.inputs).any(axis=1)),
        "columns": [
            (
                column,
                breakdowns.distribution_of(column, cells, cohort.outcome.sample.patients),
                np.isnan(cells).mean(),
            )
            for column, cells in cohort.predictors
        ],
        "curves": figures.curves_of(evaluation),
        "risk_groups": figures.risk_groups(evaluation, cohort.study.clock),
        "horizon_charts": figures.calibration_by_horizon(evaluation),
        "years": breakdowns.by_year(cohort, evaluation),
        "subgroups": breakdowns.by_subgroup(manifest, cohort, evaluation),
    }
