"""Cohort in, bundle out."""

from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import profiles_of
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.fingerprints import fingerprints
from prognograph_trainer.evaluation.validation import Validation
from prognograph_trainer.mechanisms import MechanismFitter, mechanisms_of
from prognograph_trainer.progress import Progress, ignore_progress
from prognograph_trainer.report.page import render_report
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import Tuned, tune


def train(cohort: Cohort, settings: TrainSettings, progress: Progress = ignore_progress) -> Bundle:
    """Tune, fit, export and report. `Store.publish` takes the result."""
    return bundle_of(tune(cohort, settings, progress), cohort, settings)


def bundle_of(tuned: Tuned, cohort: Cohort, settings: TrainSettings) -> Bundle:
    made = {
        "columns": cohort.schema,
        "settings": {
            "preset": settings.preset,
            "kappas": list(settings.kappas),
            "folds": tuned.validation.folds,
            "most_folds": settings.folds,
            "baselines": list(settings.baselines),
            "seed": settings.seed,
            "knowledge": settings.knowledge.model_dump(mode="json"),
            "schedule": asdict(tuned.schedule),
            "versions": {name: version(name) for name in ("prognograph", "torch", "scikit-learn")},
        },
        "kappa": tuned.kappa,
        "kappa_curve": tuned.kappa_curve,
        "importance": tuned.importance,
        "profiles": profiles_of(cohort.schema, cohort.inputs, cohort.outcome),
    }
    return assembled(made, cohort, tuned.validation, tuned.graph, tuned.onnx_model, cohort.inputs)


def assembled(
    made: dict[str, Any],
    cohort: Cohort,
    validation: Validation,
    graph: CausalGraph,
    onnx_model: bytes,
    inputs: Floats,
) -> Bundle:
    """`made` has the manifest's fields that say how the model was made. `inputs` is encoded for it."""
    data = {"study": cohort.study, "rows": validation.cohort.rows, "data_hash": cohort.data_hash()}
    manifest = Manifest.model_validate(
        made | data | validation.manifest_fields() | {"created": datetime.now(UTC)}
    )
    cells = np.column_stack([inputs, cohort.known_outcome])
    mechanisms = mechanisms_of(MechanismFitter(manifest.columns, graph, cells, cohort.weights))
    report = render_report(manifest, graph, validation)
    return Bundle(manifest, graph, onnx_model, report, fingerprints(inputs, cohort.years), mechanisms)
