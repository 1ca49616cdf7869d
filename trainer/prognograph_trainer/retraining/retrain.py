"""One retraining, from the files to the recorded decision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.bundles.decisions import Action, Candidate, CandidateName, Decision, RetrainingEvidence
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import profiles_of
from prognograph_core.errors import InputError
from prognograph_core.scoring.runner import Runner
from prognograph_core.store import Store
from prognograph_core.tables import read_table
from prognograph_core.tables.layout import Reading
from prognograph_trainer import pipeline
from prognograph_trainer.cohort.typed_table import check_column
from prognograph_trainer.evaluation.calibration import calibration
from prognograph_trainer.evaluation.metrics import conformal_margin, differences, discrimination, metrics
from prognograph_trainer.evaluation.validation import Predicted, Validation, shown_outputs
from prognograph_trainer.export import check_agreement
from prognograph_trainer.progress import Progress, ignore_progress
from prognograph_trainer.retraining import policy, trial
from prognograph_trainer.retraining.drift import drift_of, faults_in
from prognograph_trainer.retraining.intake import Intake, digest_of, take_in
from prognograph_trainer.retraining.recalibration import Recalibration
from prognograph_trainer.tuning.settings import Device, TrainSettings

_TRIAL_SHARE = 0.3


def retrain(
    store: Store,
    name: str,
    files: Sequence[Path],
    accept: Sequence[str] = (),
    device: Device = "auto",
    ray: str | None = None,
    progress: Progress = ignore_progress,
    reading: Reading | None = None,
) -> Decision | None:
    """Returns what was decided, or None if these data were decided on before. A failure is recorded too.

    `accept` names columns whose change is known to be real.
    """
    with store.retraining(name):
        version = store.live_version(name)
        try:
            tables = {
                str(file): read_table(file, reading)
                for file in {Path(f).resolve(): f for f in files}.values()
            }
            data = digest_of(tables, tuple(accept))
            if any(past.data == data and past.action != "failed" for past in store.history(name)):
                return None
            live = store.read(name, version)
            for column in accept:
                check_column(column, [*live.manifest.columns.node_names, *live.manifest.study.columns])
            settings = replace(
                TrainSettings.of(live.manifest), device=device, ray=ray, checkpoints=store.root
            )
            intake = take_in(tables, live.manifest, store.fingerprints(name, version))
            reason, evidence, bundle = _Run(version, live, intake, settings, progress).decide(accept)
            chosen = store.publish(name, bundle) if bundle else version
        except Exception as error:
            # Only an InputError's text is known to hold no patient's values.
            reason = (
                str(error) if isinstance(error, InputError) else f"the run ended in {type(error).__name__}"
            )
            if not any(past.reason == reason for past in store.history(name)[-1:]):
                store.record(name, Decision(action="failed", reason=reason, before=version, live=version))
            raise
        action: Action = "promoted" if bundle else "kept"
        return store.record(
            name,
            Decision(action=action, reason=reason, before=version, live=chosen, data=data, evidence=evidence),
        )


@dataclass(frozen=True)
class _Run:
    version: str
    live: Bundle
    intake: Intake
    settings: TrainSettings
    progress: Progress

    def decide(self, accept: Sequence[str]) -> tuple[str, RetrainingEvidence, Bundle | None]:
        intake, cohort, schema = self.intake, self.intake.cohort, self.live.manifest.columns
        if reason := policy.too_few(intake):
            return reason, RetrainingEvidence(old_rows=len(intake.old), new_rows=len(intake.new)), None
        outputs = Runner(self.live.onnx_model).run(intake.live_inputs)
        predictions: dict[CandidateName, Floats] = {"live": outputs[:, : cohort.classes or 1]}
        faults: dict[str, str] = {}
        for column, fault in faults_in(schema, intake):
            if column not in accept:
                faults.setdefault(column, fault)
        if faults:
            reason = (
                "; ".join(faults.values())
                + ". Correct the data, or if this is real, pass the column to --accept"
            )
            return reason, self._evidence(predictions), None

        parts = trial.parts_of(cohort, intake.new, self.settings.seed)
        predictions["recalibrated"] = trial.recalibrated(cohort, parts, outputs)
        predictions["retrained"], adjacency = trial.retrained(
            cohort,
            parts,
            self.settings,
            self.live.manifest.kappa,
            lambda done: self.progress(_TRIAL_SHARE * done),
        )
        chosen, reason = policy.choose(intake, predictions, self._usual_auc(predictions["live"]))
        bundle = None
        if chosen == "retrained":
            bundle = pipeline.train(
                cohort, self.settings, lambda done: self.progress(_TRIAL_SHARE + (1 - _TRIAL_SHARE) * done)
            )
            adjacency = np.array(bundle.graph.adjacency)
        elif chosen == "recalibrated":
            bundle = self._recalibrated(outputs, predictions["recalibrated"], len(parts))
        return reason, self._evidence(predictions, chosen, adjacency), bundle

    def _usual_auc(self, live_predictions: Floats) -> float:
        if validated := self.live.manifest.metrics.get("auc"):
            return validated.estimate
        on_old = discrimination(
            self.intake.cohort.truth.take(self.intake.old), live_predictions[self.intake.old]
        )
        return on_old.estimate if on_old else 0.5

    def _evidence(
        self,
        predictions: dict[CandidateName, Floats],
        chosen: CandidateName = "live",
        adjacency: Floats | None = None,
    ) -> RetrainingEvidence:
        intake, cohort = self.intake, self.intake.cohort
        truth, live = cohort.truth.take(intake.new), predictions["live"][intake.new]
        before = now = {(edge.source, edge.target) for edge in self.live.graph.edges}
        if adjacency is not None:
            names = cohort.schema.node_names
            now = {(names[source], names[target]) for source, target in np.argwhere(adjacency)}
        return RetrainingEvidence(
            old_rows=len(intake.old),
            new_rows=len(intake.new),
            drift=drift_of(self.live.manifest.columns, intake),
            live_calibration={
                name: calibration(truth, live, place) for name, place in shown_outputs(cohort).items()
            },
            candidates={
                name: Candidate(
                    metrics=metrics(truth, own[intake.new]),
                    less_live={} if name == "live" else differences(truth, own[intake.new], live),
                )
                for name, own in predictions.items()
            },
            chosen=chosen,
            edges_added=tuple(sorted(now - before)),
            edges_removed=tuple(sorted(before - now)),
        )

    def _recalibrated(self, live_outputs: Floats, held_out: Floats, folds: int) -> Bundle:
        intake, new, manifest = self.intake, self.intake.cohort.take(self.intake.new), self.live.manifest
        outputs, held_out = live_outputs[intake.new], held_out[intake.new]
        adjustment = Recalibration.fitted(new.truth, outputs[:, : new.classes or 1])
        adjustment.margin = 0 if new.classes else conformal_margin(new.outcome, held_out)
        onnx_model = adjustment.appended_to(self.live.onnx_model, outputs.shape[1])
        check_agreement(onnx_model, intake.live_inputs[intake.new], adjustment.applied(outputs), new)
        baselines = {f"version {self.version}": outputs[:, : new.classes or 1]}
        profiles = profiles_of(manifest.columns, intake.live_inputs, intake.cohort.outcome)
        made = dict(manifest) | {"recalibrates": self.version, "profiles": profiles}
        made["settings"] = manifest.settings | {"baselines": list(self.settings.baselines)}
        validation = Validation(new, folds, Predicted(held_out, baselines))
        return pipeline.assembled(
            made, intake.cohort, validation, self.live.graph, onnx_model, intake.live_inputs
        )
