"""One retraining, from the files to the recorded decision."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.bundles.decisions import Action, Candidate, CandidateName, Decision, RetrainingEvidence
from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError
from prognograph_core.graphs.edges import Arrow
from prognograph_core.scoring.runner import Runner
from prognograph_core.store import Store
from prognograph_trainer import pipeline
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.as_trained import for_model
from prognograph_trainer.cohort.roles import check_columns
from prognograph_trainer.discovery.constraints import constraints_of
from prognograph_trainer.discovery.directions import without_baseless_arrows
from prognograph_trainer.evaluation import evaluate
from prognograph_trainer.execution.dispatch import Device
from prognograph_trainer.model.export import check_agreement
from prognograph_trainer.retraining import policy, trial
from prognograph_trainer.retraining.drift import drift_of, faults_in
from prognograph_trainer.retraining.intake import Intake, digest_of, take_in
from prognograph_trainer.retraining.recalibration import Recalibration
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.workers import Progress, ignore_progress

_TRIAL_SHARE = 0.3


def retrain(
    store: Store,
    name: str,
    read_tables: Callable[[], Mapping[str, pd.DataFrame]],
    accept: Sequence[str] = (),
    device: Device = "auto",
    ray: str | None = None,
    progress: Progress = ignore_progress,
    missing: Sequence[str] = (),
) -> Decision:
    """`read_tables` gives each table under its name. It is called here, so that its failure is recorded."""
    with store.retraining(name):
        version = store.live_version(name)
        try:
            tables = read_tables()
            data = digest_of(tables, (*accept, *missing))
            if any(past.data == data and past.action != "failed" for past in store.history(name)):
                reason = "these data have been decided on before"
                return Decision(action="unchanged", reason=reason, before=version, live=version)
            live = store.read(name, version)
            check_columns(accept, [*live.manifest.columns.node_names, *live.manifest.study.columns])
            settings = replace(
                TrainSettings.of(live.manifest), device=device, ray=ray, checkpoints=store.root
            )
            intake = take_in(tables, live.manifest, store.fingerprints(name, version), missing)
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
        intake, cohort, manifest = self.intake, self.intake.cohort, self.live.manifest
        if reason := policy.too_few(intake):
            return reason, RetrainingEvidence(old_rows=len(intake.old), new_rows=len(intake.new)), None
        outputs = Runner(self.live.onnx_model).run(intake.live_inputs)
        predictions: dict[CandidateName, Floats] = {"live": outputs[:, : cohort.outcome.width]}
        faults: dict[str, str] = {}
        for column, fault in faults_in(manifest.columns, intake):
            if column not in accept:
                faults.setdefault(column, fault)
        if faults:
            remedy = "Correct the data, or if this is real, pass the column to `accept=`"
            return f"{'; '.join(faults.values())}. {remedy}", self._evidence(predictions), None

        parts = trial.trial_parts(cohort, intake.new, self.settings.seed)
        predictions["recalibrated"] = trial.recalibrated(self._as_live, parts, outputs)
        predictions["retrained"], adjacency = trial.retrained(
            cohort, parts, self.settings, manifest.kappa, lambda done: self.progress(_TRIAL_SHARE * done)
        )
        evidence = self._evidence(predictions)
        chosen, reason = policy.choose(intake, predictions, evidence, self._usual_auc(predictions["live"]))
        bundle = None
        if chosen == "retrained":
            bundle = pipeline.train(
                cohort, self.settings, lambda done: self.progress(_TRIAL_SHARE + (1 - _TRIAL_SHARE) * done)
            )
            adjacency = np.array(bundle.graph.adjacency)
        elif chosen == "recalibrated":
            bundle = self._recalibrated(
                outputs[intake.new], predictions["recalibrated"][intake.new], len(parts)
            )
        before = now = {(edge.source, edge.target) for edge in self.live.graph.edges}
        if adjacency is not None:
            names = cohort.schema.node_names
            now = {(names[source], names[target]) for source, target in np.argwhere(adjacency)}
        # By pairs, as a search's own directions mean little.
        edges = {"edges_added": _lacking(now, before), "edges_removed": _lacking(before, now)}
        return reason, evidence.model_copy(update={"chosen": chosen, **edges}), bundle

    @cached_property
    def _as_live(self) -> Cohort:
        """Everyone, as the live model reads and predicts them."""
        cohort, manifest = self.intake.cohort, self.live.manifest
        predictors = replace(
            cohort.predictors, columns=manifest.columns.predictors, cells=self.intake.live_inputs
        )
        return replace(cohort, predictors=predictors, outcome=for_model(cohort.outcome, manifest.curve))

    def _usual_auc(self, live_predictions: Floats) -> float:
        if validated := self.live.manifest.metrics.get("auc"):
            return validated.estimate
        on_old = self.intake.cohort.outcome.take(self.intake.old).discrimination(
            live_predictions[self.intake.old]
        )
        return on_old.estimate if on_old else 0.5

    def _evidence(self, predictions: dict[CandidateName, Floats]) -> RetrainingEvidence:
        intake = self.intake
        outcome = intake.cohort.outcome.take(intake.new)
        on_new = {name: values[intake.new] for name, values in predictions.items()}
        return RetrainingEvidence(
            old_rows=len(intake.old),
            new_rows=len(intake.new),
            drift=drift_of(self.live.manifest.columns, intake),
            live_calibration=evaluate(outcome, on_new["live"]).calibration,
            candidates={
                name: Candidate(
                    metrics=outcome.metrics(values),
                    less_live={} if name == "live" else outcome.differences(values, on_new["live"]),
                )
                for name, values in on_new.items()
            },
        )

    def _recalibrated(self, outputs: Floats, held_out: Floats, folds: int) -> Bundle:
        """From the live model's outputs for the new patients, and their cross-validated recalibration."""
        live, everyone = self.live, self._as_live
        new = everyone.take(self.intake.new)
        adjustment = Recalibration(new.outcome, outputs, new.outcome.conformal_margin(held_out))
        onnx_model = adjustment.appended_to(live.onnx_model, outputs.shape[1])
        check_agreement(onnx_model, new.inputs, adjustment.applied(outputs), new)
        before = {f"version {self.version}": new.outcome.predictions_among(outputs)}
        evaluation = evaluate(new.outcome.with_sample(folds=folds), held_out, before)
        made = dict(live.manifest) | {"recalibrates": self.version, "forward": None}
        names = live.graph.nodes
        order = constraints_of(names, self.settings.knowledge, everyone.assumptions, sink=names[-1]).order
        graph = without_baseless_arrows(live.graph, order)
        return pipeline.assembled(made, everyone, graph, onnx_model, new, evaluation)


def _lacking(edges: set[Arrow], others: set[Arrow]) -> tuple[Arrow, ...]:
    """The pairs that the `edges` join and the `others` do not, each once."""
    new = {(a, b) for a, b in edges if (a, b) not in others and (b, a) not in others}
    return tuple(sorted((a, b) for a, b in new if a < b or (b, a) not in new))
