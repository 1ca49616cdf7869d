"""Fill in the report's template."""

import numpy as np
from markupsafe import Markup

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.graphs.edges import UNSTABLE, UNSURE_DIRECTION
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.evaluation.validation import Validation, shown_outputs
from prognograph_trainer.report import breakdowns, figures, wording
from prognograph_trainer.report.chart import extent
from prognograph_trainer.report.templating import template
from prognograph_trainer.report.verdict import verdict_on

_MAX_CLASSES_DRAWN = 6
_MAX_INPUTS_RANKED = 20
_MAX_NODES_DRAWN = 80


def render_report(manifest: Manifest, graph: CausalGraph, validation: Validation) -> str:
    cohort, outcome = validation.cohort, manifest.columns.outcome.name
    blanket = {outcome, *graph.related("markov_blanket", outcome)}
    near = blanket.union(*(graph.related("parents", name) for name in blanket))
    ranked = dict(list(manifest.importance.items())[:_MAX_INPUTS_RANKED])
    forward = validation.forward and breakdowns.by_year(validation, validation.forward.model, cohort.truth)
    # These drawings escape the names in them.
    whole = Markup(graph.to_svg(outcome, near if len(graph.nodes) > _MAX_NODES_DRAWN else None))
    return template("page.html").render(
        metric_names=wording.METRIC_NAMES,
        own_name=figures.OWN_NAME,
        least_rows=breakdowns.MIN_ROWS,
        unstable=UNSTABLE,
        unsure_direction=UNSURE_DIRECTION,
        manifest=manifest,
        cohort=cohort,
        validation=validation,
        outcome=outcome,
        verdict=verdict_on(manifest, validation),
        complete_share=np.mean(~np.isnan(cohort.inputs).any(axis=1)),
        class_shares=np.average(cohort.truth.targets, axis=0, weights=cohort.weights),
        columns=breakdowns.described(cohort),
        curves={
            name: figures.curves_of(validation, place)
            for name, place in list(shown_outputs(cohort).items())[:_MAX_CLASSES_DRAWN]
            if not cohort.classes or 0 < validation.truth.counts[place] < validation.truth.known
        },
        years=breakdowns.by_year(validation, validation.held_out.model, validation.truth),
        forward_years=forward,
        subgroups=breakdowns.by_subgroup(manifest, validation),
        kappa_curve=figures.kappa_curve(manifest, validation),
        ranked=ranked,
        largest_rise=max([1e-12, *extent(ranked.values())]),
        graph=graph,
        neighbourhood=Markup(graph.to_svg(outcome, blanket)),
        whole_graph=whole,
        is_whole=len(graph.nodes) <= _MAX_NODES_DRAWN,
        outcome_edges=sorted(
            (e for e in graph.edges if outcome in (e.source, e.target)), key=lambda e: -e.weight
        ),
    )
