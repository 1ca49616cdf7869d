"""Cohort in, bundle out."""

from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.bundles.manifest import FORMAT_VERSION, Forward, Manifest
from prognograph_core.columns.profile import profiles_of
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.answers import Answers
from prognograph_trainer.cohort.fingerprints import fingerprints
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.evaluation import Evaluation
from prognograph_trainer.mechanisms import mechanisms_of
from prognograph_trainer.report.page import training_report
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import Tuned, tune
from prognograph_trainer.workers import Progress, ignore_progress


def train(cohort: Cohort, settings: TrainSettings, progress: Progress = ignore_progress) -> Bundle:
    """Tune, fit, export and report. `Store.publish` takes the result.

    Args:
        cohort: From `cohort.build_cohort`.
        settings: What to tune, and where.
        progress: Is told the share of the work that is done.
    """
    return bundle_of(tune(cohort, settings, progress), cohort, settings)


def bundle_of(tuned: Tuned, cohort: Cohort, settings: TrainSettings) -> Bundle:
    cohort = settings.learner().as_learnt(cohort)
    made = {
        "columns": cohort.schema,
        "settings": {
            "preset": settings.preset,
            "kappas": list(settings.kappas),
            "folds": tuned.held_out.outcome.sample.folds,
            "most_folds": settings.folds,
            "baselines": list(tuned.held_out.others),
            "seed": settings.seed,
            "knowledge": settings.knowledge.model_dump(mode="json", exclude=set(Answers.model_fields)),
            "schedule": asdict(settings.learner().schedule_for(cohort)),
            "versions": {name: version(name) for name in ("prognograph", "torch", "scikit-learn")},
        },
        "kappa": tuned.kappa,
        "kappa_curve": tuned.kappa_curve,
        "importance": tuned.importance,
        "forward": _forward(cohort, tuned.forward),
    }
    return assembled(made, cohort, tuned.graph, tuned.onnx_model, cohort, tuned.held_out, tuned.forward)


def assembled(
    made: dict[str, Any],
    fitted_on: Cohort,
    graph: CausalGraph,
    onnx_model: bytes,
    tested_on: Cohort,
    held_out: Evaluation,
    forward: Evaluation | None = None,
) -> Bundle:
    """`made` has the manifest's fields that say how the model was made. `fitted_on` is encoded for it."""
    knowledge = Knowledge.model_validate(made["settings"]["knowledge"])
    described = fitted_on.without_extremes()
    data = {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC),
        "assumptions": knowledge.assumed(fitted_on.assumptions),
        "study": fitted_on.study,
        "data_hash": fitted_on.data_hash(),
        "profiles": profiles_of(fitted_on.schema.columns, described.cells()),
        "rows": tested_on.rows,
        "class_counts": tested_on.outcome.class_counts(),
        "calibration": held_out.calibration,
        "curve": fitted_on.outcome.curve,
        "horizons": held_out.horizon_scores,
    }
    manifest = Manifest.model_validate(made | data | dict(held_out.scores))
    mechanisms = mechanisms_of(described, graph, knowledge)
    report = training_report(manifest, graph, tested_on.without_extremes(), held_out, forward)
    return Bundle(
        manifest, graph, onnx_model, report.html, fingerprints(fitted_on.inputs, fitted_on.years), mechanisms
    )


def _forward(cohort: Cohort, forward: Evaluation | None) -> Forward | None:
    if forward is None or cohort.years is None:
        return None
    by_year = {
        int(year): forward.among(cohort.years == year).metrics
        for year in np.unique(cohort.years[forward.rows])
    }
    return Forward(**dict(forward.scores), years=by_year)
