"""Cohort in, bundle out."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.bundles.manifest import FORMAT_VERSION, Forward, Manifest
from prognograph_core.columns.profile import profiles_of
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.scoring.horizons import risk_name
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.answers import Answers
from prognograph_trainer.cohort.fingerprints import fingerprints
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.evaluation import Evaluation
from prognograph_trainer.mechanisms import mechanisms_of
from prognograph_trainer.report.page import training_report, training_verdict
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
        "blend": tuned.blend,
        "importance": tuned.importance,
        "forward": _forward(cohort, tuned.forward),
        "thresholds": settings.thresholds,
        "baseline_rows": tuned.baseline_rows,
    }
    return assembled(made, cohort, tuned.graph, tuned.onnx_model, cohort, tuned.held_out, tuned.forward)


def out_of_fold(tuned: Tuned, cohort: Cohort) -> pd.DataFrame:
    """Each patient's prediction by a model that had not seen them, under their index in the table."""
    held_out = tuned.held_out
    names = cohort.schema.outputs.predictions
    outcome = held_out.outcome
    observed = outcome.known_values
    classes = pd.Series(observed).map(dict(enumerate(outcome.column.levels))).to_numpy()
    columns = {
        "fold": tuned.folds[held_out.rows] + 1,
        "observed": classes if outcome.column.levels else observed,
    }
    if outcome.is_weighted:
        columns["weight"] = outcome.weights
    columns |= dict(zip(names, held_out.predictions.T, strict=False))
    columns |= {risk_name(time): part.predictions[:, 1] for time, part in held_out.by_horizon.items()}
    for baseline, predictions in held_out.others.items():
        columns |= {
            f"{name} by {baseline}": values for name, values in zip(names, predictions.T, strict=False)
        }
    return pd.DataFrame(columns, cohort.table_rows[held_out.rows])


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
    manifest = manifest.model_copy(update={"verdict": training_verdict(manifest, tested_on, held_out)})
    bundle = Bundle(
        manifest,
        graph,
        onnx_model,
        fingerprints=fingerprints(fitted_on.inputs, fitted_on.years, fitted_on.outcome.values),
        mechanisms=mechanisms_of(described, graph, knowledge),
    )
    return replace(
        bundle, report=training_report(bundle, tested_on.without_extremes(), held_out, forward).html
    )


def _forward(cohort: Cohort, forward: Evaluation | None) -> Forward | None:
    if forward is None or cohort.years is None:
        return None
    by_year = {
        int(year): forward.among(cohort.years == year).metrics
        for year in np.unique(cohort.years[forward.rows])
    }
    return Forward(**dict(forward.scores), years=by_year)
