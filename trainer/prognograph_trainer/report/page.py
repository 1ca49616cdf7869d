"""A bundle's own report."""

from markupsafe import Markup

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.bundles.manifest import Manifest
from prognograph_core.bundles.verdicts import Verdict
from prognograph_core.graphs.edges import UNSTABLE
from prognograph_core.pages import Page
from prognograph_core.scoring.runner import Runner
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cox_model import CauseSpecificCox
from prognograph_trainer.evaluation import Evaluation
from prognograph_trainer.report import breakdowns, figures
from prognograph_trainer.report.chart import extent
from prognograph_trainer.report.dependence import Dependence
from prognograph_trainer.report.results import results_of
from prognograph_trainer.report.templating import render
from prognograph_trainer.report.verdict import shift_cautions, verdict_on
from prognograph_trainer.sample_size import sample_size

_MAX_INPUTS_RANKED = 20
_MAX_NODES_DRAWN = 80
_MAX_INPUTS_DRAWN = 6


def training_verdict(manifest: Manifest, cohort: Cohort, held_out: Evaluation) -> Verdict:
    cautions = []
    if cohort.leaks:
        cautions.append(f"Kept in on request, though it gives the outcome away: {', '.join(cohort.leaks)}.")
    if manifest.forward:
        loss = cohort.outcome.loss_name
        cautions += shift_cautions("Predicting a later year", manifest.forward, manifest.metrics, loss)
    return verdict_on(held_out, cautions)


def training_report(bundle: Bundle, cohort: Cohort, held_out: Evaluation, forward: Evaluation | None) -> Page:
    manifest, graph = bundle.manifest, bundle.graph
    outcome = held_out.outcome
    name, loss = outcome.column.name, outcome.loss_name
    mattering = sum(rise.estimate > 0 for rise in manifest.importance.values())
    dependence = Dependence(cohort, Runner(bundle.onnx_model).run, [*manifest.importance])
    blanket = {name, *graph.related("markov_blanket", name)}
    near = blanket.union(*(graph.related("parents", member) for member in blanket))
    is_whole = len(graph.nodes) <= _MAX_NODES_DRAWN
    ranked = dict(list(manifest.importance.items())[:_MAX_INPUTS_RANKED])
    return render(
        "training.html",
        **results_of(manifest, cohort, held_out, manifest.thresholds),
        heading="Predicting",
        model_name="A Prognograph model",
        verdict=manifest.verdict,
        blend=None if manifest.recalibrates else manifest.blend,
        sample_size=None
        if manifest.recalibrates
        else sample_size(cohort.schema, outcome, held_out.predictions),
        event_rate=outcome.observed_mean(outcome.main_output).estimate if outcome.width == 2 else None,
        dependence=dependence.charts(min(mattering, _MAX_INPUTS_DRAWN)),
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
