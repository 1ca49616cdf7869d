"""Cohort in, bundle out."""

from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version

from prognograph_core.bundle import Bundle
from prognograph_core.manifest import Manifest
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.export import export_onnx
from prognograph_trainer.model.job import Progress, ignore_progress
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import Tuned, tune


def train(cohort: Cohort, settings: TrainSettings, progress: Progress = ignore_progress) -> Bundle:
    """Tune, fit and export. `Store.publish` takes the result."""
    return bundle_of(tune(cohort, settings, progress), cohort, settings)


def bundle_of(tuned: Tuned, cohort: Cohort, settings: TrainSettings) -> Bundle:
    manifest = Manifest(
        created=datetime.now(UTC),
        columns=cohort.schema,
        settings={
            "preset": settings.preset,
            "kappas": list(settings.kappas),
            "folds": tuned.folds,
            "seed": settings.seed,
            "knowledge": settings.knowledge.model_dump(mode="json"),
            "schedule": asdict(tuned.schedule),
            "versions": {name: version(name) for name in ("prognograph", "torch", "scikit-learn")},
        },
        rows=cohort.rows,
        data_hash=cohort.data_hash(),
        kappa=tuned.kappa,
        metrics=tuned.metrics,
        kappa_curve=tuned.kappa_curve,
        baselines=tuned.baselines,
    )
    return Bundle(manifest, tuned.graph, export_onnx(tuned.ensemble, cohort))
